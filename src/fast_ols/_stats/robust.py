"""Robust and clustered covariances, each as a sum over batches, a merge and a finish."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np

from .. import _core
from .._data.batch import Batch
from .._errors import AccuracyWarning, warn
from .._types import Array
from .cluster_sums import ClusterSums
from .covariance import Covariance
from .statistics import Statistics

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
# The share of a standard error that the fit's own rounding may be, from float64 and float32 sums.
_MOST_ROUNDING, _MOST_SINGLE_ROUNDING = 3e-9, 1e-5
# These lie between the noises of extended (4e-28), float64 (2e-15) and float32 (1e-6) sums.
_LEAST_DOUBLE_NOISE, _LEAST_SINGLE_NOISE = 1e-20, 1e-10


class Method(Protocol):
    def of_batch(self, batch: Batch) -> Any: ...
    def merge(self, parts: Sequence[Any]) -> Any: ...
    def finish(self, total: Any) -> Covariance: ...


def choose(
    fit: Statistics, *, nested: int = 0, smaller_g: bool = False, corrected: bool = True
) -> Method:
    """The clustered factor leaves out `nested` parameters, and with `smaller_g` has one G for all
    its terms. Without `corrected` there is no small-sample factor."""
    if fit.estimate.options.clustered:
        return _Clustered(fit, (nested, smaller_g) if corrected else None)
    return _NeweyWest(fit) if fit.estimate.options.cov == "HAC" else _ByRow(fit, corrected)


class _ByRow:
    def __init__(self, fit: Statistics, corrected: bool) -> None:
        self._fit, self._corrected = fit, corrected and fit.estimate.options.cov == "HC1"

    def of_batch(self, batch: Batch) -> Covariance:
        power = _LEVERAGE_POWERS[str(self._fit.estimate.options.cov)]
        return Covariance.of(self._fit.basis.row_spread(*batch.data.blocks, power))

    def merge(self, parts: Sequence[Covariance]) -> Covariance:
        return reduce(operator.add, parts)

    def finish(self, total: Covariance) -> Covariance:
        fit = self._fit
        return total * (fit.n_obs / fit.df_resid) if self._corrected else total


class _NeweyWest:
    def __init__(self, fit: Statistics) -> None:
        self._lags = lags = int(fit.estimate.options.lags or 0)
        if lags >= fit.n_obs:
            raise ValueError(f"lags={lags} must be less than the number of rows, {fit.n_obs}.")
        self._window = _core.NeweyWest(fit.basis, lags)

    def of_batch(self, batch: Batch) -> bool:
        self._window.add(*batch.data.blocks)
        return True

    def merge(self, parts: Sequence[bool]) -> bool:
        return True

    def finish(self, total: bool) -> Covariance:
        return Covariance.of(self._window.finish()) * (1 / (self._lags + 1))


class _Clustered:
    def __init__(self, fit: Statistics, correction: tuple[int, bool] | None) -> None:
        self._fit, self._correction = fit, correction

    def of_batch(self, batch: Batch) -> list[ClusterSums]:
        return [ClusterSums.of(self._fit, batch.data, batch.clusters)]

    def merge(self, parts: Sequence[list[ClusterSums]]) -> list[ClusterSums]:
        first, *later = tables = [table for part in parts for table in part]
        # Merging at every batch would take time in proportion to batches × clusters.
        return [ClusterSums.merged(tables)] if sum(t.size for t in later) > first.size else tables

    def finish(self, total: list[ClusterSums]) -> Covariance:
        sums = [table.sums for table in ClusterSums.merged(total).tables]
        return _combine_clusters(self._fit, sums, None, self._correction)


def shows_rounding(fit: Statistics, spread: Covariance) -> bool:
    """Whether a small variance may show the rounding of the fit, which follows the largest ones.

    `squared_error` is that of each target's coefficients in the basis, where it matters.
    """
    solution = fit.estimate.solution
    if solution.noise < _LEAST_DOUBLE_NOISE:
        return False
    allowed = _MOST_ROUNDING if solution.noise < _LEAST_SINGLE_NOISE else _MOST_SINGLE_ROUNDING
    # A leak from other rows enters in full only where rows are added before they are squared.
    squared_allowed = allowed if fit.estimate.options.cov in _LEVERAGE_POWERS else allowed**2
    largest = np.diagonal(spread.meat, axis1=1, axis2=2).max(axis=1, initial=0)
    leaks = (
        largest * (solution.noise * solution.inverse_norm * (1 + 30 * bool(spread.clusters))) ** 2
    )
    errors = np.outer(leaks, np.square(fit.root).sum(axis=1))
    return bool((errors > squared_allowed * np.abs(spread.variances)).any())


def _combine_clusters(
    fit: Statistics,
    sums: Sequence[Array],
    lone: Covariance | None,
    correction: tuple[int, bool] | None,
) -> Covariance:
    spreads = [Covariance.of(fit.basis.cluster_spread(part)) for part in sums]
    counts = [int(np.count_nonzero(part[:, 0])) for part in sums]
    if lone is not None:
        spreads[-1] += lone
        counts[-1] += fit.estimate.solution.rows - int(sums[-1][:, 0].sum())
    if min(counts) < 2:
        raise ValueError("cluster has a single cluster. Clustered errors need two or more.")
    factors = [1.0] * len(counts)
    if correction is not None:
        nested, smaller_g = correction
        groups = [min(counts)] * len(counts) if smaller_g else counts
        factors = [g / (g - 1) * (fit.n_obs - 1) / (fit.df_resid + nested) for g in groups]
    first, *others = (
        spread * (sign * factor)
        for spread, factor, sign in zip(spreads, factors, (1, 1, -1), strict=False)
    )
    total = sum(others, first)
    return Covariance(total.meat, total.covariance, tuple(counts[:2]))


def warn_if_negative(spread: Covariance) -> Covariance:
    if len(spread.clusters) == 2 and (spread.variances < 0).any():
        warn(
            "Two-way clustering gave a negative variance, so that standard error is NaN. "
            "This happens with few clusters: try clustering one way.",
            AccuracyWarning,
        )
    return spread
