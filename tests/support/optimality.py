"""The optimality conditions of a penalised fit, and its true solution, in rational arithmetic."""

from fractions import Fraction

import numpy as np
from exact import gram, solve

as_fractions = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def exact_moments(X, y, weights=None, intercept=True):
    """XᵀX, Xᵀy and yᵀy, weighted, and centred if there is an intercept."""
    raw = gram([np.ones(len(y)), *X.T, y], weights)
    products = raw[1:, 1:] - np.outer(raw[0, 1:], raw[0, 1:]) / raw[0, 0] * intercept
    return products[:-1, :-1], products[:-1, -1], products[-1, -1]


def assert_optimal(coef, moments, *, ridge=0, lasso=0, positive=False):
    """Solves exactly with the signs of `coef`, and proves that this solution is the optimum.

    `coef` must then keep the accuracy promise, and meet the conditions itself to rounding.
    """
    xx, xy, yy = moments
    xx = xx.copy()
    xx[np.diag_indices(len(xy))] += Fraction(float(ridge))
    threshold, signs = Fraction(float(lasso)) / 2, np.sign(coef).astype(int).astype(object)
    active = np.flatnonzero(coef)
    exact = np.zeros(len(xy), object)
    if len(active):
        exact[active] = solve(xx[np.ix_(active, active)], (xy - threshold * signs)[active]).ravel()
    assert all(exact[active] * signs[active] > 0)
    assert not positive or coef.min() >= 0

    norms = np.sqrt(np.diag(xx).astype(float))
    size = max(np.linalg.norm(norms * coef), float(yy) ** 0.5)
    assert np.linalg.norm(norms * (as_fractions(coef) - exact).astype(float)) <= 1e-10 * size
    for slopes, scale in ((exact, float(yy) ** 0.5), (as_fractions(coef), size)):
        gradient = xy - xx[:, active] @ slopes[active]
        excess = (gradient if positive else abs(gradient)) - threshold
        excess[active] = abs(gradient - threshold * signs)[active]
        assert np.all(excess.astype(float) <= 2e-14 * norms * scale)
