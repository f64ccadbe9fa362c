"""Float32 products, for float32 input and precision="mixed": the same coefficients, sooner."""

from dataclasses import replace

import numpy as np
import pytest
from exact import assert_promise, exact_fit
from problems import Problem, bits, conditioned, one_target, plain

import fast_ols
from fast_ols import _core

pytestmark = pytest.mark.core

P = 81


@pytest.fixture(autouse=True)
def _at_most_four_lanes(request):
    """AVX-512 takes float32 products only from 160 columns on, where exact answers are slow."""
    before = _core.kernel()
    if before == "avx512" and "kernel" not in request.fixturenames:
        _core.use_kernel("avx2")
    yield
    _core.use_kernel(before)


def check(problem):
    precision = "auto" if problem.X.dtype == np.float32 else "mixed"
    return problem.check(precision=precision, stderr_tolerance=1e-5)


def test_used_for_wide_tables_only(rng, kernel):
    X, y = plain(rng, 3000, 161)
    X = X.astype("f4")
    usual = fast_ols.fit(X.astype("f8"), y).stderr
    for fit in (fast_ols.fit(X, y), fast_ols.fit(X.astype("f8"), y, precision="mixed")):
        assert 1e-12 < np.abs(fit.stderr / usual - 1).max() < 1e-5
    narrow = Problem(*plain(rng, 3000, 10))
    assert bits(narrow.fit(precision="mixed")) == bits(narrow.fit())


# Float32 products serve up to a condition number of about 5.
@pytest.mark.parametrize(
    ("condition", "discrete"),
    [(1, True), (2, False), (2, True), (3, False), (5, True), (30, False), (1e4, True)],
)
def test_falls_back_by_itself(rng, condition, discrete):
    X, weakest = conditioned(rng, 1500, P, condition, discrete=discrete)
    y = X @ weakest + 0.1 * rng.standard_normal(1500)
    check(Problem(X.astype("f4" if condition % 2 else "f8"), y).grown(1 + 24_000 * discrete))


def test_long_runs_of_equal_rows(rng, kernel):
    p = 161 if kernel == "avx512" else P
    X = np.kron(np.eye(p), [[1], [-1]]) * rng.uniform(0.5, 2, p) + rng.uniform(-0.01, 0.01, p)
    check(Problem(X, rng.standard_normal(2 * p)).grown(2 * p * 512, in_runs=True))


CHANGES = {
    "exact": lambda rng, a: replace(a, y=a.X @ rng.standard_normal(P)),
    "close": lambda rng, a: replace(a, y=a.X.sum(axis=1) + 1e-9 * a.y),
    "offset": lambda rng, a: replace(a, X=a.X + 1e9, y=a.y + 1e6),
    "no intercept": lambda rng, a: replace(a, intercept=False),
    "offset, no intercept": lambda rng, a: replace(a, X=a.X + 5, intercept=False),
    "weights": lambda rng, a: replace(a, weights=rng.integers(0, 9, len(a.y)) * 1e-3),
    "tiny weights": lambda rng, a: replace(a, weights=np.full(len(a.y), 1e-44)),
    "beyond float32": lambda rng, a: replace(a, X=a.X * np.geomspace(1e-60, 1e60, P)),
    "subnormal squares": lambda rng, a: replace(a, X=(a.X * 1e-21).astype("f4")),
    "overflowing squares": lambda rng, a: replace(a, X=(a.X * 1e19).astype("f4")),
    "tiny target": lambda rng, a: replace(a, y=a.y * 1e-50),
    "constant target": lambda rng, a: replace(a, y=np.full(len(a.y), 0.1)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_keeps_the_promise(rng, change):
    check(CHANGES[change](rng, Problem(*plain(rng, 1500, P))))


def test_with_ridge_missing_values_and_several_targets(rng):
    X, y = plain(rng, 1500, P)
    Problem(X, y).check(precision="mixed", ridge=30)
    Y = np.c_[y, X[:, 3] - X[:, 4]]
    X[0, 5] = np.nan
    fit = fast_ols.fit(X, Y, precision="mixed", missing="drop")
    for t in range(2):
        assert_promise(one_target(fit, t), exact_fit(X[1:], Y[1:, t]), stderr_tolerance=1e-5)


def test_finds_a_float32_dependence(rng):
    X, y = plain(rng, 3000, P)
    X = X.astype("f4")
    X[:, -1] = 0.3 * X[:, 0] + 0.6 * X[:, 1]
    with pytest.warns(fast_ols.RankWarning, match=f": column {P - 1}"):
        fit = fast_ols.fit(X, y, collinear="drop")
    np.testing.assert_allclose(fit.coef[:-1], fast_ols.fit(X[:, :-1], y).coef, atol=1e-9)


@pytest.mark.parametrize(
    ("n", "p", "flips", "value", "intercept", "noise"),
    [
        (8000, 300, 0.4, 1.82, True, 1e-3), (4000, 300, 0.3, 0.1, False, 3e-4),
        (8000, 200, 0.4, 1.7, True, 1), (8000, 170, 0.2, 1.02, False, 0.01),
        (8000, 170, 0.25, 0.7, True, 1e-3),
    ],
)  # fmt: skip
def test_columns_of_two_values_all_round_alike(n, p, flips, value, intercept, noise, kernel):
    rng = np.random.default_rng(0)
    X = (((rng.random((n, 1)) < 0.5) ^ (rng.random((n, p)) < flips)) * value).astype("f4")
    y = X.sum(axis=1, dtype=float) + noise * np.random.default_rng(1).normal(size=n)
    fit, best = (fast_ols.fit(X, y, intercept=intercept, precision=e) for e in ("auto", "extended"))
    assert np.linalg.norm(fit.coef - best.coef) <= 3e-11 * np.linalg.norm(best.coef)
    assert fit.rss == pytest.approx(best.rss, rel=3e-9, abs=0)
