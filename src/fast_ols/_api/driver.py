"""The steps of one fit, for rows in memory, in a stream or on Dask.

1. Find the absorbed effects in each column, if there are any.
2. Sum the rows and solve, in two stages if there are instruments.
3. Warn or refuse, if columns are dependent or digits are lost.
4. If the errors are robust, read the rows again for the covariance.
"""

from collections.abc import Callable
from functools import partial

from .._data.inputs import Data
from .._data.totals import Totals
from .._options import Options
from .._sources.source import InMemory, Source
from .._stats import robust
from .._stats.diagnosis import diagnose, warn_of_lost_rss
from .._stats.estimable import with_dependence
from .._stats.estimate import Estimate
from .._stats.statistics import Statistics
from . import absorb, two_stages
from .covariances import plan_reading, robust_covariance
from .rows import Rows, Solved, checked, solve_least_squares


def estimate_rows(
    source: Source,
    options: Options,
    *,
    absorbs: bool = False,
    instruments: tuple[int, int] | None = None,
    is_formula: bool = False,
) -> Estimate:
    """`absorbs` says that the batches have absorbed factors.

    With `instruments`, X holds so many exogenous columns, then so many instruments, and then the
    endogenous columns.
    """
    solve: Callable[[Rows, Options], Solved] = solve_least_squares
    row_options = options
    if absorbs:
        absorb.check_options(source, options)
    if instruments:
        row_options = two_stages.check_options(options)
        solve = partial(two_stages.solve, *instruments)
    rows = checked(source, row_options)
    absorber = absorb.Absorber(rows, options, solve) if absorbs else None
    solve = absorber.solve if absorber else solve
    reading = plan_reading(rows, options, has_read=absorbs)

    solved = solve(rows, options)
    diagnose(fit := Statistics(estimate := solved.estimate))
    if not rows.is_repeatable:
        warn_of_lost_rss(estimate.solution)
    is_coded = is_formula or estimate.layout.variables is not None
    if is_coded and estimate.solution.through_rows and isinstance(rows, InMemory) and not absorbs:
        estimate = with_dependence(estimate, rows.batch.data)
    if options.robust and fit.has_errors:
        covariance = robust_covariance(solved.scoring(options), solved.scored, reading)
        if covariance.shows_rounding:
            solved = solve(rows, options.extended)
            estimate = solved.estimate._replace(options=options)
            covariance = robust_covariance(
                solved.scoring(options), solved.scored, reading._replace(careful=True)
            )
        estimate = estimate._replace(covariance=covariance)
        robust.warn_of_gaps(Statistics(estimate))
    if absorber:
        estimate = absorber.with_dependences(estimate, solved)
    return solved.complete(estimate)


def estimate_totals(totals: Totals, options: Options, data: Data | None = None) -> Estimate:
    """Solves from the sums. If `data` has all their rows, an rss that lost digits is recomputed."""
    solution = totals.moments.solve(options.settings)
    estimate = Estimate(solution, options, totals.layout)
    diagnose(Statistics(estimate))
    if data is None:
        warn_of_lost_rss(solution)
    elif solution.rss_needs_rows():
        residuals = solution.residual_moments(*data.blocks, options.settings)
        return estimate._replace(solution=solution.with_rss(residuals))
    return estimate
