"""Linear restrictions on the coefficients, and their F test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import listed
from ._inputs import to_numbers
from ._types import Array, PerTarget

INTERCEPT_NAME = "Intercept"


class WaldTest(NamedTuple):
    f_value: PerTarget
    p_value: PerTarget
    df_restrictions: int
    df_resid: float


def read_restrictions(
    restrictions: Any, values: Any, names: Sequence[str], intercept: bool
) -> tuple[Array, Array]:
    """A matrix with a column for the intercept and one for each slope, and its right-hand side."""
    restrictions = [restrictions] if isinstance(restrictions, str) else restrictions
    if isinstance(restrictions, list | tuple) and any(isinstance(r, str) for r in restrictions):
        places = ({INTERCEPT_NAME: 0} if intercept else {}) | {
            n: j + 1 for j, n in enumerate(names)
        }
        if unknown := [name for name in restrictions if name not in places]:
            raise ValueError(f"The fit has no column {listed(unknown)}. It has {listed(names)}.")
        matrix = np.equal.outer([places[name] for name in restrictions], range(1 + len(names)))
    else:
        matrix = np.atleast_2d(to_numbers(restrictions, "restrictions"))
        if matrix.ndim != 2 or matrix.shape[1] not in (len(names), len(names) + intercept):
            raise ValueError(
                f"restrictions has shape {matrix.shape}, but needs a column for each of the "
                f"{len(names)} slopes{', and may have one in front for the intercept' * intercept}."
            )
        matrix = np.pad(matrix, ((0, 0), (1 + len(names) - matrix.shape[1], 0)))
    wanted = np.atleast_1d(to_numbers(values, "values"))
    if not len(matrix) or wanted.shape not in ((1,), (len(matrix),)):
        raise ValueError(
            f"There are {len(matrix)} restrictions, and values has shape {wanted.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
        raise ValueError("restrictions and values must be finite.")
    return matrix.astype(float), wanted.astype(float)


def orthonormal_restrictions(in_basis: Array, gaps: Array) -> tuple[Array, Array]:
    """The same restrictions as orthonormal directions, and the gaps along those."""
    from scipy.linalg import solve_triangular

    sizes = np.abs(in_basis).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    directions, triangle = np.linalg.qr((in_basis / sizes).T)
    if len(in_basis) > len(triangle) or np.abs(triangle.diagonal()).min() < 1e-14:
        raise ValueError("The restrictions are linearly dependent. Remove the redundant ones.")
    return directions, solve_triangular(triangle, gaps / sizes, trans="T")


def f_test(squares: Array, restrictions: int, df: float) -> tuple[Array, Array]:
    """The F statistics and p-values for Wald's quadratic forms."""
    from scipy.special import fdtrc

    f_values = squares / (restrictions or np.nan)
    return f_values, fdtrc(restrictions, df, f_values)
