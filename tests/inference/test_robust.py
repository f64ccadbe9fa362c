"""Every kind of covariance, against exact sandwiches and against equivalent data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sandwich import COVARIANCES, Sandwich, draw_clusters, options_for, stderr_of

import fast_ols

pytestmark = pytest.mark.core

every_covariance = pytest.mark.parametrize("kind", COVARIANCES)
two_way_may_be_negative = pytest.mark.filterwarnings("ignore:Two-way clustering gave a negative")


def noisy(rng, n, p=3):
    X = rng.normal(size=(n, p))
    return X, X.sum(axis=1) + rng.normal(size=n) * (1 + np.abs(X[:, 0]))


def offset(rng, n):
    X, y = noisy(rng, n)
    return X + np.array([1.7e9, 2020, -1e12]), y + 1e8


def nearly_dependent(rng, n):
    X, y = noisy(rng, n)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    return X, y


def somewhat_dependent(rng, n):
    X, y = noisy(rng, n)
    X[:, 1] = X[:, 0] + 3e-3 * X[:, 1]
    return X, y


def powers_of_years(rng, n):
    return rng.uniform(2000, 2025, (n, 1)) ** [1, 2, 3], rng.normal(size=n)


def quiet_groups(rng, n):
    group = np.arange(n) % 3
    return np.eye(3)[group, 1:], (group + rng.normal(size=n)) * np.array([1e-6, 1e-6, 1])[group]


def high_leverage(rng, n):
    X, y = noisy(rng, n)
    X[5, 0] = 1e5 * np.sqrt(n)
    return X, y


def extreme_leverage(rng, n):
    X, y = noisy(rng, n)
    X[5, 0] = 999_999_999
    return X, y


def close_fit(rng, n):
    X, y = noisy(rng, n)
    return X, X @ [1, 2, 3] + 1e-6 * y


def summary_of(fit):
    return np.r_[
        fit.intercept_stderr, fit.stderr, fit.p_values, fit.f_value, fit.f_p_value,
        fit.covariance.ravel(), fit.conf_int().ravel(), fit.vif, fit.sigma, fit.adj_r2,
        fit.log_likelihood, fit.aic, fit.bic, fit.n_obs, fit.n_clusters,
    ]  # fmt: skip


@two_way_may_be_negative
@pytest.mark.parametrize(
    "design",
    [
        noisy, offset, nearly_dependent, somewhat_dependent, powers_of_years, quiet_groups,
        high_leverage, extreme_leverage, close_fit,
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    ("weighted", "intercept"),
    [
        (False, True),
        pytest.param(True, True, marks=pytest.mark.slow),
        pytest.param(True, False, marks=pytest.mark.slow),
    ],
)
def test_errors_and_tests_match_exact_sandwiches(rng, design, weighted, intercept):
    n = 110
    (X, y), clusters = design(rng, n), draw_clusters(rng, n)
    if design is offset and not intercept:
        X, y = X - [1.69e9, 0, -1e12], y - 1e8
    weights = 4.0 ** rng.integers(-2, 3, n) if weighted else None
    exact = Sandwich(X, y, clusters, weights, intercept)
    slopes = np.eye(len(exact.parameters))[intercept:]
    for kind in COVARIANCES:
        options = options_for(kind, clusters)
        fit = fast_ols.fit(X, y, weights=weights, intercept=intercept, **options)
        covariance = exact.covariance(kind)
        stderr = np.r_[fit.intercept_stderr, fit.stderr][1 - intercept :]
        assert_allclose(stderr, stderr_of(covariance), rtol=1e-8, err_msg=kind)
        scale = np.outer(stderr, stderr)
        assert_allclose(fit.covariance / scale, covariance.astype(float) / scale, atol=1e-8)
        if kind != "two-way":
            assert_allclose(fit.f_value, exact.f_value(covariance, slopes), 1e-6, err_msg=kind)
            for tested in (slopes[:1], slopes[:2], slopes[0] + slopes[1]):
                expected = exact.f_value(covariance, tested)
                assert_allclose(fit.wald_test(tested).f_value, expected, 1e-6, err_msg=kind)


@pytest.mark.parametrize(
    "design",
    [
        noisy, offset, nearly_dependent, somewhat_dependent, powers_of_years, quiet_groups,
        close_fit,
    ],
)  # fmt: skip
def test_large_data_keep_their_digits(rng, kernel, design):
    """Copies of the rows divide HC0 by their number, and leave each cluster's share as it was."""
    n, copies = 60, 3000
    (X, y), clusters = design(rng, n), draw_clusters(rng, n)
    exact = Sandwich(X, y, clusters)
    X, y, labels = np.tile(X, (copies, 1)), np.tile(y, copies), np.tile(clusters[:, 0], copies)
    white, clustered = fast_ols.fit(X, y, cov="HC0"), fast_ols.fit(X, y, cluster=labels)
    assert_allclose(white.stderr * np.sqrt(copies), stderr_of(exact.covariance("HC0"))[1:], 1e-8)
    factor = (len(y) - 1) / clustered.df_resid * exact.df / (n - 1)
    expected = stderr_of(exact.covariance("one-way"))[1:] * np.sqrt(factor)
    assert_allclose(clustered.stderr, expected, 1e-8)


