"""fit_rolling: row i is the fit of its window, whatever came before."""

import datetime

import numpy as np
import pytest
from many import MARKETS, assert_as_fit, assert_blank, assert_exact, market, quietly
from problems import bits, plain

from fast_ols import RankWarning, fit, fit_rolling

pytestmark = pytest.mark.core


def test_a_bend_in_a_line():
    fits = fit_rolling([1, 2, 3, 4, 5], [1, 2, 3, 6, 9], 3)
    np.testing.assert_allclose(fits.coef[:, 0], [np.nan, np.nan, 1, 2, 3])
    np.testing.assert_allclose(fits.forecast, [np.nan, np.nan, np.nan, 4, 23 / 3])
    assert fits.n_obs.tolist() == [1, 2, 3, 3, 3]


@pytest.mark.parametrize("seed", range(24))
def test_any_options_give_each_windows_own_fit(seed, kernel):
    rng = np.random.default_rng(seed)
    n, p, k = 330, rng.choice([1, 2, 4]), rng.choice([1, 2])
    X = rng.standard_normal((n, p)).astype(rng.choice(["f8", "f4"]), order="CF"[seed % 2])
    Y = X @ rng.standard_normal((p, k)) + rng.standard_normal((n, k))
    X[100:190, -1] = 2
    X[230:300, -1] = X[230:300, 0]
    X[rng.integers(n, size=5), 0] = Y[rng.integers(n, size=5), 0] = np.nan
    labels = rng.integers(0, 2, n) if seed % 2 else np.zeros(n, int)
    times = np.cumsum(rng.choice([0, 1, 1, 9], n)) * rng.choice([1, 0.5]) if seed % 4 > 1 else None
    window, min_obs = [None, 9, 40, 70, 150][seed % 5], rng.choice([1, 7])
    w = rng.integers(0, 4, n) if seed % 3 else np.ones(n)
    frequency, halflife = seed % 6 == 2, 12 if seed % 6 > 3 else None
    options = {
        "intercept": seed % 7 > 0,
        "weight_type": "frequency" if frequency else "analytic",
        "ridge": 0.5 * (seed % 7 == 4),
        "collinear": rng.choice(["min_norm", "drop"]),
        "missing": "drop",
    }
    fits = quietly(
        fit_rolling, X, Y, window, times=times, halflife=halflife, min_obs=min_obs,
        groups=labels if seed % 2 else None, weights=w if seed % 3 else None, **options,
    )  # fmt: skip
    counts = np.isfinite(X[:, 0] + Y[:, 0]) * (w if frequency else w > 0)
    for i in [*range(12), *rng.integers(n, size=25), n - 1]:
        rows = np.flatnonzero(labels[: i + 1] == labels[i])
        ages = np.arange(len(rows))[::-1] if times is None else times[i] - times[rows]
        rows, ages = rows[ages < (window or np.inf)], ages[ages < (window or np.inf)]
        if counts[rows].sum() < max(min_obs, p + options["intercept"]):
            assert_blank(fits, i, counts[rows].sum())
        else:
            weights = w[rows] * 0.5 ** (ages / (halflife or np.inf))
            assert_as_fit(
                fits, i, X[rows], Y[rows], weights=weights, decays=bool(halflife), **options
            )
        for after in np.flatnonzero(labels[i + 1 :] == labels[i])[:1] + i + 1:
            expected = X[after] @ fits.coef[i] + fits.intercept[i]
            np.testing.assert_allclose(fits.forecast[after], expected, 1e-9, 1e-9)
    assert np.isnan(fits.forecast[np.unique(labels, return_index=True)[1]]).all()


@pytest.mark.parametrize("kind", MARKETS)
@pytest.mark.parametrize("window", [5, 60, 1500, None])
def test_market_data_keeps_the_promise(rng, kind, window):
    X, y = market(rng, kind, 2500, 3)
    fits = quietly(fit_rolling, X, y, window)
    for i in rng.integers(window or 5, 2500, 8):
        rows = slice(i + 1 - (window or i + 1), i + 1)
        assert_exact(fits, i, X[rows], y[rows])


