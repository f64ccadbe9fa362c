"""Linear restrictions on the coefficients, and their F test."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.inputs import to_numbers
from .._types import Array, PerTarget


class WaldTest(NamedTuple):
    f_value: PerTarget
    p_value: PerTarget
    df_restrictions: int
    df_resid: float


def _to_floats(value: Any, argument: str) -> Array:
    return np.asarray(np.ma.filled(to_numbers(value, argument) * 1.0, np.nan), float)


def read_matrix(given: Any, argument: str, slopes: int, intercept: bool) -> Array:
    """With a column for the intercept, fitted or not, and one for each slope."""
    matrix = np.atleast_2d(_to_floats(given, argument))
    if matrix.ndim != 2 or matrix.shape[1] not in (slopes, slopes + intercept):
        remark = ", and may have one in front for the intercept" if intercept else ""
        raise ValueError(
            f"{argument} has shape {matrix.shape}, but needs a column for each of the "
            f"{slopes} slopes{remark}."
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"{argument} must be finite.")
    return np.pad(matrix, ((0, 0), (1 + slopes - matrix.shape[1], 0)))


def read_restrictions(
    restrictions: Any, values: Any, names: Sequence[str], intercept: bool
) -> tuple[Array, Array]:
    """A matrix as from `read_matrix`, and its right-hand side."""
    matrix = read_matrix(restrictions, "restrictions", len(names), intercept)
    wanted = np.atleast_1d(_to_floats(values, "values"))
    if not len(matrix) or wanted.shape not in ((1,), (len(matrix),)):
        raise ValueError(
            f"There are {len(matrix)} restrictions, and values has shape {wanted.shape}."
        )
    if not np.isfinite(wanted).all():
        raise ValueError("values must be finite.")
    if np.linalg.matrix_rank(_levelled(_levelled(matrix).T)) < len(matrix):
        raise ValueError("The restrictions are linearly dependent. Remove the redundant ones.")
    return matrix, wanted


def _levelled(matrix: Array) -> Array:
    sizes: Array = np.abs(matrix).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    return matrix / sizes


def f_test(squares: Array, restrictions: int, df: float) -> tuple[Array, Array]:
    """The F statistics and p-values for Wald's quadratic forms."""
    from scipy.special import fdtrc

    f_values = squares / (restrictions or np.nan)
    return f_values, fdtrc(restrictions, df, f_values)
