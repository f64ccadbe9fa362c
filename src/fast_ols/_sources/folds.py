"""Sums the rows of any source by fold, in one pass."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .. import _core
from .._data.batch import Batch
from .._data.inputs import Data, Layout
from .._data.totals import Totals, refuse_mixed
from .._options import Options
from .._stats.cross_validation import Splits, check_fold_count
from .source import InMemory, Source

# Stands for the label of the rows that lack one. They are only counted.
_UNLABELLED = None


def split_rows(
    source: Source, options: Options, count: int, *, has_lasso: bool
) -> tuple[Splits, Layout]:
    """With a count of 0, the folds are the labels that the batches carry as their clusters.

    The splits may be views of the source's data.
    """
    if isinstance(source, InMemory):
        layout = source.batch.data.layout
        folds = _sum_batch(source.batch, options, count, None, has_lasso)
    else:
        refuse_mixed(options)
        if count:
            source = source.with_positions()
        of_batch = partial(_totals_of, source.task_options(options), count)
        if not (totals := source.reduce(of_batch, _merge, "Fitting")):
            raise ValueError(source.no_rows())
        totals = _in_common_columns(totals, bool(options.intercept))
        layout = next(iter(totals.values())).layout
        folds = {label: _core.Sample(one.moments) for label, one in totals.items()}
    if len(folds) < 2:
        raise ValueError(
            f"folds has {'only one label' if folds else 'no label'}, but cross-validation needs "
            "two folds or more. Pass other labels, or a count."
        )
    splits = Splits.of_folds(list(folds.values()), options)
    splits.check(list(folds))
    return splits, layout


def _sum_batch(
    batch: Batch, options: Options, count: int, first_row: int | None, has_lasso: bool = False
) -> dict[Any, _core.Sample]:
    sum_folds = partial(Splits.sum_folds, batch.data, options, has_lasso=has_lasso)
    if count:
        if first_row is None and count > batch.data.rows:
            raise ValueError(
                f"folds={count:,} would leave a fold empty: X has only {batch.data.rows:,} rows."
            )
        return dict(enumerate(sum_folds(count, None, first_row)))
    (labels,) = batch.clusters
    # A row that lacks a label has the code 0 and a missing value.
    keys = _as_python(labels.keys) or [_UNLABELLED]
    samples = sum_folds(len(keys), labels.codes, first_row)
    return dict(zip(keys, samples, strict=True))


def _as_python(keys: Any) -> list[Any]:
    """The labels as a list. Times keep numpy's types, which compare equal across units."""
    return list(keys) if keys.dtype.kind in "mM" else np.asarray(keys).tolist()


def _totals_of(options: Options, count: int, batch: Batch) -> dict[Any, Totals]:
    def add_up(data: Data) -> dict[Any, _core.Moments]:
        samples = _sum_batch(batch._replace(data=data), options, count, batch.first_row)
        return {label: sample.moments for label, sample in samples.items()}

    return Totals.of_parts(batch.data, options, batch.first_row, add_up)


def _in_common_columns(totals: dict[Any, Totals], intercept: bool) -> dict[Any, Totals]:
    """Gives all folds the same columns: they may differ in their levels or in their order."""
    first, *others = (one.layout for one in totals.values())
    if first.variables is None and all(layout == first for layout in others):
        return totals
    variables = reduce(operator.add, totals.values()).coded(intercept).variables
    return {label: one.in_columns(variables) for label, one in totals.items()}


def _merge(parts: Sequence[dict[Any, Totals]]) -> dict[Any, Totals]:
    merged: dict[Any, Totals] = {}
    for part in parts:
        for label, totals in part.items():
            merged[label] = merged[label] + totals if label in merged else totals
    if _UNLABELLED in merged and len(merged) > 1:
        unlabelled, first = merged.pop(_UNLABELLED), next(iter(merged))
        merged[first] += unlabelled
    check_fold_count(len(merged), next(iter(merged.values())).moments.features)
    return merged
