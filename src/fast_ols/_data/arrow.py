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
