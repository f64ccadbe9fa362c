"""Robust errors and intervals by entries, and Driscoll-Kraay errors, against plain references."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sandwich import COVARIANCES, Sandwich, draw_clusters, options_for, stderr_of

from fast_ols import fit, fit_formula, fit_stream

pytestmark = pytest.mark.filterwarnings("ignore:Two-way clustering gave a negative")


@pytest.mark.parametrize("offset", [0, 2020, 2.0**30])
def test_interactions_match_exact_sandwiches(rng, offset):
    n = 90
    g, t = np.arange(n) % 3, offset + rng.integers(20, size=n)
    clusters, y = draw_clusters(rng, n), rng.normal(size=n)
    dummies = np.array([[1, 0], [0, 1], [-1, -1]])[g]
    exact = Sandwich(np.c_[dummies, t, dummies * t[:, None]], y, clusters)
    for kind in COVARIANCES:
        result = fit_formula(
            "y ~ C(g, Sum) * t", {"g": g, "t": t, "y": y}, **options_for(kind, clusters)
        )
        assert_allclose(result.stderr, stderr_of(exact.covariance(kind))[1:], 1e-8, err_msg=kind)


@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize("levels", [6, 140])
def test_categories_and_sparse_matrices_equal_dense_dummies(rng, kind, levels):
    n = 9000
    frame = pd.DataFrame({"x": 50 + rng.normal(size=n), "g": rng.integers(levels, size=n)})
    frame = frame.assign(g=frame.g.astype("category"), z=rng.normal(size=n))
    dense = np.c_[frame.x, np.eye(levels)[frame.g.cat.codes][:, 1:], frame.z]
    Y = rng.normal(size=(n, 2))
    Y[::50, 1] = np.nan
    options = options_for(kind, rng.integers([300, 200], size=(n, 2)))
    options |= {"weights": rng.integers(4, size=n), "weight_type": "frequency", "missing": "drop"}
    expected = fit(dense, Y, **options)
    for X in (frame, scipy.sparse.csr_array(dense)):
        result = fit(X, Y, **options)
        assert_allclose(result.stderr, expected.stderr, 1e-9)
        assert_allclose(result.f_value, expected.f_value, 1e-7)
        assert_allclose(result.interval(X[:300]), expected.interval(dense[:300]), 1e-8, 1e-11)


def test_sparse_cluster_sums_merge_across_batches(rng):
    n = 3000
    data = pd.DataFrame(
        {name: rng.integers(count, size=n) for name, count in [("g", 30), ("a", 60), ("b", 90)]}
    )
    data = data.assign(g=data.g.astype("category"), x=rng.normal(size=n), y=rng.normal(size=n))
    whole = fit(data[["x", "g"]], data.y, cluster=data[["a", "b"]])
    pieces = fit_stream([data[:1000], data[1000:]], y="y", x=["x", "g"], cluster=["a", "b"])
    assert_allclose(pieces.covariance, whole.covariance, 1e-8, 1e-14)


@pytest.mark.parametrize("lags", [0, 3, 19])
def test_driscoll_kraay(rng, lags):
    n, periods = 400, 20
    steps = rng.permutation(np.arange(n) % periods)
    times = np.datetime64("2020-01-01") + steps**2
    X, y = rng.normal(size=(n, 2)), rng.normal(size=n)
    result = fit(X, y, cov="HAC", lags=lags, times=times)

    Z = np.c_[np.ones(n), X]
    sums = np.eye(periods)[steps].T @ (Z * result.residuals(X, y)[:, None]) @ np.linalg.inv(Z.T @ Z)
    bartlett = np.maximum(1 - np.abs(np.subtract.outer(*[np.arange(periods)] * 2)) / (lags + 1), 0)
    factor = periods / (periods - 1) * (n - 1) / (n - 3)
    assert_allclose(result.covariance, factor * sums.T @ bartlett @ sums, 1e-9)
    assert result.wald_test("x0").df_resid == periods - 1

    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "t": times})
    streamed = fit_stream([data[:77], data[77:]], y="y", cov="HAC", lags=lags, times="t")
    assert_allclose(streamed.covariance, result.covariance, 1e-9)
    with pytest.raises(ValueError, match="20 distinct values"):
        fit(X, y, cov="HAC", lags=20, times=times)


def test_times_that_do_not_repeat_only_put_the_rows_in_order(rng):
    X, y, order = rng.normal(size=(300, 2)), rng.normal(size=300), rng.permutation(300)
    expected = fit(X, y, cov="HAC", lags=4)
    shuffled = fit(X[order], y[order], cov="HAC", lags=4, times=order)
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "t": range(300)}).iloc[order]
    streamed = fit_stream([data[:99], data[99:]], y="y", cov="HAC", lags=4, times="t")
    for result in (shuffled, streamed):
        assert_allclose([*result.stderr, *result.p_values], [*expected.stderr, *expected.p_values])
    with pytest.raises(TypeError, match="times holds text"):
        fit(X, y, cov="HAC", lags=4, times=order.astype(str))


@pytest.mark.parametrize("lags", [1, 700, 9000])
def test_long_windows_across_the_threads_shares(rng, lags):
    x, y = rng.normal(size=40_000), rng.normal(size=40_000)
    result = fit(x, y, intercept=False, cov="HAC", lags=lags)
    totals = np.r_[np.zeros(lags + 1), np.cumsum(np.r_[x * result.residuals(x, y), np.zeros(lags)])]
    windows = totals[lags + 1 :] - totals[: -lags - 1]
    assert_allclose(result.stderr, np.sqrt(windows @ windows / (lags + 1)) / (x @ x), 1e-10)
