"""Reads the rows for robust covariances."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._data.batch import Batch
from .._options import Options
from .._sources.source import InMemory, Source
from .._stats import robust
from .._stats.covariance import Covariance
from .._stats.estimate import Estimate
from .._stats.shared_pairs import SharedPairs, marks_of, merge_marks
from .._stats.statistics import Statistics


def plan_reading(rows: Source, options: Options, *, has_read: bool = False) -> robust.Reading:
    """With clusters this looks at the labels, as part of the first read unless that `has_read`."""
    is_whole = isinstance(rows, InMemory)
    if not options.clustered or (has_read and not is_whole):
        return robust.Reading(is_whole=is_whole)
    marks = rows.reduce(partial(marks_of, is_whole), merge_marks, "Fitting")
    return robust.Reading(is_whole=is_whole, pairs=SharedPairs.of(marks or [], is_whole))


def choose_method(
    estimate: Estimate, rows: Source, reading: robust.Reading, *, corrected: bool = True
) -> robust.Method:
    """Without `corrected`, the covariance has no small-sample correction."""
    effects, options = estimate.absorbed, rows.task_options(estimate.options)
    conventions = robust.Conventions(
        corrected, effects.nested if effects else 0, effects is not None
    )
    fit = Statistics(Estimate(estimate.solution, options, estimate.layout))
    return robust.choose(fit, conventions, reading)


def robust_covariance(estimate: Estimate, rows: Source, reading: robust.Reading) -> Covariance:
    method = choose_method(estimate, rows, reading)
    return method.finish(rows.reduce(method.of_batch, method.merge, "Standard errors"))


def sum_together(
    jobs: Sequence[tuple[robust.Method, Callable[[Batch], Batch]]], rows: Source, title: str
) -> list[Any]:
    """One read for several methods, each of which sees the batches through its own function."""
    methods = [method for method, _ in jobs]
    totals = rows.reduce(partial(_of_batch, jobs), partial(_merge, methods), title)
    return [method.finish(total) for method, total in zip(methods, totals or (), strict=True)]


def _of_batch(jobs: Sequence[Any], batch: Batch) -> list[Any]:
    return [method.of_batch(change(batch)) for method, change in jobs]


def _merge(methods: Sequence[robust.Method], parts: Sequence[list[Any]]) -> list[Any]:
    return [method.merge([part[j] for part in parts]) for j, method in enumerate(methods)]
