"""Checks that the second read of a source, which robust errors need, gave the same rows."""

from typing import Any

import numpy as np

from .. import _core
from .._data.totals import Totals
from .._types import Array

# Cutting the same rows into other batches moves a correlation by up to about 1e-13.
_SAME_ROWS_TOLERANCE = 1e-11


def check_same_rows(totals: Totals, again: Totals | None) -> None:
    """Raises unless a second read, in any batches and any order, found these moments."""
    first, second = totals.moments, again.moments if again else None
    rows, rows_again = (one.rows + one.dropped if one else 0 for one in (first, second))
    if second is not None and rows == rows_again and _are_alike(first, second):
        return
    found = "other values" if rows == rows_again else f"{rows_again:,} rows, not {rows:,}"
    raise ValueError(
        f"The data changed between the two reads that robust errors need: the second gave "
        f"{found}. Use a source that gives the same rows each time, or write it to a file."
    )


def _are_alike(first: _core.Moments, second: _core.Moments) -> bool:
    if (first.rows, first.features) != (second.rows, second.features):
        return False
    scale = first.state()
    with np.errstate(all="ignore"):
        weight, means, squares, products = _in_scale(scale, scale)
        again = _in_scale(second.state(), scale)
        # A mean is rounded, and a constant column may show that rounding as its spread.
        rounding = 2 * np.spacing(abs(means))
        spreads = np.sqrt(abs(squares) / weight) + rounding
        sizes = weight * np.outer(spreads[: first.features], spreads)
        gaps = (
            (again[0] - weight, weight),
            (again[1] - means, spreads + rounding / _SAME_ROWS_TOLERANCE),
            (again[2] - squares, weight * spreads**2),
            (again[3] - products, sizes),
        )
        return all(np.all(abs(gap) <= _SAME_ROWS_TOLERANCE * size) for gap, size in gaps)


def _in_scale(state: dict[str, Any], scale: dict[str, Any]) -> tuple[Array, Array, Array, Array]:
    """The weight, means, centred squares and centred XᵀZ for Z = [X y], in another's units."""
    p, saved = state["features"], state["products"][..., 0]
    shifts = state["exponent"] - scale["exponent"]
    weight_shift = state["weight_exponent"] - scale["weight_exponent"]
    products = np.ldexp(saved[1:-1, 1:], weight_shift + shifts[:p, None] + shifts)
    of_targets = np.ldexp(saved[-1, 1 + p :], weight_shift + 2 * shifts[p:])
    return (
        np.ldexp(saved[0, 0], weight_shift),
        np.ldexp(state["centre"], shifts),
        np.r_[products.diagonal(), of_targets],
        products,
    )
