"""The options that change which problem is solved."""

from dataclasses import replace

import numpy as np
import pytest
from exact import assert_promise, exact_fit
from problems import Problem, conditioned, plain

import fast_ols

pytestmark = pytest.mark.core

sizes = pytest.mark.parametrize("rows", [60, 3000, 40_000])


@sizes
def test_frequency_weights_are_repeated_rows(rng, rows):
    X, y = plain(rng, rows, 3)
    counts = rng.integers(0, 4, rows)
    fit = fast_ols.fit(X, y, weights=counts, weight_type="frequency")
    assert (fit.n_obs, fit.df_resid) == (counts.sum(), counts.sum() - 4)
    assert_promise(fit, exact_fit(X.repeat(counts, axis=0), y.repeat(counts)))


@sizes
@pytest.mark.parametrize(("outlier", "share"), [(1e12, 0.1), (1.7e308, 0.9)])
def test_a_zero_weight_deletes_the_row(rng, kernel, rows, outlier, share):
    X, y = plain(rng, rows, 2)
    kept = rng.permutation(rows) >= share * rows
    weights = rng.uniform(0.5, 2, rows) * kept
    X[~kept], y[~kept] = outlier, -outlier
    fit = fast_ols.fit(X, y, weights=weights)
    assert (fit.n_obs, fit.df_resid) == (kept.sum(), kept.sum() - 3)
    assert_promise(fit, exact_fit(X[kept], y[kept], weights=weights[kept]))


@sizes
@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e-30, 1e30, 1e170, 1e305])
def test_the_scale_of_the_weights_changes_only_sigma(rng, rows, scale):
    problem = Problem(*plain(rng, 60, 3), rng.uniform(0.5, 2, 60)).grown(rows)
    fit = replace(problem, weights=problem.weights * scale).check()
    np.testing.assert_allclose(fit.stderr, problem.fit().stderr, rtol=1e-8)


@sizes
@pytest.mark.parametrize("heavy_rows", [1, 2, 10])
def test_a_few_rows_outweigh_the_rest_by_1e14(rng, rows, heavy_rows):
    X, y = plain(rng, rows, 3)
    weights = np.ones(rows)
    weights[rng.choice(rows, heavy_rows, replace=False)] = 1e14
    Problem(X + 100, y, weights).check()


@sizes
@pytest.mark.parametrize(("outlier", "weight"), [(1e6, 1e-14), (1e30, 1e-70), (1e100, 1e-250)])
def test_outliers_that_weigh_almost_nothing(rng, rows, outlier, weight):
    X, y = plain(rng, 60, 2)
    X[:45], y[:45] = X[:45] * outlier, y[:45] * -outlier
    Problem(X, y, np.where(np.arange(60) < 45, weight, 1)).grown(rows, in_runs=True).check()


@sizes
def test_weights_that_decay_to_nothing(rng, rows):
    X, y = plain(rng, rows, 2)
    X[:, 0] += np.arange(rows)
    weights, recent = (
        0.9 ** np.arange(rows)[::-1],
        slice(-1000, None),
    )  # The rest weigh under 1e-45.
    fit = fast_ols.fit(X, y, weights=weights)
    assert_promise(fit, exact_fit(X[recent], y[recent], weights=weights[recent]))


@pytest.mark.parametrize("rows", [60, 40_000])
@pytest.mark.parametrize("ridge", [1e-12, 1e-3, 50, 1e12, 1e200])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("condition", [1, 150, 1e7])
def test_ridge(rng, rows, ridge, intercept, condition):
    X, weakest = conditioned(rng, 60, 4, condition)
    y = X @ weakest + 0.01 * rng.standard_normal(60) + 7
    weights = rng.uniform(0.5, 2, 60) if condition == 150 else None
    problem = Problem((X + 3) * [1, 1e3, 1e-3, 1], y, weights, intercept).grown(rows)
    fit = problem.check(ridge=ridge)
    with pytest.raises(ValueError, match="ridge fit has no standard errors"):
        _ = fit.stderr


