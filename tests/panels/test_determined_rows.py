"""With absorbed effects, a new row gets a number exactly if the data determine it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import RankWarning

pytestmark = pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")


def firms(rows, scale=1.0, offset=0.0, dtype="float64"):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["x", "y", "z", "e"])
    data["firm"], data["year"] = rng.integers(rows // 10, size=rows), rng.integers(7, size=rows)
    size = rng.normal(size=rows)[data.firm] + data.year / 3
    return data.assign(
        size=(scale * (size + offset)).astype(dtype),
        mixed=size + data.x,
        e=data.e + data.z,
        zero=0.0,
        w=rng.lognormal(0, 2, rows),
    )


@pytest.mark.parametrize("rows", [100, 5000])
@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1, 0, "f8"), (1e-100, 0, "f8"), (1e100, 1e6, "f8"), (1, 10, "f4")],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_column_that_the_effects_explain(rows, scale, offset, dtype, weights):
    data = firms(rows, scale, offset, dtype)
    fit = fast_ols.fit_formula("y ~ x + size | firm + year", data, weights=weights)
    fit = pickle.loads(pickle.dumps(fit))
    expected = fast_ols.fit_formula("y ~ x | firm + year", data, weights=weights).predict(data)
    assert_allclose(fit.predict(data), expected, atol=1e-9)
    data.loc[3, "size"] += scale / 8
    expected[3] = np.nan
    with pytest.warns(RankWarning, match="do not determine 1 row"):
        assert_allclose(fit.predict(data), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("terms", "changed"),
    [("x + mixed", "x"), ("x + zero + size", "zero"), ("size + [e ~ z]", "size"), ("size", "year")],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_other_dependences(terms, changed, streamed):
    data = firms(2000).astype({"year": float})
    source = [data[:700], data[700:]] if streamed else data
    fit = fast_ols.fit_formula(f"y ~ {terms} | firm + year", source, cluster="firm")
    new = data[data.year == 2].copy()
    assert np.isfinite(fit.predict(new)).all()
    new[changed] += 1
    assert np.isnan(fit.predict(new)).all()


def test_arrays():
    data = firms(500)
    X, levels = data[["x", "size"]].to_numpy(), data[["firm", "year"]].to_numpy()
    fit = fast_ols.fit(X, data.y.to_numpy(), absorb=levels)
    assert np.isfinite(fit.predict(X + np.eye(2)[0], absorb=levels)).all()
    assert np.isnan(fit.predict(X + np.eye(2)[1], absorb=levels)).all()


@pytest.mark.parametrize("spread", [0, 3])
def test_age_year_and_cohort(spread):
    rng = np.random.default_rng(0)
    age, year = rng.integers(40, size=(2, 9000))
    X, weights = rng.normal(size=(9000, 2)), rng.lognormal(0, spread, 9000)
    fit = fast_ols.fit(X[:, :1], X[:, 1], absorb=[age, year, year - age], weights=weights)
    age, year, shift = rng.integers([[10], [10], [-1]], [[30], [30], [2]], size=(3, 500))
    found = fit.predict(X[:500, :1], absorb=[age, year, year - age + shift])
    assert_array_equal(np.isnan(found), shift != 0)


@pytest.mark.parametrize("seed", range(12))
def test_sparse_factors_against_the_span_of_their_dummies(seed):
    rng = np.random.default_rng(seed)
    count = 3 + seed % 3
    old = np.tile(rng.integers(12, size=(11 * count - seed % 4, count)), (2, 1))
    new = np.vstack([old, rng.permuted(np.tile(old, (4, 1)), axis=0)])
    X = rng.normal(size=(len(new), 2))
    weights = rng.lognormal(0, seed % 2 * 2, len(old))
    fit = fast_ols.fit(X[: len(old), :1], X[: len(old), 1], absorb=old, weights=weights)
    dummies = (new[:, :, None] == np.arange(12)).reshape(len(new), -1).astype(float)
    _, values, directions = np.linalg.svd(dummies[: len(old)])
    outside = np.abs(dummies @ directions[np.count_nonzero(values > 1e-9) :].T).max(axis=1)
    assert_array_equal(np.isnan(fit.predict(X[:, :1], absorb=new)), outside > 1e-9)
