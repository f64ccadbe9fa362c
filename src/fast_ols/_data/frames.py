"""Views of the columns of pandas, polars and pyarrow frames and series."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._errors import lacking_columns

# Type codes of the Arrow C data interface.
_ARROW_TYPES = {
    "c": "i1", "C": "u1", "s": "i2", "S": "u2", "i": "i4", "I": "u4", "l": "i8", "L": "u8",
    "e": "f2", "f": "f4", "g": "f8",
}  # fmt: skip
_ARROW_BITS = {code: 8 * int(name[1]) for code, name in _ARROW_TYPES.items()} | {"b": 1}
_LIBRARIES = ("pandas.", "polars.", "pyarrow.")
# What pandas infers of an object column that holds only numbers, as database drivers give.
NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")

# Those of `_inputs.Columns`, in order.
_Fields: TypeAlias = tuple[Any, int, int, bool, tuple[str, ...] | None, Any]
# Gives a column's pieces where they lie, or None if it must be converted.
_View: TypeAlias = Callable[[Any], list[Any] | None]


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


def read(value: Any, argument: str, names: Sequence[str] | None) -> _Fields | None:
    """The columns of a frame or a series, else None. Of a frame, `names` picks them."""
    pd = sys.modules.get("pandas")
    # pandas needs none of narwhals' work, which takes longer than a small fit.
    if pd and isinstance(value, pd.DataFrame):
        return _read_pandas(value, argument, names, value.index)
    if pd and isinstance(value, pd.Series):
        return _read_series(value, _pandas_pieces, argument, names, value.index)
    wrapped = wrap(value, argument)
    if wrapped is None:
        return None
    native, library = wrapped.to_native(), wrapped.implementation
    if not hasattr(type(wrapped), "columns"):
        view = _pandas_pieces if library.is_pandas() else _arrow_pieces
        return _read_series(native, view, argument, names, None)
    if library.is_pandas():
        return _read_pandas(native, argument, names, None)
    found = tuple(map(str, wrapped.columns))
    column = native.to_series if library.is_polars() else native.column
    blocks = [
        _pieces(column(j), _arrow_pieces, argument, found[j])
        for j in _find(found, names or found, argument)
    ]
    return blocks, len(native), len(blocks), False, tuple(names or found), None


def _read_series(
    series: Any, view: _View, argument: str, names: Sequence[str] | None, index: Any
) -> _Fields:
    name = name_of(series)
    if name and names and len(names) == 1 and name != names[0]:
        raise ValueError(
            f"{argument} is named {name!r}, but the fit's column is {names[0]!r}. "
            "Rename it, or pass .to_numpy()."
        )
    blocks = [_pieces(series, view, argument, name)]
    return blocks, len(series), 1, True, (name,) if name else None, index


def _read_pandas(frame: Any, argument: str, names: Sequence[str] | None, index: Any) -> _Fields:
    found = tuple(map(str, frame.columns.tolist()))
    places = _find(found, names or found, argument)
    blocks = [
        [run]
        if isinstance(run, np.ndarray)
        else _pieces(frame.iloc[:, run], _pandas_pieces, argument, found[run])
        for run in _pandas_runs(frame, places)
    ]
    return blocks, len(frame), len(places), False, tuple(names or found), index


def _find(found: tuple[str, ...], wanted: Sequence[str], argument: str) -> list[int]:
    places = {name: j for j, name in enumerate(found)}
    if len(places) < len(found):
        twice = next(name for j, name in enumerate(found) if places[name] != j)
        raise ValueError(f"{argument} has two columns of the same name, {twice!r}. Rename one.")
    if absent := [name for name in wanted if name not in places]:
        raise lacking_columns(argument, absent, found)
    return [places[name] for name in wanted]


def _pandas_runs(frame: Any, places: list[int]) -> Iterator[Any]:
    """A matrix for each run of plain numeric columns that lie together, and the others' places.

    pandas' public ways either copy the frame or take 10 µs a column, so this reads its blocks.
    """
    manager = frame._mgr
    block_of, place_in_block = manager.blknos.tolist(), manager.blklocs.tolist()
    # Along a run, the place in the block rises in step with the place in the result.
    runs = [(block_of[place], place_in_block[place] - j) for j, place in enumerate(places)]
    end = 0
    for (block, offset), run in groupby(runs):
        start, end = end, end + len(list(run))
        values = manager.blocks[block].values
        if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
            yield values[offset + start : offset + end].T
        else:
            yield from places[start:end]


def _pieces(column: Any, view: _View, argument: str, name: str | None) -> list[Any]:
    return view(column) or _converted(column, f"{argument}, column {name!r}," if name else argument)


def _converted(column: Any, place: str) -> list[Any]:
    import narwhals as nw

    series = nw.from_native(column, series_only=True)
    is_untyped = series.dtype == nw.Unknown and series.null_count() == len(series)
    if is_untyped:
        return [np.broadcast_to(np.nan, len(series))]
    if series.dtype.is_numeric():
        # Decimals and 128-bit integers have no machine type to read in place.
        return [series.cast(nw.Float64).to_numpy()]
    raise TypeError(
        f"{place} has type {getattr(column, 'dtype', series.dtype)}, but must be numbers. "
        "Convert it, leave it out, or use fit_formula, which encodes categories."
    )


def _pandas_pieces(column: Any) -> list[Any] | None:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O" and pd.api.types.infer_dtype(column) in NUMERIC_OBJECTS:
            return [column.to_numpy(np.float64, na_value=np.nan)]
        return [column.values] if dtype.kind in "fiub" else None
    values = column.array
    if isinstance(
        values, pd.arrays.FloatingArray | pd.arrays.IntegerArray | pd.arrays.BooleanArray
    ):
        # pandas has no public way to these two arrays that does not copy.
        return [(values._data, values._mask) if values._mask.any() else values._data]
    if isinstance(values, pd.arrays.SparseArray) and dtype.subtype.kind in "fiub":
        return [values.to_dense()]
    if isinstance(dtype, pd.ArrowDtype):
        return _arrow_pieces(values.__arrow_array__())
    return None


def _arrow_pieces(column: Any) -> list[Any] | None:
    # An extension type, such as a pandas period, is exported as the integers that store it.
    pa = sys.modules.get("pyarrow")
    if pa and isinstance(column, pa.ChunkedArray) and isinstance(column.type, pa.BaseExtensionType):
        return None
    exported = _core.read_arrow(column.__arrow_c_stream__(), _ARROW_BITS)
    if exported is None:
        return None
    code, chunks = exported
    pieces = []
    for data, validity, first, count in chunks:
        values = (data, first, count) if code == "b" else data.view(_ARROW_TYPES[code])[first:]
        pieces.append(values if validity is None else (values, (validity, first, count)))
    return pieces or [np.empty(0)]
