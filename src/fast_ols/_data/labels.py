"""Reads the labels of clusters and groups."""

from collections.abc import Iterable, Sized
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._types import Missing
from . import frames
from .arrow import encodable
from .inputs import check_aligned, refuse_dask


class Labels(NamedTuple):
    """One column of labels: row i has the label keys[codes[i]], unless lacking[i]."""

    codes: NDArray[np.int32]
    keys: NDArray[Any]  # in order of first appearance; times with a zone are in UTC
    name: str | None = None
    row_labels: Any = None  # a pandas index
    lacking: NDArray[np.bool_] | None = None  # None if no row does. Such rows have the code 0.
    typed: Any = None  # the keys as a narwhals series of the column's own type, if it had one

    @property
    def rows(self) -> int:
        return len(self.codes)


def read_labels(
    value: Any, argument: str, first_row: int = 0, missing: Missing = "raise"
) -> list[Labels]:
    """Reads one column, a frame, an (n, m) array, or a list or tuple of columns.

    `first_row` is the place of these rows in a stream, for messages. With missing="drop", the
    caller must leave out the rows that `lacking_rows` marks.
    """
    columns = _read(value, argument)
    if missing == "raise" and (lacking := lacking_rows(columns)) is not None:
        raise ValueError(
            f"{argument} has a missing label in row {first_row + int(lacking.argmax())}. "
            'Give it a label, or pass missing="drop" to leave such rows out.'
        )
    return columns


def lacking_rows(columns: Iterable[Labels]) -> NDArray[np.bool_] | None:
    """Marks the rows that lack a label in any of the columns. None if there are none."""
    marks = [column.lacking for column in columns if column.lacking is not None]
    return reduce(np.logical_or, marks) if marks else None


def _read(value: Any, argument: str) -> list[Labels]:
    if isinstance(value, list | tuple) and value and _is_column(value[0]):
        if not isinstance(value[0], list | tuple) or len(value) < len(value[0]):
            parts = [labels for column in value for labels in _read(column, argument)]
            check_aligned({f"{argument}[{j}]": labels for j, labels in enumerate(parts)})
            return parts
        return _read(np.array(value, dtype=object), argument)
    if (wrapped := frames.wrap(value, argument)) is not None:
        columns = wrapped.iter_columns() if hasattr(wrapped, "columns") else [wrapped]
        return [_from_series(one, argument, frames.row_labels(value)) for one in columns]
    refuse_dask(value, argument)
    array = np.asanyarray(value)
    if array.dtype.kind in "USf" and isinstance(value, list | tuple):
        # numpy would turn 1 and NaN into text beside other text, and round large integers.
        array = np.array(value, dtype=object)
    elif array.dtype.kind in "TV":
        # Equal labels of these kinds may differ in their bytes, which hold pointers or padding.
        array = array.astype(object)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{argument} must hold a label for each row, but has shape {array.shape}. "
            "Pass the column itself, not its name."
        )
    array = array if np.ma.isMaskedArray(array) else np.asarray(array)
    return [from_array(column, argument) for column in (array.T if array.ndim == 2 else [array])]


def _is_column(item: Any) -> bool:
    return (
        isinstance(item, Sized)
        and not isinstance(item, str | bytes)
        and getattr(item, "ndim", 1) > 0
    )


def _encode(array: Any, argument: str) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    if array.dtype.kind == "f":
        # The core compares bytes: -0.0 must become 0.0, and a long double has padding.
        array = np.add(array, 0.0, dtype=np.float64)
    try:
        return _core.encode_labels(array)
    except TypeError as error:
        raise TypeError(
            f"{argument} must hold labels such as integers or strings ({error})."
        ) from None


def _is_missing(key: Any) -> bool:
    same = key == key
    return key is None or not isinstance(same, bool | np.bool_) or not same


def _without_missing_keys(labels: Labels) -> Labels:
    """Turns keys such as NaN, NaT and None into lacking rows."""
    keys = labels.keys
    if keys.dtype == object and set(map(type, keys)) <= {str, int}:
        return labels
    missing = np.frompyfunc(_is_missing, 1, 1)(keys) if keys.dtype == object else keys != keys
    if not missing.any():
        return labels
    kept = np.flatnonzero(~missing.astype(bool))
    renumbered = np.zeros(len(keys), np.int32)
    renumbered[kept] = np.arange(len(kept))
    return labels._replace(
        codes=renumbered[labels.codes],
        keys=keys[kept],
        lacking=missing.astype(bool)[labels.codes],
        typed=None if labels.typed is None else labels.typed[kept],
    )