@pytest.mark.parametrize("kind", MARKETS)
@pytest.mark.parametrize("halflife", [1.5, 40])
def test_decay_keeps_the_promise(rng, kind, halflife):
    X, y = market(rng, kind, 900, 2)
    fits = quietly(fit_rolling, X, y, None, halflife=halflife)
    for i in rng.integers(5, 900, 4):
        weights = 0.5 ** (np.arange(i, -1, -1) / halflife)
        assert_exact(fits, i, X[: i + 1], y[: i + 1], weights=weights, decays=True)


@pytest.mark.parametrize(("window", "halflife"), [(2500, None), (None, None), (None, 50)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("gap", "noise"), [(1e-8, 1e-8), (1e-4, 1e-10)])
def test_a_close_fit_of_terms_that_cancel(rng, window, halflife, intercept, gap, noise):
    a, b, c = rng.standard_normal((3, 2600))
    X = np.column_stack([a, a + gap * b])
    y = (X[:, 1] - X[:, 0]) / gap + noise * c
    fits = quietly(fit_rolling, X, y, window, halflife=halflife, intercept=intercept)
    for i in (2520, 2599):
        rows = np.arange(i + 1)[-(window or i + 1) :]
        weights = 0.5 ** ((i - rows) / (halflife or np.inf))
        options = {"weights": weights, "intercept": intercept, "decays": bool(halflife)}
        assert_exact(fits, i, X[rows], y[rows], **options)


@pytest.mark.parametrize("weight", [1e300, 1e-300])
def test_decay_of_extreme_weights(rng, weight):
    X, y = plain(rng, 600, 2)
    fits = fit_rolling(X, y, None, halflife=2, weights=np.full(600, weight))
    expected = fit_rolling(X, y, None, halflife=2)
    np.testing.assert_allclose(fits.coef, expected.coef, 1e-9)
    np.testing.assert_allclose(fits.sigma, expected.sigma * np.sqrt(weight), 1e-8)


@pytest.mark.parametrize("fault", [1e10, -1e300, np.nan, "flat"])
@pytest.mark.parametrize("row", [100, 119, 120, 255])
def test_a_fault_leaves_no_trace(rng, fault, row, kernel):
    X, y = plain(rng, 500, 3)
    clean = fit_rolling(X, y, 60)
    if fault == "flat":
        X[row - 90 : row + 1, 1] = 7
    else:
        X[row, 1] = y[row - 1] = fault
    fits = quietly(fit_rolling, X, y, 60, missing="drop")
    for name in ("coef", "intercept", "stderr", "r2", "forecast"):
        after = slice(row + 60 + (name == "forecast"), None)
        np.testing.assert_allclose(getattr(fits, name)[after], getattr(clean, name)[after], 1e-11)
    if fault == 1e10:
        assert_exact(fits, row + 5, X[row - 54 : row + 6], y[row - 54 : row + 6])


@pytest.mark.slow
@pytest.mark.parametrize("window", [252, None])
def test_no_drift_after_ten_million_rows(rng, window):
    x = 1e4 + np.cumsum(rng.standard_normal(10_000_000))
    y = 2 * x + rng.standard_normal(len(x))
    rows = slice(-(window or len(x)), None)
    assert_as_fit(fit_rolling(x, y, window), -1, x[rows], y[rows], precision="extended")


def test_a_forecast_ignores_its_own_row_and_later_ones(rng):
    X, y = market(rng, "timestamps", 200, 2)
    before = fit_rolling(X, y, 30).forecast
    np.testing.assert_allclose(before[100], fit(X[70:100], y[70:100]).predict(X[100:101]), 1e-11)
    y[100:] = 1e6
    np.testing.assert_allclose(fit_rolling(X, y, 30).forecast[:101], before[:101], 1e-12)


def test_the_bits_do_not_depend_on_the_threads(rng):
    X, y = market(rng, "prices", 40_000, 3)
    X[5000:5300, 1] = X[5000:5300, 0]
    one, two, seven = (quietly(fit_rolling, X, y, 100, threads=count) for count in (1, 2, 7))
    assert bits(one) == bits(two) == bits(seven)


def test_windows_too_wide_for_the_lanes(rng):
    X, y = plain(rng, 145, 130)
    assert_as_fit(fit_rolling(X, y, 140), 143, X[4:144], y[4:144])


def test_min_obs_has_its_defaults(rng):
    X, y = plain(rng, 20, 2)
    assert np.isnan(fit_rolling(X, y, 10).r2).sum() == 9
    assert np.isnan(fit_rolling(X, y, None).r2).sum() == 3
    assert np.isnan(fit_rolling(X, y, 10, times=np.arange(20)).r2).sum() == 3
    with pytest.warns(RankWarning, match="2 of 20 fits have fewer rows"):
        assert np.isnan(fit_rolling(X, y, 10, min_obs=1).r2).sum() == 2


DAYS = np.datetime64("2020-01-01") + np.array([0, 1, 1, 2, 5, 6, 6, 7, 8, 40], "m8[D]")


@pytest.mark.parametrize("times", [DAYS, DAYS.astype("M8[ns]"), DAYS.tolist(), DAYS - DAYS[3]])
@pytest.mark.parametrize(
    "window", [np.timedelta64(3, "D"), np.timedelta64(49, "h"), datetime.timedelta(days=2.5)]
)
def test_durations_in_any_unit(rng, times, window):
    fits = fit_rolling(*plain(rng, 10, 1), window, times=times)
    assert fits.n_obs.tolist() == [1, 2, 3, 4, 1, 2, 3, 4, 4, 1]


def test_nanoseconds_are_not_rounded(rng):
    times = 1_800_000_000_000_000_000 + np.arange(10)
    assert fit_rolling(*plain(rng, 10, 1), 4, times=times).n_obs.max() == 4


@pytest.mark.parametrize(
    ("window", "options", "message"),
    [
        (0, {}, "positive"),
        (2.5, {}, "integer"),
        (True, {}, "a number, a duration or None"),
        (5, {"min_obs": 6}, "only 5 rows"),
        (2.5, {"times": DAYS}, "integer"),
        ("0mo", {"times": DAYS}, "positive"),
        (np.timedelta64(5, "D"), {}, "times= must give"),
        (None, {"times": DAYS, "halflife": "1mo"}, "no fixed length"),
        (np.timedelta64("NaT", "D"), {"times": DAYS}, "positive"),
        (None, {"times": DAYS[::-1]}, "row 1 is earlier than row 0"),
        (None, {"times": DAYS[:9]}, "times has 9"),
        (None, {"times": DAYS.astype(str)}, "Parse text"),
        (None, {"times": [*range(9), np.nan]}, "missing in row 9"),
        (None, {"times": [*range(9), np.inf], "missing": "drop"}, "infinite in row 9"),
        (None, {"halflife": -1}, "positive"),
        (None, {"halflife": 3, "weight_type": "frequency"}, "no counts"),
        (5, {"weights": [1] * 9 + [np.nan]}, "weights has a missing value"),
    ],
)
def test_bad_input(rng, window, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_rolling(*plain(rng, 10, 1), window, **options)


@pytest.mark.parametrize(
    ("window", "options", "message"),
    [("3D", {"halflife": 2}, "halflife must be one too"), ("12M", {}, "Write months as")],
)
def test_bad_durations_that_pandas_reads(rng, window, options, message):
    pytest.importorskip("pandas")
    with pytest.raises((ValueError, TypeError), match=message):
        fit_rolling(*plain(rng, 10, 1), window, times=DAYS, **options)


def test_times_need_only_rise_within_each_group(rng):
    X, y = plain(rng, 20, 1)
    fits = fit_rolling(X, y, 3, times=np.arange(20) % 10, groups=np.arange(20) // 10)
    assert_as_fit(fits, 12, X[10:13], y[10:13])
    assert fits.keys.tolist() == [0] * 10 + [1] * 10
