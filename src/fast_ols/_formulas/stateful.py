"""Runs transforms that learn from the data, such as center and bs, on the rows that count."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .formulaic_internals import Transform, bounds, rewrap, unwrap
from .source import as_numbers
from .values import split

State: TypeAlias = dict[str, Any]
# Gives the mask of the rows that the fit uses. It raises NeedsRows while that is not known.
Used: TypeAlias = Callable[[], Any]


class NeedsRows(Exception):
    """A factor must wait until it is known which rows are used."""


def not_known() -> Any:
    raise NeedsRows


def each(change: Callable[[Any], Any], value: Any) -> Any:
    """Changes a vector or a matrix, or each column of a dict, and keeps formulaic's notes."""
    plain, _ = unwrap(value)
    if isinstance(plain, Mapping):
        return rewrap({key: each(change, part) for key, part in plain.items()}, value)
    return rewrap(change(plain), value)


def take(data: Any, rows: Any) -> Any:
    def taken(part: Any) -> Any:
        return part.iloc[rows] if hasattr(part, "iloc") else np.asarray(part)[rows]

    return each(taken, data)


def flaws_of(data: Any) -> Any:
    """For each row, 0, or else the infinity or NaN that stands for its flaw."""
    columns = split(data).values()
    flaws = np.zeros(len(next(iter(columns))))
    for column in columns:
        numbers = as_numbers(column)
        if numbers is None:
            flaws[np.asarray(pd.isna(column)) & (flaws == 0)] = np.nan
        elif not (finite := np.isfinite(numbers)).all():
            np.copyto(flaws, numbers, where=~finite & ~np.isinf(flaws))
    return flaws


def _is_sound(data: Any) -> bool:
    columns = map(as_numbers, split(data).values())
    return all(column is not None and np.isfinite(column).all() for column in columns)


def learn(transform: Transform, data: Any, state: State, used: Used) -> Any:
    """Fills `state` from the used rows, and gives the result for all rows."""
    rows = used()
    if rows.all() and _is_sound(data):
        return transform(data, state)
    if not (rows := rows & (flaws_of(data) == 0)).any():
        raise ValueError("every row has a missing value or a zero weight")
    transform(take(data, rows), state)
    return follow(transform, data, state, used)


def follow(transform: Transform, data: Any, state: State, used: Used | None) -> Any:
    """The result for all rows. One that is missing or infinite stays so, and affects no other.

    A used row beyond a spline's range raises. Without `used`, it is missing.
    """
    flaws = flaws_of(data)
    sound = flaws == 0
    try:
        return _on(transform, data, state, flaws, sound)
    except ValueError:
        if (ends := bounds(state)) is None:
            if used is None:
                raise
            # A row that is left out may hold anything.
            return _on(transform, data, state, flaws, sound & used())
    values = np.asarray(data, float)
    beyond = sound & ((values < ends[0]) | (values > ends[1]))
    if used is None:
        flaws[beyond] = np.nan
    elif (refused := beyond & used()).any():
        raise ValueError(
            f"row {refused.argmax()} has {values[refused.argmax()]}, beyond the spline's bounds "
            f'{ends[0]} and {ends[1]}. Predict with errors="nan", or give it extrapolation='
        )
    inside = np.clip(np.nan_to_num(values), *ends)
    return _with_flaws(transform(inside, copy.deepcopy(state)), flaws)


def _on(transform: Transform, data: Any, state: State, flaws: Any, rows: Any) -> Any:
    """The result, with one of `rows` standing in for each row that is not among them."""
    trial, is_whole = copy.deepcopy(state), rows.all()
    if not is_whole:
        data = take(data, np.where(rows, np.arange(len(rows)), rows.argmax()))
    result = transform(data, trial)
    if trial.keys() != state.keys():
        raise RuntimeError(
            "the transform did not recognise what it learned in the fit. Use the release of "
            "formulaic that made the fit, or fit again"
        )
    return result if is_whole else _with_flaws(result, flaws)


def _with_flaws(result: Any, flaws: Any) -> Any:
    def flawed(part: Any) -> Any:
        part = np.asarray(part)
        column = flaws.reshape((-1,) + (1,) * (part.ndim - 1))
        return np.where(
            column == 0, part if part.dtype.kind in "fiub" else part.astype(object), column
        )

    return each(flawed, result)
