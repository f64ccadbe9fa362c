"""Feeds a CSR matrix, held as `Data.x.blocks`, to the solvers in dense blocks of bounded size."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from . import _core
from ._errors import RankWarning, warn
from ._inputs import Data, read, read_columns
from ._options import Options
from ._totals import Totals
from ._types import Array

_BLOCK_CELLS = 1 << 19
# Up to this many columns for each row, X made dense is no larger than the solver's own matrices.
_MOST_DENSE_ASPECT = 8
# The width of LAPACK's blocks of Householder reflectors.
_REFLECTORS = 64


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


def _spans(length: int, width: int) -> list[slice]:
    """Each block is merged into a width × width matrix, so a shorter one would save nothing."""
    step = max(_BLOCK_CELLS // width, width)
    return [slice(first, first + step) for first in range(0, length, step)]


def totals_of(data: Data, options: Options) -> Totals:
    X, y, weights = data.blocks

    def of_rows(rows: slice) -> Totals:
        block = read(X[rows].toarray(), y[rows], None if weights is None else weights[rows])
        return Totals.of(block, options, rows.start)

    return Totals(reduce(add, map(of_rows, _spans(*X.shape))).moments, data.layout)


def is_very_wide(data: Data) -> bool:
    return data.x.count > max(_MOST_DENSE_ASPECT * data.rows, _BLOCK_CELLS // data.rows)


def solve_very_wide(data: Data, options: Options) -> tuple[Array, Array, int]:
    """The slopes, intercepts and rank, in memory that grows with n² and not with n·p.

    With A the weighted and centred X, and Aᵀ = Q·R, the slopes are Aᵀ·(RᵀR + ridge)⁺·y.
    R is built a block of columns at a time, and Q is never needed.
    """
    from scipy.linalg import get_lapack_funcs, svd

    X, y, weights = data.blocks
    weights = np.ones(data.rows) if weights is None else weights
    kept, used = np.flatnonzero(weights), np.unique(X.indices)
    if not len(kept):
        raise ValueError("No rows are left to fit: every row has zero weight.")
    X, y, weights = X[kept][:, used].tocsc(), y.reshape(data.rows, -1)[kept], weights[kept]
    rows, roots, shares = len(kept), np.sqrt(weights)[:, None], weights / weights.sum()

    def centred(block: Any) -> Any:
        block = block.astype(float)
        # The second round removes what the rounding of a large mean left behind. A matrix product
        # would set numpy's BLAS threads spinning against scipy's.
        for _ in range(2 * options.intercept):
            block -= np.einsum("i,ij->j", shares, block)
        return block * roots

    spans, triangle = _spans(len(used), rows), np.zeros((rows, rows), order="F")
    append_rows = get_lapack_funcs("tpqrt", dtype=float)
    for span in spans:
        block = centred(X[:, span].toarray(order="C")).T
        triangle = append_rows(0, min(rows, _REFLECTORS), triangle, block, True, True)[0]
    _, values, vectors = svd(triangle, overwrite_a=True)
    # As numpy.linalg.matrix_rank decides.
    rank = np.count_nonzero(values > values[0] * rows * np.finfo(float).eps)
    sizes, vectors = np.hypot(values[:rank], np.sqrt(options.ridge))[:, None], vectors[:rank]

    # Dividing by the sizes one at a time keeps their squares within float64's range.
    multipliers = vectors.T @ (vectors @ centred(y) / sizes * (sizes[:1].sum() / sizes))
    coef = np.zeros((data.x.count, y.shape[1]))
    for span in spans if rank else ():
        coef[used[span]] = centred(X[:, span].toarray()).T @ multipliers / sizes[0]
    if not options.ridge:
        warn(
            f"X has rank {rank + options.intercept:,} and {data.x.count:,} columns, with only "
            f"{rows:,} rows. These are the slopes of least norm. Remove columns, or use Ridge.",
            RankWarning,
        )
    return coef, shares @ (y - X @ coef[used]) * options.intercept, int(rank)
