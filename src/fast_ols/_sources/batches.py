"""One pass over a source: its frames as checked batches, worked on while the next is read."""

import copy
import numbers
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from .._data import frames as data_frames
from .._data.batch import Batch
from .._data.inputs import Data, read_columns
from .._types import Missing
from .readers.iterables import has_cells, header_of
from .readers.reader import Reader, find_columns

# Below this, handing a batch to another thread takes as long as working on it.
_FEWEST_OVERLAPPED_CELLS = 1 << 16
# Above this, a copy would cost too much memory, and Ctrl-C would wait too long for that thread.
_MOST_OVERLAPPED_CELLS = 1 << 24
# From about this width, copying a batch takes less time than its cross-products.
_FEWEST_COPIED_COLUMNS = 48


class Roles(NamedTuple):
    """Which columns of a source are what."""

    x: tuple[str, ...] | None  # None for all that have no other role
    y: tuple[str, ...]
    weights: tuple[str, ...]
    cluster: tuple[str, ...]
    vector_target: bool
    missing: Missing
    stored_index: frozenset[str] = frozenset()  # the source's, which its batches may not show

    @classmethod
    def of(cls, x: Any, y: Any, weights: Any, cluster: Any, missing: Missing) -> "Roles":
        return cls(
            None if x is None else _names(x, "x"),
            _names(y, "y"),
            () if weights is None else _names(weights, "weights", most=1),
            () if cluster is None else _names(cluster, "cluster", most=2),
            _is_name(y),
            missing,
        )

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys((*(self.x or ()), *self.y, *self.weights, *self.cluster)))

    def read(self, frame: Any, first_row: int) -> Batch:
        (columns, stored_index), needed = header_of(frame), self.needed
        find_columns(needed, columns)
        taken = {*needed, *stored_index, *self.stored_index}
        x = self.x or [name for name in columns if name not in taken]
        if not x:
            raise ValueError("source has no columns left for x.")
        data = Data(
            read_columns(frame, "X", x),
            read_columns(frame, "y", self.y)._replace(is_vector=self.vector_target),
            read_columns(frame, "weights", self.weights) if self.weights else None,
        )
        places = find_columns(self.cluster, columns) if self.cluster and data.rows else ()
        cluster = [data_frames.wrap(frame, "source")[:, j].to_native() for j in places] or None
        return Batch.of(data, self.missing, first_row, cluster=cluster)


def _is_name(value: object) -> bool:
    """pandas numbers the columns of a file without a header."""
    return isinstance(value, str | numbers.Integral) and not isinstance(value, bool)


def _names(value: Any, argument: str, most: int | None = None) -> tuple[str, ...]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | set | frozenset)
    given = list(value) if is_several else [value]
    if not all(map(_is_name, given)):
        raise TypeError(
            f"{argument} must be the name of a column of source, or a list of names. "
            f"This {type(value).__name__} is neither."
        )
    if most is not None and len(given) > most:
        raise ValueError(f"{argument} names {len(given):,} columns, but may name at most {most}.")
    names = tuple(map(str, given))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must name at least one column, and none of them twice.")
    return names


def for_each_batch(
    source: Reader, roles: Roles, work: Callable[[Batch], None], advance: Callable[[int], object]
) -> None:
    """Calls `work` on each batch that has rows, in order and one at a time.

    The source is read in the caller's thread, to which a database cursor may be tied.
    """
    from concurrent.futures import ThreadPoolExecutor

    def work_on(batch: Batch) -> None:
        with placing_batch(batch.first_row):
            work(batch)

    if roles.x is None:
        roles = roles._replace(stored_index=source.header().stored_index)
    frames = source.read(roles.x and roles.needed)
    first_row, running = 0, None
    with closing(frames), ThreadPoolExecutor(1, "fit_stream") as helper:
        for frame in frames:
            if running is not None:
                running.result()
                running = None
            with placing_batch(first_row):
                if not has_cells(frame):
                    continue
                batch = roles.read(frame, first_row)
            rows, width = batch.data.rows, batch.data.x.count
            overlaps = _FEWEST_OVERLAPPED_CELLS <= rows * width <= _MOST_OVERLAPPED_CELLS
            if overlaps and source.has_lasting_frames:
                running = helper.submit(work_on, batch)
            elif overlaps and width >= _FEWEST_COPIED_COLUMNS:
                running = helper.submit(work_on, copy.deepcopy(batch))
            else:
                work_on(batch)
            first_row += rows
            advance(rows)
        if running is not None:
            running.result()


@contextmanager
def placing_batch(first_row: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.add_note(
            f"This concerns the batch that starts at row {first_row} of source. "
            "Later batches were not checked."
        )
        raise
