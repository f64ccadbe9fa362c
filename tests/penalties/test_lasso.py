import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import assert_optimal, exact_moments
from scipy.optimize import nnls

import fast_ols
from fast_ols import fit

pytestmark = pytest.mark.core


def hard_columns(kind, rng, n=40):
    X = rng.normal(size=(n, 6))
    if kind == "offset":
        X = X * [1, 1e-3, 1, 1e3, 1, 1] + [1.7e9, 2020, 0, 1e12, -1e6, 0]
    elif kind == "units":
        X *= 10.0 ** np.arange(-9, 9, 3)
    elif kind == "powers":
        X = (5 + rng.random((n, 1))) ** np.arange(1, 7) / 5.0 ** np.arange(6)
    elif kind.startswith("near"):
        X[:, 3:] = X[:, :3] + float(kind[4:]) * X[:, 3:]
    elif kind == "duplicated":
        X[:, 3], X[:, 5] = X[:, 0], -X[:, 1]
    elif kind == "sums":
        X = rng.integers(-9, 9, (n, 6)).astype(float)
        X[:, 2], X[:, 4], X[:, 5] = X[:, 0] + X[:, 1], 2 * X[:, 3], 7
    elif kind == "dummies":
        X = np.eye(6)[np.arange(n) % 6]
    return X


def largest_lasso(moments):
    return 2 * float(max(abs(moments[1])))


KINDS = [
    "plain",
    "offset",
    "units",
    "powers",
    "near1e-4",
    "near1e-8",
    "duplicated",
    "sums",
    "dummies",
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.filterwarnings("ignore::fast_ols.AccuracyWarning")
def test_the_optimality_conditions_hold_exactly(rng, kind, intercept):
    X = hard_columns(kind, rng)
    y = (X - X[0]) / np.maximum(X.std(axis=0), 1e-30) @ [1, 2, -1, 0.5, 0, 0] + rng.normal(size=40)
    weights = rng.integers(1, 4, 40) ** 2
    moments = exact_moments(X, y, weights, intercept)
    for share in (1.1, 0.5, 1e-2, 1e-5, 1e-11, 0):
        for extra in ({}, {"positive": True}, {"ridge": 0.3}):
            options = {"lasso": share * largest_lasso(moments), **extra}
            if share or "positive" in extra:
                result = fit(X, y, weights=weights, intercept=intercept, **options)
                assert_optimal(result.coef, moments, **options)


@pytest.mark.parametrize("shape", [(8, 14), (8, 130)])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"ridge": 2.0}])
def test_more_columns_than_rows(rng, shape, options):
    X = rng.integers(-20, 20, shape) + 1e6
    X[:, -1] = X[:, 0]
    y = 3 * X[:, 0] + rng.integers(-30, 30, shape[0])
    moments = exact_moments(X, y)
    for share in (0.3, 1e-2, 1e-7) if "ridge" not in options else (0.3,):
        lasso = share * largest_lasso(moments)
        result = fit(X, y, lasso=lasso, **options)
        assert_optimal(result.coef, moments, lasso=lasso, **options)
        assert result.coef[-1] == 0 or "ridge" in options
        assert_allclose(result.rss, np.sum(result.residuals(X, y) ** 2), rtol=1e-7)


@pytest.mark.parametrize(("n", "p"), [(3000, 90), (100, 700), (70, 70)])
@pytest.mark.parametrize("share", [0.1, 1e-4])
def test_many_correlated_columns(rng, kernel, n, p, share):
    X = rng.normal(size=(n, p)).cumsum(axis=1)
    X -= X.mean(axis=0)
    Y = X[:, ::9] @ rng.normal(size=(len(X[0, ::9]), 2)) + rng.normal(size=(n, 2))
    lasso = share * 2 * np.abs(X.T @ Y).max()
    result = fit(X, Y, lasso=lasso)
    pull = 2 * X.T @ result.residuals(X, Y) / lasso
    assert np.abs(pull).max() < 1 + 1e-9
    assert_allclose(pull[result.coef != 0], np.sign(result.coef[result.coef != 0]), rtol=1e-9)
    assert_array_equal(result.coef, fit(X, Y, lasso=lasso, threads=1).coef)
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.predict(X))


@pytest.mark.parametrize("shape", [(200, 30), (30, 300)])
def test_positive_matches_nnls(rng, shape):
    X, y = rng.random(shape), rng.normal(size=shape[0])
    assert_allclose(fit(X, y, positive=True, intercept=False).coef, nnls(X, y)[0], atol=1e-11)
    assert fit(X - 0.5, y, positive=True).coef.min() == 0


@pytest.mark.parametrize("n", [30, 20_000])
def test_zeros_of_an_exact_fit_are_exact(rng, n):
    X = rng.integers(0, 50, (n, 8)).astype(float)
    coef = np.array([2, 0, 0, 1, 0, 0, 0, 5.0])
    assert_allclose(fit(X, X @ coef, positive=True).coef, coef, rtol=1e-13, atol=0)


