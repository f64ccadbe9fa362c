"""With halflife, sigma and the adjusted R² rest on the degrees of freedom that decay leaves."""

from fractions import Fraction

import numpy as np
import pytest
from many import quietly

from fast_ols import RankWarning, fit_rolling

pytestmark = pytest.mark.core


def exact_freedom(Z, weights, decay):
    """Σ decay·(1 - leverage), by Gram-Schmidt in rationals."""
    rational = np.frompyfunc(Fraction, 1, 1)
    decay = rational(decay)
    weights, done, leverage = rational(weights) * decay, [], 0
    for column in rational(Z.T):
        for earlier, square in done:
            column = column - earlier * (earlier * weights).dot(column) / square
        if square := (column * weights).dot(column):
            done.append((column, square))
            leverage = leverage + weights * column * column / square
    return float((decay * (1 - leverage)).sum())


@pytest.mark.parametrize("kind", ["plain", "offset", "dependent", "huge", "twins"])
@pytest.mark.parametrize(("window", "halflife"), [(None, 0.7), (6, 30), (25, 4)])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_freedom_is_exact(rng, kind, window, halflife, intercept):
    X, y, w = rng.standard_normal((90, 3)), rng.standard_normal(90), rng.uniform(0.1, 9, 90)
    X = {
        "plain": X,
        "offset": X + 1e4,
        "dependent": X[:, [0, 1, 0]],
        "huge": X * [1e200, 1, 1e-200],  # These go to the full solver.
        "twins": X @ [[1, 0, 1], [0, 1, 0], [0, 0, 1e-6]],
    }[kind]
    w[[40, 86]], times = 0, np.cumsum(rng.choice([0, 1, 1, 1], 90))
    fits = quietly(
        fit_rolling, X, y, window, times=times, halflife=halflife, weights=w, intercept=intercept
    )
    for i in (20, 89):
        ages = times[i] - times[: i + 1]
        rows = np.flatnonzero((ages < (window or np.inf)) & (w[: i + 1] > 0))
        Z, decay = (
            np.c_[np.ones((len(rows), int(intercept))), X[rows]],
            0.5 ** (ages[rows] / halflife),
        )
        freedom = exact_freedom(Z, w[rows], decay)
        of_total = exact_freedom(Z[:, : int(intercept)], w[rows], decay)
        np.testing.assert_allclose(fits.sigma[i] ** 2, fits.rss[i] / freedom, 1e-8)
        np.testing.assert_allclose(1 - fits.adj_r2[i], (1 - fits.r2[i]) * of_total / freedom, 1e-8)


@pytest.mark.parametrize(("window", "halflife"), [(None, 20), (None, 1.5), (6, 3)])
def test_sigma_estimates_the_noise(rng, window, halflife, kernel):
    n = 30_000
    X, w = rng.standard_normal((n, 2)), rng.uniform(0.2, 5, n)
    y = 3 * rng.standard_normal(n) / np.sqrt(w)
    fits = fit_rolling(X, y, window, halflife=halflife, weights=w)
    assert np.mean(fits.sigma[200:] ** 2) == pytest.approx(9, rel=0.03)


def test_a_long_half_life_changes_nothing(rng):
    X, y = rng.standard_normal((200, 2)), rng.standard_normal(200)
    fits, plain = fit_rolling(X, y, 30, halflife=1e12), fit_rolling(X, y, 30)
    np.testing.assert_allclose(fits.sigma, plain.sigma, 1e-9)
    np.testing.assert_allclose(fits.adj_r2, plain.adj_r2, 1e-7, 1e-9)


@pytest.mark.parametrize("gap", [45, 120, 1000])
def test_after_a_long_gap_a_fit_is_right_or_nan(rng, gap):
    X = 100 + rng.standard_normal((60, 2))
    times = np.arange(60) + gap * (np.arange(60) >= 30)
    fits = quietly(fit_rolling, X, X @ [2, 3], None, times=times, halflife=1)
    known = ~np.isnan(fits.coef[:, 0])
    assert known[3:30].all()
    assert known[32:].all()
    np.testing.assert_allclose(fits.coef[known], np.tile([2, 3], (known.sum(), 1)), 1e-6)


def test_rows_that_have_decayed_are_named(rng):
    times = np.r_[0:30, 200:230]
    with pytest.warns(RankWarning, match="2 of 60 fits have fewer rows that have not decayed"):
        fit_rolling(rng.random((60, 2)), rng.random(60), None, times=times, halflife=1)