@every_covariance
def test_each_target_is_as_if_fitted_alone(rng, kind):
    X, options = rng.normal(size=(400, 3)), options_for(kind, draw_clusters(rng, 400))
    Y, options["weights"] = rng.normal(size=(400, 3)) * [1, 1e100, 1e-100], rng.random(400)
    fit = fast_ols.fit(X, Y, **options)
    for t, y in enumerate(Y.T):
        alone = fast_ols.fit(X, y, **options)
        for name in (
            "stderr", "t_values", "p_values", "covariance", "intercept_stderr", "f_value",
            "intercept_p_value", "f_p_value", "log_likelihood", "aic", "bic",
        ):  # fmt: skip
            assert_allclose(getattr(fit, name)[..., t], getattr(alone, name), 1e-10, err_msg=name)
        assert_allclose(fit.conf_int()[:, t], alone.conf_int())
        assert_allclose(fit.intercept_conf_int()[t], alone.intercept_conf_int())
        assert_allclose(fit.interval(X, "prediction")[:, t], alone.interval(X, "prediction"))
        assert_allclose(fit.wald_test(["x2", "x0"])[0][t], alone.wald_test(["x2", "x0"])[0])


@every_covariance
@pytest.mark.parametrize("how", ["zero weights", "missing values"])
def test_rows_left_out_equal_deleted_rows(rng, kind, how):
    (X, y), clusters = noisy(rng, 500), draw_clusters(rng, 500)
    weights = rng.uniform(1, 5, 500)
    kept = (rng.random(500) < 0.7) & (clusters[:, 0] != 3) & (clusters[:, 1] != 5)
    deleted = fast_ols.fit(
        X[kept], y[kept], weights=weights[kept], **options_for(kind, clusters[kept])
    )
    if how == "zero weights":
        weights[~kept], X[~kept] = 0, 1e30
    else:
        gone = np.flatnonzero(~kept)
        X[gone[::3], 1] = y[gone[1::3]] = weights[gone[2::3]] = np.nan
    fit = fast_ols.fit(X, y, weights=weights, missing="drop", **options_for(kind, clusters))
    assert_allclose(summary_of(fit), summary_of(deleted), 1e-9)


@every_covariance
def test_a_row_that_lacks_one_target_is_left_out_of_every_covariance(rng, kind):
    X, Y, clusters = rng.normal(size=(300, 3)), rng.normal(size=(300, 2)), draw_clusters(rng, 300)
    Y[::7, 0] = Y[::5, 1] = np.nan
    kept = ~np.isnan(Y).any(axis=1)
    fit = fast_ols.fit(X, Y, missing="drop", **options_for(kind, clusters))
    deleted = fast_ols.fit(X[kept], Y[kept], **options_for(kind, clusters[kept]))
    assert_allclose(fit.covariance, deleted.covariance, 1e-9)


