"""Reads the labels of clusters and groups."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _frames


class Labels(NamedTuple):
    """One column of labels: row i has the label keys[codes[i]]."""

    codes: NDArray[np.int32]
    keys: NDArray[Any]  # in order of first appearance
    name: str | None = None
    row_labels: Any = None  # a pandas index

    @property
    def rows(self) -> int:
        return len(self.codes)


def read_labels(value: Any, argument: str) -> list[Labels]:
    """Reads one column, a frame, an (n, m) array, or a list or tuple of columns."""
    if isinstance(value, list | tuple) and value and np.ndim(value[0]) > 0:
        if not isinstance(value[0], list | tuple) or len(value) < len(value[0]):
            return [labels for column in value for labels in read_labels(column, argument)]
        return read_labels(np.array(value, dtype=object), argument)
    if (wrapped := _frames.wrap(value, argument)) is not None:
        columns = wrapped.iter_columns() if hasattr(wrapped, "columns") else [wrapped]
        return [_from_series(one, argument, _frames.row_labels(value)) for one in columns]
    if hasattr(value, "__dask_graph__"):
        raise TypeError(f"{argument} is a Dask collection, which this call does not support.")
    array = np.asanyarray(value)
    if array.dtype.kind == "T" or (array.dtype.kind in "US" and isinstance(value, list | tuple)):
        # numpy would turn 1 and NaN into text beside other text, and "T" arrays hold pointers.
        array = np.array(value, dtype=object)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{argument} must hold a label for each row, but has shape {array.shape}. "
            "Pass the column itself, not its name."
        )
    return [_from_array(column, argument) for column in (array.T if array.ndim == 2 else [array])]


def _encode(array: Any) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    if array.dtype.kind == "f":
        # The core compares bytes: -0.0 must become 0.0, and a long double has padding.
        array = np.add(array, 0.0, dtype=np.float64)
    return _core.encode_labels(array)


def _missing_label(argument: str, row: int) -> ValueError:
    return ValueError(
        f"{argument} has a missing label in row {row}. Give it a label, or remove the row."
    )


def _is_missing(key: Any) -> bool:
    same = key == key
    return key is None or not isinstance(same, bool | np.bool_) or not same


def _checked(labels: Labels, first_rows: Any, argument: str) -> Labels:
    keys = labels.keys
    missing = np.frompyfunc(_is_missing, 1, 1)(keys) if keys.dtype == object else keys != keys
    if missing.any():
        raise _missing_label(argument, first_rows[missing.argmax()])
    return labels


def _from_array(array: Any, argument: str) -> Labels:
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise _missing_label(argument, array.mask.argmax())
    array = np.asarray(array)
    codes, first_rows = _encode(array)
    return _checked(Labels(codes, array[first_rows]), first_rows, argument)


def _from_series(series: Any, argument: str, row_labels: Any) -> Labels:
    if series.null_count():
        raise _missing_label(argument, series.is_null().arg_true()[0])
    codes, first_rows = _encode(_frames.label_surrogate(series))
    name = None if series.name is None or series.name == "" else str(series.name)
    labels = Labels(codes, series[first_rows].to_numpy(), name, row_labels)
    return _checked(labels, first_rows, argument)


def combine(first: Labels, second: Labels) -> Labels:
    """The pairs of two columns' labels. Each key is a row of the two codes."""
    codes, rows = _core.encode_labels(first.codes * np.int64(len(second.keys)) + second.codes)
    return Labels(codes, np.column_stack([first.codes[rows], second.codes[rows]]))
