"""The columns of a formula's data, each as a pandas Series, which is what transforms expect."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .._data import frames
from .._data.inputs import refuse_dask
from .._data.labels import read_labels
from .._data.stored_index import stored_index
from .._errors import listed


class Source:
    """Converts only the columns that are asked for, and views numbers in place."""

    def __init__(self, data: Any) -> None:
        refuse_dask(data, "data")
        if isinstance(data, Mapping):
            data = _from_columns(data)
        elif isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            data = pd.DataFrame(list(map(dict, data)))
        elif isinstance(data, np.ndarray) and data.dtype.names:
            data = pd.DataFrame(data)
        self._is_pandas = isinstance(data, pd.DataFrame)
        self._frame: Any = data if self._is_pandas else frames.wrap(data, "data")
        if not hasattr(self._frame, "columns"):
            raise TypeError(
                "A formula's data must be a pandas, polars or pyarrow frame, or a dict of columns, "
                f"or a list of records, not {type(data).__name__}."
            )
        self._keys = {str(key): key for key in self._frame.columns}
        self.names = tuple(map(str, self._frame.columns))
        self.rows = len(self._frame)
        self.row_labels = frames.row_labels(data)
        self.index = data.index if self._is_pandas else pd.RangeIndex(self.rows)
        self.stored_index = stored_index(self.names, data)
        self._series: dict[str, Any] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def _column(self, name: str) -> Any:
        if name not in self:
            raise ValueError(
                f"The data lacks the column {name!r}. Its columns are {listed(self.names)}."
            )
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise ValueError(f"The data has two columns named {name!r}. Rename one.")
        return self._frame[self._keys[name]]

    def named(self, value: Any) -> Any:
        """The column that `value` names, in its own library. Anything else is returned as it is."""
        if not isinstance(value, str):
            return value
        return self._column(value) if self._is_pandas else self._column(value).to_native()

    def named_labels(self, value: Any) -> Any:
        """As `named`, but for a short list of names too, which a list of labels is not."""
        if isinstance(value, list | tuple) and (
            len(value) < min(self.rows, 4) or all(isinstance(v, str) and v in self for v in value)
        ):
            return [self.named(item) for item in value]
        return self.named(value)

    def series(self, name: str, *, plain_text: bool = False) -> Any:
        """Text may come as a Categorical, which is quicker, unless `plain_text` is set."""
        if name not in self._series:
            column = self._column(name)
            self._series[name] = _plain(column) if self._is_pandas else _to_pandas(column)
        if plain_text and not self._is_pandas and self._column(name).dtype == nw.String:
            return self._series[name].astype(object)
        return self._series[name]

    def aligned(self, value: Any, what: str) -> Any:
        """Checks that `value` has the data's rows, and returns it."""
        if len(value) != self.rows:
            raise ValueError(
                f"{what} has {len(value):,} values, but the data has {self.rows:,} rows. "
                "It needs one for each row."
            )
        labels = frames.row_labels(value)
        if labels is not None and self.row_labels is not None and not labels.equals(self.index):
            raise ValueError(
                f"The pandas indexes of {what} and the data differ, so their rows may not match. "
                "Align them, or use .to_numpy() to match rows by position."
            )
        return value

    def adopt(self, value: Any, what: str) -> Any:
        """A caller's column, as if it were the data's. Matrices and frames stay as they are."""
        self.aligned(value, what)
        if isinstance(wrapped := frames.wrap(value, what), nw.Series):
            is_pandas = wrapped.implementation.is_pandas()
            value = _plain(wrapped.to_native()) if is_pandas else _to_pandas(wrapped)
        if isinstance(value, pd.Series | pd.DataFrame):
            return value.set_axis(self.index)
        if wrapped is None and np.ndim(value) == 1:
            return pd.Series(value, self.index, copy=False)
        return value


def _from_columns(columns: Mapping[Any, Any]) -> Any:
    """A dict of columns, or of the values of one row."""
    converted = dict(columns)
    for name, column in columns.items():
        refuse_dask(column, f"The column {name!r}")
        series = frames.wrap(column, f"The column {name!r}")
        if isinstance(series, nw.Series) and not series.implementation.is_pandas():
            converted[name] = _to_pandas(series).array
    is_one_row = all(map(pd.api.types.is_scalar, columns.values()))
    return pd.DataFrame(converted, index=[0] if is_one_row else None, copy=False)


def _plain(column: Any) -> Any:
    """A pandas column, with an Arrow dictionary as the Categorical that it stands for."""
    if isinstance(column.dtype, pd.SparseDtype):
        return pd.Series(np.asarray(column), column.index, copy=False)
    if not hasattr(getattr(column.dtype, "pyarrow_dtype", None), "index_type"):
        return column
    labels = _to_categorical(frames.wrap(column.array.__arrow_array__(), "data"))
    return pd.Series(labels, column.index, copy=False)


def _to_pandas(column: Any) -> Any:
    if column.dtype in (nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object)
    dtype = column.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return pd.Series(_to_categorical(column), copy=False)
    if dtype.is_decimal():
        column = column.cast(nw.Float64)
    elif not (dtype.is_numeric() or dtype == nw.Boolean):
        return column.to_pandas()
    elif not dtype.is_float() and column.null_count():
        kind = pd.arrays.BooleanArray if dtype == nw.Boolean else pd.arrays.IntegerArray
        filled = column.fill_null(False if dtype == nw.Boolean else 0)
        return pd.Series(kind(filled.to_numpy(), column.is_null().to_numpy()), copy=False)
    return pd.Series(column.to_numpy(), copy=False)


def _to_categorical(column: Any) -> Any:
    codes = np.full(len(column), -1, np.int32)
    if column.null_count() == len(column):
        return pd.Categorical.from_codes(codes, [])
    (labels,) = read_labels(column.drop_nulls().to_native(), "data")
    is_ordered = nw.is_ordered_categorical(column)
    levels = pd.Index(_declared_order(column) if is_ordered else sorted(labels.keys))
    present = ~column.is_null().to_numpy() if column.null_count() else slice(None)
    codes[present] = levels.get_indexer(labels.keys).astype(np.int32)[labels.codes]
    return pd.Categorical.from_codes(codes, levels, ordered=is_ordered, validate=False)


def _declared_order(column: Any) -> list[Any]:
    if column.dtype == nw.Enum:
        return list(column.dtype.categories)
    return list(column.to_native().unify_dictionaries().chunk(0).dictionary.to_pylist())


def as_numbers(column: Any) -> Any:
    """A Series or an array as numpy's numbers, with NaN for nulls, or None if it is not numbers."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        if isinstance(column, np.ma.MaskedArray):
            return np.ma.filled(column.astype(float), np.nan)
        return column.to_numpy() if isinstance(column, pd.Series) else np.asarray(column)
    column = pd.Series(column, copy=False)
    if dtype.kind in "fiub" or (
        not isinstance(dtype, pd.CategoricalDtype)
        and pd.api.types.infer_dtype(column) in frames.NUMERIC_OBJECTS
    ):
        # A narrow float stays so, since the rank rule allows for its rounding.
        stored = getattr(dtype, "numpy_dtype", float) if dtype.kind == "f" else float
        return column.to_numpy(stored, na_value=np.nan)
    return None
