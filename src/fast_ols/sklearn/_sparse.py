"""Feeds a CSR matrix, held as `Data.x.blocks`, to the core: its entries, or dense blocks."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .. import _core
from .._data.inputs import Data, read, read_columns
from .._data.totals import Totals
from .._options import Options

_BLOCK_CELLS = 1 << 19
# Summing only the entries is quicker while a row has fewer than this share of the columns.
_MOST_DENSITY = 0.1


def with_arrays(data: Data, y: Any, weights: Any) -> Data:
    """Checks y and the weights, and holds them as arrays, whose rows can be sliced."""
    assert data.y is not None
    if min(data.rows, data.x.count) > _core.LARGEST_SIDE:
        raise ValueError(
            f"X has shape {data.x.blocks.shape}, but its rows or its columns must number at most "
            f"{_core.LARGEST_SIDE:,}. scikit-learn's iterative solvers suit a problem of this size."
        )
    Totals.of(data._replace(x=read_columns(np.broadcast_to(0.0, data.rows), "X")), Options())
    return Data(
        data.x,
        data.y._replace(blocks=np.asarray(y, dtype=float)),
        data.weights and data.weights._replace(blocks=np.asarray(weights, dtype=float).ravel()),
    )


def spans(length: int, width: int) -> list[slice]:
    """Each block is merged into width × width matrices, so a short one would save nothing."""
    step = max(_BLOCK_CELLS // width, 4 * width)
    return [slice(first, first + step) for first in range(0, length, step)]


def totals_of(data: Data, options: Options) -> Totals:
    X, y, weights = data.blocks
    is_thin = X.nnz < _MOST_DENSITY * data.rows * data.x.count
    if is_thin and X.has_canonical_format and data.x.count <= _core.LARGEST_SIDE:
        zeros, values = np.broadcast_to(np.zeros((), X.dtype), X.shape), np.asarray(X.data, float)
        entries = (X.indptr, X.indices, values)
        if moments := _core.accumulate_sparse(*entries, zeros, y, weights, options.settings):
            return Totals(moments, data.layout)
    # Sparse columns are often dependent within a block, so a try in float64 would be wasted.
    options = options.extended

    def of_rows(rows: slice) -> Totals:
        block = read(X[rows].toarray(), y[rows], None if weights is None else weights[rows])
        return Totals.of(block, options, rows.start)

    return Totals(reduce(add, map(of_rows, spans(*X.shape))).moments, data.layout)
