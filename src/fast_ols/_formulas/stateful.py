"""Runs transforms that learn from the data, such as center and bs, on the rows that count."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues

from .source import as_numbers
from .values import split, unwrapped


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes a vector or a matrix, or each column of a dict, and keeps formulaic's metadata."""
    plain = unwrapped(value)
    if isinstance(plain, Mapping):
        plain = {key: _each(change, part) for key, part in plain.items()}
    else:
        plain = change(plain)
    if isinstance(value, FactorValues):
        return FactorValues(plain, metadata=value.__formulaic_metadata__)
    return plain


def _take(data: Any, rows: Any) -> Any:
    def taken(part: Any) -> Any:
        return part.iloc[rows] if hasattr(part, "iloc") else np.asarray(part)[rows]

    return _each(taken, data)


def _widened(part: Any) -> Any:
    # A float32 sum over many rows has few digits left.
    return part.astype(float) if getattr(part, "dtype", None) == np.float32 else part


def _flaws(data: Any, rows: int) -> Any:
    """For each row, 0, or else the infinity or NaN that stands for its flaw."""
    flaws = np.zeros(rows)
    for column in split(data).values():
        numbers = as_numbers(column)
        if numbers is None:
            flaws[np.asarray(pd.isna(column)) & (flaws == 0)] = np.nan
        elif not (finite := np.isfinite(numbers)).all():
            np.copyto(flaws, numbers, where=~finite & ~np.isinf(flaws))
    return flaws


def run(
    transform: Callable[[Any, dict[str, Any]], Any],
    data: Any,
    state: dict[str, Any],
    used: Any,
    *,
    learning: bool,
) -> Any:
    """transform(data, state) for all rows. When `learning`, fills `state` from the `used` ones.

    A row that is missing or infinite stays so, and has no effect on the others.
    """
    data = _each(_widened, data)
    flaws = _flaws(data, len(used))
    sound = flaws == 0
    used = used & sound
    if learning:
        if used.all():
            return transform(data, state)
        if not used.any():
            raise ValueError("every row has a missing value or a zero weight")
        transform(_take(data, used), state)

    def on(rows: Any) -> Any:
        """The result, with a used row standing in for each one that is not among `rows`."""
        trial = copy.deepcopy(state)
        stand_in = (used if used.any() else sound).argmax() if len(used) else 0
        places = None if rows.all() else np.where(rows, np.arange(len(rows)), stand_in)
        result = transform(data if places is None else _take(data, places), trial)
        if trial.keys() != state.keys():
            raise RuntimeError(
                "the transform did not recognise what it learned in the fit. Use the release of "
                "formulaic that made the fit, or fit again"
            )
        return result if places is None else _each(flawed, result)

    def flawed(part: Any) -> Any:
        part = np.asarray(part)
        shape = (-1,) + (1,) * (part.ndim - 1)
        part = part if part.dtype.kind in "fiub" else part.astype(object)
        return np.where(sound.reshape(shape), part, flaws.reshape(shape))

    try:
        return on(sound)
    except ValueError:
        # A spline refuses values beyond its bounds, but a row that is left out may lie anywhere.
        return on(used)
