"""Two-stage least squares and its tests, against exact rationals."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from dummies import Exactly, draw_panel
from exact import solve
from numpy.testing import assert_allclose
from scipy import stats

import fast_ols
from fast_ols import RankWarning, fit_iv


def draw(rng, n=50, strength=1.0):
    X, noise, factors = draw_panel(rng, n, (7, 3), width=1)
    Z = rng.normal(size=(n, 3))
    E = strength * Z @ rng.normal(size=(3, 2)) + noise[:, None] + rng.normal(size=(n, 2))
    return X, X[:, 0] + E @ [1, -2] + noise, E, Z, factors


def exactly(X, y, E, Z, factors=None, weights=None):
    return Exactly(np.c_[X, E], y, factors, weights, np.c_[X, Z])


def hansen(exact, clusters):
    """Two-step GMM's J, from its definition."""
    weighted = exact.Z * exact.weights[:, None]
    scores = weighted * exact.residuals[:, None]
    sums = np.array([scores[clusters == one].sum(axis=0) for one in np.unique(clusters)])
    meat, slopes, targets = sums.T @ sums, weighted.T @ exact.X, weighted.T @ exact.y
    weighted_slopes = solve(meat, slopes)
    gaps = targets - slopes @ solve(slopes.T @ weighted_slopes, weighted_slopes.T @ targets)[:, 0]
    return float(gaps @ solve(meat, gaps)[:, 0])


