"""Rows by name, contrasts, tests of terms and anova."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fast_ols


@pytest.fixture
def data(rng):
    n = 300
    frame = pd.DataFrame(
        {
            "x": rng.normal(3, 1, n),
            "z": rng.normal(size=n),
            "g": rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2]),
            "year": rng.integers(2000, 2004, n),
            "firm": rng.integers(40, size=n),
        }
    )
    return frame.assign(y=frame.x * (frame.g == "b") + (1 + frame.z.abs()) * rng.normal(size=n))


def test_a_row_is_found_however_it_is_spaced(data):
    fit = fast_ols.fit_formula("y ~ I(x**2) + x:z + C(year, Treatment(2001))", data)
    table = fit.to_frame().set_index("term")
    for asked, name in [("I(x**2)", "I(x ** 2)"), ("z : x", "x:z"), ("Intercept", "Intercept")]:
        assert fit[asked] == tuple(table.loc[name])
        assert asked in fit
    assert fit["x:z"]._fields == tuple(table.columns)
    assert "educ" not in fit
    with pytest.raises(KeyError, match="Did you mean 'Intercept'"):
        fit["intercep"]
    with pytest.raises(KeyError, match="3 columns"):
        fit["year"]
    with pytest.raises(TypeError, match="by its name"):
        fit[0]
    with pytest.raises(TypeError, match="not iterable"):
        list(fit)


def test_rows_of_several_targets_and_of_a_ridge(data):
    fit = fast_ols.fit(data[["x"]], data[["y", "z"]])
    assert_allclose(fit["x"].stderr, fit.stderr[0])
    assert_allclose(fit.contrast({"x": -2}).stderr, 2 * fit.stderr[0])
    ridge = fast_ols.fit(data[["x"]], data.y, ridge=1)
    assert ridge["x"].coef == ridge.coef[0]
    assert np.isnan(ridge["x"][1:]).all()
    for ask in (ridge.anova, lambda: ridge.contrast("x")):
        with pytest.raises(ValueError, match="ridge"):
            ask()


@pytest.mark.parametrize("errors", ["classical", "HC3", "cluster"])
def test_contrasts_agree_with_statsmodels(data, errors):
    ours, theirs = {
        "classical": ({}, {}),
        "HC3": ({"cov": "HC3"}, {"cov_type": "HC3"}),
        "cluster": (
            {"cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": data.firm}},
        ),
    }[errors]
    fit = fast_ols.fit_formula("y ~ x + z", data, **ours)
    peer = smf.ols("y ~ x + z", data).fit(use_t=True, **theirs).t_test([[0, 1, -1], [1, 3, 0]])
    expected = np.c_[peer.effect, peer.sd, peer.tvalue, peer.pvalue, peer.conf_int(0.1)]
    for factors in ({"x": 1, "z": -1}, [1, -1], pd.Series({"z": -1, "x": 1})):
        assert_allclose(fit.contrast(factors, 0.1), expected[0], rtol=1e-9)
    both = fit.contrast([{"x": 1, "z": -1}, {"Intercept": 1, "x": 3}], 0.1)
    assert_allclose(np.transpose(both), expected, rtol=1e-9)


def test_a_contrast_of_nearly_equal_columns_keeps_its_digits(rng):
    a, gap, y = rng.normal(size=(3, 200))
    b = a + 1e-7 * gap
    total = fast_ols.fit(np.c_[a, b], y).contrast([1, 1])
    assert_allclose(total, fast_ols.fit(np.c_[a, b - a], y)["x0"], rtol=1e-7)


def test_bad_contrasts(data):
    fit = fast_ols.fit_formula("y ~ x + g", data)
    for factors, cause in [
        ({"x": 0}, "other than zero"),
        ({"x": np.nan}, "finite"),
        ({"g": 1}, "2 columns"),
        ("x - z", "Write a - b"),
        ([1, 2], "a column for each"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit.contrast(factors)


def test_a_term_stands_for_its_columns(data):
    fit = fast_ols.fit_formula("y ~ x + C(year)", data, cov="HC1")
    assert fit.wald_test("C( year )") == fit.wald_test(fit.names[1:]) == fit.wald_test("year")
    assert fit.wald_test(["x", "C(year)"]).f_value == pytest.approx(fit.f_value)
    plain = fast_ols.fit(data[["x", "year"]].astype({"year": "category"}), data.y, cov="HC1")
    assert_allclose(plain.wald_test("year"), fit.wald_test("year"))
    assert list(plain.anova().df) == [1, 3]


@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize("terms", ["x + z", "g * C(year) + z", "x * g * z"])
def test_anova_agrees_with_statsmodels(data, terms, cov):
    table = fast_ols.fit_formula(f"y ~ {terms}", data, cov=cov).anova().set_index("term")
    peer = sm.stats.anova_lm(smf.ols(f"y ~ {terms}", data).fit(), typ=2, robust=cov)
    assert len(table) == len(peer) - 1
    peer = peer.loc[table.index]
    assert_allclose(table[["df", "f_value", "p_value"]], peer[["df", "F", "PR(>F)"]], rtol=1e-8)
    if cov is None:
        assert_allclose(table.sum_sq, peer.sum_sq, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
@pytest.mark.parametrize(("level", "year"), [("a", 2000), ("a", 2002), ("c", 2003)])
def test_anova_with_an_empty_cell_compares_nested_models(data, level, year, collinear):
    data = data[(data.g != level) | (data.year != year)]
    rss = {t: fast_ols.fit_formula(f"y ~ {t}", data).rss for t in ("g", "C(year)", "g + C(year)")}
    fit = fast_ols.fit_formula("y ~ g * C(year)", data, collinear=collinear)
    table, additive = fit.anova(), rss["g + C(year)"]
    assert list(table.df) == [2, 3, 5]
    assert_allclose(
        table.sum_sq, [rss["C(year)"] - additive, rss["g"] - additive, additive - fit.rss]
    )


@pytest.mark.filterwarnings("ignore:X has rank")
def test_anova_names_the_terms_that_it_cannot_test(data):
    fit = fast_ols.fit_formula("y ~ x + I(2 * x) + z", data)
    with pytest.warns(fast_ols.RankWarning, match=r"'x', 'I\(2 \* x\)' are NaN"):
        table = fit.anova()
    assert_allclose(table.f_value, [np.nan, np.nan, fit["z"].t_value ** 2])


def test_frames_come_back_in_the_library_of_the_data(data):
    frame = pl.from_pandas(data)
    for fit in (fast_ols.fit(frame["x", "z"], frame["y"]), fast_ols.fit_formula("y ~ g", frame)):
        assert isinstance(fit.to_frame(), pl.DataFrame)
        assert isinstance(fit.anova(), pl.DataFrame)
        assert isinstance(fit.to_frame(backend="pandas"), pd.DataFrame)


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("errors", [{}, {"cov": "HC1"}, {"cluster": "firm"}])
@pytest.mark.parametrize("formula", ["y ~ z + g * C(year)", "y + x ~ 0 + z + g * C(year)"])
def test_an_empty_cell_gives_the_same_tests_for_either_solution(data, formula, errors):
    data = data[(data.g != "a") | (data.year != 2002)].assign(z=data.z * 1e9 + 1e11)
    least, dropped = (
        fast_ols.fit_formula(formula, data, collinear=how, **errors) for how in ("min_norm", "drop")
    )
    assert np.isfinite(least.anova().f_value).all()
    assert_allclose(least.anova().f_value, dropped.anova().f_value, rtol=1e-9)
    assert_allclose(least.wald_test("g:year").f_value, dropped.wald_test("g:year").f_value)
    with pytest.raises(ValueError, match="do not determine"):
        least.wald_test("year")


@pytest.mark.filterwarnings("ignore:X has rank")
def test_of_nested_factors_only_the_finer_has_a_test(data):
    data = data.assign(town=data.firm % 8, state=data.firm % 2)
    fit = fast_ols.fit_formula("y ~ C(state) + C(town)", data)
    with pytest.warns(fast_ols.RankWarning, match=r"tests of 'C\(state\)' are NaN"):
        table = fit.anova()
    gain = fast_ols.fit_formula("y ~ C(state)", data).rss - fit.rss
    assert_allclose(table[["df", "sum_sq"]], [[1, np.nan], [6, gain]])


def test_a_test_that_is_nan_says_why(data):
    fit = fast_ols.fit_formula("y ~ x + C(year)", data, cluster="g")
    with pytest.warns(fast_ols.AccuracyWarning, match="3 clusters are too few to test 3"):
        assert np.isnan(fit.wald_test("year").f_value)
    with pytest.warns(fast_ols.AccuracyWarning, match=r"'C\(year\)' are NaN: 3 clusters"):
        assert np.isnan(fit.anova().f_value).tolist() == [False, True]


def test_the_coding_may_be_left_out_of_any_name(data):
    coded = "C(year, Treatment(2001))"
    fit = fast_ols.fit_formula(f"y ~ x * {coded} + g", data)
    assert fit["year[2003]"] == fit["C(year)[T.2003]"] == fit[f"{coded}[T.2003]"]
    assert fit["year[2003]:x"] == fit[f"x:{coded}[T.2003]"]
    assert fit["g[b]"] == fit["C(g)[T.b]"] == fit["g[T.b]"]
    assert fit.wald_test("C(year):x") == fit.wald_test("x:year") == fit.wald_test(f"x:{coded}")
    assert not any(name in fit for name in ("C(x)", "year[2001]", "C(year, Sum)", "x:g"))


def test_a_mean_of_fits_gives_each_test_its_own_freedom(data):
    data = data[(data.g != "c") | (data.firm % 10 > 4)]
    mean = fast_ols.fit_formula("y ~ x + g", data, groups=data.firm % 10).mean()
    assert_allclose(mean.contrast({"x": 1}), mean["x"])
    assert_allclose(mean.wald_test("x")[1:], (mean["x"].p_value, 1, 9))
    assert list(mean.anova().df_resid) == [9, 4]


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
@pytest.mark.parametrize("cov", [None, "HC1"])
def test_a_contrast_needs_only_to_be_the_same_for_every_solution(data, collinear, cov):
    X = pd.get_dummies(data.g, dtype=float).assign(x=data.x, nothing=0.0)
    X["b"] *= 1e-6
    full = fast_ols.fit(X, data.y, collinear=collinear, cov=cov)
    usual = fast_ols.fit_formula("y ~ g + x", data, cov=cov)
    differences = [{"b": 1e-6, "a": -1}, {"c": 1, "a": -1}]
    assert_allclose(full.contrast(differences), usual.contrast(["g[b]", "g[c]"]), rtol=1e-9)
    assert_allclose(full.wald_test(differences, 0.3), usual.wald_test("g", 0.3), rtol=1e-9)
    for factors in {"c": 1, "a": -1.0001}, {"c": 1, "a": -1, "nothing": 1}, {"c": 1, "x": 1}:
        with pytest.raises(ValueError, match="do not determine"):
            full.contrast(factors)


def test_two_stages_have_tests_but_no_sums_of_squares(data):
    fit = fast_ols.fit_formula("y ~ g + [x ~ w]", data.assign(w=data.x + data.z))
    table = fit.anova().set_index("term")
    assert "sum_sq" not in table
    assert_allclose(table.f_value["x"], fit["x"].t_value ** 2)
