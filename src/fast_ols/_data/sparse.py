"""Sparse matrices and sparse pandas columns, as blocks for the core."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core


def is_sparse_matrix(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def matrix_block(matrix: Any) -> Any:
    """Compressed rows are read where they lie. Any other format is converted to them."""
    rows = matrix.tocsr()
    if rows.shape[1] > rows.shape[0] and not rows.has_sorted_indices:
        rows = rows.sorted_indices()  # Wide data may be read a few columns at a time.
    is_narrow = rows.indptr.dtype == rows.indices.dtype == np.int32
    make = _core.CompressedRows32 if is_narrow else _core.CompressedRows64
    return make(rows.indptr, rows.indices, rows.data, rows.shape[1])


def columns_block(arrays: Sequence[Any]) -> Any:
    """Of pandas' sparse arrays of one type, whose fill value is zero."""
    from scipy.sparse import csc_array

    values = np.concatenate([array.sp_values for array in arrays])
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    starts = np.cumsum([0, *(array.npoints for array in arrays)])
    return matrix_block(csc_array((values, rows, starts), (len(arrays[0]), len(arrays))))