@pytest.mark.parametrize("absorbs", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_coefficients_errors_and_tests(rng, absorbs, weighted):
    X, y, E, Z, factors = (np.round(one * 64) / 64 for one in draw(rng))
    weights = rng.integers(1, 5, len(y)) * 1.0 if weighted else None
    absorb, clusters = factors if absorbs else None, np.arange(len(y)) % 12
    exact = exactly(X, y, E, Z, absorb, weights)
    residuals = exact.residuals
    explained = exact.weights @ exact.project(exact.Z, residuals[:, None])[:, 0] ** 2
    rows = np.arange(len(y))
    for options, stderr, overidentification in [
        ({}, exact.stderr(), float(len(y) * explained / exact.rss)),
        ({"cov": "HC0"}, exact.stderr("HC0"), hansen(exact, rows)),
        ({"cov": "HC1"}, exact.stderr("HC1"), hansen(exact, rows)),
        ({"cov": "HAC", "lags": 2}, exact.stderr("HAC", lags=2), None),
        ({"cluster": clusters}, exact.stderr(clusters=[clusters]), hansen(exact, clusters)),
    ]:
        options |= {"absorb": absorb, "weights": weights}
        fit = fit_iv(X, y, E, Z, **options)
        exact.assert_coef(fit.coef)
        assert_allclose(fit.stderr, stderr, rtol=1e-10)
        assert_allclose([fit.intercept, fit.r2], [exact.intercept, exact.r2], rtol=1e-10)
        tests = fit.iv_tests()
        first = fast_ols.fit(np.c_[X, Z], E, **options)
        strengths = [test.statistic for test in tests.first_stage.values()]
        assert_allclose(strengths, first.wald_test(np.eye(4)[1:]).f_value, rtol=1e-9)
        controls = first.residuals(np.c_[X, Z], E, absorb=absorb)
        control = fast_ols.fit(np.c_[X, E, controls], y, **options)
        assert_allclose(tests.wu_hausman, control.wald_test(np.eye(5)[3:]), rtol=1e-9)
        if overidentification is not None:
            expected = overidentification, stats.chi2.sf(overidentification, 1), 1
            assert_allclose(tests.overidentification[:3], expected, rtol=1e-9)
    assert_allclose(
        fit.residuals(np.c_[X, E], y, absorb=absorb), residuals.astype(float), atol=1e-10
    )


HARD = {
    "plain": lambda X, y, E, Z: (X, y, E, Z),
    "offsets": lambda X, y, E, Z: (X + 1e9, y + 1e9, E + 1e10, Z - 1e9),
    "units": lambda X, y, E, Z: (X * 1e-100, y * 1e20, E * 1e100, Z * 1e-150),
    "like instruments": lambda X, y, E, Z: (X, y, E, Z[:, :1] + 1e-6 * Z),
    "like regressors": lambda X, y, E, Z: (X, y, X + 1e-6 * E, Z),
    "close fit": lambda X, y, E, Z: (X, E @ [1, 2] + 1e-6 * y, E, Z),
}


@pytest.mark.parametrize("change", HARD)
@pytest.mark.parametrize("absorbs", [False, True])
def test_hard_columns(rng, change, absorbs):
    *columns, factors = draw(rng, 30)
    columns, copies = HARD[change](*columns), 100
    exact = exactly(*columns, factors if absorbs else None)
    absorb = np.tile(factors, (copies, 1)) if absorbs else None
    fit = fit_iv(*(np.concatenate([one] * copies) for one in columns), absorb=absorb, cov="HC0")
    exact.assert_coef(fit.coef)
    assert_allclose(fit.stderr * np.sqrt(copies), exact.stderr("HC0"), rtol=1e-8)
    assert_allclose(fit.rss, float(exact.rss * Fraction(copies)), rtol=1e-8)


def test_a_nearly_irrelevant_instrument(rng):
    X, y, E, Z, _ = draw(rng, 40)
    z = fast_ols.fit(np.c_[X, E], Z[:, 0]).residuals(np.c_[X, E], Z[:, 0])
    columns = X, y, E[:, 0], z + 1e-7 * E[:, 0]
    fit = fit_iv(*(np.concatenate([one] * 100) for one in columns))
    assert_allclose(fit.coef, exactly(*columns).coef, rtol=1e-10)
    assert "Weak instruments" in str(fit.summary())
    with pytest.raises(ValueError, match="too few independent instruments"):
        fit_iv(X, y, E[:, 0], z)


def test_without_exogenous_columns_or_an_intercept(rng):
    _, y, E, Z, _ = draw(rng, 3000)
    E, Z = E + 3, Z + 1
    fit = fit_iv(None, y, E, Z, intercept=False, cov="HC0")
    projected = Z @ np.linalg.solve(Z.T @ Z, Z.T @ E)
    pulls = projected @ np.linalg.inv(projected.T @ projected)
    assert_allclose(fit.coef, y @ pulls, rtol=1e-10)
    residuals = y - E @ fit.coef
    assert_allclose(fit.stderr, np.linalg.norm(pulls * residuals[:, None], axis=0), rtol=1e-10)
    assert_allclose(fit.rss, residuals @ residuals)
    ones, plain = fit_iv(np.ones(3000), y, E, Z, intercept=False), fit_iv(None, y, E, Z)
    assert_allclose(ones.stderr[1:], plain.stderr)
    assert_allclose(ones.iv_tests()[2][:3], plain.iv_tests()[2][:3])


def test_missing_rows_frequency_weights_and_targets(rng):
    X, y, E, Z, _ = draw(rng, 400)
    counts, Y = rng.integers(4, size=400), np.c_[y, rng.normal(size=400)]
    rows = np.repeat(np.arange(400), counts)
    rows = rows[rows >= 10]
    Z[:5, 1] = Y[5:10, 1] = np.nan
    options = {"weights": counts, "weight_type": "frequency", "missing": "drop", "cov": "HC1"}
    fit = pickle.loads(pickle.dumps(fit_iv(X, Y, E, Z, **options)))
    long = fit_iv(X[rows], y[rows], E[rows], Z[rows], cov="HC1")
    assert_allclose([fit.coef[:, 0], fit.stderr[:, 0]], [long.coef, long.stderr], rtol=1e-10)
    ours, theirs = fit.iv_tests(), long.iv_tests()
    assert_allclose(ours.first_stage["x1"], theirs.first_stage["x1"], rtol=1e-9)
    assert_allclose([test.statistic[0] for test in ours[1:]], [test[0] for test in theirs[1:]])


def test_frames_with_categories(rng):
    X, y, E, Z, factors = draw(rng, 200)
    frame = pd.DataFrame({"x": X[:, 0], "e": E[:, 0], "z": Z[:, 0]})
    frame["g"], frame["h"] = (pd.Categorical(f) for f in factors.T)
    fit = fit_iv(frame[["g", "x"]], y, frame["e"], frame[["z", "h"]])
    coded = [pd.get_dummies(frame[list(part)], drop_first=True) for part in ("gx", "zh")]
    expected = fit_iv(coded[0], y, frame["e"], coded[1])
    assert fit.names[-2:] == ("x", "e")
    assert_allclose(fit.predict(frame), expected.predict(coded[0].join(frame["e"])))


def test_too_few_instruments(rng):
    X, y, E, Z, factors = draw(rng, 3000)
    for instruments, absorb in [
        (Z[:, 0], None),
        (np.c_[Z[:, 0], Z[:, 0] + 0.3 * X[:, 0]], None),
        (np.c_[Z[:, 0], np.sqrt(factors).sum(axis=1)], factors),
    ]:
        with pytest.raises(ValueError, match="too few independent instruments"):
            fit_iv(X, y, E, instruments, absorb=absorb)


def test_dependent_columns(rng):
    X, y, E, Z, factors = draw(rng, 3000)
    expected = fit_iv(X, y, E, Z, absorb=factors, cov="HC1")
    with pytest.warns(RankWarning, match="instruments add nothing .*'z3'"):
        fit = fit_iv(X, y, E, np.c_[Z, Z.sum(axis=1)], absorb=factors, cov="HC1")
    assert_allclose(fit.iv_tests().overidentification[:3], expected.iv_tests()[2][:3])
    with pytest.warns(RankWarning, match="Explained by the absorbed effects"):
        fit = fit_iv(X, y, np.c_[E, np.sqrt(factors[:, 0])], Z, absorb=factors, cov="HC1")
    assert_allclose([fit.coef, fit.stderr], np.c_[[expected.coef, expected.stderr], [0, np.nan]])
    assert_allclose(fit.iv_tests().overidentification[:3], expected.iv_tests()[2][:3])


def test_a_just_identified_model_has_no_test_of_validity(rng):
    X, y, E, Z, _ = draw(rng)
    test = fit_iv(X, y, E, Z[:, :2]).iv_tests().overidentification
    assert test.df == 0
    assert np.isnan(test.statistic)


def test_refusals(rng):
    X, y, E, Z, _ = draw(rng)
    with pytest.raises(ValueError, match="'HC3' is not supported"):
        fit_iv(X, y, E, Z, cov="HC3")
    with pytest.raises(ValueError, match="instruments has 49"):
        fit_iv(X, y, E, Z[1:])
    with pytest.raises(ValueError, match="instruments"):
        fast_ols.fit(X, y).iv_tests()
    Z[3, 1] = np.nan
    with pytest.raises(ValueError, match=r"^instruments has a missing value .* row 3, column 1"):
        fit_iv(X, y, E, Z)


def test_mroz():
    """Mroz (1987), as in Wooldridge's example 15.5. This copy of the data has fewer digits."""
    data = pytest.importorskip("linearmodels.datasets.mroz").load()
    columns = (
        data[["exper", "expersq"]],
        data["lwage"],
        data["educ"],
        data[["motheduc", "fatheduc"]],
    )
    for cov, expected in {
        None: [55.4003, 2.79259, 0.378071],
        "HC1": [49.5266, 2.55166, 0.443461],
    }.items():
        first, *others = fit_iv(*columns, missing="drop", cov=cov).iv_tests()
        assert_allclose([test.statistic for test in (first["educ"], *others)], expected, rtol=1e-5)
    fit = fit_iv(*columns, missing="drop")
    assert_allclose([fit.coef[-1], fit.stderr[-1]], [0.0613966287, 0.0314366956], rtol=0, atol=5e-9)


def test_j_needs_more_clusters_than_spare_instruments():
    X, y, E, Z, _ = draw(np.random.default_rng(0))
    for clusters in (2, 3):
        test = fit_iv(X, y, E[:, 0], Z, cluster=np.arange(50) % clusters).iv_tests()[2]
        assert (test.df, np.isnan(test.statistic)) == (2, clusters == 2)


def test_an_instrument_that_is_a_predictor():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=["y", "x", "e"])
    with pytest.raises(ValueError, match="among the exogenous predictors"):
        fast_ols.fit_formula("y ~ x + [e ~ x]", data)
