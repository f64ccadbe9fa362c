"""Robust and clustered covariances: the core's second pass, and its small-sample factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._data.inputs import Data, check_aligned
from .._data.labels import Labels, combine, read_labels
from .._errors import AccuracyWarning, warn
from .._types import Array

if TYPE_CHECKING:
    from .._results.fit import Fit

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# The share of a standard error that the fit's own rounding may be, from float64 and float32 sums.
_MOST_ROUNDING, _MOST_SINGLE_ROUNDING = 3e-9, 1e-5
# These lie between the noises of extended (4e-28), float64 (2e-15) and float32 (1e-6) sums.
_LEAST_DOUBLE_NOISE, _LEAST_SINGLE_NOISE = 1e-20, 1e-10


@dataclass(frozen=True)
class Spread:
    """A covariance for each target, in the core's scale. Those of separate rows add up."""

    meat: Array  # (k, rank, rank), in the fit's orthonormal basis
    covariance: Array  # (k, 1 + p, 1 + p)
    clusters: tuple[int, ...] = ()

    @classmethod
    def of(cls, pairs: Sequence[tuple[Array, Array]]) -> "Spread":
        return cls(np.stack([pair[0] for pair in pairs]), np.stack([pair[1] for pair in pairs]))

    @property
    def variances(self) -> Array:
        return np.diagonal(self.covariance, axis1=1, axis2=2)

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.meat + other.meat, self.covariance + other.covariance)

    def __mul__(self, factor: float) -> "Spread":
        return Spread(self.meat * factor, self.covariance * factor)


def read_clusters(cluster: Any, data: Data, first_row: int = 0) -> list[Labels]:
    columns = read_labels(cluster, "cluster", first_row)
    if not 1 <= len(columns) <= 2:
        raise ValueError(f"cluster has {len(columns)} columns of labels, but may have one or two.")
    for labels in columns:
        check_aligned({**data.named(), "cluster": labels})
    return columns


def second_pass(fit: "Fit", data: Data, clusters: Sequence[Labels]) -> Spread | None:
    """The covariance that the fit's options ask for, from rows that are all at hand.

    None if it needs a fit in extended precision.
    """
    error = np.zeros(1)
    if clusters:
        spread, error = _clustered(fit, data, clusters)
    elif fit._options.cov == "HAC":
        window = start_window(fit)
        window.add(*data.blocks)
        spread = finish_window(fit, window)
    else:
        spread = finish_rows(fit, row_spread(fit, data))
    return None if _shows_rounding(fit, spread, error) else _warn_if_negative(spread)


def _shows_rounding(fit: "Fit", spread: Spread, squared_error: Array) -> bool:
    """Whether a small variance may show the rounding of the fit, which follows the largest ones.

    `squared_error` is that of each target's coefficients in the basis, where it matters.
    """
    solution = fit._solution
    if solution.noise < _LEAST_DOUBLE_NOISE:
        return False
    allowed = _MOST_ROUNDING if solution.noise < _LEAST_SINGLE_NOISE else _MOST_SINGLE_ROUNDING
    # A leak from other rows enters in full only where rows are added before they are squared.
    squared_allowed = allowed if fit._options.cov in _LEVERAGE_POWERS else allowed**2
    largest = np.diagonal(spread.meat, axis1=1, axis2=2).max(axis=1, initial=0)
    leaks = squared_error + largest * (solution.noise * solution.inverse_norm) ** 2
    errors = np.outer(leaks, np.square(fit._root).sum(axis=1))
    return bool((errors > squared_allowed * np.abs(spread.variances)).any())


def row_spread(fit: "Fit", data: Data) -> Spread:
    """These rows' part of HC0 to HC3. Add up the parts, and pass them to `finish_rows`."""
    return Spread.of(fit._basis.row_spread(*data.blocks, _LEVERAGE_POWERS[str(fit._options.cov)]))


def finish_rows(fit: "Fit", spread: Spread) -> Spread:
    return spread * (fit.n_obs / fit.df_resid) if fit._options.cov == "HC1" else spread


def start_window(fit: "Fit") -> _core.NeweyWest:
    """Add the rows to this in time order, and pass it to `finish_window`."""
    lags = int(fit._options.lags or 0)
    if lags >= fit.n_obs:
        raise ValueError(f"lags={lags} must be less than the number of rows, {fit.n_obs}.")
    return _core.NeweyWest(fit._basis, lags)


def finish_window(fit: "Fit", window: _core.NeweyWest) -> Spread:
    return Spread.of(window.finish()) * (1 / (int(fit._options.lags or 0) + 1))


def _clustered(fit: "Fit", data: Data, clusters: Sequence[Labels]) -> tuple[Spread, Array]:
    codes = [(labels.codes, len(labels.keys)) for labels in clusters]
    if len(clusters) == 2:
        codes.append(_shared_pairs(*clusters))
    sums, lone = fit._basis.cluster_sums(*data.blocks, codes)
    spread = _combine_clusters(fit, sums, Spread.of(lone) if len(clusters) == 2 else None)
    # An exact fit's scores add up to zero, so their total is its error.
    totals = sums[0][:, 1:].sum(axis=0).reshape(len(spread.meat), -1)
    return spread, np.square(totals).sum(axis=1)


def _shared_pairs(first: Labels, second: Labels) -> tuple[Any, int]:
    """Codes for the pairs of labels that several rows have, or else -1, and their count."""
    # In a panel most pairs of labels have one row, and a sum for each would be a copy of X.
    pairs = combine(first, second).codes
    is_shared = np.bincount(pairs) > 1
    renumbered = np.where(is_shared, np.cumsum(is_shared, dtype=np.int32) - 1, np.int32(-1))
    return renumbered[pairs], int(is_shared.sum())


def finish_clusters(fit: "Fit", sums: Sequence[Array], lone: Spread | None = None) -> Spread:
    """From the core's sums for one clustering, or for two and then their pairs.

    `lone` covers the rows that are in no sum of the pairs, each a cluster of its own.
    """
    return _warn_if_negative(_combine_clusters(fit, sums, lone))


def _combine_clusters(fit: "Fit", sums: Sequence[Array], lone: Spread | None) -> Spread:
    spreads = [Spread.of(fit._basis.cluster_spread(part)) for part in sums]
    counts = [int(np.count_nonzero(part[:, 0])) for part in sums]
    if lone is not None:
        spreads[-1] += lone
        counts[-1] += fit._solution.rows - int(sums[-1][:, 0].sum())
    if min(counts) < 2:
        raise ValueError("cluster has a single cluster. Clustered errors need two or more.")
    first, *others = (
        spread * (sign * count / (count - 1) * (fit.n_obs - 1) / fit.df_resid)
        for spread, count, sign in zip(spreads, counts, (1, 1, -1), strict=False)
    )
    total = sum(others, first)
    return Spread(total.meat, total.covariance, tuple(counts[:2]))


def _warn_if_negative(spread: Spread) -> Spread:
    if len(spread.clusters) == 2 and (spread.variances < 0).any():
        warn(
            "Two-way clustering gave a negative variance, so that standard error is NaN. "
            "This happens with few clusters: try clustering one way.",
            AccuracyWarning,
        )
    return spread
