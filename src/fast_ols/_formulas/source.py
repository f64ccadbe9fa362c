"""The columns of a formula's data, each as a pandas Series, which is what transforms expect."""

from collections.abc import Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .. import _core
from .._data import frames
from .._data.inputs import refuse_dask
from .._data.numbers import numbers_of
from .._data.stored_index import index_names, stored_index
from .._errors import listed
from . import categories

_MOST_COLUMNS_GIVEN = 16  # A longer list holds a label for each row.
_LABELS = (nw.String, nw.Categorical, nw.Enum)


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
        self.library = self._frame.implementation.value if not self._is_pandas else "pandas"
        self.stored_index = stored_index(self.names, data)
        self._columns: dict[str, Any] = {}
        self._series: dict[str, Any] = {}

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def is_in_index(self, name: str) -> bool:
        """Whether a pandas index has this name. It is read like a column, but is no part of `.`."""
        return self._is_pandas and name in index_names(self._frame)

    def _column(self, name: str) -> Any:
        if name not in self:
            if self.is_in_index(name):
                return pd.Series(self.index.get_level_values(name), self.index)
            others = f"Its columns are {listed(self.names)}" if self.names else "It has no columns"
            raise ValueError(f"The data lacks the column {name!r}. {others}.")
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise ValueError(f"The data has two columns named {name!r}. Rename one.")
        if name not in self._columns:
            key, frame = self._keys[name], self._frame
            self._columns[name] = frame[key] if self._is_pandas else frame.get_column(key)
        return self._columns[name]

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
            return [self._with_name(item) for item in value]
        return self._with_name(value)

    def _with_name(self, value: Any) -> Any:
        if isinstance(value, str) and self.library == "pyarrow":  # Only its tables have names.
            return self._column(value).to_frame().to_native()
        return self.named(value)

    def columns_among(self, values: Iterable[Any]) -> list[str]:
        """The names of those that are the data's own columns, as data["w"] is."""
        found = []
        for value in values:
            if isinstance(value, list | tuple) or frames.is_frame(value):
                parts = (
                    [value[key] for key in nw.from_native(value).columns]
                    if frames.is_frame(value)
                    else value[:_MOST_COLUMNS_GIVEN]
                )
                found += self.columns_among(parts)
            elif (name := frames.name_of(value)) in self:
                own = self.named(name)
                found += [str(name)] if type(own) is type(value) and own.equals(value) else []
        return found

    def series(self, name: str, *, plain_text: bool = False) -> Any:
        """Text may come as a Categorical, which is quicker, unless `plain_text` is set."""
        if name not in self._series:
            column = self._column(name)
            self._series[name] = _plain(column) if self._is_pandas else _to_pandas(column)
        if plain_text and not self._is_pandas and self._column(name).dtype == nw.String:
            return self._series[name].astype(object)
        return self._series[name]

    def codes(self, name: str) -> categories.Codes | None:
        """Those of a polars or pyarrow column of labels, which then need not be converted."""
        if self._is_pandas or name not in self or self._column(name).dtype not in _LABELS:
            return None
        return categories.of_arrow(self._column(name).to_native())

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
    labels = categories.to_categorical(categories.of_arrow(column.array.__arrow_array__()))
    return pd.Series(labels, column.index, copy=False)


def _to_pandas(column: Any) -> Any:
    if column.dtype in (nw.Int128, nw.UInt128):
        return pd.Series(column.to_list(), dtype=object)
    dtype = column.dtype
    if dtype in _LABELS:
        found = categories.of_arrow(column.to_native())
        return pd.Series(categories.to_categorical(found), copy=False)
    if dtype.is_decimal() or not (dtype.is_numeric() or dtype == nw.Boolean):
        if (pieces := numbers_of(column.to_native())) is not None:
            return pd.Series(_core.to_floats([pieces])[:, 0], copy=False)
        return column.to_pandas()
    if not dtype.is_float() and column.null_count():
        kind = pd.arrays.BooleanArray if dtype == nw.Boolean else pd.arrays.IntegerArray
        filled = column.fill_null(False if dtype == nw.Boolean else 0)
        return pd.Series(kind(filled.to_numpy(), column.is_null().to_numpy()), copy=False)
    return pd.Series(column.to_numpy(), copy=False)


def as_numbers(column: Any) -> Any:
    """A Series or an array as numpy's numbers, with NaN for nulls, or None if it is not numbers."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        if isinstance(column, np.ma.MaskedArray):
            return np.ma.filled(column.astype(float), np.nan)
        return column.to_numpy() if isinstance(column, pd.Series) else np.asarray(column)
    if dtype.kind in "fiub":
        # A narrow float stays so, since the rank rule allows for its rounding.
        stored = getattr(dtype, "numpy_dtype", float) if dtype.kind == "f" else float
        return pd.Series(column, copy=False).to_numpy(stored, na_value=np.nan)
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype):
        return None
    pieces = numbers_of(pd.Series(column, copy=False))
    return None if pieces is None else _core.to_floats([pieces])[:, 0]
