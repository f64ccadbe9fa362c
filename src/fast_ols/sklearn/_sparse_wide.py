"""Sparse X with more columns than rows, in memory that grows with n² and not with n·p.

With A the weighted and centred X, the slopes are Aᵀ·(A·Aᵀ + ridge)⁺·y.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack, svd

from .._data.inputs import Data
from .._errors import RankWarning, warn
from .._options import Options
from .._types import Array
from ._sparse import spans

# Up to this size, or this many columns for each row, X made dense costs little beside the n × n
# matrices of any solver.
_FEW_CELLS = 1 << 19
_MOST_DENSE_ASPECT = 4
# A·Aᵀ in float64 keeps ten digits of the slopes up to this condition number of its own.
_MOST_CONDITION = 1e6
# Products that sum to less than this may have underflowed.
_LEAST_NORM = 1e-200
# The width of LAPACK's blocks of Householder reflectors.
_REFLECTORS = 64


def solve(data: Data, options: Options) -> tuple[Array, Array, int] | None:
    """The slopes, intercepts and rank; or None if X is better made dense and left to the core."""
    if data.rows * data.x.count <= _FEW_CELLS:
        return None
    problem = _Problem(data, options)
    solved = problem.through_products()
    if solved is None and data.x.count <= _MOST_DENSE_ASPECT * data.rows:
        return None
    slopes, rank = solved or problem.through_qr()
    if not options.ridge:
        warn(
            f"X has rank {rank + options.intercept:,} and {data.x.count:,} columns, with only "
            f"{problem.rows:,} rows. These are the slopes of least norm. Remove columns, or use "
            "Ridge.",
            RankWarning,
        )
    coef = np.zeros((data.x.count, slopes.shape[1]))
    coef[problem.used] = slopes
    return coef, problem.shares @ (problem.y - problem.X @ slopes) * options.intercept, rank


class _Problem:
    """The rows that have weight, and the columns that have entries."""

    def __init__(self, data: Data, options: Options) -> None:
        X, y, weights = data.blocks
        weights = np.ones(data.rows) if weights is None else weights
        kept, self.used = np.flatnonzero(weights), np.unique(X.indices)
        if not len(kept):
            raise ValueError("No rows are left to fit: every row has zero weight.")
        self.X, self.y = X[kept][:, self.used].astype(float), y.reshape(data.rows, -1)[kept]
        self.rows, self.options = len(kept), options
        self.roots, self.shares = np.sqrt(weights[kept])[:, None], weights[kept] / weights.sum()

    def centred(self, block: Array) -> Array:
        """Centres and weights the columns of a block, in place."""
        # The second round removes what the rounding of a large mean left behind. A matrix product
        # would set numpy's BLAS threads spinning against scipy's.
        for _ in range(2 * self.options.intercept):
            block -= np.einsum("i,ij->j", self.shares, block)
        block *= self.roots
        return block

    @np.errstate(over="ignore", invalid="ignore")
    def through_products(self) -> tuple[Array, int] | None:
        """From the sparse product X·Xᵀ, which is quick. None if it would lose digits."""
        intercept, ridge, roots = self.options.intercept, self.options.ridge, self.roots
        products = (self.X @ self.X.T).toarray()
        norm = np.max(roots * (np.abs(products) @ roots))
        if not _LEAST_NORM < norm < np.inf:
            return None
        products = self.centred(self.centred(products).T)
        # Centring leaves the direction √w singular, and no right-hand side has a part along it.
        unit = np.sqrt(self.shares)
        products += np.outer(unit, unit * norm * intercept)
        products[np.diag_indices(self.rows)] += ridge
        factor, failed = lapack.dpotrf(products, overwrite_a=True)
        if failed or lapack.dpocon(factor, norm)[0] * _MOST_CONDITION < 1:
            return None
        multipliers = roots * lapack.dpotrs(factor, self.centred(self.y.copy()))[0]
        multipliers -= np.outer(self.shares, multipliers.sum(axis=0) * intercept)
        return self.X.T @ multipliers, self.rows - intercept

    def through_qr(self) -> tuple[Array, int]:
        """From Aᵀ = Q·R. R is built a block of columns at a time, and Q is never needed."""
        X: Any = self.X.tocsc()
        parts = spans(X.shape[1], self.rows)
        triangle, width = np.zeros((self.rows, self.rows), order="F"), min(self.rows, _REFLECTORS)
        for part in parts:
            block = self.centred(X[:, part].toarray(order="C")).T
            triangle = lapack.dtpqrt(0, width, triangle, block, overwrite_a=1, overwrite_b=1)[0]
        _, values, vectors = svd(triangle, overwrite_a=True)
        # As numpy.linalg.matrix_rank decides.
        rank = int(np.count_nonzero(values > values[0] * self.rows * np.finfo(float).eps))
        slopes = np.zeros((X.shape[1], self.y.shape[1]))
        if rank:
            sizes = np.hypot(values[:rank], np.sqrt(self.options.ridge))[:, None]
            # Dividing by the sizes one at a time keeps their squares within float64's range.
            along = vectors[:rank] @ self.centred(self.y.copy()) / sizes * (sizes[0] / sizes)
            multipliers = vectors[:rank].T @ along
            for part in parts:
                slopes[part] = self.centred(X[:, part].toarray()).T @ multipliers / sizes[0]
        return slopes, rank