def test_ridge_is_on_the_scale_of_the_sum_of_squares(rng):
    X, y = plain(rng, 50, 3)
    A = X - X.mean(axis=0)
    fit = fast_ols.fit(X, y, ridge=7)
    np.testing.assert_allclose(fit.coef, np.linalg.solve(A.T @ A + 7 * np.eye(3), A.T @ y), 1e-12)
    assert fit.intercept == pytest.approx(y.mean() - X.mean(axis=0) @ fit.coef, rel=1e-12)


@sizes
@pytest.mark.parametrize("ridge", [1e-6, 1])
def test_ridge_determines_dependent_columns(rng, rows, ridge):
    X, y = plain(rng, 60, 2)
    problem = Problem(np.c_[X, X[:, 0], np.ones(60), np.zeros(60)], y).grown(rows)
    problem.check(ridge=ridge)


@sizes
@pytest.mark.parametrize("noise", [0, 1e-8])
def test_a_slight_ridge_on_a_close_fit(rng, rows, noise):
    Problem(*plain(rng, 60, 3, noise)).grown(rows).check(ridge=1e-4)


@pytest.mark.parametrize(("rows", "p"), [(60, 3), (3001, 1), (3000, 13), (40_000, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_drop_leaves_out_incomplete_rows(rng, kernel, rows, p, weighted):
    X, y = plain(rng, rows, p)
    table = np.c_[X + 50, y, rng.uniform(0.5, 2, rows)]
    holes = rng.random(table.shape) < 0.2 / p
    holes[: rows // 4, 0] = holes[-1, p] = True
    holes[:, -1] &= weighted
    complete = ~holes.any(axis=1)
    table[~complete] *= 1e200

    def arguments(cells):
        return {"X": cells[:, :p], "y": cells[:, p], "weights": cells[:, -1] if weighted else None}

    exact = exact_fit(**arguments(table[complete]))
    for spoiled in (np.where(holes, np.nan, table), np.ma.array(table, mask=holes)):
        for precision in ("auto", "extended"):
            fit = fast_ols.fit(**arguments(spoiled), missing="drop", precision=precision)
            assert (fit.n_obs, fit.n_dropped) == (complete.sum(), rows - complete.sum())
            assert_promise(fit, exact)


@pytest.mark.parametrize(("rows", "p", "targets"), [(500, 3, 2), (500, 3, 250), (1500, 330, 2)])
def test_a_row_that_lacks_one_target_is_dropped_for_all(rng, rows, p, targets):
    X, Y = rng.standard_normal((rows, p)), rng.standard_normal((rows, targets))
    Y[5, 0] = Y[9, -1] = Y[11, targets // 2] = np.nan
    fit = fast_ols.fit(X, Y, missing="drop")
    expected = fast_ols.fit(*(np.delete(array, [5, 9, 11], axis=0) for array in (X, Y)))
    assert fit.n_dropped == 3
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-11)
    np.testing.assert_allclose(fit.rss, expected.rss, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_masked_cells_are_missing(rng, dtype):
    X, y = plain(rng, 900, 3)
    X = np.ma.array((9 * X).astype(dtype))
    X[7, 1] = np.ma.masked
    with pytest.raises(ValueError, match=r"missing value .* row 7, column 1"):
        fast_ols.fit(X, y)
    fit = fast_ols.fit(X, y, missing="drop")
    assert_promise(fit, exact_fit(np.delete(X.data, 7, axis=0), np.delete(y, 7)))
    assert np.flatnonzero(np.isnan(fit.predict(X))).tolist() == [7]


def test_a_masked_infinity_is_only_missing(rng):
    X, y = plain(rng, 50, 2)
    X[0, 0] = np.inf
    assert_promise(
        fast_ols.fit(np.ma.masked_invalid(X), y, missing="drop"), exact_fit(X[1:], y[1:])
    )


def test_none_in_a_list_is_missing():
    fit = fast_ols.fit([1, None, 2, 3], [3, 100, 5, 7], missing="drop")
    assert (fit.coef.tolist(), fit.intercept, fit.n_dropped) == ([2], 1, 1)


@pytest.mark.parametrize("rows", [2, 60, 40_000])
def test_no_complete_row(rng, rows):
    with pytest.raises(ValueError, match="No rows are left"):
        fast_ols.fit(rng.standard_normal((rows, 3)), np.full(rows, np.nan), missing="drop")
