"""Fits on Dask collections. Only moments and sums travel between workers."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

from .._api.fit import fit_totals
from .._data.frames import row_labels
from .._data.inputs import read
from .._data.totals import Totals, refuse_mixed
from .._options import Options
from .._results.estimate import Estimate
from .._results.fit import Fit
from .._stats import robust
from .._stats.cluster_sums import ClusterSums
from .partitions import Partitions, Piece, placing
from .same_rows import check_same_rows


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
    result = fit_totals(first.totals, options)
    if not (options.robust and result._has_errors):
        return result

    second = _run_pass(partitions, pieces, task, copy_for_tasks(result))
    check_same_rows(first.totals, second.totals)
    if options.clustered:
        return result._with(spread=second.scores.finish(result))
    return result._with(spread=robust.finish_rows(result, second.scores))


def _for_tasks(options: Options) -> Options:
    """Dask already runs a task on every core that it was given."""
    return replace(options, threads=options.threads or 1)


def copy_for_tasks(fit: Estimate) -> Fit:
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
    with placing(number, first_row):
        data = read(X, y, weights, layout=fit._layout if fit else None)
        totals = Totals.of(data, options, first_row or 0)
        if fit is None:
            return _Part(totals)
        if not given:
            return _Part(totals, robust.row_spread(fit, data))
        clusters = robust.read_clusters(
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
