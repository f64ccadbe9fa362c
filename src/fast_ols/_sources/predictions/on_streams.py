"""Lazy predictions and residuals on polars LazyFrames, and on the other streams."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from ..._data import frames
from ..._types import Array
from ..readers import polars
from ..readers.iterables import has_cells, header_of
from ..readers.reader import FrameStream, find_columns
from ..stream_source import placing_batch
from ..streams import open_source
from .predictor import Predictor

_Evaluate = Callable[[Any, int], Array]


def evaluate_lazy_frame(predictor: Predictor, X: Any, y: Any) -> Any:
    """A LazyFrame with a column for each target, and the rows of X in their order."""
    import polars as pl

    needed, evaluate = _for_frames(predictor, X, y)
    # A frame without columns has no rows either.
    X = polars.select(X, needed or None)
    if not (predictor.is_formula or predictor.estimate.absorbed):
        evaluate(pl.DataFrame(schema=X.collect_schema()), 0)
    names = list(predictor.targets or [predictor.label])
    row = "_" * (1 + max(map(len, X.collect_schema().names())))  # unlike any other name

    def of_batch(batch: Any) -> Any:
        values = evaluate(batch[:, 1:], batch[0, 0] if len(batch) else 0)
        return pl.DataFrame(dict(zip(names, values.reshape(-1, len(names)).T, strict=True)))

    # Terms that need other rows get all the rows at once.
    is_by_row = not predictor.terms_across_rows
    return X.with_row_index(row).map_batches(
        of_batch,
        schema=dict.fromkeys(names, pl.Float64),
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=is_by_row,
        streamable=is_by_row,
    )


def evaluate_batches(predictor: Predictor, X: Any, y: Any) -> Iterator[Array]:
    """An array for each batch of X, with an entry for each of its rows."""
    predictor.refuse_pieces("batches", "Pass one frame or a polars LazyFrame")
    needed, evaluate = _for_frames(predictor, X, y)
    reader = open_source(X)
    empty = np.empty((0, len(predictor.targets)) if predictor.targets else 0)
    return _each(reader.read(needed or None), evaluate, empty)


def _each(batches: FrameStream, evaluate: _Evaluate, empty: Array) -> Iterator[Array]:
    first_row = 0
    with closing(batches):
        for batch in batches:
            with placing_batch(first_row):
                values = evaluate(batch, first_row) if has_cells(batch) else empty
            first_row += len(values)
            yield values


def _for_frames(predictor: Predictor, X: Any, y: Any) -> tuple[list[str] | None, _Evaluate]:
    """The columns to read, and the function of a frame that holds both X and y."""
    targets = _target_columns(predictor, X, y)
    needed = None if predictor.columns is None else [*dict.fromkeys(predictor.columns + targets)]

    def evaluate(frame: Any, first_row: int) -> Array:
        if not targets:
            return predictor.evaluate(frame, None, first_row)
        columns, whole = header_of(frame).columns, frames.wrap(frame, "X")
        y_part = whole[:, find_columns(targets, columns)]
        if predictor.y_columns and len(predictor.y_columns) == len(targets):
            y_part = y_part.rename(dict(zip(y_part.columns, predictor.y_columns, strict=True)))
        if predictor.columns is None:
            frame = whole[
                :, [j for j, name in enumerate(columns) if name not in targets]
            ].to_native()
        return predictor.evaluate(frame, y_part.to_native(), first_row)

    return needed, evaluate


def _target_columns(predictor: Predictor, X: Any, y: Any) -> tuple[str, ...]:
    """y must lie in the same stream, since two reads need not give the rows in one order."""
    is_implied = y is None or y is X
    if not predictor.with_target or (predictor.is_formula and is_implied):
        return ()
    if is_implied and predictor.y_columns:
        return predictor.y_columns
    names = [y] if isinstance(y, str) else y
    if isinstance(names, list | tuple) and names and all(isinstance(one, str) for one in names):
        return tuple(names)
    raise TypeError(
        "With a stream or a LazyFrame, y must be the name of one of its columns, or a list of "
        'names, so that each y stays with its row. Write residuals(source, "y").'
    )
