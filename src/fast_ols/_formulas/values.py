"""What a factor evaluates to: columns of numbers, or categories."""

from collections.abc import Hashable, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from . import categories
from .formulaic_internals import unwrap
from .source import Source, as_numbers


class Marked(NamedTuple):
    """The result of C(), which has the arguments of formulaic's."""

    data: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True


class Numbers(NamedTuple):
    columns: dict[Hashable, Any]  # a lone column has the key None
    redundant: Hashable = None  # the column to leave out, if they add up to 1

    @property
    def spans_intercept(self) -> bool:
        return self.redundant is not None

    def missing(self, at: Any) -> Any:
        """The mask of the missing rows among those `at` these places, or just False."""
        masks = (np.isnan(part[at]) for part in self.columns.values() if part.dtype.kind == "f")
        return reduce(np.logical_or, masks, np.False_)

    def without(self, missing: Any) -> "Numbers":
        columns = {key: np.where(missing, np.nan, part) for key, part in self.columns.items()}
        return self._replace(columns=columns)


class Categories(NamedTuple):
    """The fields of `categories.Codes`, and the arguments of C()."""

    codes: Any
    found: list[Any]
    order: str = "sorted"
    all_occur: bool = False
    marked: Marked = Marked(None)

    @property
    def spans_intercept(self) -> bool:
        return self.marked.spans_intercept

    def missing(self, at: Any) -> Any:
        return self.codes[at] < 0

    def without(self, missing: Any) -> "Categories":
        return self._replace(codes=np.where(missing, np.int8(-1), self.codes), all_occur=False)


Value: TypeAlias = Numbers | Categories


def blank(rows: int) -> Numbers:
    """The value of a factor that is missing in every row, and so shows neither kind nor width."""
    return Numbers({None: np.broadcast_to(np.nan, rows)})


def split(value: Any) -> dict[Hashable, Any]:
    """The columns of a vector, a matrix, a frame or a dict."""
    if type(value) in (pd.Series, np.ndarray) and value.ndim == 1:
        return {None: value}
    value, notes = unwrap(value)
    if isinstance(value, Mapping | pd.DataFrame):
        parts = {key: part for key, part in value.items() if not str(key).startswith("__")}
    elif np.ndim(value) == 2:
        matrix = np.asanyarray(value)
        parts = dict(zip(notes.column_names or range(matrix.shape[1]), matrix.T, strict=True))
    else:
        parts = {None: value}
    return {key: _vector(unwrap(part)[0]) for key, part in parts.items()}


def _vector(value: Any) -> Any:
    if isinstance(value, pd.Series | np.ndarray):
        return value
    if np.ndim(value) != 1:
        return np.asarray(value)
    # Without an index, which would have to match the data's.
    column = pd.Series(value)
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def interpret(value: Any, text: str, source: Source, *, categorical: bool) -> Value:
    """Text and categorical types are categories. With `categorical`, so is anything else."""
    marked = value if isinstance(value, Marked) else Marked(value)
    if isinstance(marked.data, categories.Codes):
        return Categories(*marked.data, marked._replace(data=None))
    _, notes = unwrap(value)
    if notes.has_encoder:
        raise TypeError(f"{text!r} has an encoder of its own, which is not supported. Use C().")
    columns = split(marked.data)
    for column in columns.values():
        if column.ndim != 1:
            raise ValueError(f"{text!r} has shape {column.shape}, but needs a value for each row.")
        source.aligned(column, repr(text))

    if not (categorical or marked is value or notes.is_categorical):
        numbers = {key: as_numbers(column) for key, column in columns.items()}
        if all(column is not None for column in numbers.values()):
            return Numbers(numbers, notes.redundant)
        if None not in columns or not _is_labels(columns[None]):
            kinds = {str(columns[key].dtype) for key, found in numbers.items() if found is None}
            raise TypeError(
                f"{text!r} has type {', '.join(sorted(kinds))}, but must be numbers or text. "
                "Convert it to numbers, or write C() around it to treat it as categories."
            )
    if None not in columns:
        raise ValueError(f"{text!r} has several columns, but categories must be one.")
    found = categories.of_pandas(
        column if isinstance(column := columns[None], pd.Series) else pd.Series(column, copy=False)
    )
    return Categories(*found, marked._replace(data=None))


def _is_labels(column: Any) -> bool:
    # Not "mixed": one stray word in a column of numbers would give every number a level.
    return isinstance(
        column.dtype, pd.CategoricalDtype | pd.StringDtype
    ) or pd.api.types.infer_dtype(column) in ("string", "bytes", "categorical")
