"""Tests and intervals from Student's t. scipy is imported on first use."""

import numbers
from typing import Any

import numpy as np

from .._types import Array


def check_alpha(alpha: float) -> None:
    if not isinstance(alpha, numbers.Real) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, such as 0.05 for 95%, not {alpha!r}.")


def t_statistics(estimates: Array, errors: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return estimates / errors


def t_p_values(t_values: Array, df: Any) -> Array:
    """Two-sided. NaN without degrees of freedom."""
    from scipy.special import stdtr

    p_values: Array = 2 * stdtr(df, -np.abs(t_values))
    return p_values


def t_critical(alpha: float, df: Any) -> Any:
    """The half-width of a 1 - alpha interval, in standard errors."""
    from scipy.special import stdtrit

    check_alpha(alpha)
    return -stdtrit(df, alpha / 2)


def interval_ends(centre: Array, margin: Array) -> Array:
    """The lower and the upper end, on a new last axis."""
    return np.stack([centre - margin, centre + margin], axis=-1)
