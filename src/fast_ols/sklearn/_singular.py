"""The singular values of a fit's design, from what the fit remembers."""

import numpy as np

from .. import _core
from .._stats.statistics import Statistics
from .._types import Array


def singular_values(fit: Statistics) -> Array:
    """The min(n, p) singular values of X, weighted and centred as in the fit, largest first."""
    solution = fit.estimate.solution
    factor, exponent, stand_in = _core.singular_factor(solution, fit.estimate.options.settings)
    if solution.through_rows:
        squares = np.linalg.eigvalsh(factor)
        if not np.isnan(stand_in):
            # One eigenvalue stands in for the zero that centring leaves. In a fit from format
            # version 1 it is smaller by n / (n + 1), so look for either value.
            candidates = [stand_in, stand_in * len(squares) / (len(squares) + 1)]
            squares[np.abs(np.subtract.outer(squares, candidates)).min(axis=1).argmin()] = 0
        values = np.sqrt(np.sort(np.maximum(squares, 0))[::-1])
    else:
        values = np.linalg.svd(factor, compute_uv=False)
    result = np.zeros(min(solution.rows, solution.features))
    result[: solution.rank] = np.ldexp(values[: solution.rank], exponent)
    return result
