"""Least squares in exact rational arithmetic, and the accuracy promise as an assertion."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np


def as_integers(column):
    """Python integers and one exponent, with column == integers · 2**exponent exactly."""
    fractions, exponents = np.frexp(np.asarray(column, dtype=np.float64))
    integers = np.ldexp(fractions, 53).astype(np.int64)
    least = int(exponents[integers != 0].min(initial=1024))
    shifts = np.where(integers != 0, exponents - least, 0)
    return integers.astype(object) << shifts.astype(object), least - 53


def gram(columns, weights=None):
    """The weighted cross-products of the columns, as an array of Fractions."""
    parts = [as_integers(column) for column in columns]
    w, w_exponent = (1, 0) if weights is None else as_integers(weights)
    result = np.empty((len(parts), len(parts)), dtype=object)
    for i, (a, a_exponent) in enumerate(parts):
        weighted = a * w
        for j, (b, b_exponent) in enumerate(parts[: i + 1]):
            scale = Fraction(2) ** (a_exponent + b_exponent + w_exponent)
            result[i, j] = result[j, i] = weighted.dot(b) * scale
    return result


def solve(matrix, right):
    """matrix⁻¹ · right for a positive definite matrix of Fractions."""
    size = len(matrix)
    work = np.column_stack([matrix, right])
    for j in range(size):
        work[j] = work[j] / work[j, j]
        for i in range(size):
            if i != j:
                work[i] = work[i] - work[i, j] * work[j]
    return work[:, size:]


def root(value):
    """The square root of a Fraction that float64 might not hold."""
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return float(np.ldexp(np.sqrt(float(value / Fraction(4) ** half)), half))


@dataclass
class Exact:
    coef: np.ndarray
    intercept: float
    residual_norm: float
    unit_stderr: np.ndarray  # of the slopes, for σ = 1
    norms: np.ndarray  # of the weighted columns, centred if there is an intercept
    y_norm: float
    y_uncentred_norm: float
    means: np.ndarray
    root_weight: float
    condition: float


def exact_fit(X, y, *, weights=None, intercept=True, ridge=0):
    """The fit of independent columns and one target."""
    X = np.asarray(X).reshape(len(y), -1)
    p = X.shape[1]
    raw = gram([np.ones(len(y)), *X.T, y], weights)
    means = raw[0, 1:] / raw[0, 0] * intercept
    moments = raw[1:, 1:] - np.outer(means, means) * raw[0, 0]
    identity = np.eye(p, dtype=int).astype(object)
    xx = moments[:p, :p] + identity * Fraction(ridge)
    solved = solve(xx, np.column_stack([moments[:p, p], identity]))
    coef, inverse = solved[:, 0], solved[:, 1:]
    norms = np.array([root(xx[j, j]) for j in range(p)])
    scales = np.outer(*[np.array([Fraction(norm) for norm in norms])] * 2)
    largest = np.linalg.norm((xx / scales).astype(float), 2)
    return Exact(
        coef=coef.astype(float),
        intercept=float(means[p] - means[:p].dot(coef)),
        residual_norm=root(moments[p, p] - coef.dot(moments[:p, p] + coef * Fraction(ridge))),
        unit_stderr=np.array([root(inverse[j, j]) for j in range(p)]),
        norms=norms,
        y_norm=root(moments[p, p]),
        y_uncentred_norm=root(raw[-1, -1]),
        means=means.astype(float),
        root_weight=root(raw[0, 0]),
        condition=float(np.sqrt(largest * np.linalg.norm((inverse * scales).astype(float), 2))),
    )


def coef_error(coef, exact):
    """‖D(coef - exact)‖ over max(‖D·exact‖, ‖y‖)."""
    size = max(np.hypot.reduce(exact.norms * exact.coef, initial=0), exact.y_norm)
    error = np.hypot.reduce(exact.norms * (coef - exact.coef), initial=0)
    return error / size if size else error


def assert_promise(fit, exact, *, stderr_tolerance=1e-8):
    """Checks the coefficients, the intercept, the residual and the standard errors."""
    factor = 1e-10 if exact.condition <= 1e9 else 10 * exact.condition * 2.0**-53
    assert coef_error(fit.coef, exact) <= factor
    size = max(np.hypot.reduce(exact.norms * exact.coef, initial=0), exact.y_norm)
    allowed = factor * size * np.abs(exact.means[:-1] / exact.norms).sum()
    rounding = (
        np.abs(exact.means[:-1] * exact.coef).sum() + exact.y_uncentred_norm / exact.root_weight
    )
    assert abs(fit.intercept - exact.intercept) <= allowed + 1e-14 * rounding
    if fit.df_resid > 0 and exact.condition <= 1e9:
        residual_norm = fit.sigma * np.sqrt(fit.df_resid)
        floor = 2e-15 * exact.y_uncentred_norm
        assert abs(residual_norm - exact.residual_norm) <= 5e-9 * exact.residual_norm + floor
        np.testing.assert_allclose(fit.stderr, fit.sigma * exact.unit_stderr, rtol=stderr_tolerance)
