"""Reads the rows for robust covariances."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._data.batch import Batch
from .._sources.source import Source
from .._stats import robust
from .._stats.estimate import Estimate
from .._stats.statistics import Statistics


def choose_method(estimate: Estimate, rows: Source, *, corrected: bool = True) -> robust.Method:
    """Without `corrected`, the covariance has no small-sample factor."""
    effects, options = estimate.absorbed, rows.task_options(estimate.options)
    return robust.choose(
        Statistics(Estimate(estimate.solution, options, estimate.layout)),
        nested=effects.nested if effects else 0,
        smaller_g=effects is not None,
        corrected=corrected,
    )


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
