"""Absorbed effects against exact fits with dummies, and their conventions."""

import pickle
import warnings

import numpy as np
import pytest
from dummies import Exactly, assert_same_fit, draw_panel
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import RankWarning

pytestmark = pytest.mark.core

# Small problems are always solved in double-double. So many copies of the rows are not.
COPIES = 40


def repeated(*arrays):
    return [None if one is None else np.concatenate([one] * COPIES) for one in arrays]


def assert_exact(X, y, factors, weights=None):
    exact = Exactly(X, y, factors, weights)
    residuals = exact.residuals.astype(float)
    for copies, (x, target, labels, w) in {
        1: (X, y, factors, weights),
        COPIES: repeated(X, y, factors, weights),
    }.items():
        fit = fast_ols.fit(x, target, absorb=labels, weights=w, cov="HC0")
        exact.assert_coef(fit.coef)
        assert fit.rank == exact.rank
        assert_allclose(fit.stderr * np.sqrt(copies), exact.stderr("HC0"), rtol=1e-8)
        assert_allclose([fit.r2, fit.within_r2], [exact.r2, exact.within_r2], rtol=1e-8)
        # Residuals are promised 8 digits, or the rounding of y.
        allowed = 1e-8 * np.abs(residuals).max() + 4e-16 * np.abs(y).max()
        assert_allclose(fit.residuals(X, y, absorb=factors), residuals, rtol=0, atol=allowed)
    return fit, exact


@pytest.mark.parametrize("sizes", [(12,), (14, 5), (4, 15), (11, 6, 4), (3, 9, 4, 5)])
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_dummies(rng, sizes, weighted):
    X, y, factors = draw_panel(rng, 70, sizes)
    fit, exact = assert_exact(X, y, factors, rng.integers(1, 9, 70) / 4 if weighted else None)
    assert_allclose(fit.intercept, exact.intercept, rtol=1e-10)