def _among_gaps(present: Labels, gaps: NDArray[np.bool_]) -> Labels:
    """From the labels of the rows that are no gaps to those of all the rows."""
    codes, lacking = np.zeros(len(gaps), np.int32), gaps.copy()
    codes[~gaps] = present.codes
    if present.lacking is not None:
        lacking[~gaps] = present.lacking
    return present._replace(codes=codes, lacking=lacking)


def from_array(array: Any, argument: str) -> Labels:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        return _among_gaps(from_array(array.compressed(), argument), array.mask)
    array = np.asarray(array)
    codes, first_rows = _encode(array, argument)
    return _without_missing_keys(Labels(codes, array[first_rows]))


def _from_series(series: Any, argument: str, row_labels: Any) -> Labels:
    given = series.to_native()
    if series.implementation.is_pyarrow():
        series = frames.wrap(_plain_arrow(series.to_native()), argument).alias(series.name)
    gaps = series.is_null() if series.null_count() else None
    if gaps is not None:
        series = series.filter(~gaps)
    codes, first_rows = _encode(_surrogate(series) if len(series) else np.empty(0), argument)
    first = series[first_rows]
    keys = None if _is_too_wide(first) else first.to_numpy()
    if keys is None or keys.dtype.kind in "US":  # Those types lose trailing zero bytes.
        keys = np.array(first.to_list(), dtype=object)
    if series.implementation.is_pyarrow():
        first = frames.wrap(_arrow_as(first.to_native(), given), argument)
    labels = Labels(codes, keys, frames.name_of(series), row_labels, typed=first)
    labels = _without_missing_keys(labels)
    return labels if gaps is None else _among_gaps(labels, np.asarray(gaps.to_numpy(), bool))


def _arrow_as(keys: Any, column: Any) -> Any:
    """Gives a dictionary its own type again, where that can hold the keys and be selected from."""
    import pyarrow as pa
    import pyarrow.compute as pc

    given = column.type
    if not pa.types.is_dictionary(given) or pa.types.is_string_view(given.value_type):
        return keys
    values = keys.cast(given.value_type).combine_chunks()
    levels = values
    if given.ordered and len(values):
        levels = pa.concat_arrays([chunk.dictionary for chunk in column.chunks])
    levels = levels.unique().drop_null()
    keys = pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels)
    if len(levels) > np.iinfo(given.index_type.to_pandas_dtype()).max:
        return keys
    return keys.cast(given)


def _is_too_wide(series: Any) -> bool:
    """Whether these are integers for which numpy has no type."""
    import narwhals as nw

    return series.dtype in (nw.Int128, nw.UInt128)


def _plain_arrow(column: Any) -> Any:
    """The same labels in a form that Arrow can select from, and with one code for each label."""
    import pyarrow as pa

    if pa.types.is_string_view(column.type):
        return column.cast(pa.large_string())
    if not pa.types.is_dictionary(column.type):
        return column
    # Chunks have dictionaries of their own, and a dictionary may repeat a value or hold a null.
    is_view = pa.types.is_string_view(column.type.value_type)
    wide = pa.dictionary(pa.int32(), pa.large_string() if is_view else column.type.value_type)
    chunks = (
        chunk.dictionary.cast(wide.value_type).dictionary_encode().take(chunk.indices)
        for chunk in column.chunks
    )
    return pa.chunked_array(chunks, wide)


def _surrogate(series: Any) -> Any:
    """A numpy array whose entries are equal where those of a narwhals series are."""
    import narwhals as nw

    native, dtype = series.to_native(), series.dtype
    if dtype.is_float() or (dtype.is_integer() and not _is_too_wide(series)):
        return series.to_numpy()
    if series.implementation.is_pandas():
        if native.dtype == object:
            return native.to_numpy()
        return (
            native.cat.codes.to_numpy()
            if hasattr(native, "cat")
            else encodable(native).factorize()[0]
        )
    if series.implementation.is_pyarrow():
        return encodable(native).dictionary_encode().combine_chunks().indices.to_numpy()
    if dtype == nw.String:
        return series.cast(nw.Categorical).to_native().to_physical().to_numpy()
    if dtype in (nw.Categorical, nw.Enum, nw.Boolean) or dtype.is_temporal():
        return native.to_physical().to_numpy()
    return native.to_numpy() if dtype == nw.Object else native.rank("dense").to_numpy()


def combine(first: Labels, second: Labels) -> Labels:
    """The pairs of two columns' labels. Each key is a row of the two codes.

    A row that lacks a label is paired by its code 0, so a pair may occur only in such rows.
    """
    codes, rows = _core.encode_labels(first.codes * np.int64(len(second.keys)) + second.codes)
    keys = np.column_stack([first.codes[rows], second.codes[rows]])
    return Labels(codes, keys, lacking=lacking_rows([first, second]))
