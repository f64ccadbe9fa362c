"""Fits and predictions on Dask collections. Only moments and sums travel between workers."""

import operator
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from . import _robust
from ._cluster_sums import ClusterSums
from ._errors import require
from ._estimate import Estimate
from ._fit import to_fit
from ._frames import row_labels
from ._inputs import read
from ._options import Options
from ._partitions import Partitions, Piece, are_partitioned_alike, is_frame, map_frames
from ._result import Fit
from ._totals import Totals, refuse_mixed
from ._types import Array


class _Part(NamedTuple):
    """What a pass finds in some pieces. Its fields are None if they have no rows."""

    totals: Totals | None = None
    scores: Any = None  # of a second pass: a Spread or ClusterSums
    is_aligned: bool = True


def fit_dask(X: Any, y: Any, weights: Any, cluster: Any, options: Options) -> Fit:
    refuse_mixed(options)
    if options.cov == "HAC":
        raise ValueError(
            'cov="HAC" reads the rows in order, so it is not supported on Dask. Use '
            "fit_stream(lambda: (part.compute() for part in df.partitions), ...)."
        )
    arguments = {"X": X, "y": y} | ({} if weights is None else {"weights": weights})
    if isinstance(cluster, list | tuple) and cluster and getattr(cluster[0], "shape", ()):
        arguments |= {f"cluster[{j}]": column for j, column in enumerate(cluster)}
    elif cluster is not None:
        arguments["cluster"] = cluster
    partitions = Partitions(arguments)
    task = partial(_sum_piece, _for_tasks(options), list(arguments))

    pieces = partitions.pieces()
    if pieces is None or not (first := _run_pass(partitions, pieces, task, None)).is_aligned:
        pieces = partitions.measured_pieces()
        first = _run_pass(partitions, pieces, task, None)
    if not first.is_aligned:
        raise ValueError(
            "The partitions do not have the lengths that Dask expected. Persist the collections, "
            "and call compute_chunk_sizes() on arrays."
        )
    if first.totals is None:
        raise ValueError("X is empty: none of its partitions has a row.")
    result = to_fit(first.totals.moments.solve(options.settings), options, first.totals.layout)
    if not (options.robust and result._has_errors):
        return result

    second = _run_pass(partitions, pieces, task, _copy_for_tasks(result))
    first.totals.check_same_rows(second.totals)
    if options.clustered:
        return result._with(spread=second.scores.finish(result))
    return result._with(spread=_robust.finish_rows(result, second.scores))


def _for_tasks(options: Options) -> Options:
    """Dask already runs a task on every core that it was given."""
    return replace(options, threads=options.threads or 1)


def _copy_for_tasks(fit: Estimate) -> Fit:
    copy = Fit(fit._solution, _for_tasks(fit._options), fit._layout)
    return copy._with(design=fit._design)


def _run_pass(
    partitions: Partitions, pieces: list[Piece], task: Callable[..., _Part], fit: Fit | None
) -> _Part:
    shared = partitions.constant(fit)
    keys = [
        partitions.add(partial(task, number, piece.first_row), shared, *piece.keys)
        for number, piece in enumerate(pieces)
    ]
    part: _Part = partitions.compute(partitions.reduce(_merge, keys))
    return part


def _sum_piece(
    options: Options,
    names: Sequence[str],
    number: int,
    first_row: int | None,
    fit: Fit | None,
    *blocks: Any,
) -> _Part:
    lengths = {block.shape[0] if hasattr(block, "shape") else len(block) for block in blocks}
    if len(lengths) > 1 or 0 in lengths:
        return _Part(is_aligned=len(lengths) == 1)
    # Partitions that were paired blindly may be equal in length by chance.
    indexes = [index for index in map(row_labels, blocks) if index is not None]
    if first_row is None and not all(index.equals(indexes[0]) for index in indexes[1:]):
        return _Part(is_aligned=False)
    given = dict(zip(names, blocks, strict=True))
    X, y, weights = given.pop("X"), given.pop("y"), given.pop("weights", None)
    with _placing(number, first_row):
        data = read(X, y, weights, layout=fit._layout if fit else None)
        totals = Totals.of(data, options, first_row or 0)
        if fit is None:
            return _Part(totals)
        if not given:
            return _Part(totals, _robust.row_spread(fit, data))
        clusters = _robust.read_clusters(
            given.get("cluster", [*given.values()]), data, first_row or 0
        )
        return _Part(totals, ClusterSums.of(fit, data, clusters))


