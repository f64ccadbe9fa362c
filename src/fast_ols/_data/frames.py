"""Views of the columns of pandas, polars and pyarrow frames and series."""

import numbers
import sys
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np

from .._errors import lacking_columns
from .categories import Category, Variable, category_of, column_names
from .columns import Columns
from .numbers import numbers_of
from .pandas_internals import numeric_runs, whole_matrix
from .sparse import columns_block
from .stored_index import stored_index

_LIBRARIES = ("pandas.", "polars.", "pyarrow.")


@lru_cache
def _is_of_library(kind: type) -> bool:
    return any(f"{base.__module__}.".startswith(_LIBRARIES) for base in kind.__mro__)


def is_frame(value: Any) -> bool:
    return _is_of_library(value.__class__) and hasattr(type(value), "columns")


def wrap(value: Any, argument: str) -> Any:
    """The narwhals DataFrame or Series for `value`, or None if it is neither."""
    if not _is_of_library(value.__class__):
        return None
    import narwhals as nw

    pa, pd = sys.modules.get("pyarrow"), sys.modules.get("pandas")
    if pa and isinstance(value, pa.RecordBatch):
        value = pa.Table.from_batches([value])
    elif pa and isinstance(value, pa.Array):
        value = pa.chunked_array([value])
    elif pd and isinstance(value, pd.MultiIndex):
        value = value.to_frame(index=False)
    elif pd and isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        value = pd.Series(value, copy=False)
    wrapped = nw.from_native(value, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame. Collect it first, or use fit_stream.")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def row_labels(value: Any) -> Any:
    """The index of a pandas frame or series, else None."""
    pd = sys.modules.get("pandas")
    return value.index if pd and isinstance(value, pd.DataFrame | pd.Series) else None


def name_of(series: Any) -> str | None:
    name = getattr(series, "name", None)
    return None if name is None or name == "" else str(name)


def is_sparse(value: Any) -> bool:
    """Whether this is a pandas frame whose columns are all sparse."""
    pd = sys.modules.get("pandas")
    if pd is None or not isinstance(value, pd.DataFrame) or value.empty:
        return False
    return all(isinstance(dtype, pd.SparseDtype) for dtype in value.dtypes)


def read(
    value: Any, argument: str, names: Sequence[str] | None, labelled: Container[str] | None
) -> Columns | None:
    """The columns of a frame or a series, else None. Of a frame, `names` picks them.

    `labelled` names the columns to take as categories. None takes those of a categorical type.
    """
    if not _is_of_library(value.__class__):
        return None
    # narwhals would take longer than a small fit.
    pd, pl, pa = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    if pd and isinstance(value, pd.DataFrame):
        return _read_pandas(value, argument, names, labelled)
    if pl and isinstance(value, pl.DataFrame):
        library, found, column = "polars", value.columns, value.to_series
    elif pa and isinstance(value, pa.Table | pa.RecordBatch):
        library, found, column = "pyarrow", value.schema.names, value.column
    elif (
        (pd and isinstance(value, pd.Series))
        or (pl and isinstance(value, pl.Series))
        or (pa and isinstance(value, pa.ChunkedArray))
    ):
        return _read_series(value, argument, names, labelled)
    elif (wrapped := wrap(value, argument)) is None:
        return None
    else:
        reader = _read_pandas if hasattr(type(wrapped), "columns") else _read_series
        return reader(wrapped.to_native(), argument, names, labelled)._replace(row_labels=None)
    if not names:
        index = stored_index(found, value)
        names = [name for name in found if name not in index] if index else found
    parts = [
        _read_column(column(j), argument, found[j], labelled) for j in _find(found, names, argument)
    ]
    return _assembled(parts, tuple(names), len(value), None, library)


def _assembled(
    parts: list[Any], names: tuple[str, ...], rows: int, index: Any, library: str
) -> Columns:
    """A part is a block of numbers, or a name with its category, whose levels all get columns."""
    if tuple not in map(type, parts):
        return Columns(parts, rows, len(names), False, names, index, library)
    coded = {place: part for place, part in enumerate(parts) if type(part) is tuple}
    variables = {name: Variable(name) for name in names}
    for place, (name, category) in coded.items():
        # Keep at least one level: its column is what marks the rows with a missing label.
        levels = category.levels() or ("",)
        variables[name] = Variable(name, levels, False, category.is_declared)
        parts[place] = category.block(variables[name])
    held = tuple(variables.values())
    names = column_names(held)
    categories = {place: category for place, (_, category) in coded.items()}
    return Columns(parts, rows, len(names), False, names, index, library, held, categories)


def _read_series(
    series: Any, argument: str, names: Sequence[str] | None, labelled: Container[str] | None
) -> Columns:
    name, wanted = name_of(series), names[0] if names and len(names) == 1 else None
    if name and wanted and name != wanted:
        raise ValueError(
            f"{argument} is named {name!r}, but the fit's column is {wanted!r}. "
            "Rename it, or pass .to_numpy()."
        )
    library = type(series).__module__.partition(".")[0]
    part = _read_column(series, argument, name or wanted, labelled)
    if type(part) is tuple:
        return _assembled([part], part[:1], len(series), row_labels(series), library)
    index = series.index if library == "pandas" else row_labels(series)
    rows = len(series if index is None else index)
    return Columns([part], rows, 1, True, (name,) if name else None, index, library)


def _read_pandas(
    frame: Any, argument: str, names: Sequence[str] | None, labelled: Container[str] | None
) -> Columns:
    found = tuple(map(str, np.asarray(frame.columns, object).tolist()))
    places = _find(found, names or found, argument)
    if type(places) is range and not labelled and (matrix := whole_matrix(frame)) is not None:
        return Columns([[matrix]], *matrix.shape, False, found, frame.index, "pandas")  # type: ignore[call-arg]
    if labelled:
        runs = [
            run
            for is_labelled, some in groupby(places, lambda place: found[place] in labelled)
            for run in (some if is_labelled else numeric_runs(frame, list(some)))
        ]
    else:
        runs = list(numeric_runs(frame, places))

    parts: list[Any] = [
        [run] if isinstance(run, np.ndarray) else frame.iloc[:, run] for run in runs
    ]
    if not all(isinstance(part, list) for part in parts):
        grouped, parts = groupby(parts, _thin_type), []
        for thin_type, some in grouped:
            if thin_type is not None and not labelled:
                parts.append(columns_block([column.array for column in some]))
                continue
            parts += (
                one
                if isinstance(one, list)
                else _read_column(one, argument, str(one.name), labelled)
                for one in some
            )
    return _assembled(parts, tuple(names or found), len(frame), frame.index, "pandas")


def _thin_type(column: Any) -> Any:
    """The type of a pandas column of numbers that leaves out its zeros, else None."""
    dtype = getattr(column, "dtype", None)
    fill = getattr(dtype, "fill_value", None)
    is_thin = isinstance(fill, numbers.Real | np.bool_) and fill == 0
    return str(dtype) if is_thin and column.dtype.subtype.kind in "fiub" else None


def _find(found: Sequence[str], wanted: Sequence[str], argument: str) -> Sequence[int]:
    if len(set(found)) < len(found):
        twice = next(name for name in found if found.count(name) > 1)
        raise ValueError(f"{argument} has two columns of the same name, {twice!r}. Rename one.")
    if wanted is found or wanted == found:
        return range(len(found))
    places = {name: j for j, name in enumerate(found)}
    if absent := [name for name in wanted if name not in places]:
        raise lacking_columns(argument, absent, found)
    return [places[name] for name in wanted]


def _read_column(
    column: Any, argument: str, name: str | None, labelled: Container[str] | None
) -> list[Any] | tuple[str, Category]:
    """The pieces of a column of numbers, or a name with its category."""
    is_labelled = labelled is not None and name in labelled
    if not is_labelled and (pieces := numbers_of(column)):
        return pieces
    if (is_labelled or labelled is None) and (category := category_of(column, encode=is_labelled)):
        return name or "x0", category
    series = wrap(column, argument)
    # A reader that saw no value had to guess the type.
    if series.null_count() == len(series):
        return [np.broadcast_to(np.nan, len(series))]
    place = f"{argument}, column {name!r}," if name else argument
    advice = "Convert it, or leave it out."
    if labelled is None:
        advice += " For categories, give it a categorical type or use fit_formula."
    dtype = column.dtype if hasattr(column, "dtype") else column.type
    raise TypeError(f"{place} has type {dtype}, but must be numbers. {advice}")
