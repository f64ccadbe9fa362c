"""Float64 factors with refinement, and extended precision for only the doubtful columns."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from exact import assert_promise, exact_fit, exact_least_norm
from problems import Problem, bits, conditioned, plain

import fast_ols

pytestmark = pytest.mark.core

P = 66


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fast_ols.RankWarning)
        return function(*arguments, **options)


def accumulated(X, y, weights=None, **options):
    halves = fast_ols.Accumulator()
    for half in (slice(len(y) // 2), slice(len(y) // 2, None)):
        halves.update(X[half], y[half], None if weights is None else weights[half])
    return halves.fit(**options)


def neighbours(rng, n, p, correlation):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X + rng.uniform(0, 100, p)


@pytest.mark.parametrize("condition", [3e2, 1e4, 1e6, 1e7, 1e8])
def test_refinement_keeps_the_promise(rng, condition):
    X, weakest = conditioned(rng, 300, 40, condition)
    Problem(X + 3, X @ weakest + 1e-3 / condition * rng.standard_normal(300)).check()


@pytest.mark.parametrize(
    ("gap", "options"),
    [
        (1e-3, {}), (1e-5, {"weighted": True}), (1e-8, {}), (1e-4, {"intercept": False}),
        (1e-6, {"ridge": 1e-9}), (1e-6, {"noise": 0}),
    ],
)  # fmt: skip
def test_a_few_nearly_dependent_columns(rng, gap, options):
    n = 600
    X = rng.standard_normal((n, P)) + rng.uniform(-2, 2, P)
    X[:, 20] = X[:, 3] - 2 * X[:, 50] + gap * X[:, 20]
    X[:, 60] = X[:, 20] + X[:, 7] + gap * X[:, 60]
    y = X.sum(axis=1) + (X[:, 60] - X[:, 20] - X[:, 7]) / gap
    y += options.get("noise", 1) * rng.standard_normal(n)
    weights = rng.uniform(0.5, 2, n) if options.get("weighted") else None
    model = {"intercept": options.get("intercept", True), "ridge": options.get("ridge", 0)}
    exact = exact_fit(X, y, weights=weights, **model)
    tolerance = None if model["ridge"] else 1e-8
    fit = fast_ols.fit(X, y, weights=weights, **model)
    assert_promise(fit, exact, stderr_tolerance=tolerance)
    cancels = pytest.warns(fast_ols.AccuracyWarning, match="Large terms")
    with cancels if options.get("noise") == 0 else nullcontext():
        merged = accumulated(X, y, weights, **model)
    assert_promise(merged, exact, stderr_tolerance=tolerance, from_moments=True)


@pytest.mark.parametrize("gap", [1e-3, 1e-4, 1e-5])
@pytest.mark.parametrize("noise", [3e-6, 1e-6, 3e-7])
def test_a_close_fit_that_needs_a_nearly_dependent_column(rng, gap, noise):
    """The other columns leave residuals far larger than the fit's own."""
    X = rng.standard_normal((600, P))
    X[:, 40] = X[:, 3] - X[:, 20] + gap * X[:, 40]
    y = X @ rng.standard_normal((P, 3)) + noise * rng.standard_normal((600, 3))
    best = fast_ols.fit(X, y, precision="extended")
    for fit in (fast_ols.fit(X, y), fast_ols.Accumulator().update(X, y).fit()):
        np.testing.assert_allclose(fit.rss, best.rss, rtol=1e-8)


def test_a_dependence_that_later_rows_break(rng):
    X, y = plain(rng, 1200, P)
    X[:, 30] = X[:, 0] + X[:, 1] + np.r_[np.zeros(600), 1e-8 * X[600:, 30]]
    assert_promise(accumulated(X, y), exact_fit(X, y), from_moments=True)


def with_dependences(rng, kind):
    """X, and its dependent columns."""
    X = neighbours(rng, 3000, 200, 0 if kind == "float32" else 0.9)
    if kind == "dummies":
        X[:, 20:120] = (rng.random((3000, 1)) ** 2 * 100).astype(int) == np.arange(100)
        X[:, 150:160] = rng.integers(10, size=(3000, 1)) == np.arange(10)
        return X, [119, 159]
    X = X.astype("f4" if kind == "float32" else "f8")
    X[:, 70] = 0.3 * X[:, 2] + 0.7 * X[:, 40]
    X[:, 71], X[:, 199] = X[:, 70], 5
    return X, [70, 71, 199]


