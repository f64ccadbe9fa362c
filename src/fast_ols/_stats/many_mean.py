"""Fama and MacBeth's estimate: the mean of each coefficient over many fits."""

import numpy as np

from .. import _core
from .._data.keys import count_groups
from .._errors import counted
from .._options import Options, check_integer
from .._types import Array
from .estimate import Estimate
from .given import given_estimate
from .many_estimates import ManyEstimates


def _determined(fits: ManyEstimates, column: slice | None) -> Array:
    """The estimates, with NaN for those that are one choice among many."""
    estimates = fits.estimates(column)
    if fits.rows.hides_undetermined or fits.options.penalised:
        return estimates
    is_dependent = fits.rank < fits.shape[0] + fits.options.intercept
    return np.where((is_dependent & np.isnan(fits.errors(column)).T).T, np.nan, estimates)


def _in_time_order(fits: ManyEstimates, paths: Array) -> Array:
    """Keys are sorted by value, but lags must follow an ordered categorical, such as of months."""
    columns = list(fits.rows.keys.values()) if fits.rows.kind == "groups" else []
    declared = [column.declared_ranks() for column in columns]
    if all(ranks is None for ranks in declared):
        return paths
    ranks = [
        np.unique(column.values, return_inverse=True)[1] if own is None else own
        for column, own in zip(columns, declared, strict=True)
    ]
    return paths[np.lexsort(ranks[::-1])]


def mean_of_fits(fits: ManyEstimates, lags: int | None) -> Estimate:
    if lags is not None:
        check_integer("lags", lags, 0)
    if fits.rows.kind == "rolling":
        if count_groups(fits.rows.keys) > 1:
            raise ValueError(
                "The windows of several groups are not one series of fits, so they have no such "
                "mean. Fit each date with fit_groups, or roll over one group."
            )
        if lags is None:
            raise ValueError(
                "Rolling windows overlap, so their mean needs lags=. Give at least the number of "
                "rows in a window."
            )
    paths = np.concatenate([_determined(fits, None)[:, None], _determined(fits, slice(None))], 1)
    if not fits.options.intercept:
        paths[:, 0] = np.nan
    used = int(np.count_nonzero(~np.isnan(paths).all(axis=(1, 2))))
    if not used:
        raise ValueError("Every fit is NaN, so there is nothing to average.")
    if lags and lags >= used:
        raise ValueError(f"lags={lags} must be less than the number of fits, {used:,}.")
    if lags:
        paths = _in_time_order(fits, paths)
    by_target = [
        _core.mean_of_fits(np.ascontiguousarray(own), int(lags or 0), fits.options.settings)
        for own in paths.T
    ]
    means, counts, covariance = map(np.stack, zip(*by_target, strict=True))
    parameters = means[..., 0].T
    if not fits.options.intercept:
        parameters[0] = 0
    # The fits' weights and penalties are no part of the mean.
    options = Options(
        intercept=fits.options.intercept, missing=fits.options.missing, threads=fits.options.threads
    )
    label = f"Fama-MacBeth, {counted(lags, 'lag')}" if lags else "Fama-MacBeth"
    freedoms = np.maximum(counts.T - 1.0, 0)
    return given_estimate(
        parameters, covariance, freedoms, used, fits.layout, options, label, fits.design
    )
