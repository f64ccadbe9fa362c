"""Views of the numbers in a column that offers Arrow's C stream interface."""

import sys
from typing import Any

import numpy as np

from .. import _core

# Type codes of the Arrow C data interface.
_TYPES = {
    "c": "i1", "C": "u1", "s": "i2", "S": "u2", "i": "i4", "I": "u4", "l": "i8", "L": "u8",
    "e": "f2", "f": "f4", "g": "f8", "b": "?",
}  # fmt: skip
_DTYPES = {code: np.dtype(name) for code, name in _TYPES.items()}


def arrow_pieces(column: Any) -> list[Any] | None:
    """A polars or pyarrow column's pieces where they lie, or None if not plain numbers."""
    pa = sys.modules.get("pyarrow")
    if pa and isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    pieces = _core.read_arrow(column.__arrow_c_stream__(), _DTYPES)
    return None if pieces is None else pieces or [np.empty(0)]


def encodable(column: Any) -> Any:
    """A pandas or pyarrow column with short decimals widened, since Arrow cannot encode those."""
    dtype = getattr(column, "dtype", None)
    stored: Any = (
        getattr(column, "type", None) if dtype is None else getattr(dtype, "pyarrow_dtype", None)
    )
    if not str(stored).startswith(("decimal32", "decimal64")):
        return column
    import pyarrow as pa

    wide = pa.decimal128(stored.precision, stored.scale)
    return column.cast(wide) if dtype is None else column.astype(type(dtype)(wide))