def _merge(*parts: _Part) -> _Part:
    is_aligned = all(part.is_aligned for part in parts)
    totals = [part.totals for part in parts if part.totals is not None]
    if not (is_aligned and totals):
        return _Part(is_aligned=is_aligned)
    total = reduce(operator.add, totals)
    scores = [part.scores for part in parts if part.scores is not None]
    if not scores:
        return _Part(total)
    if isinstance(scores[0], ClusterSums):
        return _Part(total, ClusterSums.merged(scores))
    return _Part(total, reduce(operator.add, scores))


@contextmanager
def _placing(number: int | None, first_row: int | None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if first_row is not None:
            error.add_note(f"This concerns the partition that starts at row {first_row}.")
            raise
        place = "one partition" if number is None else f"partition {number}"
        raise ValueError(f"In {place}, counting from its first row: {error}") from None


def evaluate_lazily(fit: Estimate, X: Any, y: Any, *, with_target: bool) -> Any:
    """`predict`, or with a target `residuals`."""
    arguments = {"X": X} if y is None else {"X": X, "y": y}
    task = partial(_evaluate_piece, _copy_for_tasks(fit), with_target)
    if are_partitioned_alike([*arguments.values()]):
        _check_columns(fit, arguments, with_target)
        targets = () if fit._layout.vector_target else fit.target_names
        label = partial(_labelled, targets, "residual" if with_target else "predicted")
        meta = label(np.empty((0, len(targets)) if targets else 0), X._meta.index)
        return map_frames(partial(_evaluate_frame, task, label), [*arguments.values()], meta)

    partitions = Partitions(arguments)
    _check_columns(fit, arguments, with_target)
    if (pieces := partitions.pieces()) is None:
        raise ValueError(
            "X and y are partitioned differently, and their lengths are unknown. Call "
            "compute_chunk_sizes() on arrays, or to_dask_array(lengths=True) on frames."
        )
    name = f"fast_ols-predict-{uuid.uuid4().hex}"
    width = () if fit._layout.vector_target else ((fit._solution.targets,),)
    layer: dict[Any, Any] = {
        (name, number, *[0] * len(width)): (partial(task, number, piece.first_row), *piece.keys)
        for number, piece in enumerate(pieces)
    }
    chunks = (tuple(piece.rows for piece in pieces), *width)
    meta = np.empty((0,) * len(chunks))
    return require("dask.array", "dask").Array(
        partitions.graph(name, layer), name, chunks, meta=meta
    )


def _check_columns(fit: Estimate, arguments: dict[str, Any], with_target: bool) -> None:
    """Refuses the wrong columns at once, by reading none of the rows."""
    if fit._design is not None:
        return
    empty = [_without_rows(value) for value in arguments.values()]
    if all(value is not None for value in empty):
        fit._read(*empty, with_target=with_target)


def _without_rows(value: Any) -> Any:
    if is_frame(value):
        return value._meta
    is_known = hasattr(value, "chunks") and not np.isnan(value.shape[1:]).any()
    return np.empty((0, *value.shape[1:]), value.dtype) if is_known else None


def _evaluate_piece(
    fit: Fit, with_target: bool, number: int | None, first_row: int | None, *blocks: Any
) -> Array:
    with _placing(number, first_row):
        return fit._evaluate(fit._read(*blocks, with_target=with_target), first_row or 0)


def _evaluate_frame(task: Callable[..., Array], label: Callable[..., Any], *frames: Any) -> Any:
    return label(task(None, None, *frames), frames[0].index)


def _labelled(targets: Sequence[str], name: str, values: Array, index: Any) -> Any:
    import pandas as pd

    if targets:
        return pd.DataFrame(values, index, list(targets), copy=False)
    return pd.Series(values, index, name=name, copy=False)