@pytest.mark.filterwarnings("ignore:Two-way clustering")
def test_every_covariance(rng):
    X, y, factors = draw_panel(rng)
    exact, other = Exactly(X, y, factors), rng.integers(30, size=len(y))
    first, second = factors.T

    def check(expected, **options):
        assert_allclose(fast_ols.fit(X, y, absorb=factors, **options).stderr, expected, rtol=1e-10)

    check(exact.stderr())
    check(exact.stderr("HC1"), cov="HC1")
    check(exact.stderr("HAC", lags=3), cov="HAC", lags=3)
    check(exact.stderr(clusters=[other]), cluster=other)
    # Without lags, Driscoll-Kraay clusters by time, with no parameters left out.
    check(exact.stderr(clusters=[other]), cov="HAC", lags=0, times=other)
    check(exact.stderr(clusters=[first], nested=13), cluster=first)
    check(exact.stderr(clusters=[first // 2], nested=13), cluster=first // 2)
    check(exact.stderr(clusters=[other, first], nested=13), cluster=[other, first])
    check(exact.stderr(clusters=[first, second], nested=17), cluster=factors)


HARD_COLUMNS = {
    "offset": lambda x, effect: x + 1e10,
    "nearly explained": lambda x, effect: x + 1e9 * effect,
    "partly explained": lambda x, effect: x + 3e3 * effect,
    "small units": lambda x, effect: x * 1e-7,
    "tiny": lambda x, effect: x * 1e-140,
    "huge": lambda x, effect: x * 1e140,
    "float32": lambda x, effect: x.astype(np.float32),
}


@pytest.mark.parametrize("change", HARD_COLUMNS)
def test_hard_columns(rng, change):
    X, y, factors = draw_panel(rng, 60, (9, 5))
    effect = rng.normal(size=9)[factors[:, 0]] + rng.normal(size=5)[factors[:, 1]]
    assert_exact(HARD_COLUMNS[change](X, effect[:, None]), y, factors)


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_nearly_dependent_columns(rng, gap):
    X, y, factors = draw_panel(rng, 60, (9, 5))
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    assert_exact(X, y, factors, rng.integers(1, 5, 60) * 1.0)


@pytest.mark.parametrize("noise", [1e-4, 1e-7])
def test_close_fit(rng, noise):
    X, _, factors = draw_panel(rng, 60, (9, 5))
    assert_exact(X, X @ [1, 2] + factors @ [3, 0.7] + noise * rng.normal(size=60), factors)


@pytest.mark.parametrize("decades", [4, 12])
def test_weights_of_many_magnitudes(rng, decades):
    X, y, factors = draw_panel(rng, 60, (15, 8))
    assert_exact(X, y, factors, 2.0 ** rng.integers(-3 * decades, 0, 60) * 1e30)


@pytest.mark.parametrize("copies", [1, COPIES])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_the_effects_explain(rng, copies, dtype):
    X, y, factors = (np.concatenate([one] * copies) for one in draw_panel(rng))
    explained = rng.normal(size=14)[factors[:, 0]] + rng.normal(size=5)[factors[:, 1]]
    X = np.c_[X[:, 0], explained, X[:, 1]].astype(dtype)
    with pytest.warns(RankWarning, match="absorbed effects of 'factor0', 'factor1': column 1"):
        fit = fast_ols.fit(X, y, absorb=factors, cluster=factors[:, 0])
    without = fast_ols.fit(X[:, ::2], y, absorb=factors, cluster=factors[:, 0])
    assert (fit.coef[1], fit.dependent, fit.rank) == (0, ("x1",), without.rank)
    assert np.isnan(fit.stderr[1])
    assert_allclose([fit.coef[::2], fit.stderr[::2]], [without.coef, without.stderr], rtol=1e-10)
    with pytest.raises(ValueError, match="absorbed effects"):
        fast_ols.fit(X, y, absorb=factors, collinear="raise")


def test_a_column_that_others_and_the_effects_explain(rng):
    X, y, factors = repeated(*draw_panel(rng))
    both = np.c_[X, X[:, 0] + 1e4 * rng.normal(size=14)[factors[:, 0]]]
    with pytest.warns(RankWarning, match="dependent on .* and the absorbed effects"):
        fit = fast_ols.fit(both, y, absorb=factors, collinear="drop")
    assert_allclose(fit.coef, [*fast_ols.fit(X, y, absorb=factors).coef, 0], rtol=1e-9)


def test_singletons_are_dropped_until_none_is_left(rng):
    X, y, factors = draw_panel(rng)
    # A tail that hangs from level 0: each row is alone once the next has gone.
    tail = np.array([[0, 50], [60, 50], [60, 51], [61, 51], [61, 52]])
    more = np.r_[X, rng.normal(size=(5, 2))], np.r_[y, rng.normal(size=5)]
    fit = fast_ols.fit(*more, absorb=np.r_[factors, tail], cov="HC1")
    assert (fit.n_singletons, fit.n_dropped) == (5, 0)
    assert_same_fit(fit, fast_ols.fit(X, y, absorb=factors, cov="HC1"))
    assert np.isnan(fit.predict(more[0][-5:], absorb=tail)).all()
    assert_array_equal(fit.effects["factor1"].levels, range(5))


def test_frequency_weights_repeat_rows(rng):
    X, y, factors = draw_panel(rng)
    counts = rng.integers(4, size=len(y))
    factors[:2, 0], counts[:2] = [100, 101], [1, 2]
    rows, other = np.repeat(np.arange(len(y)), counts), rng.integers(8, size=len(y))
    fit = fast_ols.fit(X, y, absorb=factors, cluster=other, weights=counts, weight_type="frequency")
    long = fast_ols.fit(X[rows], y[rows], absorb=factors[rows], cluster=other[rows])
    assert fit.n_singletons == long.n_singletons > 0
    assert 101 in fit.effects["factor0"].levels
    assert_same_fit(fit, long)


def test_missing_values_and_labels(rng):
    X, y, factors = draw_panel(rng, 3000, (300, 7))
    labels, weights = factors.astype(float), rng.random(len(y))
    X[3, 0] = y[5] = weights[8] = labels[11, 1] = np.nan
    alone = np.flatnonzero(factors[:, 0] == factors[20, 0])
    y[alone[1:]] = np.nan
    kept = np.isfinite(X.sum(axis=1) + y + weights + labels.sum(axis=1))
    fit = fast_ols.fit(X, y, absorb=labels, weights=weights, missing="drop", cov="HC1")
    assert (fit.n_dropped, fit.n_singletons) == ((~kept).sum(), 1)
    clean = fast_ols.fit(X[kept], y[kept], absorb=factors[kept], weights=weights[kept], cov="HC1")
    assert_same_fit(fit, clean)
    assert_array_equal(np.isnan(fit.predict(X[9:13], absorb=labels[9:13])), [0, 0, 1, 0])


@pytest.mark.parametrize("count", [3, 300])
def test_several_targets(rng, count):
    X, y, factors = draw_panel(rng, 600, (40, 6), width=9)
    Y = y[:, None] + rng.normal(size=(600, count)) + 1e9
    fit = fast_ols.fit(X, Y, absorb=factors, cluster=factors[:, 0])
    last = fast_ols.fit(X, Y[:, -1], absorb=factors, cluster=factors[:, 0])
    for name in ("coef", "stderr", "r2", "within_r2"):
        assert_allclose(getattr(fit, name)[..., -1], getattr(last, name), rtol=1e-9)
    assert_allclose(fit.effects["factor1"].values[:, -1], last.effects["factor1"].values, atol=1e-9)


def test_components(rng):
    X, y, factors = draw_panel(rng)
    island, weights = np.arange(90) // 30, rng.integers(1, 5, 90)
    factors[:, 0], factors[:, 1] = np.arange(90) // 5, np.arange(90) % 3 + 3 * island
    fit = fast_ols.fit(X, y, absorb=factors, weights=weights)
    assert fit.rank == Exactly(X, y, factors).rank == 2 + 18 + 9 - 3
    first, second = (one.values[f] for one, f in zip(fit.effects.values(), factors.T, strict=True))
    assert_allclose([weights @ first, *np.bincount(island, weights * second)], 0, atol=1e-11)
    assert_allclose(fit.predict(X, absorb=factors), X @ fit.coef + fit.intercept + first + second)
    new = np.array([[0, 0], [0, 3], [99, 0], [17, 8]])
    assert_array_equal(np.isnan(fit.predict(X[:4], absorb=new)), [0, 1, 1, 0])


def test_a_nested_or_repeated_factor_adds_nothing(rng):
    X, y, factors = draw_panel(rng, 3000, (200, 12))
    fit = fast_ols.fit(X, y, absorb=np.c_[factors, factors[:, 0] // 10, factors[:, 1], y * 0])
    assert_same_fit(fit, fast_ols.fit(X, y, absorb=factors))


def test_the_overall_test_is_of_the_slopes(rng):
    X, y, factors = draw_panel(rng)
    for options in ({}, {"cluster": factors[:, 0]}):
        fit = fast_ols.fit(X, y, absorb=factors, **options)
        assert_allclose(fit.f_value, fit.wald_test(np.eye(2)).f_value)


def test_ridge_spares_the_effects(rng):
    X, y, factors = draw_panel(rng)
    exact = Exactly(X, y, factors)
    left = fast_ols.fit(exact.X.astype(float), exact.y.astype(float), ridge=30)
    assert_allclose(fast_ols.fit(X, y, absorb=factors, ridge=30).coef, left.coef, rtol=1e-12)


def test_no_freedom_left():
    X, y = np.array([1.0, 2, 4, 8]), np.array([1.0, 0, 3, 7])
    with warnings.catch_warnings(action="error"):
        fit = fast_ols.fit(X, y, absorb=[[0, 0, 1, 1], [0, 1, 0, 1]], cov="HC1")
    assert (fit.df_resid, fit.rss) == (0, 0)
    assert_allclose(fit.coef, 5 / 3)
    assert np.isnan(fit.stderr).all()


def test_pickles(rng):
    X, y, factors = draw_panel(rng)
    fit = fast_ols.fit(X, y, absorb=factors, cluster=factors[:, 0])
    copy = pickle.loads(pickle.dumps(fit))
    assert_same_fit(copy, fit, rtol=0)
    assert_array_equal(copy.predict(X, absorb=factors), fit.predict(X, absorb=factors))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HC2"}, "leverage"),
        ({"cov": "HC3"}, "leverage"),
        ({"intercept": False}, "intercept=False"),
        ({"lasso": 1.0}, "lasso"),
        ({"absorb": np.arange(90)}, "90 singletons"),
        ({"absorb": np.zeros(80)}, "absorb has 80"),
        ({"absorb": "firm"}, "not its name"),
        ({"absorb": np.full(90, np.nan)}, "missing label in row 0"),
        ({"absorb": np.full(90, np.nan), "missing": "drop"}, "No rows"),
        ({"weights": -np.ones(90)}, "negative"),
        ({"weights": np.zeros(90)}, "No rows"),
    ],
)
def test_refusals(rng, options, message):
    X, y, factors = draw_panel(rng)
    with pytest.raises(ValueError, match=message):
        fast_ols.fit(X, y, **{"absorb": factors} | options)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("alone", [False, True])
def test_a_bad_value_is_found(rng, value, alone):
    X, y, factors = draw_panel(rng)
    X[7, 1], factors[7, 0] = value, 99 if alone else factors[7, 0]
    with pytest.raises(ValueError, match="row 7, column 1"):
        fast_ols.fit(X, y, absorb=factors)


def test_predictions_need_the_labels(rng):
    X, y, factors = draw_panel(rng)
    fit = fast_ols.fit(X, y, absorb=factors)
    with pytest.raises(ValueError, match="absorb="):
        fit.predict(X)
    with pytest.raises(ValueError, match="absorbed 2"):
        fit.predict(X, absorb=factors[:, 0])
    with pytest.raises(TypeError, match="holds text"):
        fit.predict(X, absorb=factors.astype(str))
    with pytest.raises(ValueError, match="no absorbed effects"):
        fast_ols.fit(X, y).predict(X, absorb=factors)
