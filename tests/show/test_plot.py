"""Fit.plot, judged by what is in the figure."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import fast_ols


@pytest.fixture(autouse=True)
def _without_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def data(rng):
    x, z = rng.uniform(1, 5, 50), rng.normal(size=50)
    g = rng.choice(["a", "b"], 50)
    y = x**2 + z + rng.normal(size=50)
    return pd.DataFrame({"x": x, "z": z, "g": g, "y": y}, index=np.arange(50)[::-1])


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.from_pandas])
def test_one_predictor_has_points_line_and_band(data, convert):
    data.loc[4, "x"] = np.nan
    X = convert(data[["x"]])
    result = fast_ols.fit(X, data.y, missing="drop")
    (axes,) = result.plot(X, data.y, alpha=0.1).axes
    points, band = axes.collections
    assert_allclose(points.get_offsets(), data[["x", "y"]].dropna())
    grid, line = axes.lines[0].get_data()
    assert_allclose(line, result.predict(grid))
    heights, ends = band.get_paths()[0].vertices[:, 1], result.interval(grid, alpha=0.1)
    assert_allclose([heights.min(), heights.max()], [ends.min(), ends.max()])


def test_several_predictors_have_four_panels(data):
    result = fast_ols.fit(data[["x", "z"]], data.y)
    observed, spread, quantiles, leverage = result.plot(data, data).axes
    fitted, residuals = result.predict(data), result.residuals(data, data)
    assert_allclose(observed.collections[0].get_offsets(), np.c_[fitted, data.y])
    assert_allclose(spread.collections[0].get_offsets(), np.c_[fitted, residuals])
    influence = result.influence(data, data)
    assert_allclose(leverage.collections[0].get_offsets(), influence[["leverage", "standardised"]])
    worst = influence.cooks_distance.nlargest(3).index.astype(str)
    assert {text.get_text() for text in leverage.texts} == set(worst)
    assert len(result.plot(data[:20], data[:20]).axes) == 3
    expected = norm.ppf((np.arange(50) + 0.5) / 50), np.sort(residuals)
    assert_allclose(quantiles.lines[0].get_data(), expected)


def test_a_formula_of_one_variable_is_a_curve(data):
    result = fast_ols.fit_formula("np.log(y + 9) ~ bs(x, df=4)", data)
    (axes,) = result.plot(data).axes
    grid, line = axes.lines[0].get_data()
    assert_allclose(line, result.predict({"x": grid}))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "np.log(y + 9)")


@pytest.mark.parametrize("terms", ["g", "x + g", "lag(x)", "1"])
def test_other_formulas_have_four_panels(data, terms):
    assert len(fast_ols.fit_formula(f"y ~ {terms}", data, missing="drop").plot(data).axes) == 4


def test_many_rows_are_all_counted_and_outliers_show(rng):
    X = rng.normal(size=(200_000, 2))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    y[123_457] += 60
    result = fast_ols.fit(X, y)
    figure = result.plot(X, y)
    figure.canvas.draw()
    _, spread, quantiles = figure.axes[:3]
    worst = result.residuals(X, y)[123_457]
    assert spread.images[0].get_array().sum() == len(X)
    assert_allclose(spread.collections[0].get_offsets()[:, 1].max(), worst, rtol=0.01)
    assert spread.get_ylim()[1] > worst
    assert len(quantiles.lines[0].get_ydata()) <= 1500
    assert quantiles.lines[0].get_ydata()[-1] == worst


@pytest.mark.parametrize("rows", [2, 5000])
def test_exact_and_ridge_fits(rows):
    x = np.arange(rows, dtype=float)
    for ridge in (0, 1):
        fast_ols.fit(x, 2 * x, ridge=ridge).plot(x, 2 * x).canvas.draw()
    X = np.c_[x, x**2]
    figure = fast_ols.fit(X, np.ones(rows), ridge=1).plot(X, np.ones(rows))
    figure.canvas.draw()
    low, high = figure.axes[1].get_ylim()
    assert low < 0 < high


def test_targets(data):
    result = fast_ols.fit_formula("y + z ~ x", data)
    assert [axes.get_ylabel() for axes in result.plot(data).axes] == ["y", "z"]
    assert [axes.get_ylabel() for axes in result.plot(data, target="z").axes] == ["z"]


def test_names_are_not_read_as_mathematics(data):
    X = data[["x"]].set_axis([r"$\oops{$"], axis=1)
    figure = fast_ols.fit(X, data.y).plot(X, data.y)
    figure.canvas.draw()
    assert figure.axes[0].get_xlabel() == r"$\oops{$"


def test_refusals_leave_no_figure(data):
    result = fast_ols.fit(data.x, data.y, missing="drop")
    with pytest.raises(TypeError, match="needs y"):
        result.plot(data.x)
    with pytest.raises(ValueError, match="no row is complete"):
        result.plot([np.nan], [1])
    with pytest.raises(ValueError, match="alpha"):
        result.plot(data.x, data.y, alpha=5)
    with pytest.raises(ValueError, match="target="):
        fast_ols.fit(data.x, np.ones((50, 9))).plot(data.x, np.ones((50, 9)))
    assert not plt.get_fignums()


@pytest.mark.parametrize("rows", [400, 300_000])
def test_the_smoother_shows_a_bend(rng, rows):
    X = rng.uniform(-1, 1, (rows, 2))
    y = 5 * X[:, 0] + X[:, 0] ** 2 + 0.1 * rng.normal(size=rows)
    _, axes = plt.subplots()
    assert fast_ols.fit(X, y).plot(X, y, ax=axes) is axes.figure
    grid, curve = axes.lines[-1].get_data()
    assert_allclose(curve, ((grid - 1 / 3) / 5) ** 2 - 1 / 3, atol=0.2)
    assert len(plt.get_fignums()) == 1


def test_given_axes_are_filled_in_order(data):
    figure, axes = plt.subplots(2, 2)
    result = fast_ols.fit_formula("y ~ x + z", data, weights=data.x)
    assert result.plot(data, weights="x", ax=axes) is figure
    assert [one.get_title() for one in axes[:, 1]] == ["Residuals", "Influence"]
    with pytest.raises(ValueError, match="weights="):
        result.plot(data, ax=axes)
    with pytest.raises(TypeError, match="must be a matplotlib Axes"):
        result.plot(data, ax=figure)


def test_coefficients_are_listed_with_their_intervals(data):
    result = fast_ols.fit_formula("y ~ x + z + g", data)
    (axes,) = result.plot_coef(["g", "x"], alpha=0.1).axes
    assert [name.get_text() for name in axes.get_yticklabels()] == ["g[T.b]", "x"]
    assert_allclose(axes.lines[0].get_xdata().astype(float), result.coef[[2, 0]])
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    assert_allclose(ends, result.conf_int(0.1)[[2, 0]])
    assert len(result.plot_coef().axes[0].get_yticks()) == 3
    fast_ols.fit_formula("y ~ x + z", data, ridge=1).plot_coef().canvas.draw()
    with pytest.raises(ValueError, match="target="):
        fast_ols.fit_formula("y + z ~ x", data).plot_coef()


def test_an_event_study_has_its_base_period(data):
    data["since"] = np.resize([-4, -2, -1, 0, 3], 50)
    result = fast_ols.fit_formula("y ~ C(since, Treatment(-1)) + x", data)
    _, axes = plt.subplots()
    assert result.plot_coef("since", ax=axes) is axes.figure
    assert_allclose(axes.lines[0].get_xydata(), np.c_[[-4, -2, 0, 3], result.coef[:4]])
    assert_allclose(axes.lines[-1].get_xydata(), [[-1, 0]])
    assert axes.get_xlabel() == "since"


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize(
    ("collinear", "coding"), [("min_norm", "Treatment"), ("drop", "contr.treatment")]
)
def test_an_event_study_beside_absorbed_effects_is_measured_from_its_base(rng, collinear, coding):
    panel = pd.DataFrame({"firm": np.arange(300) // 6, "t": np.arange(300) % 6 - 3})
    panel = panel.assign(treated=panel.firm % 2, y=rng.normal(size=300)).iloc[:-2]
    study = f"y ~ C(t, {coding}(-1)):treated"
    full, usual = (
        fast_ols.fit_formula(
            f"{study}{more} | firm + t", panel, cluster="firm", collinear=collinear
        )
        for more in ("", " + treated")
    )
    (bars,) = full.plot_coef("t:treated").axes[0].containers
    assert list(bars.lines[0].get_xdata()) == [-3, -2, 0, 1, 2]
    ends = np.array(bars.lines[2][0].get_segments())[..., 1]
    assert_allclose(ends, usual.conf_int()[1:])
    labels = usual.plot_coef().axes[0].get_yticklabels()
    assert labels[0].get_text() == "treated (not determined)"
