"""Finds the rows in which a comparison met a missing value, and so answered without knowing.

NaN > 38 is just False. Operators are seen directly, but a call is judged by what it does: it
compares if it treats a missing value as one more number. One that fills such values in, or tests
for them, does not.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .arithmetic import is_array, to_floats
from .source import as_numbers

Function: TypeAlias = Callable[[Sequence[Any]], Any]

_PROBED_ROWS = _PROBED_VALUES = 16
_BEYOND_ALL = 1e300
# Pairs of numbers so close that a comparison's threshold is unlikely to lie between them.
_NEIGHBOURS = ((0.7310585, 0.7310586), (-41.7310585, -41.7310586), (9041.7310585, 9041.7310586))
_OPERATORS = ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__")


def is_column(value: Any, rows: int) -> bool:
    return is_array(value) and value.shape[:1] == (rows,)


def _is_missing(column: Any) -> Any:
    return np.asarray(pd.isna(column.array if isinstance(column, pd.Series) else column))


def missing_in(values: Iterable[Any], rows: int) -> Any:
    """The mask of the rows in which one of these is missing, or None if there is no such row."""
    found: Any = None
    for value in values:
        if is_column(value, rows) and (mask := _is_missing(value)).any():
            in_row = mask.reshape(rows, -1).any(axis=1)
            found = in_row if found is None else found | in_row
    return found


def met_by_call(
    function: Function, operands: Sequence[Any], result: Any, rows: int, *, is_own: bool
) -> Any:
    """The rows in which function(operands), which gave `result`, compared a missing value.

    `is_own` says that it runs the caller's code, as its function or as an operand.
    """
    if (incomplete := missing_in(operands, rows)) is None:
        return None
    if isinstance(result, list) and len(result) == rows:
        result = pd.Series(result)
    if not is_column(result, rows):
        return None
    answered: Any = ~_is_missing(result).reshape(rows, -1).any(axis=1)
    if result.dtype == "boolean":
        answered[:] = True  # Later steps may turn its nulls into False.
    if not (incomplete & answered).any():
        return None
    if is_own and (seen := _watch(function, operands, rows)):
        return missing_in(seen, rows)
    compared = []
    for place, operand in enumerate(operands):
        missing = missing_in([operand], rows)
        if missing is not None and (missing & answered).any():
            at = np.flatnonzero(missing & answered)[:_PROBED_ROWS]
            if _compares(function, operands, place, at, result.dtype.kind == "b"):
                compared.append(operand)
    return missing_in(compared, rows)


class _Gap(float):
    """A lone missing value, which reports its column when it is compared, also after arithmetic."""

    column: Any
    seen: list[Any]

    def _compared(self, other: Any) -> bool:
        self.seen.append(None if other is self else self.column)
        return False

    def __ne__(self, other: Any) -> bool:
        return not self._compared(other)

    def _computed(self, *_: Any) -> Any:
        return self

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = _compared
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _computed
    __truediv__ = __rtruediv__ = __mod__ = __neg__ = __abs__ = _computed
    __hash__ = float.__hash__


def _as_watched(value: Any, column: Any, seen: list[Any]) -> Any:
    if value is not pd.NA and not (isinstance(value, float) and value != value):
        return value
    gap = _Gap("nan")
    gap.column, gap.seen = column, seen
    return gap


def _watch(function: Function, operands: Sequence[Any], rows: int) -> list[Any]:
    """Runs the caller's function again, and gives all that its own operators compared."""
    seen: list[Any] = []

    def watching(name: str) -> Any:
        def compare(left: Any, right: Any) -> Any:
            # pandas compares too, inside methods that keep missing values missing.
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("pandas."):
                seen.extend([None] if left is right else [left, right])
            return getattr(pd.Series, name)(left, right)

        return compare

    members = {name: watching(name) for name in _OPERATORS}
    members |= {name.strip("_"): watching(name.strip("_")) for name in _OPERATORS}

    def passing_gaps(name: str) -> Any:
        def method(column: Any, function: Any, *args: Any, **options: Any) -> Any:
            def on_value(value: Any, *args: Any, **options: Any) -> Any:
                return function(_as_watched(value, column, seen), *args, **options)

            given = on_value if isinstance(function, FunctionType) else function
            return getattr(pd.Series, name)(column, given, *args, **options)

        return method

    members |= {name: passing_gaps(name) for name in ("apply", "map")}
    members["__iter__"] = lambda column: (
        _as_watched(value, column, seen) for value in pd.Series.__iter__(column)
    )
    members["_constructor"] = property(type)
    watched = type("Watched", (pd.Series,), members)
    with suppress(Exception):  # The function has worked on plain columns, which is what counts.
        function([watched(one) if isinstance(one, pd.Series) else one for one in operands])
    return seen


def _compares(
    function: Function, operands: Sequence[Any], place: int, at: Any, is_boolean: bool
) -> bool:
    """Whether the function compares one operand. Tries other values in its missing rows, `at`."""
    rows, operand = len(operands[place]), operands[place]
    sample = [to_floats(one.take(at, 0)) if is_column(one, rows) else one for one in operands]

    def answer(value: float) -> Any:
        filled = np.full(sample[place].shape, value)
        if isinstance(operand, pd.Series):
            filled = pd.Series(filled, operand.index[at])
        return np.asarray(function([*sample[:place], filled, *sample[place + 1 :]]))

    if not is_boolean and operand.ndim == 1 and as_numbers(operand) is None:
        return False
    present = as_numbers(operand) if operand.ndim == 1 else None
    known = () if present is None else present[present == present][:_PROBED_VALUES]
    ordinary = (-_BEYOND_ALL, _BEYOND_ALL, 0.0, 1.0, *known)
    try:
        unknown = answer(np.nan)
        if is_boolean:
            # If a float operand gives a non-boolean answer, the function only passes it on.
            return unknown.dtype == bool and any((unknown == answer(v)).any() for v in ordinary)
        # A numeric result counts as a comparison if it is a step function of the operand, and NaN
        # gives the same answer as a huge negative or positive value.
        is_step = (unknown == answer(-_BEYOND_ALL)) | (unknown == answer(_BEYOND_ALL))
        for one, other in _NEIGHBOURS:
            is_step = is_step & (is_step.any() and answer(one) == answer(other))
        return is_step.any() and any((is_step & (unknown != answer(v))).any() for v in ordinary)
    except Exception:  # It takes only text or dates, or needs all of its rows.
        return is_boolean and not _tests_for_missing(function, operands, place)


def _tests_for_missing(function: Function, operands: Sequence[Any], place: int) -> bool:
    """Whether the function has one operand and only tests if it is missing, as np.isnat does."""
    missing = _is_missing(operands[place])
    return len(operands) == 1 and np.array_equal(function(operands), missing)
