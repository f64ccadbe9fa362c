"""Lazy predictions and residuals on Dask collections."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._errors import require
from .._stats.estimate import Estimate
from .._stats.prediction import evaluate, read_rows
from .._types import Array
from .dask import for_tasks
from .pairing import are_partitioned_alike, is_frame, map_paired
from .partitions import Partitions, placing


def evaluate_lazily(fit: Estimate, X: Any, y: Any, *, with_target: bool) -> Any:
    """`predict`, or with a target `residuals`."""
    arguments = {"X": X} if y is None else {"X": X, "y": y}
    task = partial(
        _evaluate_piece, fit._replace(options=for_tasks(fit.options), covariance=None), with_target
    )
    if are_partitioned_alike([*arguments.values()]):
        _check_columns(fit, arguments, with_target)
        targets = () if fit.layout.vector_target else fit.target_names
        label = partial(_labelled, targets, "residual" if with_target else "predicted")
        meta = label(np.empty((0, len(targets)) if targets else 0), X._meta.index)
        return map_paired(partial(_evaluate_frame, task, label), arguments, meta)

    partitions = Partitions(arguments)
    _check_columns(fit, arguments, with_target)
    if (pieces := partitions.pieces()) is None:
        raise ValueError(
            "X and y are partitioned differently, and their lengths are unknown. Take both from "
            "one frame. Or persist() them, then call compute_chunk_sizes() on arrays and "
            "to_dask_array(lengths=True) on frames."
        )
    name = f"fast_ols-predict-{uuid.uuid4().hex}"
    width = () if fit.layout.vector_target else ((fit.solution.targets,),)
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
    if fit.design is not None:
        return
    empty = [_without_rows(value) for value in arguments.values()]
    if all(value is not None for value in empty):
        read_rows(fit, *empty, with_target=with_target)


def _without_rows(value: Any) -> Any:
    if is_frame(value):
        return value._meta
    is_known = hasattr(value, "chunks") and not np.isnan(value.shape[1:]).any()
    return np.empty((0, *value.shape[1:]), value.dtype) if is_known else None


def _evaluate_piece(
    fit: Estimate, with_target: bool, number: int | None, first_row: int | None, *blocks: Any
) -> Array:
    with placing(number, first_row):
        return evaluate(fit, read_rows(fit, *blocks, with_target=with_target), first_row or 0)


def _evaluate_frame(task: Callable[..., Array], label: Callable[..., Any], *frames: Any) -> Any:
    return label(task(None, None, *frames), frames[0].index)


def _labelled(targets: Sequence[str], name: str, values: Array, index: Any) -> Any:
    import pandas as pd

    if targets:
        return pd.DataFrame(values, index, list(targets), copy=False)
    return pd.Series(values, index, name=name, copy=False)
