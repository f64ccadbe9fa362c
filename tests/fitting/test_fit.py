"""The first things that a user tries."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from exact import assert_promise, exact_fit
from problems import Problem, bits, one_target, plain

import fast_ols

pytestmark = pytest.mark.core


def test_a_line_through_five_points():
    fit = fast_ols.fit([1, 2, 3, 4, 5], [2, 3, 5, 6, 8])
    assert fit.coef.tolist() == [1.5]
    assert fit.intercept == pytest.approx(0.3, rel=1e-15)
    assert (fit.rank, fit.n_obs, fit.df_resid) == (2, 5, 3)
    assert fit.rss == pytest.approx(0.3, rel=1e-15)
    assert fit.r2 == pytest.approx(1 - 0.3 / 22.8, rel=1e-15)
    np.testing.assert_allclose(fit.predict([0, 10]), [0.3, 15.3], rtol=1e-15)
    assert repr(fit) == "Fit(coef=[1.5], intercept=0.3, r2=0.986842, n_obs=5, rank=2)"


def test_without_an_intercept_it_is_lstsq(rng):
    X, y = plain(rng, 500, 6)
    coef, (rss,), rank, _ = np.linalg.lstsq(X, y)
    fit = fast_ols.fit(X, y, intercept=False)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-12)
    assert (fit.intercept, fit.rank) == (0, rank)
    assert fit.rss == pytest.approx(rss, rel=1e-10)
    assert fit.r2 == pytest.approx(1 - rss / (y @ y), rel=1e-10)


@pytest.mark.parametrize("rows", [50, 5000])
def test_r2_is_centred_when_the_columns_hold_a_constant(rng, rows):
    X, y = plain(rng, rows, 2)
    flag = X[:, 0] > 0
    r2 = fast_ols.fit(np.c_[flag, X], y).r2
    for constant in (np.c_[flag, np.full(rows, 0.1)], np.c_[flag, ~flag]):
        assert fast_ols.fit(np.c_[constant, X], y, intercept=False).r2 == pytest.approx(r2, 1e-10)


def test_diamonds_agree_with_lstsq(data_dir):
    table = np.loadtxt(
        data_dir / "real/diamonds.csv", delimiter=",", skiprows=1, usecols=(6, 0, 4, 5, 7, 8, 9)
    )
    X, price = table[:, 1:], table[:, 0]
    fit = fast_ols.fit(X, price)
    expected = np.linalg.lstsq(np.c_[np.ones(len(X)), X], price)[0]
    np.testing.assert_allclose(np.r_[fit.intercept, fit.coef], expected, rtol=1e-9)
    assert_promise(fit, exact_fit(X, price))


@pytest.mark.parametrize("rows", [5, 30_000])
@pytest.mark.parametrize("level", [0, 8.3, -1e300])
def test_a_constant_target(rng, rows, level):
    fit = fast_ols.fit(rng.standard_normal((rows, 3)), np.full(rows, level))
    assert (fit.coef.tolist(), fit.intercept, fit.rss) == ([0, 0, 0], level, 0)
    assert np.isnan(fit.r2)


def test_one_row():
    assert fast_ols.fit([[2.0]], [6.0], intercept=False).coef.tolist() == [3]
    with pytest.warns(fast_ols.RankWarning, match="only 1 row"):
        fit = fast_ols.fit([[2.0, 5.0]], [6.0])
    assert (fit.coef.tolist(), fit.intercept, fit.rank, fit.rss) == ([0, 0], 6, 1, 0)


def test_as_many_rows_as_parameters(rng):
    fit = Problem(*plain(rng, 4, 3)).check()
    assert (fit.rss, fit.df_resid) == (0, 0)
    assert np.isnan(fit.stderr).all()


def test_a_fit_is_immutable_picklable_and_free_of_the_data(rng):
    X, y = plain(rng, 100, 3)
    fit, data = fast_ols.fit(X, y), [weakref.ref(X), weakref.ref(y)]
    with pytest.raises(AttributeError, match="immutable"):
        fit.coef = None
    with pytest.raises(ValueError, match="read-only"):
        fit.coef[0] = 0
    copy = pickle.loads(pickle.dumps(fit))
    assert bits(copy) == bits(fit)
    np.testing.assert_array_equal(copy.predict(X), fit.predict(X))
    del X, y
    gc.collect()
    assert [reference() for reference in data] == [None, None]


@pytest.mark.parametrize("targets", [1, 2, 5, 96, 97, 241])
@pytest.mark.parametrize(("rows", "p"), [(12, 2), (1100, 5), (17_000, 3)])
def test_each_target_gets_its_own_fit(rng, rows, p, targets):
    """Close and noisy targets in all units share one pass."""
    X, w = rng.normal(3, 1, (rows, p)), rng.uniform(0.5, 2, rows) if targets % 2 else None
    noise = rng.standard_normal((rows, targets)) * rng.choice([0, 1e-9, 1], targets)
    Y = (X @ rng.standard_normal((p, targets)) + noise + 5) * 10 ** rng.uniform(-9, 9, targets)
    fit = fast_ols.fit(X, Y, weights=w)
    assert fit.coef.shape == fit.stderr.shape == (p, targets)
    assert fit.intercept.shape == fit.rss.shape == fit.r2.shape == (targets,)
    scale = np.abs(Y).max(axis=0)
    expected = X @ fit.coef + fit.intercept
    np.testing.assert_allclose(fit.predict(X) / scale, expected / scale, atol=1e-13)
    np.testing.assert_allclose(fit.residuals(X, Y) / scale, (Y - expected) / scale, atol=1e-13)
    for t in {0, targets // 2, max(0, targets - 2), targets - 1}:
        assert_promise(one_target(fit, t), exact_fit(X, Y[:, t], weights=w))


def test_predictions_survive_a_large_offset(rng):
    steps = rng.integers(0, 1000, 3000).astype(float)
    y = 0.37 * steps + rng.standard_normal(3000)
    near, far = fast_ols.fit(steps, y), fast_ols.fit(steps + 1e15, y)
    np.testing.assert_allclose(far.predict(steps + 1e15), near.predict(steps), rtol=0, atol=1e-9)


def test_residuals_survive_cancelling_slopes(rng):
    a, b, noise = rng.standard_normal((3, 400))
    X, y = np.c_[a, a + 1e-8 * b], b + 1e-3 * noise
    residuals = fast_ols.fit(X, y).residuals(X, y)
    assert np.linalg.norm(residuals) == pytest.approx(exact_fit(X, y).residual_norm, rel=1e-9)


def test_predicting_no_rows(rng):
    assert fast_ols.fit(*plain(rng, 20, 3)).predict(np.empty((0, 3))).shape == (0,)
