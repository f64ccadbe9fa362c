"""The numbers in one column of a pandas, polars or pyarrow frame."""

import numbers
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from .arrow import arrow_pieces
from .pandas_internals import masked_piece


def numbers_of(column: Any) -> list[Any] | None:
    """A column's pieces, converted if need be. None if it is not numbers."""
    pd, pl = sys.modules.get("pandas"), sys.modules.get("polars")
    if pd and isinstance(column, pd.Series):
        return _pandas_numbers(pd, column)
    if not (pl and isinstance(column, pl.Series)):
        return _pyarrow_numbers(column)
    dtype = column.dtype
    if dtype.is_float():
        return arrow_pieces(column)
    if dtype.is_decimal() or (dtype.is_integer() and str(dtype).endswith("128")):
        # Through text, as a cast would divide by the scale after rounding.
        return arrow_pieces(column.cast(pl.String).cast(pl.Float64))
    if dtype.is_integer() or dtype == pl.Boolean:
        return arrow_pieces(column)
    if dtype == pl.Object:
        return _object_numbers(column.to_numpy(), (None,))
    # Any other extension type, such as a pandas period, only stores its values as numbers.
    is_flag = hasattr(dtype, "ext_name") and dtype.ext_name() == "arrow.bool8"
    return arrow_pieces(column.ext.storage() != 0) if is_flag else None


def _pyarrow_numbers(column: Any) -> list[Any] | None:
    import pyarrow as pa

    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        is_flag = kind.extension_name == "arrow.bool8"
        return arrow_pieces(column.cast(pa.int8()).cast(pa.bool_())) if is_flag else None
    if pa.types.is_decimal(kind):
        # Through text, as a cast would not round correctly.
        return arrow_pieces(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        return _pyarrow_numbers(pc.run_end_decode(column))
    return arrow_pieces(column)


def _pandas_numbers(pd: Any, column: Any) -> list[Any] | None:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O":
            return _object_numbers(column.values, (None, pd.NA))
        return [column.values] if dtype.kind in "fiub" else None
    values = column.array
    if isinstance(
        values, pd.arrays.FloatingArray | pd.arrays.IntegerArray | pd.arrays.BooleanArray
    ):
        return [masked_piece(values)]
    if isinstance(values, pd.arrays.SparseArray) and dtype.subtype.kind in "fiubO":
        # The fill value need not be one that the other values' type can hold.
        dense = np.asarray(
            values, dtype.subtype if dtype.subtype.kind == "f" and not values.isna().any() else None
        )
        return _object_numbers(dense, (None, pd.NA)) if dense.dtype.kind == "O" else [dense]
    if isinstance(dtype, pd.ArrowDtype):
        return _pyarrow_numbers(values.__arrow_array__())
    return None


def _object_numbers(values: Any, nulls: tuple[Any, ...]) -> list[Any] | None:
    """Python's numbers of any kinds, as database drivers give them."""
    kinds, null_kinds = set(map(type, values)), set(map(type, nulls))
    if np.timedelta64 in kinds or not all(
        issubclass(kind, numbers.Real | Decimal | np.bool_) for kind in kinds - null_kinds
    ):
        return None
    if kinds & null_kinds:
        values = np.array([np.nan if type(one) in null_kinds else one for one in values], object)
    return [values.astype(np.float32 if kinds - null_kinds == {np.float32} else np.float64)]
