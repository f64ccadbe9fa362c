"""Joins runs of small batches, which would each cost a reading and a p × p solve.

The rows keep their order. A batch must not change once it has been given, as it may be held.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .._data.batch import Batch
from .._data.inputs import Columns, Data
from .readers.reader import is_instance

# Copying an Arrow frame of this many rows takes less time than finding its columns' buffers.
_MOST_COPIED_ROWS = 1 << 10
# A copy of this size stays in the cache.
_COPIED_CELLS = 1 << 17
# The fixed cost is a small part of a batch this large. Frames in memory can be held for nothing.
_JOINED_CELLS, _JOINED_CELLS_IN_MEMORY = 1 << 21, 1 << 23
_LONGEST_RUN = 256

_Item = TypeVar("_Item")


def join_frames(frames: Iterable[Any]) -> Iterator[Any]:
    """Copies tiny polars or pyarrow frames of one schema into one."""
    for run in _runs(frames, _schema, lambda frame: len(frame) * frame.shape[1], _COPIED_CELLS):
        yield run[0] if len(run) == 1 else _concatenated(run)


def join_batches(batches: Iterable[Batch], is_in_memory: bool) -> Iterator[Batch]:
    """Stacks batches of plain numbers, with no copy: the core reads a column in many pieces."""
    most = _JOINED_CELLS_IN_MEMORY if is_in_memory else _JOINED_CELLS
    for run in _runs(batches, _shape, lambda one: one.data.rows * one.data.x.count, most):
        if len(run) == 1:
            yield run[0]
        else:
            parts = zip(*(batch.data for batch in run), strict=True)
            yield Batch(Data(*(part[0] and _stacked(part) for part in parts)), run[0].first_row)


def _runs(
    items: Iterable[_Item],
    kind_of: Callable[[_Item], Any],
    cells_of: Callable[[_Item], int],
    most: int,
) -> Iterator[list[_Item]]:
    """Neighbours of one kind, with about `most` cells in all. None is the kind that stays alone."""
    run: list[_Item] = []
    run_kind, run_cells = None, 0
    for item in items:
        cells = cells_of(item)
        kind = kind_of(item) if 2 * cells <= most else None
        if run and kind != run_kind:
            yield run
            run, run_cells = [], 0
        run.append(item)
        run_kind, run_cells = kind, run_cells + cells
        if kind is None or run_cells >= most or len(run) == _LONGEST_RUN:
            yield run
            run, run_cells = [], 0
    if run:
        yield run


def _schema(frame: Any) -> Any:
    if len(frame) > _MOST_COPIED_ROWS or is_instance(frame, "pandas", "DataFrame"):
        return None
    if is_instance(frame, "polars", "DataFrame"):
        return type(frame), frame.columns, frame.dtypes
    return type(frame), frame.schema


def _concatenated(run: list[Any]) -> Any:
    if is_instance(run[0], "polars", "DataFrame"):
        import polars as pl

        return pl.concat(run, rechunk=True)
    import pyarrow as pa

    # Chunks of dictionaries and of long text are left as they are.
    table = pa.concat_tables(run) if isinstance(run[0], pa.Table) else pa.Table.from_batches(run)
    columns = [
        column.combine_chunks() if pa.types.is_primitive(column.type) else column
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, schema=table.schema)


def is_plain(part: Columns) -> bool:
    """Whether every block is a list of arrays, and none an object of the core."""
    return type(part.blocks) is list and set(map(type, part.blocks)) == {list}


def _shape(batch: Batch) -> Any:
    """The width of each block, or None if the batch has labels or blocks of another kind."""
    if batch.clusters or batch.times or batch.absorbed:
        return None
    widths = []
    for part in filter(None, batch.data):
        if not is_plain(part):
            return None
        is_by_column = len(part.blocks) == part.count
        widths.append(is_by_column or [_width(block[0]) for block in part.blocks])
    return batch.data.layout, widths


def _width(piece: Any) -> Any:
    return getattr(piece, "shape", ())[1:]


def _stacked(parts: tuple[Columns, ...]) -> Columns:
    blocks = [
        [piece for block in column for piece in block]
        for column in zip(*(part.blocks for part in parts), strict=True)
    ]
    return parts[0]._replace(blocks=blocks, rows=sum(part.rows for part in parts), row_labels=None)
