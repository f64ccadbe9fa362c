"""The rows of a fit as the driver reads them: checked, perhaps changed on the way, and solved."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeAlias

from .. import _core
from .._data.batch import Batch
from .._data.inputs import check_size
from .._data.levels import with_fitted_levels
from .._data.totals import Totals, refuse_mixed
from .._lazy import lazy
from .._options import Options
from .._sources.same_rows import RowsChanged, SameRows
from .._sources.source import InMemory, Part, Source
from .._stats.estimate import Estimate

Rows: TypeAlias = "InMemory | SameRows | Changed"


class Solved(NamedTuple):
    estimate: Estimate
    scored: Rows  # whose residuals and features make the scores
    # Each solution that the estimate rests on, its own first, with the places of its features and
    # targets among the rows' columns.
    solutions: list[tuple[_core.Solution, list[int]]]
    # Adds what needs the finished estimate.
    complete: Callable[[Estimate], Estimate] = lambda estimate: estimate

    def scoring(self, options: Options) -> Estimate:
        """The estimate for `scored`. With effects, the model's own level has more digits."""
        estimate = self.estimate._replace(options=options)
        if estimate.absorbed is None:
            return estimate
        own = _core.with_absorbed(self.solutions[0][0], estimate.solution)
        return estimate._replace(solution=own)


def checked(source: Source, options: Options) -> InMemory | SameRows:
    """Refuses options that the source cannot serve, before any of it is read."""
    if isinstance(source, InMemory):
        batch = source.batch
        if batch.data.x.variables is None:
            return source
        return InMemory(batch._replace(data=with_fitted_levels(batch.data, options)))
    refuse_mixed(options)
    if options.robust:
        require_repeatable(source, "Robust and clustered errors read the source twice")
    if options.cov == "HAC" and not (options.timed or source.is_ordered):
        raise ValueError(
            'cov="HAC" reads the rows in order, so on Dask it needs times=. Or use '
            "fit_stream(lambda: (part.compute() for part in df.partitions), ...)."
        )
    return SameRows(source, options)


def require_repeatable(source: Source, reason: str) -> None:
    if not source.is_repeatable:
        raise ValueError(
            f"{reason}, but this one can be read only once. Pass a function that opens it anew, "
            "such as lambda: pandas.read_csv(path, chunksize=100_000)."
        )


def changed(rows: Rows, change: Callable[[Batch], Batch], options: Options) -> Rows:
    """`change` may be sent to other processes."""
    return (
        InMemory(change(rows.batch))
        if isinstance(rows, InMemory)
        else Changed(rows, change, options)
    )


class Changed:
    """A source whose batches pass through a function."""

    def __init__(
        self, rows: "SameRows | Changed", change: Callable[[Batch], Batch], options: Options
    ) -> None:
        self._rows, self._change, self._options = rows, change, rows.task_options(options)
        self.is_repeatable: bool = rows.is_repeatable
        self.is_ordered: bool = rows.is_ordered

    def task_options(self, options: Options) -> Options:
        return self._rows.task_options(options)

    def no_rows(self) -> str:
        return self._rows.no_rows()

    def with_positions(self) -> Self:
        self._rows.with_positions()
        return self

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part:
        return self._rows.reduce(partial(_after, self._change, of_batch), merge, title)

    @lazy
    def totals(self) -> Totals:
        """Sums in extended precision at once, since a retry would take another read."""
        return self.reduce(partial(_totals, self._options.extended), _add, "Fitting")


def _after(change: Callable[[Batch], Batch], of_batch: Callable[[Batch], Any], batch: Batch) -> Any:
    return of_batch(change(batch))


def _totals(options: Options, batch: Batch) -> Totals:
    return Totals.of(batch.data, options, batch.first_row)


def _add(parts: Sequence[Totals]) -> Totals:
    return reduce(operator.add, parts)


def solve_least_squares(rows: Rows, options: Options) -> Solved:
    if isinstance(rows, InMemory):
        data = rows.batch.data
        check_size(data.rows, data.x.count)
        with data.explaining():
            solution, layout = _core.fit(*data.blocks, options.settings), data.layout
    else:
        solution, layout = rows.totals.moments.solve(options.settings), rows.totals.layout
        if rows.is_repeatable and solution.rows and solution.rss_needs_rows():
            in_tasks = Estimate(solution, rows.task_options(options), layout)
            # If the second read gives other rows, keep the rss from the moments: the fit itself
            # needed only one read.
            with suppress(RowsChanged):
                sums = rows.reduce(partial(_sum_residuals, in_tasks), _merge_moments, "Residuals")
                solution = solution.with_rss(sums)
    places = list(range(solution.features + solution.targets))
    return Solved(Estimate(solution, options, layout), rows, [(solution, places)])


def _sum_residuals(estimate: Estimate, batch: Batch) -> _core.Moments:
    return estimate.solution.residual_moments(*batch.data.blocks, estimate.options.settings)


def _merge_moments(parts: Sequence[_core.Moments]) -> _core.Moments:
    return reduce(_core.Moments.merge, parts)
