"""n < p: the slopes of least norm."""

import numpy as np
import pytest
from exact import exact_least_norm
from problems import bits, conditioned, plain

import fast_ols

pytestmark = [pytest.mark.core, pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")]


def assert_least_norm(X, y, **options):
    fit, (coef, intercept) = fast_ols.fit(X, y, **options), exact_least_norm(X, y, **options)
    w = np.ones(len(y)) if options.get("weights") is None else options["weights"]
    table = np.c_[X, y]
    means = np.average(table, axis=0, weights=w) * options.get("intercept", True)
    norms = np.hypot.reduce((table - means) * np.sqrt(w)[:, None], axis=0)
    allowed = 1e-10 * max(np.hypot.reduce(norms[:-1] * coef), norms[-1])
    assert np.hypot.reduce(norms[:-1] * (fit.coef - coef)) <= allowed
    varies = norms[:-1] > 0
    allowed *= np.abs(means[:-1][varies] / norms[:-1][varies]).sum()
    assert abs(fit.intercept - intercept) <= allowed + 1e-14 * abs(means[-1])
    return fit


@pytest.mark.parametrize(
    ("n", "p", "intercept"),
    [
        (2, 2, True), (2, 3, False), (7, 63, True), (8, 64, False), (9, 65, True), (8, 257, True),
        (23, 300, False), (25, 1025, True), (33, 127, False), (49, 50, True),
    ],
)  # fmt: skip
def test_interpolates_with_the_least_norm(rng, kernel, n, p, intercept):
    X, y = plain(rng, n, p)
    fit = assert_least_norm(X, y, intercept=intercept)
    assert (fit.rank, fit.rss, fit.df_resid) == (n, 0, 0)
    assert np.isnan(fit.stderr).all()
    np.testing.assert_allclose(fit.predict(X), y, atol=1e-10)


@pytest.mark.parametrize("seed", range(48))
def test_any_condition_offset_weight_and_ridge(seed):
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(3, 9)), int(rng.choice([12, 100, 700]))
    condition = 10 ** rng.uniform(0, 8 if seed % 2 else 2)
    X = conditioned(rng, p, n, condition, discrete=seed % 3 == 0)[0].T
    intercept = bool(rng.random() < 0.7)
    X = X + intercept * rng.standard_normal(p) * 10 ** rng.uniform(0, 3)
    scale = rng.choice([1, 1e-9, 1e100])
    X = X * scale * 10 ** (rng.uniform(-1, 1, p) * rng.integers(2))
    weights = 10 ** rng.uniform(-2, 2, n) if rng.random() < 0.4 else None
    ridge = scale**2 * 10 ** rng.uniform(-8, 4) * (rng.random() < 0.4)
    y = rng.standard_normal(n) + rng.choice([0, 1e6])
    assert_least_norm(X, y, weights=weights, intercept=intercept, ridge=ridge)


@pytest.mark.parametrize("scale", [1e170, 1e-170])
def test_squares_out_of_range(rng, scale):
    X, y = plain(rng, 6, 400)
    assert_least_norm(X * scale, y)
    assert_least_norm(X, y * scale)


@pytest.mark.parametrize("p", [30, 1500])
@pytest.mark.parametrize("unit", [1e3, 1e6])
def test_one_column_in_far_larger_units(rng, p, unit):
    X, y = plain(rng, 8, p)
    X[:, 3] *= unit
    assert_least_norm(X, y)


def test_units_that_leave_no_digit_raise(rng):
    X, y = plain(rng, 8, 1500)
    X[:, 3] *= 1e30
    with pytest.raises(ValueError, match="units differ so much"):
        fast_ols.fit(X, y)
    np.testing.assert_allclose(fast_ols.fit(X, y, collinear="drop").predict(X), y, atol=1e-9)


@pytest.mark.parametrize("p", [30, pytest.param(1024, marks=pytest.mark.slow), 1025])
@pytest.mark.parametrize("intercept", [True, False])
def test_dependent_rows_are_fitted_by_least_squares(rng, p, intercept):
    X, Y = rng.standard_normal((12, 5)) @ rng.standard_normal((5, p)), rng.standard_normal((12, 2))
    X[7] = X[2]
    fit = fast_ols.fit(X, Y, intercept=intercept)
    A, B = X - intercept * X.mean(axis=0), Y - intercept * Y.mean(axis=0)
    expected = np.linalg.lstsq(A, B, rcond=1e-10)[0]
    assert fit.rank == 5 + intercept
    np.testing.assert_allclose(fit.coef, expected, atol=1e-12)
    np.testing.assert_allclose(fit.rss, np.square(B - A @ expected).sum(axis=0), rtol=1e-8)
    np.testing.assert_allclose(fit.residuals(X, Y), B - A @ expected, atol=1e-10)


@pytest.mark.parametrize("p", [30, 2000])
def test_drop_keeps_the_first_independent_columns(rng, p):
    X, y = plain(rng, 10, p)
    X[:, 1 : p // 2] = X[:, :1]
    kept = np.r_[0, p // 2 : p // 2 + 8]
    fit = fast_ols.fit(X, y, collinear="drop")
    np.testing.assert_array_equal(np.flatnonzero(fit.coef), kept)
    np.testing.assert_allclose(fit.coef[kept], fast_ols.fit(X[:, kept], y).coef, rtol=1e-10)
    np.testing.assert_allclose(fit.predict(X), y, atol=1e-9)


def test_the_warning_and_the_refusal(rng):
    X, y = plain(rng, 5, 20)
    with pytest.warns(fast_ols.RankWarning, match="rank 5 of 21.*only 5 rows"):
        fast_ols.fit(X, y)
    with pytest.raises(ValueError, match="only 5 rows"):
        fast_ols.fit(X, y, collinear="raise")


@pytest.mark.parametrize("n", [12, 3000])
def test_deleted_rows_can_leave_a_wide_problem(rng, n):
    X, y = plain(rng, n, 20)
    kept = np.arange(n) % (n // 6) == 1
    coef, _ = exact_least_norm(X[kept], y[kept])
    weighted = fast_ols.fit(X, y, weights=kept)
    dropped = fast_ols.fit(X, np.where(kept, y, np.nan), missing="drop")
    for fit in (weighted, dropped):
        np.testing.assert_allclose(fit.coef, coef, rtol=1e-10)
        assert fit.n_obs == 6
    assert (weighted.n_dropped, dropped.n_dropped) == (0, n - 6)


@pytest.mark.parametrize("n", [63, 257, pytest.param(530, marks=pytest.mark.slow)])
def test_many_rows_at_any_thread_count(rng, n):
    X, Y = rng.standard_normal((n, 1100)), rng.standard_normal((n, 2))
    fits = [fast_ols.fit(X, Y, intercept=False, threads=threads) for threads in (1, 2, 7)]
    np.testing.assert_allclose(fits[0].coef, X.T @ np.linalg.solve(X @ X.T, Y), atol=1e-12)
    assert bits(fits[0]) == bits(fits[1]) == bits(fits[2])
