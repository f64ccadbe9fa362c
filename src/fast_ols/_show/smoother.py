"""A smooth curve through any number of points, to guide the eye."""

import numpy as np

from .._types import Array

_BINS = 256
_CURVE_POINTS = 64
# The share of the points that each local line is fitted to.
_SPAN = 0.5
# Enough rows to place the bins, and for a curve that is steady to a pixel.
_MOST_ROWS = 200_000


def smooth(x: Array, y: Array) -> tuple[Array, Array]:
    """Local lines with tricube weights, as in LOESS, through the means of bins of equal counts."""
    if len(x) > _MOST_ROWS:
        # Evenly spaced rows could fall in step with a panel's periods.
        rows = np.random.default_rng(0).integers(len(x), size=_MOST_ROWS)
        x, y = x[rows], y[rows]
    order = np.argsort(x)
    starts = np.unique(np.linspace(0, len(x), _BINS, endpoint=False).astype(int))
    counts = np.diff(starts, append=len(x))
    centres, means = (np.add.reduceat(values[order], starts) / counts for values in (x, y))
    grid = np.unique(np.quantile(centres, np.linspace(0, 1, _CURVE_POINTS), method="nearest"))

    gaps = centres - grid[:, None]
    reach = np.quantile(np.abs(gaps), _SPAN, axis=1, keepdims=True)
    gaps = np.divide(gaps, reach, out=np.sign(gaps), where=reach > 0)
    weights = counts * (1 - np.minimum(np.abs(gaps), 1) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    middle = (weights * gaps).sum(axis=1)
    gaps -= middle[:, None]
    spread = (weights * gaps**2).sum(axis=1)
    # Where all the weight is on one value of x, as for a category, the line is flat.
    slopes = np.divide((weights * gaps) @ means, spread, out=0 * spread, where=spread > 1e-12)
    return grid, weights @ means - slopes * middle
