"""The solve for the effects on graphs of many shapes, against answers that are known exactly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols

pytestmark = pytest.mark.core

ROWS = 24_000
rows = np.arange(ROWS)


def core_with_tails(rng):
    return rows // 2, np.where(
        rows < ROWS // 2, rng.integers(300, size=ROWS), (rows + 1) // 2 - 6000
    )


def grid(rng):
    place = rows // 4
    return rows // 2, place + rows % 2 * np.where(rows // 2 % 2, 1, 80)


def nearly_the_same(rng):
    firm = rng.integers(600, size=ROWS)
    return rows // 6, firm, firm + (rng.random(ROWS) < 0.03)


def age_period_cohort(rng):
    age, period = rng.integers(40, size=(2, ROWS))
    return age, period, period - age


GRAPHS = {
    "chain": lambda rng: (rows // 2, (rows + 1) // 2),
    "ring": lambda rng: (rows // 10, rows % 10, rows % 1046),
    "star": lambda rng: (rows // 2, rows % 2 * (1 + rows // 4)),
    "islands": lambda rng: (rows // 4, rows // 12 * 3 + rng.integers(3, size=ROWS)),
    "well mixed": lambda rng: tuple(rng.integers([[2000], [700], [30]], size=(3, ROWS))),
    **{one.__name__: one for one in (core_with_tails, grid, nearly_the_same, age_period_cohort)},
}


def problem(rng, graph):
    """Each row comes four times, with signs that leave x and the errors clear of every dummy."""
    factors = np.repeat(np.column_stack(GRAPHS[graph](rng)), 4, axis=0)
    factors -= factors.min(axis=0)

    def whole(count):
        return rng.integers(-1000, 1000, count).astype(float)

    def effects():
        return sum(whole(f.max() + 1)[f] for f in factors.T)

    within, errors = (
        np.outer(whole(ROWS), signs).ravel() for signs in ([1, 1, -1, -1], [1, -1] * 2)
    )
    x = within + effects()
    return x, 2 * x + effects() + errors, factors, within, errors


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("weighted", [False, True])
def test_residuals_and_errors(rng, graph, weighted):
    x, y, factors, within, errors = problem(rng, graph)
    weights = np.repeat(rng.lognormal(0, 2 * weighted, ROWS), 4)
    order = rng.permutation(len(y)) if weighted else slice(None)
    given = {"absorb": factors[order], "weights": weights[order] if weighted else None}
    fit = fast_ols.fit(x[order], y[order], cov="HC0", **given)
    assert_allclose(fit.coef, 2, rtol=1e-12)
    stderr = np.linalg.norm(weights * within * errors) / (weights @ within**2)
    assert_allclose(fit.stderr, stderr, rtol=1e-9)
    assert_allclose(fit.residuals(x, y, absorb=factors), errors, rtol=0, atol=1e-8 * errors.std())


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_sum_of_effects_is_dependent(rng, graph):
    x, y, factors, within, _ = problem(rng, graph)
    explained = sum(rng.normal(size=f.max() + 1)[f] for f in factors.T)
    with pytest.warns(fast_ols.RankWarning, match="Explained by the absorbed effects"):
        fit = fast_ols.fit(np.c_[explained, 1e-7 * x], y, absorb=factors)
    assert_allclose(fit.coef, [0, 2e7], rtol=1e-10)
    # A thousand times the rounding is a valid column.
    assert fast_ols.fit(explained + 1e-15 * within, y, absorb=factors).dependent == ()


@pytest.mark.parametrize("graph", ["ring", "well mixed", "nearly_the_same"])
@pytest.mark.parametrize("width", [1, 19])
def test_the_bits_do_not_depend_on_the_threads(rng, graph, width):
    _, y, factors, *_ = problem(rng, graph)
    X, weights = rng.normal(size=(len(y), width)), rng.random(len(y))
    one, *others = (
        fast_ols.fit(X, y, absorb=factors, weights=weights, threads=n) for n in (1, 2, 7)
    )
    for other in others:
        assert_array_equal(other.coef, one.coef)
        assert_array_equal(other.effects["factor1"].values, one.effects["factor1"].values)


def test_a_solve_that_cannot_converge_raises(rng):
    x, y, factors, *_ = problem(rng, "grid")
    weights = 10 ** rng.uniform(-100, 0, len(y))
    with pytest.raises(RuntimeError, match="not converged"):
        fast_ols.fit(x[:4000], y[:4000], absorb=factors[:4000], weights=weights[:4000])


@pytest.mark.parametrize("seed", range(6))
def test_many_factors_with_very_uneven_weights(seed):
    """Rounding leads conjugate gradients into the null space, which they must come back from."""
    rng = np.random.default_rng(seed)
    base, steps = rng.integers(35, size=200), np.arange(200)
    near = base + (rng.random((2, 200)) < 0.05)
    factors = np.tile(np.column_stack([base, *near, steps // 6, (steps + 3) // 7]), (2, 1))
    weights = rng.lognormal(0, 6, 400)
    X = rng.normal(size=(400, 2))
    explained = rng.normal(size=(40, 5))[factors, np.arange(5)].sum(axis=1)
    plain = fast_ols.fit(X[:, :1], X[:, 1], absorb=factors, weights=weights)
    shifted = fast_ols.fit(X[:, :1], X[:, 1] + explained, absorb=factors, weights=weights)
    assert_allclose([*shifted.coef, shifted.rss], [*plain.coef, plain.rss], rtol=1e-9)
