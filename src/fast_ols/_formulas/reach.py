"""Finds which rows a term's value depends on, by running its code on rearranged rows.

A term of its own "row" gives the same value when that row stands alone. One of "neighbours", such
as a lag, changes when the rows are shuffled, but not when distant ones change. Any other depends on
its whole "column", as a rank or a group's mean does, and would mean something else on new rows.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .source import as_numbers
from .values import split

Reach: TypeAlias = Literal["row", "neighbours", "column"]
Variables: TypeAlias = Mapping[str, Any]
# From variables and their number of rows to the results of the steps that are in doubt.
Steps: TypeAlias = Callable[[Variables, int], Mapping[Any, Any]]

_SAMPLE_ROWS = 24
_GAP_ROW = _SAMPLE_ROWS // 2
_WINDOW_ROWS = 1 << 14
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


class _Trial:
    """The results of the steps on some rows, as columns."""

    def __init__(self, steps: Steps, variables: Variables, rows: int, found: Any = None) -> None:
        self.steps, self.variables, self.rows = steps, variables, rows
        self.results = {
            (step, key): column
            for step, value in (steps(variables, rows) if found is None else found).items()
            for key, column in _columns(value, rows).items()
        }

    def in_order(self) -> "_Trial":
        """Forgets the results whose rows are in another order, as they are after a sort."""
        indexes = [one.index for one in self.variables.values() if isinstance(one, pd.Series)]
        self.results = {
            key: column
            for key, column in self.results.items()
            if not (indexes and isinstance(column, pd.Series)) or column.index.equals(indexes[0])
        }
        return self

    def on(self, at: Any, variables: Variables | None = None) -> "_Trial | None":
        """The trial on some of the rows, or None if the code fails on them."""
        rows = len(range(self.rows)[at] if isinstance(at, slice) else at)
        try:
            return _Trial(self.steps, take(variables or self.variables, at, self.rows), rows)
        except Exception:
            return None

    def changed(self, at: Any) -> set[Any]:
        """The results that differ when only these rows are given, in this order."""
        other = self.on(at)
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


def differs(first: Any, second: Any) -> Any:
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
        return ~(is_equal | (np.abs(a - b) <= _NOISE * size))


def _of_other_rows(trial: _Trial) -> set[Any]:
    """The results that change in a small sample, or in a row alone where a statistic would show."""
    if trial.rows < 2 or not trial.results:
        return set()
    columns = (as_numbers(one) for one in trial.variables.values() if isinstance(one, pd.Series))
    heads = [column[:_WINDOW_ROWS] for column in columns if column is not None]
    # The first NaN counts as both extremes.
    extremes = [int(row) for head in heads for row in (head.argmax(), head.argmin())]
    telling = list(dict.fromkeys(extremes)) or [trial.rows - 1]
    scattered = np.linspace(trial.rows - 1, 1, min(trial.rows // 2, _SAMPLE_ROWS)).astype(int)
    found = trial.changed(np.array(list(dict.fromkeys([*scattered.tolist(), *telling]))))
    for row in telling:
        found |= trial.changed(slice(row, row + 1)) if len(found) < len(trial.results) else set()
    return found


def _made_up(trial: _Trial) -> _Trial | None:
    """A few rows that vary and have a gap, which the real ones may lack."""
    at = np.linspace(0, trial.rows - 1, _SAMPLE_ROWS).astype(int)
    variables = take(trial.variables, at, trial.rows)
    for place, (name, column) in enumerate(variables.items()):
        if isinstance(column, pd.Series) and column.dtype == float:
            values = column.to_numpy(copy=True)
            if trial.rows < _SAMPLE_ROWS:
                shares = np.random.default_rng(place).uniform(0.5, 1, len(at))
                values = (values + (values == 0)) * shares
            values[_GAP_ROW] = np.nan
            variables[name] = pd.Series(values, column.index)
    try:
        return _Trial(trial.steps, variables, len(at)).in_order()
    except Exception:
        return None


def _reaches_far(trial: _Trial, keys: set[Any]) -> bool:
    """Whether the last rows feel the first ones, or the other way round."""
    rows = trial.rows
    cut, end = max(rows // 4, 1), max(min(rows // 8, _SAMPLE_ROWS), 1)
    for kept, lone, far in (
        (slice(cut, None), 0, slice(-end, None)),
        (slice(-cut), -1, slice(end)),
    ):
        others = [trial.on(kept)]
        if rows >= _SAMPLE_ROWS:
            others += [trial.on(slice(None), _with_outlier(trial, lone, sign)) for sign in (-1, 1)]
        for other in filter(None, others):
            for key in keys:
                if key not in other.results:
                    return True
                before, after = (take(t.results[key], far, t.rows) for t in (trial, other))
                if (differs(before, after) & pd.notna(after)).any():
                    return True
    return False


def _with_outlier(trial: _Trial, row: int, sign: int) -> Variables:
    variables = dict(trial.variables)
    for name, column in variables.items():
        if isinstance(column, pd.Series) and column.dtype == float:
            values = column.to_numpy(copy=True)
            values[row] = sign * (2 * np.fmax.reduce(np.abs(values)) + 1)
            variables[name] = pd.Series(values, column.index, copy=False)
    return variables


def find_reach(steps: Steps, variables: Variables, rows: int, found: Mapping[Any, Any]) -> Reach:
    """`found` is what `steps` gives on all the rows."""
    trial: _Trial | None = _Trial(steps, variables, rows, found).in_order()
    assert trial is not None
    if not (keys := _of_other_rows(trial)):
        if (trial := _made_up(trial)) is None:
            return "row"
        keys = trial.changed(slice(_GAP_ROW, _GAP_ROW + 1))
        if not (keys := keys or (_of_other_rows(trial) if rows < _SAMPLE_ROWS else set())):
            return "row"
    # The first rows usually settle it, unless they hold no two neighbours.
    window = trial.on(slice(_WINDOW_ROWS)) if trial.rows > _WINDOW_ROWS else None
    for rows_tried in filter(None, (window, trial)):
        if keys <= rows_tried.changed(_shuffled(rows_tried.rows)):
            return "column" if _reaches_far(rows_tried, keys) else "neighbours"
    return "column"


def _shuffled(rows: int) -> Any:
    order = np.random.default_rng(0).permutation(rows)
    return np.roll(order, 1) if order[0] == 0 else order


def fingerprint(variables: Variables) -> str:
    """The same for the same values, whichever library and types hold them."""
    digest = hashlib.sha256()
    for value in variables.values():
        members = value if hasattr(value, "__len__") else vars(value)
        for column in split(members).values():
            numbers = as_numbers(column) if column.ndim == 1 else None
            if numbers is None:
                numbers, labels = pd.factorize(
                    pd.Series(column.reshape(-1) if column.ndim != 1 else column)
                )
                digest.update(repr(list(map(str, labels))).encode())
            digest.update(np.where(numbers == numbers, numbers + 0.0, np.nan).astype("<f8").data)
    return digest.hexdigest()
