"""Fit.summary and Fit.to_frame."""

import sys
from xml.etree import ElementTree

import narwhals as nw
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])


@pytest.fixture
def y(X, rng):
    return (X.a + rng.normal(size=60)).rename("price")


def printed_row(summary, term):
    (line,) = (line for line in str(summary).splitlines() if line.startswith(f"{term} "))
    return [float(cell) for cell in line.split()[1:]]


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_frame_and_text_agree_with_statsmodels(X, y, backend):
    result = fast_ols.fit(X, y)
    peer = sm.OLS(y, sm.add_constant(X)).fit()
    expected = np.c_[peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int(0.1)]
    native = result.to_frame(0.1, backend=backend)
    assert type(native).__module__.startswith(backend)
    frame = nw.from_native(native)
    assert frame.columns == [
        "term",
        "coef",
        "stderr",
        "t_value",
        "p_value",
        "conf_low",
        "conf_high",
    ]
    assert frame["term"].to_list() == ["Intercept", "a", "b"]
    assert_allclose(frame.drop("term").to_numpy(), expected, rtol=1e-9)

    summary = result.summary(0.1)
    assert_allclose([printed_row(summary, t) for t in frame["term"]], expected, rtol=5e-3)
    for fact in ("price", " 5% ", " 95%", "F(2, 57)", f"{peer.rsquared:.6f}", f"{peer.aic:.4f}"):
        assert fact in repr(summary)


def test_default_backend_is_the_first_installed(X, y, monkeypatch):
    result = fast_ols.fit(X, y)
    assert isinstance(result.to_frame(), pd.DataFrame)
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert type(result.to_frame()).__module__.startswith("polars")
    with pytest.raises(ImportError, match="pip install pandas"):
        result.to_frame(backend="pandas")
    with pytest.raises(ValueError, match="backend must be"):
        result.to_frame(backend="excel")


def test_changing_the_frame_leaves_the_fit_alone(X, y):
    result = fast_ols.fit(X, y, intercept=False)
    frame, expected = result.to_frame(), result.stderr.copy()
    frame.loc[:, "stderr"] = 0.0
    assert list(frame.term) == ["a", "b"]
    assert_array_equal(result.stderr, expected)
    assert "uncentred" in str(result.summary())


def test_many_targets(X, rng):
    result = fast_ols.fit(X, rng.normal(size=(60, 30)))
    assert str(result.summary()).count("Intercept") == 10
    assert "10 of 30 targets" in str(result.summary())
    assert str(result.summary(target="y17")) == str(result.summary(target=17))
    assert_allclose(printed_row(result.summary(target=17), "b")[0], result.coef[1, 17], rtol=1e-5)
    assert_array_equal(result.to_frame().query("term == 'b'").stderr, result.stderr[1])
    assert_array_equal(result.to_frame().query("target == 'y4'").coef[1:], result.coef[:, 4])
    for target in ("z", 30, 1.0):
        with pytest.raises(ValueError, match="target must be"):
            result.summary(target=target)


def test_ridge_has_only_coefficients(X, y):
    result = fast_ols.fit(X, y, ridge=2)
    assert list(result.to_frame()) == ["term", "coef"]
    assert_allclose(printed_row(result.summary(), "a"), result.coef[:1], rtol=1e-5)
    assert "no standard errors" in str(result.summary())


def test_wide_fit_without_degrees_of_freedom(rng):
    with pytest.warns(fast_ols.RankWarning):
        result = fast_ols.fit(rng.normal(size=(5, 3000)), rng.normal(size=5))
    text = str(result.summary())
    assert "no residual degrees of freedom" in text
    assert "100 of 3,001 terms" in text
    assert sum(line.startswith("x") for line in text.splitlines()) == 99
    assert np.isnan(printed_row(result.summary(max_rows=None), "x1500")[1:]).all()
    assert len(result.to_frame()) == 3001