@pytest.mark.parametrize("n", [50, 5000])
def test_the_first_of_equal_columns_takes_the_slope(rng, n):
    a, b = rng.normal(size=(2, n))
    y = 2 * a - b + rng.normal(size=n)
    alone = fit(np.c_[b, a], y, lasso=3).coef
    assert_allclose(fit(np.c_[b, a, a, -b, b, a], y, lasso=3).coef, [*alone, 0, 0, 0, 0], 1e-12)


@pytest.mark.parametrize("shape", [(50, 5), (20, 200)])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e150, 1e100), (1e-150, 1e-100), (1e-170, 1e100)])
def test_any_scale(rng, shape, x_unit, y_unit):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    plain, scaled = fit(X, y, lasso=4), fit(X * x_unit, y * y_unit, lasso=4 * x_unit * y_unit)
    assert_allclose(scaled.coef * x_unit / y_unit, plain.coef, rtol=1e-10)
    assert_allclose(scaled.r2, plain.r2)


@pytest.mark.parametrize("shape", [(50, 5), (20, 200)])
def test_missing_rows_and_zero_weights_are_left_out(rng, shape):
    X, y, w = rng.normal(size=shape), rng.normal(size=shape[0]), rng.uniform(1, 2, shape[0])
    clean = fit(X[2:], y[2:], weights=w[2:], lasso=3)
    X[0, -1], w[1] = np.nan, 0
    result = fit(X, y, weights=w, lasso=3, missing="drop")
    assert_allclose([*result.coef, result.intercept], [*clean.coef, clean.intercept], rtol=1e-10)
    assert (result.n_dropped, result.n_obs) == (1, shape[0] - 2)
    assert result.rank == 1 + np.count_nonzero(result.coef)
    assert result.dependent == ()
    with pytest.raises(ValueError, match="missing value"):
        fit(X, y, lasso=3)
    with pytest.raises(ValueError, match="No rows are left"):
        fit(X[1:], y[1:], weights=0 * w[1:], lasso=3)


def test_a_lasso_that_keeps_nothing_gives_the_mean(rng):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    result = pickle.loads(pickle.dumps(fit(X, y, lasso=1e300)))
    assert_allclose(result.predict(X), y.mean())
    assert (result.r2, result.rank, result.condition) == (0, 1, 1)
    assert not fit(X, y, lasso=1e300, intercept=False).predict(X).any()


def test_accumulators_give_the_same_fit(rng):
    X, y = rng.normal(size=(90, 7)), rng.normal(size=90)
    pieces = fast_ols.Accumulator().update(X[:4], y[:4]).update(X[4:], y[4:])
    options = {"lasso": 2.0, "ridge": 1.0, "positive": True}
    assert_allclose(pieces.fit(**options).coef, fit(X, y, **options).coef, rtol=1e-12)


@pytest.mark.parametrize("options", [{"lasso": 1}, {"positive": True}])
def test_inference_is_refused(rng, options):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    result = fit(X, y, **options)
    with pytest.raises(ValueError, match="no standard errors"):
        _ = result.stderr
    with pytest.raises(ValueError, match="no standard errors"):
        fit(X, y, cov="HC1", **options)
    assert "no standard errors" in str(result.summary())


@pytest.mark.parametrize(
    "options",
    [
        {"lasso": -1},
        {"lasso": np.nan},
        {"lasso": np.inf},
        {"lasso": [1]},
        {"lasso": True},
        {"positive": 1},
    ],
)
def test_bad_values_raise(options):
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(options))} must be"):
        fit([1, 2, 3], [1, 2, 4], **options)


@pytest.mark.parametrize("options", [{}, {"positive": True, "intercept": False}])
def test_an_elastic_net_that_keeps_most_of_a_wide_x(rng, options):
    X, y, w = rng.integers(-99, 99, (20, 900)), rng.normal(size=20), rng.uniform(1, 2, 20)
    lasso, ridge = 1.0, 3e4
    result = fit(X + 1e9 * (not options), y, weights=w, lasso=lasso, ridge=ridge, **options)
    residuals = pickle.loads(pickle.dumps(result)).residuals(X + 1e9 * (not options), y)
    pull, kept = X.T @ (w * residuals) - ridge * result.coef, result.coef != 0
    assert 200 < kept.sum() < 900
    assert_allclose(pull[kept], lasso / 2 * np.sign(result.coef[kept]), rtol=1e-10)
    assert (pull if options else np.abs(pull))[~kept].max() <= lasso / 2
    assert_allclose(result.rss, w @ residuals**2, rtol=1e-9)


def test_slopes_at_the_edge_of_rounding_end(rng):
    for _ in range(200):
        X = rng.integers(-2, 3, (40, 2)) @ rng.integers(-1, 2, (2, 4))
        y = fit(X, (noise := rng.normal(size=40)), ridge=1e-12).residuals(X, noise)
        assert np.abs(fit(X, y, lasso=1e-17, ridge=100).coef).max() < 1e-13
