"""Rolling plots: dates, gaps, the vertical axis, panels and ax=."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import plain

from fast_ols import fit_formula, fit_groups, fit_rolling

mpl.use("Agg")
DAYS = pd.bdate_range("2020-01-01", periods=600)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("times", [DAYS, DAYS.to_period("D"), DAYS.tz_localize("UTC")])
def test_dates_come_from_times_or_the_index(rng, times):
    X, y = plain(rng, 600, 1)
    indexed = pd.Series(y, pd.MultiIndex.from_arrays([np.zeros(600), times]))
    for fits in (fit_rolling(X, y, 50, times=times), fit_rolling(X, indexed, 50)):
        assert_array_equal(fits.plot("x0").axes[0].lines[0].get_xdata(), DAYS.values)


def test_groups_of_periods_lie_along_dates(rng):
    figure = fit_groups(*plain(rng, 600, 1), DAYS.to_period("Q")).plot("x0")
    assert figure.axes[0].lines[0].get_xdata()[1] == np.datetime64("2020-04")


@pytest.mark.parametrize("n", [600, 20_000])
def test_a_line_breaks_at_a_gap_in_time(rng, n):
    times = np.arange(n) + n * (np.arange(n) >= n // 2)
    (line,) = fit_rolling(*plain(rng, n, 1), None, times=times).plot("x0").axes[0].lines
    x, y = line.get_data()
    assert np.diff(x)[np.isfinite(np.diff(y))].max() < n / 100


def test_the_first_windows_do_not_flatten_the_rest(rng):
    fits = fit_rolling(*plain(rng, 2000, 1), None)
    low, high = fits.plot("x0").axes[0].get_ylim()
    bands = fits.conf_int()[:, 0]
    assert low < bands[200:].min() < bands[200:].max() < high
    assert high - low < np.ptp(bands[2]) / 4


def test_a_large_panel_shows_quantiles(rng):
    X, y = plain(rng, 6000, 1)
    fits = fit_rolling(X, y, 20, groups=np.arange(6000) // 200, times=np.tile(DAYS[:200], 30))
    (axes,) = fits.plot("x0").axes
    medians = np.median(fits.coef.reshape(30, 200)[:, 19:], axis=0)
    assert_allclose(axes.lines[0].get_ydata(), medians)
    assert len(fits.plot("x0", group=[3, 4]).axes[0].lines) == 2


def test_ax_takes_one_axes_or_one_for_each(rng):
    fits = fit_rolling(*plain(rng, 100, 2), 20)
    figure, grid = plt.subplots(2, 2)
    assert fits.plot(ax=grid.flat[:3]) is figure
    fits.plot(["x0", "x1"], ax=grid[1, 1])
    assert [len(axes.lines) for axes in grid.flat] == [1, 1, 1, 2]
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="ax has 2 Axes, but there are 3"):
        fits.plot(ax=grid[0])


def test_one_absent_month_is_a_gap_but_a_holiday_is_not(rng):
    months = pd.period_range("2020-01", periods=30, freq="M").delete(12)
    for times, gaps in (months, 1), (DAYS[:60].delete(10), 0):
        fits = fit_groups(*plain(rng, 9 * len(times), 1), times.repeat(9))
        assert np.isnan(fits.plot("x0").axes[0].lines[0].get_ydata()).sum() == gaps


def test_terms_are_named_as_for_one_fit(rng):
    data = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"])
    data = data.assign(g=rng.choice(list("abc"), 300), t=np.arange(300) // 50)
    fits = fit_formula("y ~ I(x**2) + g", data, groups="t")
    labels = [axes.get_ylabel() for axes in fits.plot(["I(x**2)", "g", "Intercept"]).axes]
    assert labels == ["I(x ** 2)", "g[T.b]", "g[T.c]", "intercept"]
