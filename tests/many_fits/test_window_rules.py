"""Which rows a window holds: calendars, periods, missing times, and windows that stay short."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from many import assert_as_fit, quietly
from numpy.testing import assert_allclose, assert_array_equal
from problems import plain

from fast_ols import RankWarning, fit_rolling


def irregular(rng, zone=None):
    hours = np.sort(rng.integers(0, 24 * 900, 1500))
    return (pd.Timestamp("2019-12-01", tz=zone) + pd.to_timedelta(hours, "h")).to_series(
        range(1500)
    )


@pytest.mark.parametrize(
    ("window", "offset"),
    [
        ("1mo", pd.DateOffset(months=1)),
        ("1y6mo", pd.DateOffset(months=18)),
        ("2q", pd.DateOffset(months=6)),
        (np.timedelta64(1, "Y"), pd.DateOffset(years=1)),
        *[(offset, offset) for offset in (pd.DateOffset(months=3, days=2), pd.offsets.BDay(20))],
        *[(offset, offset) for offset in (pd.offsets.MonthEnd(2), pd.offsets.Hour(500))],
    ],
)
@pytest.mark.parametrize("halflife", [None, "9D"])
def test_a_calendar_window_starts_where_pandas_says(rng, window, offset, halflife):
    times, (X, y) = irregular(rng), plain(rng, 1500, 2)
    fits = quietly(fit_rolling, X, y, window, times=times, halflife=halflife)
    firsts = np.searchsorted(times, times - offset, side="right")
    assert_array_equal(fits.n_obs, np.arange(1500) + 1 - firsts)
    # At the end of a month, a window may start before the last one did.
    for i in [*np.flatnonzero(np.diff(firsts) < 0)[:5] + 1, 700, 1499]:
        rows = slice(firsts[i], i + 1)
        weights = 0.5 ** ((times[i] - times[rows]) / pd.Timedelta(halflife or "9999D")).values
        options = {"weights": weights, "decays": True} if halflife else {}
        assert_as_fit(fits, i, X[rows], y[rows], **options)


@pytest.mark.parametrize("hold", [pd.Series, pl.from_pandas, list])
def test_a_calendar_window_follows_the_local_clock(rng, hold):
    days = pd.Series(pd.date_range("2023-01-01 23:30", periods=400, tz="America/New_York"))
    local = days.dt.tz_localize(None)
    expected = np.arange(400) + 1 - np.searchsorted(local, local - pd.DateOffset(months=1), "right")
    assert_array_equal(fit_rolling(*plain(rng, 400, 1), "1mo", times=hold(days)).n_obs, expected)


@pytest.mark.parametrize("hold", [pd.Series, pd.PeriodIndex, list])
def test_periods(rng, hold):
    months, (X, y) = pd.period_range("2001-01", periods=40, freq="M").delete(20), plain(rng, 39, 1)
    numbers = months.asi8

    def same(window, plain_window, times, **options):
        fits = fit_rolling(X, y, window, times=hold(months), **options)
        expected = fit_rolling(X, y, plain_window, times=times, halflife=6 if options else None)
        assert_allclose(fits.coef, expected.coef)

    same("12mo", 12, numbers)
    same(pd.DateOffset(years=1), 12, numbers)
    same("1y", 12, numbers, halflife="6mo")
    same(12, 12, None)
    same("200D", "200D", months.to_timestamp())


def test_a_whole_number_counts_rows_beside_dates(rng):
    times, (X, y) = irregular(rng), plain(rng, 1500, 1)
    for halflife in (None, 7):
        fits = fit_rolling(X, y, 30, times=times, halflife=halflife)
        assert_array_equal(fits.coef, fit_rolling(X, y, 30, halflife=halflife).coef)
    weights = 0.5 ** ((times[99] - times[70:100]) / pd.Timedelta("2D")).values
    fits = fit_rolling(X, y, 30, times=times, halflife="2D")
    assert_as_fit(fits, 99, X[70:100], y[70:100], weights=weights, decays=True)
    with pytest.raises(ValueError, match="must not decrease"):
        fit_rolling(X, y, 30, times=times.values[::-1])


def test_a_window_must_reach_back(rng):
    with pytest.raises(ValueError, match="reach back"):
        fit_rolling(*plain(rng, 1500, 1), pd.DateOffset(months=-1), times=irregular(rng))


DAYS = [datetime.date(2020, 1, 1) + datetime.timedelta(2 * day) for day in range(60)]


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("times", "window", "hold"),
    [
        *[(DAYS, "1mo", hold) for hold in (list, pd.to_datetime, pl.Series)],
        *[(range(60), 12, hold) for hold in (list, pd.array, pl.Series, pd.Series)],
    ],
)
def test_a_row_without_a_time_is_left_out(rng, times, window, hold, grouped):
    (X, y), kept = plain(rng, 60, 1), np.arange(60) % 9 > 0
    groups = np.arange(60) % 2 if grouped else np.zeros(60)
    gappy = hold([time if keep else None for time, keep in zip(times, kept, strict=True)])
    fits = fit_rolling(
        X, y, window, times=gappy, groups=groups if grouped else None, missing="drop"
    )
    expected = fit_rolling(
        X[kept], y[kept], window, times=np.array(times)[kept], groups=groups[kept]
    )
    assert_allclose(fits.coef[kept], expected.coef)
    assert_allclose(fits.forecast[kept], expected.forecast)
    assert np.isnan(fits.forecast[~kept]).all()
    assert not fits.n_obs[~kept].any()
    with pytest.raises(ValueError, match="times is missing in row 0"):
        fit_rolling(X, y, window, times=gappy)


def test_windows_that_are_mostly_short_warn(rng):
    X, y = plain(rng, 1500, 1)
    with pytest.warns(RankWarning, match="min_obs.*'12m' is a length of time"):
        fit_rolling(X, y, "12m", times=irregular(rng))
    with pytest.warns(RankWarning, match="min_obs.*length of time"):
        fit_rolling(X, y, 60, times=86_400 * np.arange(1500))
    y[::50] = np.nan
    with pytest.warns(RankWarning, match="1,500 of 1,500 windows .* min_obs. That is 60"):
        fit_rolling(X, y, 60, missing="drop")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit_rolling(X, y, 10, missing="drop")
        fit_rolling(X, y, 60, missing="drop", min_obs=50)
        fit_rolling(X[1:50], y[1:50], 45)


@pytest.mark.parametrize(
    ("written", "plainly"),
    [("12 months", "12mo"), ("1 year 6 months", "18mo"), ("8w", "56D"), ("90d", "90D")],
)
def test_lengths_in_words_and_in_lower_case(rng, written, plainly):
    X, y = rng.normal(size=(2, 200))
    times = pd.date_range("2020-01-01", periods=200, freq="5D")
    found, wanted = (fit_rolling(X, y, window, times=times) for window in (written, plainly))
    assert found.n_obs.tolist() == wanted.n_obs.tolist()


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "America/New_York"])
@pytest.mark.parametrize("step", [pd.offsets.MonthEnd(), pd.offsets.BMonthEnd()])
@pytest.mark.parametrize("months", [1, 3, 12])
def test_month_ends_count_whole_months(rng, months, step, zone):
    ends = pd.date_range("2020-01-01", periods=70, freq=step, tz=zone)
    for times in ends, ends + pd.Timedelta(hours=16), ends.date:
        fits = fit_rolling(
            *rng.random((2, 70)), f"{months}mo", times=times, intercept=False, min_obs=1
        )
        assert fits.n_obs.tolist() == np.minimum(np.arange(1, 71), months).tolist()


def test_months_of_hourly_times_are_those_of_pandas(rng):
    times = pd.date_range("2021-02-20", "2021-05-02", freq="7h")
    fits = fit_rolling(*rng.random((2, len(times))), "1mo", times=times)
    starts = times.searchsorted(times - pd.DateOffset(months=1), side="right")
    assert fits.n_obs.tolist() == (np.arange(1, len(times) + 1) - starts).tolist()
