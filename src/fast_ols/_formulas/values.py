"""What a factor evaluates to: columns of numbers, or categories."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import FactorValues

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

    def without(self, missing: Any) -> "Numbers":
        columns = {key: np.where(missing, np.nan, part) for key, part in self.columns.items()}
        return self._replace(columns=columns)


class Categories(NamedTuple):
    codes: Any  # places in `found`, or -1 for a null
    found: list[Any]
    marked: Marked = Marked(None)

    @property
    def spans_intercept(self) -> bool:
        return self.marked.spans_intercept

    def without(self, missing: Any) -> "Categories":
        return self._replace(codes=np.where(missing, -1, self.codes))


def unwrapped(value: Any) -> Any:
    return value.__wrapped__ if isinstance(value, FactorValues) else value


def split(value: Any) -> dict[Hashable, Any]:
    """The columns of a vector, a matrix, a frame or a dict."""
    names = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = unwrapped(value)
    if isinstance(value, Mapping | pd.DataFrame):
        parts = {key: part for key, part in value.items() if not str(key).startswith("__")}
    elif np.ndim(value) == 2:
        matrix = np.asanyarray(value)
        parts = dict(zip(names or range(matrix.shape[1]), matrix.T, strict=True))
    else:
        parts = {None: value}
    return {key: _vector(unwrapped(part)) for key, part in parts.items()}


def _vector(value: Any) -> Any:
    if isinstance(value, pd.Series | np.ndarray):
        return value
    return pd.Series(value) if np.ndim(value) == 1 else np.asarray(value)


def interpret(value: Any, text: str, source: Source, *, categorical: bool) -> Numbers | Categories:
    """Text and categorical types are categories. With `categorical`, so is anything else."""
    marked = value if isinstance(value, Marked) else Marked(value)
    metadata = getattr(value, "__formulaic_metadata__", None)
    if metadata and metadata.encoder:
        raise TypeError(f"{text!r} has an encoder of its own, which is not supported. Use C().")
    columns = split(marked.data)
    for column in columns.values():
        if column.ndim != 1:
            raise ValueError(f"{text!r} has shape {column.shape}, but needs a value for each row.")
        source.aligned(column, repr(text))

    if not (categorical or marked is value or (metadata and metadata.kind.value == "categorical")):
        numbers = {key: as_numbers(column) for key, column in columns.items()}
        if all(column is not None for column in numbers.values()):
            spans = metadata and metadata.spans_intercept
            return Numbers(numbers, metadata.drop_field if metadata and spans else None)
        if None not in columns or not _is_labels(columns[None]):
            kinds = {str(columns[key].dtype) for key, found in numbers.items() if found is None}
            raise TypeError(
                f"{text!r} has type {', '.join(sorted(kinds))}, but must be numbers or text. "
                "Convert it to numbers, or write C() around it to treat it as categories."
            )
    if None not in columns:
        raise ValueError(f"{text!r} has several columns, but categories must be one.")
    column = pd.Series(columns[None], copy=False)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, found = column.array.codes, column.dtype.categories
    else:
        codes, found = pd.factorize(column, sort=True)
    return Categories(codes, found.tolist(), marked._replace(data=None))


def _is_labels(column: Any) -> bool:
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith("mixed"):
        # One stray word in a column of numbers would give every number a level of its own.
        return False
    is_dictionary = hasattr(getattr(column.dtype, "pyarrow_dtype", None), "index_type")
    return kind in ("string", "bytes", "categorical") or is_dictionary
