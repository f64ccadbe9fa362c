"""Carries the precision in which columns were stored through a formula, for the rank rule.

Terms are computed in float64, but center(a) of a float32 column is known no better than a was.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .source import as_numbers
from .trials import take

_SAMPLE_ROWS = 1024
_CHUNK_ROWS = 1 << 16
# A float64 column counts only if its range is this small a share of its size, so that a term can
# cancel its leading digits. The core allows for the rounding of all others already.
_NARROW_RANGE = 1 / 16
# The relative step of a difference quotient: long enough to leave float64's own rounding behind.
_LEAST_STEP = 2.0**-44


def _unit(dtype: Any) -> float:
    return float(_core.STORED_UNITS[np.dtype(dtype).itemsize])


def _is_whole(column: Any) -> bool:
    """Whether these floats are all integers that their type holds exactly."""
    limit = 2.0 ** (np.finfo(column.dtype).nmant + 1)
    # The first rows usually show that they are not.
    parts = np.split(column, range(_SAMPLE_ROWS, len(column), _CHUNK_ROWS))
    with np.errstate(invalid="ignore"):
        return not any(
            (np.abs(np.rint(part) - part) > 0).any() or (np.abs(part) > limit).any()
            for part in parts
        )


def of_column(column: Any) -> float:
    """The relative rounding of a narrow float, or 0 where float64's holds."""
    is_narrow = column.dtype.kind == "f" and column.dtype.itemsize < 8
    return _unit(column.dtype) if is_narrow and not _is_whole(column) else 0.0


def of_product(parts: Iterable[float]) -> float:
    """What the rank rule should assume of a product, from its parts' relative rounding."""
    return max(sum(parts), _unit(float))


def _of_variable(column: Any) -> float:
    if not isinstance(column, pd.Series) or column.dtype.kind != "f" or not len(column):
        return 0.0
    numbers = as_numbers(column)
    if numbers.dtype.itemsize < 8:
        return of_column(numbers)
    sample = numbers[:: len(numbers) // _SAMPLE_ROWS + 1]
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    is_offset = np.isfinite([low, high]).all() and 0 < high - low < _NARROW_RANGE * abs(high)
    return _unit(float) if is_offset and not _is_whole(numbers) else 0.0


def measure(
    evaluate: Callable[[Mapping[str, Any], int], Any],
    stored: Mapping[str, Any],
    variables: Mapping[str, Any],
    rows: int,
) -> Any:
    """For each column of a term, the norms of what rounding may do to it and of itself, or None.

    `evaluate` gives the term as a matrix, from `variables`, which are the `stored` ones widened.
    Norms of several batches combine with np.hypot.
    """
    units = {name: unit for name, column in stored.items() if (unit := _of_variable(column))}
    if not units:
        return None
    at = np.arange(0, rows, rows // _SAMPLE_ROWS + 1)
    sample = take(variables, at, rows)
    with np.errstate(all="ignore"):
        try:
            values = evaluate(sample, len(at))
            errors = np.zeros_like(values)
            for name, unit in units.items():
                column, step = sample[name], max(unit, _LEAST_STEP)
                # Step toward the mean, since a spline is not defined beyond the extremes.
                move = step * column.abs() * np.where(column > column.mean(), -1, 1)
                once, twice = (
                    np.abs(evaluate(sample | {name: column + times * move}, len(at)) - values)
                    for times in (1, 2)
                )
                # Count only a change that grows with the step. A jump, as in a > 0.5, does not.
                errors += np.where(twice > 1.5 * once, once * (unit / step), 0)
        except Exception:  # The term needs all of its rows, so it keeps its variables' rounding.
            return np.array([[max(units.values())], [1.0]])
    is_finite = np.isfinite(values) & np.isfinite(errors)
    norms = [np.hypot.reduce(np.where(is_finite, part, 0), axis=0) for part in (errors, values)]
    return np.array(norms) * np.sqrt(rows / len(at))


def relative(norms: Any) -> list[float] | None:
    if norms is None:
        return None
    errors, sizes = norms
    found: list[float] = np.divide(errors, sizes, np.zeros(len(sizes)), where=sizes > 0).tolist()
    return found
