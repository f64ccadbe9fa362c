"""One generator for each kind of data on which least-squares libraries go wrong.

Each takes a random generator and a number of rows, and gives a Problem.
"""

import numpy as np
from problems import Problem, plain


def noisy(rng, signal, size=0.1):
    return signal + size * rng.standard_normal(len(signal))


def timestamps(rng, n):
    seconds = np.sort(rng.uniform(0, 600, n))
    return Problem(1.8e9 + seconds, noisy(rng, 15 + seconds / 300))


def nanosecond_clock(rng, n):
    ticks = 1_800_000_000 * 10**9 + 2**20 * np.arange(n)
    return Problem(ticks, noisy(rng, np.linspace(0, 1, n)))


def sorted_trend_and_its_square(rng, n):
    year = np.linspace(1990, 2030, n)
    return Problem(np.c_[year, year**2], noisy(rng, (year - 2000) ** 2))


def mixed_units(rng, n):
    X, y = plain(rng, n, 3)
    return Problem(X * [3e15, 1, 1e-9] + [1e16, 2020, 0], y)


def float32_in_mixed_units(rng, n):
    X, y = plain(rng, n, 3)
    return Problem((X * [5000, 1, 0.01]).astype("f4"), y.astype("f4"))


def overflowing_squares(rng, n):
    X, y = plain(rng, n, 2)
    return Problem(X * [1e170, 1e-170], y, intercept=False)


def polynomial(rng, n):
    t = rng.uniform(0, 1, n)
    return Problem(np.vander(t, 8)[:, :-1], noisy(rng, np.sin(5 * t)))


def common_factor(rng, n):
    X = rng.standard_normal((n, 8)) + 50 * rng.standard_normal((n, 1))
    return Problem(X, noisy(rng, X[:, 0] - X[:, 1]))


def heavy_tails(rng, n):
    X = rng.standard_cauchy((n, 3)) ** 3
    return Problem(X, noisy(rng, X.sum(axis=1)))


def rare_events(rng, n):
    X, y = plain(rng, n, 3)
    X[:, :2] = 0
    X[n // 3, :2] = X[n - 1, 1] = 1
    return Problem(X, y)


def outlier_in_the_first_row(rng, n):
    X, y = plain(rng, n, 3)
    X[0], y[0] = [1e9, -3e8, 2e9], -1e12
    return Problem(X, y)


def one_outlier_in_a_close_fit(rng, n):
    X, y = plain(rng, n, 3, noise=0)
    y[n // 2 + 77] += 1e-3
    return Problem(X, y)


def weights_spanning_1e14(rng, n):
    X, y = plain(rng, n, 3)
    return Problem(X + np.arange(n)[:, None] / n * 1e4, y, np.geomspace(1e-7, 1e7, n))


def weightless_outliers(rng, n):
    X, y = plain(rng, n, 2)
    weights = np.where(np.arange(n) % 5 < 3, 0, rng.uniform(1, 2, n))
    X[weights == 0], y[weights == 0] = -1e14, 1e18
    return Problem(X, y, weights)


def conditioning_that_worsens(rng, n):
    X, _ = plain(rng, n, 3)
    X[n // 2 :] += 1e6 * rng.standard_normal((n - n // 2, 1))
    return Problem(X, noisy(rng, X[:, 0] - X[:, 1]))


def conditioning_that_improves(rng, n):
    X, y = plain(rng, n, 3)
    X[:-20, 1] = X[:-20, 0]
    return Problem(X, y)


def a_short_burst_that_dominates(rng, n):
    X, y = plain(rng, n, 3)
    X[n // 7 : n // 7 + 3] += 1e8
    return Problem(X, y)


def a_level_that_jumps(rng, n):
    X, y = plain(rng, n, 2)
    X[n // 3 :] += 1e7
    return Problem(X, y)


def slopes_that_change_late(rng, n):
    X, y = plain(rng, n, 3, noise=0)
    y[-n // 50 :] = X[-n // 50 :] @ [-4, 0, 9]
    return Problem(X, y)


def small_integers(rng, n):
    X = rng.integers(-100, 101, (n, 2), "i1")
    return Problem(X, np.rint(noisy(rng, X @ [0.3, -0.4], 1)).astype("i1"))


# In these the last column depends on the others.


def dummy_trap(rng, n):
    levels = rng.choice(3, n, p=[0.7, 0.2, 0.1])
    x = rng.standard_normal(n)
    return Problem(np.c_[x, np.eye(3)[levels]], noisy(rng, x + levels))


def shares_that_sum_to_one(rng, n):
    amounts = rng.lognormal(0, 1, (n, 3))
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return Problem(shares, noisy(rng, shares @ [1, 5, -2]))


def celsius_and_fahrenheit(rng, n):
    celsius = rng.normal(12, 8, n)
    return Problem(np.c_[celsius, celsius * 1.8 + 32], noisy(rng, celsius), rng.uniform(1, 9, n))


def start_end_and_duration(rng, n):
    start, duration = 1.8e9 + np.sort(rng.uniform(0, 1e5, n)), rng.exponential(30, n)
    return Problem(np.c_[start, duration, start + duration], noisy(rng, duration))


def a_total_beside_tiny_units(rng, n):
    X, y = plain(rng, n, 3)
    X = X * [1e-11, 1e5, 1e4]
    return Problem(np.c_[X, X[:, 1] + X[:, 2]], y)


INDEPENDENT = [
    timestamps, nanosecond_clock, sorted_trend_and_its_square, mixed_units, float32_in_mixed_units,
    overflowing_squares, polynomial, common_factor, heavy_tails, rare_events,
    outlier_in_the_first_row, one_outlier_in_a_close_fit, weights_spanning_1e14,
    weightless_outliers, conditioning_that_worsens, conditioning_that_improves,
    a_short_burst_that_dominates, a_level_that_jumps, slopes_that_change_late, small_integers,
]  # fmt: skip
DEPENDENT = [
    dummy_trap, shares_that_sum_to_one, celsius_and_fahrenheit, start_end_and_duration,
    a_total_beside_tiny_units,
]  # fmt: skip