def test_notes(X, y):
    X["twice"] = 2 * X.a
    y[[3, 4]] = np.nan
    with pytest.warns(fast_ols.RankWarning):
        summary = fast_ols.fit(X, y, missing="drop", cluster=np.arange(60) % 12).summary()
    for note in ("missing values: 2 rows", "Dependent columns: 'twice'", "12 clusters", "F(2, 11)"):
        assert note in str(summary)
    assert "with 3 lags" in str(fast_ols.fit(X.a, X.b, cov="HAC", lags=3).summary())
    assert "HC3" in str(fast_ols.fit(X.a, X.b, cov="HC3").summary())


def test_names_stay_text(X, y):
    X.columns = ["<b>a & $x$</b>", "two\nlines\x1b[0m"]
    summary = fast_ols.fit(X, y.rename("<i>")).summary()
    page = ElementTree.fromstring(summary._repr_html_())
    assert {"<b>a & $x$</b>", r"two\nlines\x1b[0m"} <= {cell.text for cell in page.iter("th")}
    assert not [*page.iter("b"), *page.iter("i")]
    assert r"two\nlines\x1b[0m" in str(summary)


def test_wide_characters_line_up(X, y):
    lines = str(fast_ols.fit(X.set_axis(["価格", "abcd"], axis=1), y).summary()).splitlines()
    wide, plain = (next(line for line in lines if name in line) for name in ("価格", "abcd"))
    assert wide.index(".") == plain.index(".") - 2


def flowing(summary):
    return " ".join(str(summary).split())


def test_decimal_points_line_up_and_p_is_never_zero(X, rng):
    X["b"] *= 1e4
    fit = fast_ols.fit(X, 1234 * X.a + 1e-9 * rng.normal(size=60) + 0.01 * X.b + 5)
    lines = [line for line in str(fit.summary()).splitlines() if line[:2] in ("In", "a ", "b ")]
    assert len({line.index(".") for line in lines}) == 1
    assert fit.p_values[0] == 0
    assert "<1e-300" in lines[1]
    assert "p of F <1e-300" in flowing(fit.summary())


def test_clusters_are_named_and_many_levels_are_folded(X, y):
    data = X.assign(y=y, firm=np.arange(60) % 25, state=np.arange(60) % 4)
    fit = fast_ols.fit_formula("y ~ a + C(firm) + b", data, cluster="state")
    text = flowing(fit.summary())
    assert "clustered by state, with 4 clusters" in text
    assert "C(firm) (25 levels) b " in text
    assert "F is NaN: 4 clusters are too few to test 26 slopes" in text
    assert str(fit.summary(max_rows=None)).count("C(firm)[") >= 24
    for console in ("cp1252", "cp437"):
        assert str(fit.summary()).encode(console).decode(console) == str(fit.summary())


def test_says_why_a_test_is_nan(X, y):
    with pytest.warns(fast_ols.RankWarning):
        text = flowing(fast_ols.fit(X.assign(twice=2 * X.a), y).summary())
    assert "NaN for 'a', 'twice': the data do not determine" in text
    assert "least norm" in text
    assert "NaN" not in str(fast_ols.fit(X, y).summary())


def test_least_norm_is_claimed_only_when_it_holds(rng):
    a, b, y = rng.normal(size=(3, 200))
    X = np.c_[a, 1e-5 * b, a + 1e-5 * b].astype("f4")
    with pytest.warns(fast_ols.RankWarning):
        fit = fast_ols.fit(X, y + b)
    null = np.array([1, 1, -1])
    is_least = abs(fit.coef @ null) < 1e-3 * np.linalg.norm(fit.coef) * np.linalg.norm(null)
    assert not is_least
    assert "least norm" not in flowing(fit.summary())


@pytest.mark.parametrize("decimals", [4, 6, 9])
def test_a_near_dependence_is_named(rng, decimals):
    shares = rng.dirichlet([5, 5, 5, 0.1], 500).round(decimals)
    X = pd.DataFrame(np.c_[rng.normal(size=500), shares], columns=["age", *"abcd"])
    y = rng.normal(size=500)
    assert "Nearly dependent columns: 'a', 'b', 'c', 'd'. " in flowing(fast_ols.fit(X, y).summary())
    assert "Nearly" not in str(fast_ols.fit(X.drop(columns="a"), y).summary())
    assert "Nearly" not in str(fast_ols.fit(X, y, intercept=False).summary())
