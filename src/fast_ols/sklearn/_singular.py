"""The singular values of a fit's design, from what the fit remembers."""

import numpy as np

from .._stats.estimate import Status
from .._stats.statistics import Statistics
from .._types import Array


def singular_values(fit: Statistics) -> Array:
    """The min(n, p) singular values of X, weighted and centred as in the fit, largest first.

    With dependent columns or more columns than rows, those under 1e-8 of the largest are rough.
    """
    from scipy.linalg import solve_triangular

    solution = fit.estimate.solution
    gram, exponents = solution.state()["gram"][..., 0], solution.exponents()[: solution.features]
    largest = exponents.max()
    if solution.through_rows:
        squares = np.linalg.eigvalsh(gram)
        if fit.estimate.options.intercept:
            # Centring leaves a zero eigenvalue, and the core puts the mean of the others there.
            squares[np.abs(squares - squares.mean()).argmin()] = 0
        values = np.sqrt(np.sort(np.maximum(squares, 0))[::-1])
    else:
        # X = Q·R. The Gram matrix would cost the small values half their digits, and R does not.
        inverse = fit.root[1:, int(fit.estimate.options.intercept) :]
        independent = solution.status() < Status.DEPENDENT
        factor = inverse.T @ gram
        factor[:, independent] = solve_triangular(inverse[independent], np.eye(solution.rank))
        values = np.linalg.svd(np.ldexp(factor, exponents - largest), compute_uv=False)
    result = np.zeros(min(solution.rows, solution.features))
    result[: solution.rank] = np.ldexp(
        values[: solution.rank], largest + solution.weight_exponent // 2
    )
    return result
