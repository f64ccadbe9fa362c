"""Least squares in exact rational arithmetic, and the accuracy promise as an assertion."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

_CHUNK_BITS = 14
# Fractions grow too long for elimination beyond this many columns.
_MOST_RATIONAL_COLUMNS = 12


def _slices(values, bits):
    """Integers below 2**bits, shape (rows, slices, columns), and exponents, (slices, columns).

    The values are exactly the sum of integers · 2**exponents over the slices.
    """
    assert np.isfinite(values).all()
    integers, exponents = [], []
    while not integers or values.any():
        exponents.append(np.frexp(np.abs(values).max(axis=0))[1] - bits)
        integers.append(np.trunc(np.ldexp(values, -exponents[-1])))
        values = values - np.ldexp(integers[-1], exponents[-1])
    return np.stack(integers, axis=1), np.array(exponents)


def gram(columns, weights=None):
    """The weighted cross-products of the columns, as an array of Fractions.

    The values are cut into slices so short that float64 sums their products without rounding.
    """
    table = np.array(list(columns), dtype=np.float64).T
    rows, count = table.shape
    bits = (53 - _CHUNK_BITS) // (2 if weights is None else 3)
    weights = np.ones(rows) if weights is None else np.asarray(weights, dtype=np.float64)
    sums = []
    for first in range(0, rows, 2**_CHUNK_BITS):
        chunk = slice(first, first + 2**_CHUNK_BITS)
        parts, exponents = _slices(table[chunk], bits)
        parts, exponents = parts.reshape(len(parts), -1), exponents.ravel()
        w, w_exponents = _slices(weights[chunk, None], 53 - _CHUNK_BITS - 2 * bits)
        for factor, exponent in zip(w[..., 0].T, w_exponents.ravel(), strict=True):
            products = (parts.T * factor) @ parts
            sums.append((products.astype(np.int64), exponents[:, None] + exponents + exponent))
    least = int(min(exponents.min() for _, exponents in sums))
    total = 0
    for products, exponents in sums:
        shifted = products.astype(object) << (exponents - least).astype(object)
        total += shifted.reshape(-1, count, len(shifted) // count, count).sum(axis=(0, 2))
    return total * Fraction(2) ** least


def solve(matrix, right):
    """matrix⁻¹ · right for a positive definite matrix of Fractions."""
    size = len(matrix)
    work = np.column_stack([matrix, right])
    for j in range(size):
        # Columns that are finished, and those of an identity not yet reached, hold zeros here.
        live = np.flatnonzero(work[j])
        row = work[j, live] / work[j, j]
        work[:, live] -= np.outer(work[:, j], row)
        work[j, live] = row
    return work[:, size:]


def _solve_to_60_digits(matrix, right):
    to_decimal = np.frompyfunc(lambda value: Decimal(value.numerator) / value.denominator, 1, 1)
    with localcontext(prec=60):
        return np.frompyfunc(Fraction, 1, 1)(solve(to_decimal(matrix), to_decimal(right)))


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


def exact_fit(X, y, *, weights=None, intercept=True, ridge=0, repeats=1):
    """The fit of independent columns and one target, with every row taken `repeats` times."""
    X = np.asarray(X).reshape(len(y), -1)
    p = X.shape[1]
    raw = gram([np.ones(len(y)), *X.T, y], weights) * repeats
    means = raw[0, 1:] / raw[0, 0] * intercept
    moments = raw[1:, 1:] - np.outer(means, means) * raw[0, 0]
    identity = np.eye(p, dtype=int).astype(object)
    xx = moments[:p, :p] + identity * Fraction(ridge)
    solver = solve if p <= _MOST_RATIONAL_COLUMNS else _solve_to_60_digits
    solved = solver(xx, np.column_stack([moments[:p, p], identity]))
    coef, inverse = solved[:, 0], solved[:, 1:]
    norms = np.array([root(xx[j, j]) for j in range(p)])
    scales = np.outer(*[np.array([Fraction(norm) for norm in norms])] * 2)
    largest = np.linalg.norm((xx / scales).astype(float), 2)
    explained = coef.dot(moments[:p, p] + coef * Fraction(ridge))
    return Exact(
        coef=coef.astype(float),
        intercept=float(means[p] - means[:p].dot(coef)),
        residual_norm=root(max(moments[p, p] - explained, Fraction(0))),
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


def assert_promise(fit, exact, *, stderr_tolerance=1e-8, from_moments=False):
    """Checks the coefficients, the intercept, the residual and the standard errors.

    A ridge fit has no standard errors: pass stderr_tolerance=None. An Accumulator, a stream
    and Dask cannot go back to the residuals for rss: pass from_moments=True.
    """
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
        if from_moments:
            # rss is a difference of cross-products, which have 28 digits.
            floor += np.hypot(exact.residual_norm, 2e-14 * size) - exact.residual_norm
        assert abs(residual_norm - exact.residual_norm) <= 5e-9 * exact.residual_norm + floor
        if stderr_tolerance is not None:
            stderr = fit.sigma * exact.unit_stderr
            np.testing.assert_allclose(fit.stderr, stderr, rtol=stderr_tolerance)


def exact_least_norm(X, y, *, weights=None, intercept=True, ridge=0):
    """The slopes and intercept for independent rows that are fewer than the columns."""
    to_fractions = np.frompyfunc(Fraction, 1, 1)
    X, y = np.asarray(X, dtype=np.float64), to_fractions(np.asarray(y, dtype=np.float64))
    w = to_fractions(np.ones(len(y)) if weights is None else weights)
    products = gram(X) + np.diag(Fraction(ridge) / w)
    solver = solve if len(y) <= _MOST_RATIONAL_COLUMNS else _solve_to_60_digits
    of_y, of_ones = solver(products, np.column_stack([y, w / w])).T
    level = of_y.sum() / of_ones.sum() * intercept
    return (of_y - level * of_ones).dot(to_fractions(X)).astype(float), float(level)
