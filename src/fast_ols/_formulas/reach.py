"""Finds which rows a term's value depends on, by running its code on rearranged rows.

A term of its own "row" gives the same value when that row stands alone. One of "neighbours", such
as a lag, changes when the rows are shuffled, but not when distant ones change. Any other depends on
its whole "column", as a rank or a group's mean does, and would mean something else on new rows.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .source import as_numbers
from .trials import Steps, Trial, Variables, differs, take
from .values import split

Reach: TypeAlias = Literal["row", "neighbours", "column"]

_SAMPLE_ROWS = 24
_ODD_ROW = _SAMPLE_ROWS // 2
_WINDOW_ROWS = 1 << 14
# Rows this far apart never count as neighbours. Shorter data are repeated to test that.
_FAR_ROWS = 1 << 12
# The tolerance for running statistics. A running variance accumulates rounding error, and near
# zero its square root keeps only half of the digits.
_RUNNING_NOISE = 1e-6
# An outlier that a rule of the code is sure to catch, as a multiple of the largest value.
_GROSS = 100


def _of_other_rows(trial: Trial) -> set[Any]:
    """The results that change in a small sample, or in a row alone where a statistic would show."""
    if trial.rows < 2 or not trial.results:
        return set()
    columns = (as_numbers(one) for one in trial.variables.values() if isinstance(one, pd.Series))
    heads = [column[:_WINDOW_ROWS] for column in columns if column is not None]
    # In a column with NaN, argmax and argmin both give the first NaN.
    extremes = [int(row) for head in heads for row in (head.argmax(), head.argmin())]
    telling = list(dict.fromkeys(extremes)) or [trial.rows - 1]
    scattered = np.linspace(trial.rows - 1, 1, min(trial.rows // 2, _SAMPLE_ROWS)).astype(int)
    found = trial.changed(np.array(list(dict.fromkeys([*scattered.tolist(), *telling]))))
    for row in telling:
        found |= trial.changed(slice(row, row + 1)) if len(found) < len(trial.results) else set()
    return found


def _edited(
    variables: Variables, edit: Callable[[Any], Any], is_chosen: Callable[[Any], bool]
) -> Variables | None:
    """With the columns of the chosen types edited, or None if there are none."""
    edited = {
        name: edit(column)
        for name, column in variables.items()
        if isinstance(column, pd.Series) and is_chosen(column.dtype)
    }
    return {**variables, **edited} if edited else None


def _is_float(dtype: Any) -> bool:
    return bool(dtype == np.float64)


def _is_integer(dtype: Any) -> bool:
    return bool(dtype == np.int64)


def _with_gap(column: Any) -> Any:
    column = column.astype("Int64") if _is_integer(column.dtype) else column
    return column.mask(np.arange(len(column)) == _ODD_ROW)


def _with_outlier(row: int, factor: int, column: Any) -> Any:
    values = column.to_numpy(copy=True)
    values[row] = factor * (np.fmax.reduce(np.abs(values)) + 1)
    return pd.Series(values, column.index, copy=False)


def _outliers(variables: Variables, row: int, size: int) -> Iterator[Variables]:
    """Yields the variables with an outlier in `row`: in the float columns, then in the integers.

    Never in both, since an outlying group key would put the outlying value in a group of its own.
    """
    for is_chosen in (_is_float, _is_integer):
        for factor in (size, -size):
            if edited := _edited(variables, partial(_with_outlier, row, factor), is_chosen):
                yield edited


def _in_made_up_rows(trial: Trial) -> tuple[Trial, set[Any]] | None:
    """Tries a few rows with what the real ones may lack: variety, a gap or an outlier."""
    rng, alone = np.random.default_rng(0), slice(_ODD_ROW, _ODD_ROW + 1)
    at = np.linspace(0, trial.rows - 1, _SAMPLE_ROWS).astype(int)
    variables = take(trial.variables, at, trial.rows)
    is_short = trial.rows < _SAMPLE_ROWS

    def varied(column: Any) -> Any:
        return (column + (column == 0)) * rng.uniform(0.5, 1, len(column))

    if is_short:
        variables = _edited(variables, varied, _is_float) or variables
    if other := trial.of(_edited(variables, _with_gap, _is_float) or variables, _SAMPLE_ROWS):
        keys = other.changed(alone) or (_of_other_rows(other) if is_short else set())
        if keys:
            return other, keys
    # A missing value alone does not show its column's type, so it is tried with a second row.
    gaps = _edited(variables, _with_gap, lambda dtype: dtype.kind in "iOM")
    oddities = [(gaps, np.array([_ODD_ROW, _SAMPLE_ROWS - 1]))] if gaps else []
    for odd, rows in [*oddities, *((one, alone) for one in _outliers(variables, _ODD_ROW, _GROSS))]:
        other = trial.of(odd, _SAMPLE_ROWS)
        if other and (keys := other.changed(rows, may_fail=True)):
            return other, keys
    return None


def _reaches_far(trial: Trial, keys: set[Any]) -> bool:
    """Whether the results of the last rows depend on the first rows, or the other way round."""
    rows = trial.rows
    cut, end = max(rows // 4, 1), max(min(rows // 8, _SAMPLE_ROWS), 1)
    for kept, lone, far in (
        (slice(cut, None), 0, slice(-end, None)),
        (slice(-cut), -1, slice(end)),
    ):
        others = [trial.on(kept)]
        if rows >= _SAMPLE_ROWS:
            others += [trial.on(slice(None), odd) for odd in _outliers(trial.variables, lone, 2)]
        for other in filter(None, others):
            for key in keys:
                if key not in other.results:
                    return True
                before, after = (take(t.results[key], far, t.rows) for t in (trial, other))
                if (differs(before, after) & pd.notna(after)).any():
                    return True
    return False


def _tamed(column: Any) -> Any:
    """Other values that are equal where these are, without an offset, a trend or a long tail."""
    codes, values = pd.factorize(column)
    if len(values) <= _SAMPLE_ROWS:
        return column
    ranks = np.random.default_rng(0).permutation(len(values))[codes] + len(values)
    return pd.Series(np.where(codes < 0, column, ranks), column.index)


def _is_near_in_a_long_run(trial: Trial, keys: set[Any]) -> bool:
    """Whether a term that seemed to reach far depends only on neighbours in longer data.

    That holds for a window almost as long as the data, and for a running sum that differs only by
    rounding. The rows are repeated between two long ends, drawn from a third of them. The middle
    must not depend on those ends, or on an outlier in them.
    """
    rng, rows = np.random.default_rng(0), trial.rows
    margin = -(-_FAR_ROWS // rows) * rows
    end = rng.choice(rng.permutation(rows)[: -(-rows // 3)], 2 * margin)
    at = np.concatenate([end, np.arange(2 * margin + rows) % rows, end])
    variables = _edited(trial.variables, _tamed, lambda t: _is_float(t) or _is_integer(t))
    variables = take(variables or trial.variables, at, rows)
    for name, column in variables.items():
        if isinstance(column, pd.Series | pd.DataFrame):
            is_timed = isinstance(column.index, pd.DatetimeIndex)
            days = pd.date_range("1700", periods=len(at)) if is_timed else None
            variables[name] = column.set_axis(pd.RangeIndex(len(at)) if days is None else days)
    inner = take(variables, slice(len(end), -len(end)), len(at))
    if (short := trial.of(inner, 2 * margin + rows)) is None:
        return False
    odd = [one for row in (0, -1) for one in _outliers(variables, row, 2)]
    for place, other in enumerate(trial.of(one, len(at)) for one in (variables, *odd)):
        if other is None and place:
            continue
        if other is None or not keys <= short.results.keys() & other.results.keys():
            return False
        for key in keys:
            before, after = (
                take(t.results[key], slice((t.rows - rows) // 2, (t.rows + rows) // 2), t.rows)
                for t in (short, other)
            )
            known = np.asarray(pd.notna(before))
            if not known.any() or (differs(before, after, _RUNNING_NOISE) & known).any():
                return False
    return True


def find_reach(steps: Steps, variables: Variables, rows: int, found: Mapping[Any, Any]) -> Reach:
    """`found` is what `steps` gives on all the rows."""
    trial = Trial(steps, variables, rows, found).in_order()
    if not (keys := _of_other_rows(trial)):
        if not rows or (made_up := _in_made_up_rows(trial)) is None:
            return "row"
        trial, keys = made_up
    # The first rows usually settle it, unless they hold no two neighbours.
    window = trial.on(slice(_WINDOW_ROWS)) if trial.rows > _WINDOW_ROWS else None
    for tried in filter(None, (window, trial)):
        if keys <= tried.changed(_shuffled(tried.rows)):
            is_near = not _reaches_far(tried, keys) or _is_near_in_a_long_run(window or tried, keys)
            return "neighbours" if is_near else "column"
    return "column"


def _shuffled(rows: int) -> Any:
    order = np.random.default_rng(0).permutation(rows)
    return np.roll(order, 1) if order[0] == 0 else order


def fingerprint(variables: Variables) -> str:
    """A hash of the values, which does not depend on the library or the types that hold them."""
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
