"""Lazy predictions and residuals on Dask collections."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._data.stored_index import index_names
from ..._errors import require
from ..._types import Array
from ..dask import one_by_one, regrouped
from ..pairing import are_partitioned_alike, is_frame, map_paired
from ..partitions import Partitions, placing
from ..readers.reader import find_columns
from .predictor import Predictor


def evaluate_collections(predictor: Predictor, X: Any, y: Any, absorb: Any) -> Any:
    given = {"X": X, "y": y, "absorb": absorb}
    arguments = one_by_one({name: value for name, value in given.items() if value is not None})
    task = partial(_evaluate_piece, predictor, list(arguments))
    if are_partitioned_alike([*arguments.values()]):
        _check(predictor, X, y, X.npartitions)
        shape = (0, len(predictor.targets)) if predictor.targets else 0
        meta = _labelled(predictor, np.empty(shape), _without_rows(X).index)
        return map_paired(partial(_evaluate_frame, predictor, task), arguments, meta)

    partitions = Partitions(arguments)
    if (pieces := partitions.pieces()) is None:
        raise ValueError(
            "X and y are partitioned differently, and their lengths are unknown. Take both from "
            "one frame. Or persist() them, then call compute_chunk_sizes() on arrays and "
            "to_dask_array(lengths=True) on frames."
        )
    _check(predictor, X, y, len(pieces))
    name = f"fast_ols-predict-{uuid.uuid4().hex}"
    width = ((len(predictor.targets),),) if predictor.targets else ()
    layer: dict[Any, Any] = {
        (name, number, *[0] * len(width)): (
            partial(task, number, piece.first_row),
            *piece.keys,
        )
        for number, piece in enumerate(pieces)
    }
    chunks = (tuple(piece.rows for piece in pieces), *width)
    meta = np.empty((0,) * len(chunks))
    return require("dask.array", "dask").Array(
        partitions.graph(name, layer), name, chunks, meta=meta
    )


def _check(predictor: Predictor, X: Any, y: Any, pieces: int) -> None:
    """Refuses at once what would fail in a task, by reading none of the rows."""
    if pieces > 1:
        predictor.refuse_pieces("partitions", "Call repartition(npartitions=1)")
    empty_x, empty_y = _without_rows(X), _without_rows(y)
    if predictor.is_formula or predictor.estimate.absorbed:
        if is_frame(X) and X.ndim == 2:
            index = index_names(empty_x) if predictor.is_formula else ()
            find_columns(predictor.columns or (), [*X.columns, *index], "X")
    elif empty_x is not None and (empty_y is not None or y is None):
        predictor.evaluate(empty_x, empty_y, 0)


def _without_rows(value: Any) -> Any:
    if is_frame(value):
        from ..dask_internals import without_rows

        return without_rows(value)
    is_known = hasattr(value, "chunks") and not np.isnan(value.shape[1:]).any()
    return np.empty((0, *value.shape[1:]), value.dtype) if is_known else None


def _evaluate_piece(
    predictor: Predictor, names: list[str], number: int | None, first_row: int | None, *blocks: Any
) -> Array:
    given = regrouped(names, blocks)
    with placing(number, first_row):
        return predictor.evaluate(given["X"], given.get("y"), first_row or 0, given.get("absorb"))


def _evaluate_frame(predictor: Predictor, task: Callable[..., Array], *frames: Any) -> Any:
    return _labelled(predictor, task(None, None, *frames), frames[0].index)


def _labelled(predictor: Predictor, values: Array, index: Any) -> Any:
    import pandas as pd

    if predictor.targets:
        return pd.DataFrame(values, index, list(predictor.targets), copy=False)
    return pd.Series(values, index, name=predictor.label, copy=False)
