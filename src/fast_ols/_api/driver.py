"""The steps of one fit, for rows in memory, in a stream or on Dask.

1. Sum the rows and solve.
2. Warn or refuse, if columns are dependent or digits are lost.
3. If the errors are robust, read the rows again for the covariance.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce

from .. import _core
from .._data.batch import Batch
from .._data.inputs import check_size
from .._data.levels import with_fitted_levels
from .._data.totals import Totals, refuse_mixed
from .._options import Options
from .._sources.same_rows import RowsChanged, SameRows
from .._sources.source import InMemory, Source
from .._stats import robust
from .._stats.covariance import Covariance
from .._stats.diagnosis import diagnose
from .._stats.estimate import Estimate
from .._stats.statistics import Statistics


def estimate_rows(source: Source, options: Options) -> Estimate:
    rows = checked(source, options)
    estimate = _solve(rows, options)
    diagnose(fit := Statistics(estimate))
    if not (options.robust and fit.has_errors):
        return estimate
    covariance = robust_covariance(estimate, rows)
    if robust.shows_rounding(fit, covariance):
        estimate = _solve(rows, options.extended)._replace(options=options)
        covariance = robust_covariance(estimate, rows)
    return estimate._replace(covariance=robust.warn_if_negative(covariance))


def estimate_totals(totals: Totals, options: Options) -> Estimate:
    """For rows that have been summed, and are gone."""
    estimate = Estimate(totals.moments.solve(options.settings), options, totals.layout)
    diagnose(Statistics(estimate))
    return estimate


def checked(source: Source, options: Options) -> InMemory | SameRows:
    """Refuses options that the source cannot serve, before any of it is read."""
    if isinstance(source, InMemory):
        batch = source.batch
        if batch.data.x.variables is None:
            return source
        return InMemory(batch._replace(data=with_fitted_levels(batch.data, options)))
    refuse_mixed(options)
    if options.robust and not source.is_repeatable:
        raise ValueError(
            "Robust and clustered errors read the source twice, but this one can be read only "
            "once. Pass a function that opens it anew, such as "
            "lambda: pandas.read_csv(path, chunksize=100_000)."
        )
    if options.cov == "HAC" and not source.is_ordered:
        raise ValueError(
            'cov="HAC" reads the rows in order, so it is not supported on Dask. Use '
            "fit_stream(lambda: (part.compute() for part in df.partitions), ...)."
        )
    return SameRows(source, options)


def robust_covariance(estimate: Estimate, rows: Source) -> Covariance:
    in_tasks = estimate._replace(options=rows.task_options(estimate.options))
    method = robust.choose(Statistics(in_tasks))
    return method.finish(rows.reduce(method.of_batch, method.merge, "Standard errors"))


def _solve(rows: InMemory | SameRows, options: Options) -> Estimate:
    if isinstance(rows, InMemory):
        data = rows.batch.data
        check_size(data.rows, data.x.count)
        with data.explaining():
            return Estimate(_core.fit(*data.blocks, options.settings), options, data.layout)
    solution = rows.totals.moments.solve(options.settings)
    if rows.is_repeatable and solution.rows and solution.rss_needs_rows():
        estimate = Estimate(solution, rows.task_options(options), rows.totals.layout)
        # A source of random rows may be read once, and so must not fail for want of these digits.
        with suppress(RowsChanged):
            residuals = rows.reduce(partial(_sum_residuals, estimate), _merge_moments, "Residuals")
            solution = solution.with_rss(residuals)
    return Estimate(solution, options, rows.totals.layout)


def _sum_residuals(estimate: Estimate, batch: Batch) -> _core.Moments:
    return estimate.solution.residual_moments(*batch.data.blocks, estimate.options.settings)


def _merge_moments(parts: Sequence[_core.Moments]) -> _core.Moments:
    return reduce(_core.Moments.merge, parts)
