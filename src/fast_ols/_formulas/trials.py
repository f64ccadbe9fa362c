"""Runs the steps of a term's code on chosen rows, and compares the results."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .source import as_numbers
from .values import split

Variables: TypeAlias = Mapping[str, Any]
# From variables and their number of rows to the results of the steps that are in doubt.
Steps: TypeAlias = Callable[[Variables, int], Mapping[Any, Any]]

# Vector and scalar code may round differently, and so may a sum that starts in another row.
_NOISE = 2.0**-40


def take(value: Any, at: Any, rows: int) -> Any:
    """These rows of a column, a matrix, or the columns that a dict or an object holds."""
    if isinstance(value, pd.Series | pd.DataFrame) and len(value) == rows:
        return value.iloc[at]
    if isinstance(value, Mapping):
        return {key: take(part, at, rows) for key, part in value.items()}
    if hasattr(value, "__len__") and not isinstance(value, str) and np.shape(value)[:1] == (rows,):
        return np.asarray(value)[at]
    if hasattr(value, "__dict__"):
        return type(value)(**take(vars(value), at, rows))
    return value


class Trial:
    """The results of the steps on some rows, as columns."""

    def __init__(self, steps: Steps, variables: Variables, rows: int, found: Any = None) -> None:
        self.steps, self.variables, self.rows = steps, variables, rows
        self.results = {
            (step, key): column
            for step, value in (steps(variables, rows) if found is None else found).items()
            for key, column in _columns(value, rows).items()
        }

    def in_order(self) -> "Trial":
        """Forgets the results whose rows are in another order, as they are after a sort."""
        indexes = [one.index for one in self.variables.values() if isinstance(one, pd.Series)]
        self.results = {
            key: column
            for key, column in self.results.items()
            if not (indexes and isinstance(column, pd.Series)) or column.index.equals(indexes[0])
        }
        return self

    def on(self, at: Any, variables: Variables | None = None) -> "Trial | None":
        """The trial on some of the rows, or None if the code fails on them."""
        rows = len(range(self.rows)[at] if isinstance(at, slice) else at)
        try:
            return Trial(self.steps, take(variables or self.variables, at, self.rows), rows)
        except Exception:
            return None

    def of(self, variables: Variables, rows: int) -> "Trial | None":
        """The trial on other variables, or None if the code fails on them."""
        try:
            return Trial(self.steps, variables, rows).in_order()
        except Exception:
            return None

    def changed(self, at: Any, *, may_fail: bool = False) -> set[Any]:
        """The results that differ when only these rows are given, in this order.

        If the code fails on them, that is all of the results, or with `may_fail` none.
        """
        if (other := self.on(at)) is None and may_fail:
            return set()
        return {
            key
            for key, column in self.results.items()
            if other is None
            or key not in other.results
            or differs(take(column, at, self.rows), other.results[key]).any()
        }


def _columns(value: Any, rows: int) -> dict[Any, Any]:
    if not (hasattr(value, "__array__") or isinstance(value, list | tuple | Mapping)):
        return {}
    try:
        return {key: part for key, part in split(value).items() if part.shape == (rows,)}
    except ValueError:  # A ragged list.
        return {}


def differs(first: Any, second: Any, noise: float = _NOISE) -> Any:
    a, b = as_numbers(first), as_numbers(second)
    if a is None or b is None:
        a, b = np.asarray(first, object), np.asarray(second, object)
        gaps = pd.isna(a), pd.isna(b)
        return (gaps[0] != gaps[1]) | (np.where(gaps[0], "", a) != np.where(gaps[1], "", b))
    if (is_equal := (a == b) | ((a != a) & (b != b))).all():
        return ~is_equal
    a, b = a.astype(float), b.astype(float)
    size = np.abs(a[np.isfinite(a)]).max(initial=0)
    with np.errstate(all="ignore"):
        return ~(is_equal | (np.abs(a - b) <= noise * size))
