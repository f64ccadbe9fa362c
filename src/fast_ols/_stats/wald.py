"""Linear restrictions on the coefficients, and their F test."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data import frames
from .._data.inputs import to_numbers
from .._errors import listed
from .._types import Array, PerTarget

INTERCEPT_NAME = "Intercept"
# A variance this far below the terms that it was summed from is only their rounding.
_LEAST_CLEARANCE = 1e-14


class WaldTest(NamedTuple):
    f_value: PerTarget
    p_value: PerTarget
    df_restrictions: int
    df_resid: float


def _as_terms(restrictions: Any) -> list[Mapping[Any, Any]] | None:
    """Restrictions given by name, each as a factor for each name. None if they are a matrix."""
    if isinstance(restrictions, str | Mapping):
        restrictions = [restrictions]
    elif hasattr(frame := frames.wrap(restrictions, "restrictions"), "columns"):
        restrictions = [{str(k): v for k, v in row.items()} for row in frame.iter_rows(named=True)]
    elif getattr(frames.row_labels(restrictions), "inferred_type", None) == "string":
        restrictions = [restrictions.to_dict()]
    elif frame is not None:
        restrictions = frame.to_list()
    if not isinstance(restrictions, Collection) or getattr(restrictions, "ndim", 1) != 1:
        return None
    if not any(isinstance(one, str | Mapping) for one in restrictions):
        return None
    return [one if isinstance(one, Mapping) else {str(one): 1} for one in restrictions]


def read_restrictions(
    restrictions: Any, values: Any, names: Sequence[str], intercept: bool
) -> tuple[Array, Array]:
    """A matrix with a column for the intercept and one for each slope, and its right-hand side."""
    if (terms := _as_terms(restrictions)) is not None:
        places = {INTERCEPT_NAME: 0} if intercept else {}
        places |= {name: 1 + j for j, name in enumerate(names)}
        matrix = np.zeros((len(terms), 1 + len(names)))
        for row, factors in zip(matrix, terms, strict=True):
            if unknown := [name for name in factors if name not in places]:
                raise ValueError(
                    f"The fit has no column {listed(unknown)}. It has {listed(names)}. "
                    'Write a - b = 0 as {"a": 1, "b": -1}.'
                )
            row[[places[name] for name in factors]] = to_numbers(
                [*factors.values()], "restrictions"
            )
    else:
        matrix = np.atleast_2d(np.ma.filled(to_numbers(restrictions, "restrictions") * 1.0, np.nan))
        if matrix.ndim != 2 or matrix.shape[1] not in (len(names), len(names) + intercept):
            remark = ", and may have one in front for the intercept" if intercept else ""
            raise ValueError(
                f"restrictions has shape {matrix.shape}, but needs a column for each of the "
                f"{len(names)} slopes{remark}."
            )
        matrix = np.pad(matrix, ((0, 0), (1 + len(names) - matrix.shape[1], 0)))
    wanted = np.atleast_1d(np.ma.filled(to_numbers(values, "values") * 1.0, np.nan))
    if not len(matrix) or wanted.shape not in ((1,), (len(matrix),)):
        raise ValueError(
            f"There are {len(matrix)} restrictions, and values has shape {wanted.shape}."
        )
    if not (np.isfinite(matrix).all() and np.isfinite(wanted).all()):
        raise ValueError("restrictions and values must be finite.")
    if np.linalg.matrix_rank(_levelled(_levelled(matrix.astype(float)).T)) < len(matrix):
        raise ValueError("The restrictions are linearly dependent. Remove the redundant ones.")
    return matrix.astype(float), wanted.astype(float)


def _levelled(matrix: Array) -> Array:
    return matrix / row_sizes(matrix)


def row_sizes(matrix: Array) -> Array:
    sizes: Array = np.abs(matrix).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    return sizes


def orthonormal_restrictions(in_basis: Array, gaps: Array) -> tuple[Array, Array]:
    """The same restrictions as orthonormal directions, and the gaps along those."""
    from scipy.linalg import solve_triangular

    directions, triangle = np.linalg.qr(in_basis.T)
    return directions.T, solve_triangular(triangle, gaps, trans="T", check_finite=False)


def quadratic_form(rows: Array, covariance: Array, gaps: Array) -> tuple[float, float]:
    """How far rows·covariance·rowsᵀ is clear of its rounding, and its inverse's form in `gaps`.

    The form is NaN if that matrix is singular, or negative as two-way clustering can leave it.
    """
    if not covariance.any():
        return 0.0, np.inf if gaps.any() else np.nan
    terms = np.abs(rows) @ np.sqrt(np.abs(covariance.diagonal()))
    if not np.all(terms > 0):
        return 0.0, np.nan
    rows = rows / terms[:, None]
    values, vectors = np.linalg.eigh(rows @ covariance @ rows.T)
    if values[0] < _LEAST_CLEARANCE * max(values[-1], 1):
        return 0.0, np.nan
    return values[0], np.sum(np.square(vectors.T @ (gaps / terms)) / values)


def f_test(squares: Array, restrictions: int, df: float) -> tuple[Array, Array]:
    """The F statistics and p-values for Wald's quadratic forms."""
    from scipy.special import fdtrc

    f_values = squares / (restrictions or np.nan)
    return f_values, fdtrc(restrictions, df, f_values)