@every_covariance
def test_frequency_weights_equal_repeated_rows(rng, kind):
    (X, y), clusters, counts = noisy(rng, 300), draw_clusters(rng, 300), rng.integers(7, size=300)
    rows = np.repeat(np.arange(300), counts)
    repeated = fast_ols.fit(X[rows], y[rows], **options_for(kind, clusters[rows]))
    fit = fast_ols.fit(X, y, weights=counts, weight_type="frequency", **options_for(kind, clusters))
    assert_allclose(summary_of(fit), summary_of(repeated), 1e-9)
    assert_allclose(fit.interval(X, "prediction"), repeated.interval(X, "prediction"), 1e-9)


@every_covariance
@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
def test_dependent_columns_leave_the_others_their_errors(rng, kind, collinear):
    (X, y), options = noisy(rng, 400), options_for(kind, draw_clusters(rng, 400))
    reduced = fast_ols.fit(X, y, **options)
    wider = np.column_stack([X[:, 0], 2 * X[:, 0], X[:, 1], np.full(400, 3), X[:, 2]])
    with pytest.warns(fast_ols.RankWarning):
        fit = fast_ols.fit(wider, y, collinear=collinear, **options)
    first = reduced.stderr[0] if collinear == "drop" else np.nan
    assert_allclose(fit.stderr, [first, np.nan, reduced.stderr[1], np.nan, reduced.stderr[2]])
    assert_allclose(fit.intercept_stderr, reduced.intercept_stderr)
    assert_allclose([fit.f_value, fit.aic], [reduced.f_value, reduced.aic])
    assert_allclose(fit.wald_test(["x2", "x4"]), reduced.wald_test(["x1", "x2"]))
    assert_allclose(fit.interval(wider), reduced.interval(X))
    assert_array_equal(np.isnan(fit.covariance.diagonal()[1:]), np.isnan(fit.stderr))
    with pytest.raises(ValueError, match="do not determine"):
        fit.wald_test("x1")


@every_covariance
@pytest.mark.parametrize("levels", [1, 3])
def test_a_constant_among_the_columns_acts_as_the_intercept(rng, kind, levels):
    (X, y), options = noisy(rng, 400), options_for(kind, draw_clusters(rng, 400))
    X = np.column_stack([np.eye(levels)[np.arange(400) % levels], X + 5])
    options["weights"] = rng.uniform(1, 3, 400)
    fit, usual = (
        fast_ols.fit(X, y, intercept=False, **options),
        fast_ols.fit(X[:, 1:], y, **options),
    )
    for name in ("f_value", "f_p_value", "r2", "adj_r2", "aic"):
        assert_allclose(getattr(fit, name), getattr(usual, name), 1e-9, err_msg=name)
    assert_allclose(fit.stderr[[0, -1]], [usual.intercept_stderr, usual.stderr[-1]])
    assert_allclose(fit.vif, [np.nan] * levels + [*usual.vif[-3:]])
    assert_allclose(fit.interval(X), usual.interval(X[:, 1:]))
    assert np.isnan(fit.intercept_stderr)


