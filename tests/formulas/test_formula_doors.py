"""Formulas with absorbed effects, instruments, groups, windows and penalties."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import fit_formula


def make_panel(n=600):
    rng = np.random.default_rng(11)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x", "z1", "z2", "u"])
    data["firm"], data["year"] = np.arange(n) % 30, 2000 + np.arange(n) // 30
    data["industry"] = np.array(["oil", "tech", "food"])[data.firm % 3]
    data["g"] = rng.choice(list("abc"), n)
    data["e"] = data.z1 + data.z2 + data.u + (data.g == "b")
    return data.assign(y=data.x + 2 * data.e + data.u + data.firm % 5).drop(columns="u")


D = make_panel()
FORMS = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "pyarrow": pa.table}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("absorbed", "dummies"),
    [
        ("firm", "C(firm)"),
        ("C(firm) + industry:year", "C(firm) + C(industry + year.astype(str))"),
        ("I(year // 5) + industry.str.upper()", "C(year // 5) + industry"),
    ],
)
@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
def test_absorbed_effects_equal_dummies(form, absorbed, dummies):
    frame = FORMS[form](D)
    result = pickle.loads(pickle.dumps(fit_formula(f"y ~ x + g | {absorbed}", frame)))
    expected = fit_formula(f"y ~ x + g + {dummies}", D, collinear="drop")
    assert result.names == expected.names[:3]
    assert_allclose(result.coef, expected.coef[:3])
    assert_allclose(result.stderr, expected.stderr[:3])
    assert_allclose(result.predict(frame[40:50]), expected.predict(D[40:50]))
    assert_allclose(result.residuals(frame), expected.residuals(D), atol=1e-7)


def test_absorbed_effects_alone():
    assert_allclose(
        fit_formula("y ~ 1 | firm", D).predict(D), D.y.groupby(D.firm).transform("mean")
    )


def test_rows_that_lack_an_absorbed_label_teach_nothing():
    holed = D.assign(firm=D.firm.mask(D.index < 3), g=D.g.mask(D.index < 3, "A"))
    formula = "y ~ scale(x) + g | firm + year"
    expected = fit_formula(formula, D[3:], cluster="firm")
    for data in (holed, [holed[:200], holed[200:]]):
        result = fit_formula(formula, data, cluster="firm", missing="drop")
        assert result.names == expected.names
        assert_allclose(result.coef, expected.coef)
        assert_allclose(result.stderr, expected.stderr)
    assert np.isnan(result.predict({"x": 0, "g": "a", "firm": 99, "year": 2001}, errors="nan"))


@pytest.mark.parametrize("absorbed", ["", " | firm"])
def test_instruments(absorbed):
    dummies = pd.get_dummies(D.g, drop_first=True)
    expected = fast_ols.fit_iv(
        D[["x"]], D.y, D[["e"]], D[["z1", "z2"]].join(dummies), cov="HC1",
        absorb=D.firm if absorbed else None,
    )  # fmt: skip
    for data in (D, [D[:250], D[250:]]):
        result = fit_formula(f"y ~ [e ~ z1 + z2 + g] + x{absorbed}", data, cov="HC1")
        assert result.names == ("x", "e")
        assert_allclose(result.coef, expected.coef)
        assert_allclose(result.stderr, expected.stderr)
    new = D[["x", "e", "firm"]][:5]
    assert_allclose(
        result.predict(new), expected.predict(new, absorb=new.firm if absorbed else None)
    )
    assert_allclose(np.sum(result.residuals(D.drop(columns="z1")) ** 2), expected.rss)


def test_instruments_alone_and_beside_a_dot():
    assert fit_formula("y ~ [e ~ z1]", D).names == ("e",)
    assert fit_formula("y ~ [e ~ z1] - 1", D).intercept == 0
    assert fit_formula("y ~ . + [e ~ z1 + z2] | firm + industry:year", D).names == (
        "x",
        "g[T.b]",
        "g[T.c]",
        "e",
    )


@pytest.mark.parametrize("form", FORMS)
def test_groups(form):
    data = D[~((D.year == 2003) & (D.g == "c")) & ~((D.year == 2004) & (D.g == "a"))]
    fits = pickle.loads(pickle.dumps(fit_formula("y ~ x + g", FORMS[form](data), groups="year")))
    residuals = fits.residuals(FORMS[form](data))
    for place, (year, rows) in enumerate(data.groupby("year")):
        alone = fit_formula("y ~ x + g", rows)
        assert_allclose(fits.coef[place, 0], alone.coef[0])
        assert_allclose(fits.stderr[place, 0], alone.stderr[0])
        assert_allclose(residuals[data.year == year], alone.residuals(rows), atol=1e-9)
    assert_array_equal(np.isnan(fits.coef[3:5]), [[False, False, True], [False, True, True]])


def test_windows():
    fits = fit_formula("y ~ np.exp(x)", D, window=5, groups="firm", times="year", min_obs=4)
    expected = fast_ols.fit_rolling(np.exp(D.x), D.y, 5, groups=D.firm, times=D.year, min_obs=4)
    assert_allclose(fits.coef, expected.coef)
    expanding = fit_formula("y ~ .", D[["y", "x", "year"]], window=None, times="year")
    assert_allclose(expanding.coef[-1], fit_formula("y ~ x", D).coef)


def test_penalties_and_times():
    X = D[["x", "z1", "e"]]
    for options in ({"lasso": 300.0}, {"positive": True}):
        assert_allclose(
            fit_formula("y ~ x + z1 + e", D, **options).coef, fast_ols.fit(X, D.y, **options).coef
        )
    result = fit_formula("y ~ x + z1 + e", D, cov="HAC", lags=2, times="year")
    assert_allclose(result.stderr, fast_ols.fit(X, D.y, cov="HAC", lags=2, times=D.year).stderr)


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", D, {"groups": "year", "cov": "HC1"}, "Leave out cov="),
        ("y ~ x", D, {"halflife": 3}, "need window="),
        ("y ~ x | firm", D, {"groups": "year"}, "no absorbed effects"),
        ("y ~ x", [D], {"window": 5}, "rows in memory"),
        ("y ~ x", D, {"times": "year"}, "HAC"),
        ("y ~ x | nothing", D, {}, "'nothing'"),
    ],
)
def test_refusals(formula, data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_formula(formula, data, **options)
