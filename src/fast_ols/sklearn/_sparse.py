"""Feeds a CSR matrix, held as `Data.x.blocks`, to the core: its entries, or dense blocks."""

from typing import Any

import numpy as np

from .. import _core
from .._data.inputs import Data, read_columns
from .._data.totals import Totals
from .._options import Options

_BLOCK_CELLS = 1 << 19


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
    return Totals.of(data._replace(x=read_columns(data.x.blocks, "X")), options)
