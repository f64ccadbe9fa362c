"""Categorical columns: their codes where they lie, and the columns that stand for them."""

import datetime as dt
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Codes
from .arrow import arrow_pieces, encodable

# In place of a level's slot, as in cpp/core/data/coded_columns.hpp.
NO_SLOT, MISSING = -1, -2


class Variable(NamedTuple):
    """A column of a frame, as a model remembers it."""

    name: str
    levels: tuple[Any, ...] | None = None  # None for numbers
    has_base: bool = False  # whether the first level has no column
    is_declared: bool = (
        False  # whether the column's type orders the levels; if not, they are sorted
    )

    @property
    def column_names(self) -> list[str]:
        """As a formula would name them."""
        if self.levels is None:
            return [self.name]
        mark = "T." if self.has_base else ""
        return [f"{self.name}[{mark}{level}]" for level in self.levels[self.has_base :]]


def column_names(variables: Sequence[Variable]) -> tuple[str, ...]:
    return tuple(name for variable in variables for name in variable.column_names)


def with_bases(variables: Sequence[Variable], intercept: bool) -> tuple[Variable, ...]:
    """Every category gives up its first level, but for the first if there is no intercept."""
    result = []
    for variable in variables:
        is_category = variable.levels is not None
        result.append(variable._replace(has_base=is_category and intercept))
        intercept = intercept or is_category
    return tuple(result)


def places_of(levels: Sequence[Any], first: int = 0) -> dict[Any, int]:
    """Each level's place. A day is found as a date and as its midnight, as libraries differ."""
    places = {level: place for place, level in enumerate(levels, first)}
    if not (levels and isinstance(levels[0], dt.date)):
        return places
    others: dict[Any, int] = {}
    for level, place in places.items():
        if isinstance(level, dt.date):
            day = dt.date(level.year, level.month, level.day)
            midnight = dt.datetime.combine(day, dt.time())
            if not isinstance(level, dt.datetime) or level == midnight:
                others[day] = others[midnight] = place
    return others | places


class Category(NamedTuple):
    """Row i has the label labels[codes[i]], unless its code is negative or masked."""

    pieces: list[Any]  # of the codes
    labels: Sequence[Any]  # None stands for a null, and a label may repeat
    is_declared: bool

    def levels(self, used: Any = None, *, occurring: bool = False) -> tuple[Any, ...]:
        """In a model's order. With `occurring`, only those of the rows that `used` marks."""
        labels: Any = self.labels
        if occurring:
            occurs = _core.occurring_codes([self.pieces], len(labels), used)
            labels = labels if occurs.all() else [labels[code] for code in np.flatnonzero(occurs)]
        distinct = dict.fromkeys(labels)
        distinct.pop(None, None)
        return tuple(distinct if self.is_declared else sorted(distinct))

    def slots(self, variable: Variable, unseen: int) -> Codes:
        """The column of each code among the variable's."""
        levels = variable.levels or ()
        first = -int(variable.has_base)
        if levels == self.labels:
            return np.arange(first, first + len(levels), dtype=np.int32)
        places = places_of(levels, first) | {None: MISSING}
        return np.array([places.get(label, unseen) for label in self.labels], np.int32)

    def block(self, variable: Variable, unseen: int = MISSING) -> Any:
        """The variable's columns, for the core."""
        width = max(len(variable.levels or ()) - variable.has_base, 0)
        return _core.CodedColumns([([self.pieces], self.slots(variable, unseen), width)])


def category_of(column: Any, *, encode: bool = False) -> Category | None:
    """Of a pandas, polars or pyarrow column. With `encode`, any column is taken as labels."""
    pd, pl = sys.modules.get("pandas"), sys.modules.get("polars")
    if pl and isinstance(column, pl.Series):
        return _of_polars(pl, column, encode)
    if not (pd and isinstance(column, pd.Series)):
        return _of_arrow(column, encode)
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.array
        return Category([values.codes], tuple(values.categories.tolist()), True)
    if isinstance(column.dtype, pd.ArrowDtype):
        return _of_arrow(column.array.__arrow_array__(), encode)
    if not encode:
        return None
    codes, labels = column.factorize()
    return Category([codes], tuple(labels.tolist()), False)


def _of_polars(pl: Any, column: Any, encode: bool) -> Category | None:
    if encode and column.dtype == pl.String:
        column = column.cast(pl.Categorical)
    if isinstance(column.dtype, pl.Enum):
        labels = tuple(column.dtype.categories.to_list())
        return Category(arrow_pieces(column.to_physical()) or [], labels, True)
    if isinstance(column.dtype, pl.Categorical):
        # Many columns share one list of labels, of which this may use few.
        codes, known = column.to_physical(), column.dtype.categories
        pieces = arrow_pieces(codes) or []
        occurs = _core.occurring_codes([pieces], (codes.max() or 0) + 1, None).tolist()
        return Category(pieces, tuple(known[c] if o else None for c, o in enumerate(occurs)), False)
    if not encode:
        return None
    if column.null_count() == len(column):
        return Category([np.broadcast_to(np.int8(-1), len(column))], (), False)
    codes = column.rank("dense") - 1
    return Category(arrow_pieces(codes) or [], _nulled(column.drop_nulls().unique().sort()), False)


def _of_arrow(column: Any, encode: bool) -> Category | None:
    import pyarrow as pa

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if not pa.types.is_dictionary(column.type):
        if not encode:
            return None
        column = encodable(column).dictionary_encode()
    if not column.num_chunks:
        return Category([np.empty(0, np.int8)], (), column.type.ordered)
    first = column.chunk(0).dictionary
    if all(chunk.dictionary.equals(first) for chunk in column.chunks):
        codes = [chunk.indices for chunk in column.chunks]
        labels = _nulled(first.to_pylist())
    else:
        # Arrow's own unify_dictionaries refuses some value types, and nulls among the values.
        places: dict[Any, int] = {}
        codes = []
        for chunk in column.chunks:
            own = [places.setdefault(v, len(places)) for v in _nulled(chunk.dictionary.to_pylist())]
            codes.append(pa.array(own, pa.int32()).take(chunk.indices))
        labels = tuple(places)
    return Category(arrow_pieces(pa.chunked_array(codes)) or [], labels, column.type.ordered)


def _nulled(labels: Any) -> tuple[Any, ...]:
    """NaN is a missing label."""
    return tuple(label if label == label else None for label in labels)