@pytest.mark.parametrize("kind", ["classical", "HC3", "HAC", "two-way"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"),
    [
        (1e170, 1e170, 1),
        (1e-170, 1e-170, 1e200),
        (1e170, 1, 1e-200),
        (1, 1e-170, 1),
        (1e-170, 1, 3),
    ],
)
def test_units_change_no_test(rng, kind, x_unit, y_unit, w_unit):
    (X, y), options = noisy(rng, 400), options_for(kind, draw_clusters(rng, 400))
    w, units = rng.uniform(1, 3, 400), np.array([x_unit, 1, x_unit])
    plain = fast_ols.fit(X, y, weights=w, **options)
    fit = fast_ols.fit(X * units, y * y_unit, weights=w * w_unit, **options)
    assert_allclose(fit.stderr * units / y_unit, plain.stderr)
    assert_allclose(np.r_[fit.f_value, fit.vif], np.r_[plain.f_value, plain.vif])
    assert_allclose(fit.log_likelihood + 400 * np.log(y_unit), plain.log_likelihood)
    rows = np.array([[1, 1, 0], [1, -1, 0], [0, 0, 1]])
    assert_allclose(fit.wald_test(rows * units, y_unit), plain.wald_test(rows, 1))
    assert_allclose(
        fit.interval(X * units, "prediction", weights=w * w_unit) / y_unit,
        plain.interval(X, "prediction", weights=w),
    )


@every_covariance
def test_threads_and_pickling_change_no_bit(rng, kind):
    (X, y), options = noisy(rng, 90_000, 6), options_for(kind, draw_clusters(rng, 90_000))
    first, *others = (fast_ols.fit(X, y, threads=count, **options) for count in (1, 2, 5))
    for other in [*others, pickle.loads(pickle.dumps(first))]:
        assert_array_equal(summary_of(other), summary_of(first))
        assert_array_equal(other.interval(X[:5000]), first.interval(X[:5000]))


@pytest.mark.parametrize("cov", ["HC2", "HC3"])
@pytest.mark.parametrize("n", [50, 100_000])
def test_a_row_with_its_own_dummy_leaves_the_other_errors_alone(rng, cov, n):
    X, y = noisy(rng, n)
    with pytest.warns(fast_ols.AccuracyWarning, match="'x3'"):
        fit = fast_ols.fit(np.column_stack([X, np.arange(n) == 0]), y, cov=cov)
    assert_allclose(fit.stderr[:3], fast_ols.fit(X[1:], y[1:], cov=cov).stderr, 1e-8)


def test_too_few_clusters_leave_the_joint_test_undefined(rng):
    X, y = noisy(rng, 90)
    fit = fast_ols.fit(X, y, cluster=np.arange(90) % 3)
    assert np.isnan(fit.f_value)
    assert_allclose(fit.wald_test("x1").p_value, fit.p_values[1])


def test_a_negative_two_way_variance_is_nan():
    first, second = np.indices((4, 4)).reshape(2, -1)
    x = np.where(first < 2, 1, -1)
    with pytest.warns(fast_ols.AccuracyWarning, match="negative variance"):
        fit = fast_ols.fit(x, (-1.0) ** (first + second), cluster=[first, second])
    assert np.isnan([fit.stderr[0], fit.p_values[0], fit.f_value, *fit.interval([1])[0]]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "HC1", "cluster": np.arange(9)}, "conflict"),
        ({"cov": "HAC"}, "needs lags"),
        ({"cov": "HAC", "lags": 9}, "less than the number of rows"),
        ({"lags": 2}, "belongs with"),
        ({"cov": "HC1", "ridge": 1}, "ridge"),
        ({"cluster": np.ones(9)}, "single cluster"),
        ({"cluster": np.arange(9) // 8, "weights": np.arange(9) < 8}, "single cluster"),
        ({"cluster": np.ones((9, 3))}, "one or two"),
        ({"cluster": np.arange(8)}, "cluster has 8"),
        ({"cluster": "firm"}, "not its name"),
    ],
)
def test_impossible_requests_raise(rng, options, message):
    with pytest.raises(ValueError, match=message):
        fast_ols.fit(*noisy(rng, 9), **options)


@pytest.mark.parametrize(("seed", "offset", "loudness"), [(140, 105, 1e4), (136, 70, 1e6)])
@pytest.mark.parametrize("ways", [1, 2])
def test_clusters_of_a_quiet_group_beside_a_loud_one(seed, offset, loudness, ways, kernel):
    n, rng = 17_000, np.random.default_rng(seed)
    quiet, x = rng.random(n) < 0.1, offset + rng.normal(size=n)
    X, y = np.c_[quiet, x * ~quiet, x * quiet], rng.normal(size=n) * np.where(quiet, 1, loudness)
    labels = [rng.integers(20, size=n) + 20 * quiet, np.arange(n) % 13][:ways]
    fit, best = (fast_ols.fit(X, y, cluster=labels, precision=e) for e in ("auto", "extended"))
    np.testing.assert_allclose(fit.stderr, best.stderr, rtol=3e-9)