@pytest.mark.parametrize("kind", ["sums", "dummies", "float32"])
@pytest.mark.parametrize("route", [fast_ols.fit, accumulated])
def test_dependent_columns_among_many(rng, kind, route):
    X, dependent = with_dependences(rng, kind)
    y = X @ rng.standard_normal(200) + rng.standard_normal(3000)
    reduced = fast_ols.fit(np.delete(X, dependent, axis=1), y, precision="extended")
    dropped = quietly(route, X, y, collinear="drop")
    assert dropped.rank == reduced.rank
    assert not dropped.coef[dependent].any()
    np.testing.assert_allclose(np.delete(dropped.coef, dependent), reduced.coef, atol=1e-9)
    np.testing.assert_allclose(np.delete(dropped.stderr, dependent), reduced.stderr, rtol=1e-5)

    shortest = quietly(route, X, y)
    centred = X - X.mean(axis=0, dtype=float)
    expected = np.linalg.lstsq(centred, y - y.mean(), rcond=1e-5)[0]
    np.testing.assert_allclose(shortest.coef, expected, atol=1e-4 if kind == "float32" else 1e-9)
    best = quietly(fast_ols.fit, X, y, precision="extended")
    np.testing.assert_array_equal(np.isnan(shortest.stderr), np.isnan(best.stderr))
    assert shortest.rss == pytest.approx(best.rss, rel=1e-8)


@pytest.mark.parametrize(
    ("n", "p", "correlation"), [(2600, 260, 0.9), (4000, 400, 0.9999), (302, 300, 0.9)]
)
def test_correlated_columns_agree_with_the_svd(rng, n, p, correlation):
    X = neighbours(rng, n, p, correlation)
    y = X @ rng.standard_normal(p) + rng.standard_normal(n)
    fit, *others = (fast_ols.fit(X, y, threads=threads) for threads in (1, 2, 5))
    centred = X - X.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    left, values, right = np.linalg.svd(centred / norms, full_matrices=False)
    root = right.T / values / norms[:, None]
    np.testing.assert_allclose(fit.coef, root @ (left.T @ (y - y.mean())), atol=1e-8)
    np.testing.assert_allclose(fit.stderr, fit.sigma * np.linalg.norm(root, axis=1), rtol=1e-8)
    assert fit.condition == pytest.approx(values[0] / values[-1], rel=0.01)
    for other in [*others, pickle.loads(pickle.dumps(fast_ols.fit(X, y)))]:
        assert bits(other) == bits(fit)
        assert other.stderr.tobytes() == fit.stderr.tobytes()


def test_a_large_factor_is_the_same_at_any_thread_count(rng):
    X, y = plain(rng, 1500, 1170)
    one, three = (fast_ols.fit(X, y, threads=threads) for threads in (1, 3))
    assert bits(one) == bits(three)
    assert one.stderr.tobytes() == three.stderr.tobytes()
    centred = X - X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred)
    np.testing.assert_allclose(one.coef, inverse @ (centred.T @ y), atol=1e-10)
    np.testing.assert_allclose(one.stderr, one.sigma * np.sqrt(np.diag(inverse)), rtol=1e-10)


@pytest.mark.parametrize(("condition", "ridge"), [(30, 0), (1e3, 0), (1e4, 1e-6), (1e6, 0)])
def test_more_columns_than_rows_are_refined_against_the_rows(rng, condition, ridge):
    X = conditioned(rng, 130, 50, condition)[0].T + rng.uniform(0, 5, 130)
    y, weights = rng.standard_normal(50), rng.uniform(0.5, 2, 50)
    fit = quietly(fast_ols.fit, X, y, weights=weights, ridge=ridge)
    coef, intercept = exact_least_norm(X, y, weights=weights, ridge=ridge)
    assert np.linalg.norm(fit.coef - coef) <= 1e-10 * np.linalg.norm(coef)
    assert fit.intercept == pytest.approx(intercept, abs=1e-9 * np.linalg.norm(coef))


@pytest.mark.parametrize(("n", "p"), [(1, 3), (5, 8), (8, 8), (40, 90)])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_ridge_with_few_rows_gives_one_answer(rng, n, p, intercept):
    X, y = rng.standard_normal((n, p)) * np.geomspace(0.1, 30, p) + 2, rng.standard_normal(n)
    X[:, 1] = 4
    weights = rng.uniform(0.5, 2, n)
    fit = fast_ols.fit(X, y, weights=weights, ridge=0.7, intercept=intercept)
    summed = fast_ols.Accumulator().update(X, y, weights).fit(ridge=0.7, intercept=intercept)
    for name in ("coef", "intercept", "rss", "r2", "rank", "df_resid", "n_obs", "condition"):
        np.testing.assert_allclose(
            getattr(summed, name), getattr(fit, name), rtol=1e-9, atol=1e-12, err_msg=name
        )
    if n < p + intercept:
        centred = X - intercept * np.average(X, axis=0, weights=weights)
        largest = np.linalg.norm(centred * np.sqrt(weights)[:, None], 2)
        assert fit.condition == pytest.approx(np.sqrt(1 + largest**2 / 0.7), rel=1e-9)
