"""Categories in groups and windows: each fit has the levels of its own rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from many import quietly
from numpy.testing import assert_allclose, assert_array_equal

from fast_ols import RankWarning, fit, fit_formula, fit_groups, fit_rolling

LEVELS = list("abcdef")


def panel(rng, sizes, scale=1.0):
    """Each day has some of the industries. Day 0 has them all, and day 1 lacks only the base."""
    days = []
    for day, size in enumerate(sizes):
        own = LEVELS[day:] if day < 2 else rng.choice(LEVELS, rng.integers(1, 5), replace=False)
        days.append(pd.DataFrame({"day": day, "industry": np.resize(own, size)}))
    data = pd.concat(days, ignore_index=True).astype({"industry": pd.CategoricalDtype(LEVELS)})
    data["x"] = scale * rng.standard_normal(len(data))
    data["y"] = data.x / scale + data.industry.cat.codes + rng.standard_normal(len(data))
    data["w"] = rng.uniform(0.5, 2, len(data))
    return data


def assert_as_own_fit(fits, i, rows, *, intercept=True, weighted=False):
    """Returns the fit of these rows alone."""
    own = fit(
        rows[["x", "industry"]], rows.y, intercept=intercept, weights=rows.w if weighted else None
    )
    assert (fits.rank[i], fits.df_resid[i]) == (own.rank, own.df_resid)
    has_base = not intercept or "a" in set(rows.industry)
    for field in ("coef", "stderr"):
        known = dict(zip(own.names, getattr(own, field), strict=True))
        expected = [
            known.get(name, np.nan) if has_base or name == "x" else np.nan for name in fits.names
        ]
        assert_allclose(getattr(fits, field)[i], expected, 1e-8, 1e-11)
    assert_allclose(fits.intercept[i], own.intercept if has_base else np.nan, 1e-8, 1e-11)
    assert_allclose([fits.r2[i], fits.sigma[i]], [own.r2, own.sigma], 1e-8)
    return own


# The last scale is beyond the lanes, and so are the longest groups.
@pytest.mark.parametrize("scale", [1, 1e-150])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_group_has_its_own_levels(rng, scale, intercept, weighted):
    data = panel(rng, [40, 30, 6, 6, 7, 9, 30, 200, 4000, 35_000], scale)
    data = data.sample(frac=1, random_state=0) if weighted else data
    X, weights = data[["x", "industry"]], data.w if weighted else None
    fits = fit_groups(X, data.y, data.day, intercept=intercept, weights=weights)
    fits = pickle.loads(pickle.dumps(fits))
    residuals = fits.residuals(data, data.y)
    new = pd.DataFrame({"x": 1e3 * scale, "industry": pd.Categorical(LEVELS)})
    for day, rows in data.groupby("day"):
        own = assert_as_own_fit(fits, day, rows, intercept=intercept, weighted=weighted)
        assert_allclose(residuals[data.day == day], own.residuals(rows, rows.y), atol=1e-10)
        assert_allclose(fits.predict(new, [day] * 6), own.predict(new, errors="nan"), 1e-8)
    new = pd.concat([new] * 3)
    assert_array_equal(np.isnan(fits.predict(new, [1] * 18)), new.industry == "a")


@pytest.mark.parametrize("scale", [1, 1e-150])
@pytest.mark.parametrize("intercept", [True, False])
def test_each_window_has_its_own_levels(rng, scale, intercept, kernel):
    data = panel(rng, [30] * 6, scale)
    fits = fit_rolling(data[["x", "industry"]], data.y, 20, intercept=intercept)
    for i in range(19, len(data) - 1, 5):
        own = assert_as_own_fit(fits, i, data[i - 19 : i + 1], intercept=intercept)
        expected = own.predict(data[i + 1 : i + 2], errors="nan")
        assert_allclose(fits.forecast[i + 1], expected[0], 1e-8)


def test_absent_levels_do_not_count_toward_min_obs(rng):
    data = panel(rng, [30, 30]).sort_values("industry")
    fits = fit_rolling(data[["x", "industry"]], data.y, None)
    assert_array_equal(np.isnan(fits.r2), np.arange(60) < 2)


def test_a_group_with_too_few_rows_for_its_own_levels_is_nan(rng):
    data = panel(rng, [30, 5])
    with pytest.warns(RankWarning, match="1 of 2 fits has fewer rows than their parameters"):
        fits = fit_groups(data[["x", "industry"]], data.y, data.day)
    assert fits.rank.tolist() == [7, 0]


def test_a_level_of_dropped_rows_is_absent(rng):
    data = panel(rng, [60, 60, 60]).assign(day=np.arange(180) % 3)
    data.loc[(data.day == 1) & (data.industry == "c"), "y"] = np.nan
    data.loc[5, "industry"] = np.nan
    table = pl.from_pandas(data)
    fits = fit_groups(table["x", "industry"], table["y"], table["day"], missing="drop")
    assert_as_own_fit(fits, 1, data[data.day == 1].dropna())
    assert_array_equal(np.isnan(fits.residuals(table, table["y"])), data.isna().any(axis=1))
    assert fits.to_frame()["industry[T.c]"].null_count() == 1


@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
def test_a_number_that_repeats_a_category_is_not_determined(rng, collinear):
    data = panel(rng, [60, 60]).assign(z=rng.standard_normal(120))
    data.loc[60:, "x"] = data.industry.cat.codes[60:] ** 2.0
    X = data[["x", "z", "industry"]]
    with pytest.warns(RankWarning, match="1 of 2 fits has dependent.*does not determine are NaN"):
        fits = fit_groups(X, data.y, data.day, collinear=collinear)
    own = quietly(fit, X[60:], data.y[60:])
    assert_array_equal(np.isnan(fits.coef[1]), np.arange(7) != 1)
    assert_allclose(
        fits.residuals(data, data.y)[60:], own.residuals(X[60:], data.y[60:]), atol=1e-10
    )
    assert np.isnan(fits.predict(data[60:].assign(x=0.5))).all()


@pytest.mark.parametrize(
    "terms", ["x + C(industry, contr.sum)", "x * industry", "0 + industry + x:industry", "x + w"]
)
def test_a_formula_gives_each_group_its_own_residuals(rng, terms):
    data = panel(rng, [60, 50, 12, 12, 3000, 40])
    fits = pickle.loads(pickle.dumps(fit_formula(f"y ~ {terms}", data, groups="day")))
    residuals = fits.residuals(data)
    for day, rows in data.groupby("day"):
        own = fit_formula(f"y ~ {terms}", rows)
        assert fits.rank[day] == own.rank
        assert_allclose(residuals[data.day == day], own.residuals(rows), atol=1e-10)
    record = data.iloc[-1].to_dict()
    for new in (record, [record]):
        assert_allclose(fits.predict(new), data.y.iloc[-1] - residuals[-1])
    if "industry" in terms:
        new = [record | {"industry": level, "day": 1} for level in ("a", "b", "new")]
        assert np.isnan(fits.predict(new, errors="nan")).tolist() == [True, False, True]


@pytest.mark.parametrize("order", [slice(None), np.arange(3000) * 7 % 3000])
def test_a_model_with_no_slopes_gives_means(rng, order, kernel):
    data = panel(rng, [10] * 300).iloc[order]
    fits = fit_formula("y ~ 1", data, groups="day")
    assert_allclose(fits.intercept, data.groupby("day").y.mean())
    assert_allclose(fits.residuals(data), data.y - data.groupby("day").y.transform("mean"))
    assert_allclose(fit_formula("y ~ 1", data, window=5).sigma, data.y.rolling(5).std())
    assert_allclose(
        fit_formula("y ~ 1", data, window=None, halflife=5).sigma[1:],
        data.y.ewm(halflife=5).std()[1:],
    )


@pytest.mark.parametrize("window", [..., 8])
def test_a_lag_does_not_cross_from_one_group_to_the_next(rng, window):
    data = pd.DataFrame(rng.normal(size=(90, 2)), columns=["x", "y"]).assign(firm=np.arange(90) % 3)
    options = {"groups": "firm", "window": window, "missing": "drop"}
    for formula in "y ~ lag(x)", "y.diff() ~ x", "y ~ x:x.rolling(3).mean()":
        with pytest.raises(ValueError, match=r"other groups.*groupby"):
            fit_formula(formula, data, **options)
    within = fit_formula("y ~ x.groupby(firm).shift()", data, **options)
    alone = fit_formula("y ~ lag(x)", data[data.firm == 2], **options)
    assert_allclose(within.coef[-1], alone.coef[-1])
