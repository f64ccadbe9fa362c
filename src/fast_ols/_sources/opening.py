"""Streams and Dask frames behind one face, for callers that build their own columns from frames."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Protocol, TypeVar

from .._data import frames as data_frames
from .._lazy import lazy
from .batches import placing_batch
from .pairing import is_frame
from .partitions import Partitions, placing
from .progress import progress_bar
from .readers.iterables import has_cells
from .readers.reader import Header, Reader, find_columns
from .streams import open_source

_Part = TypeVar("_Part")


class Frames(Protocol):
    """Rows that come as many pandas, polars or pyarrow frames."""

    @property
    def is_repeatable(self) -> bool: ...

    @property
    def is_ordered(self) -> bool:
        """Whether the frames are worked on one at a time and in order."""

    @property
    def header(self) -> Header:
        """The names of the columns, and which of them hold a stored pandas index."""

    def first(self, names: Sequence[str]) -> Any:
        """The first frame that has a row, or None. No row is lost to later passes."""

    def reduce(
        self,
        names: Sequence[str],
        of_frame: Callable[[Any, int], _Part],
        merge: Callable[[Sequence[_Part]], _Part],
    ) -> _Part | None:
        """One pass, which gives None if there are no rows.

        `of_frame` gets each frame that has rows, with the columns `names` at least, and the number
        that its first row has in messages. `merge` gets parts in the order of their rows.
        """


def open_frames(data: Any, progress: bool | None = None) -> Frames | None:
    """None for rows in memory: a frame, a dict of columns, records or an array."""
    if is_frame(data) and data.ndim == 2:
        return _DaskFrames(data)
    return _StreamFrames(open_source(data), progress) if is_stream(data) else None


def is_stream(data: Any) -> bool:
    """Whether `data` is a source of `fit_stream`, other than a single frame in memory."""
    if isinstance(data, list | tuple):
        return bool(data) and data_frames.is_frame(data[0])
    if hasattr(data, "__dask_graph__") or hasattr(type(data), "__array_interface__"):
        return False
    if type(data).__name__ in ("LazyFrame", "DuckDBPyRelation"):
        return True
    if hasattr(type(data), "__len__") and not callable(data):
        return False
    kinds = ("__iter__", "__arrow_c_stream__", "to_batches")
    return callable(data) or any(hasattr(type(data), name) for name in kinds)


class _StreamFrames:
    is_ordered = True

    def __init__(self, reader: Reader, progress: bool | None) -> None:
        self._reader, self._progress = reader, progress
        self.is_repeatable = reader.is_repeatable

    @lazy
    def header(self) -> Header:
        return self._reader.header()

    def first(self, names: Sequence[str]) -> Any:
        return self._reader.first(names)

    def reduce(
        self,
        names: Sequence[str],
        of_frame: Callable[[Any, int], _Part],
        merge: Callable[[Sequence[_Part]], _Part],
    ) -> _Part | None:
        total, first_row = None, 0
        with (
            progress_bar(self._progress, "Reading") as advance,
            closing(self._reader.read(names)) as frames,
        ):
            for frame in frames:
                with placing_batch(first_row):
                    if has_cells(frame):
                        part = of_frame(frame, first_row)
                        total = part if total is None else merge([total, part])
                first_row += len(frame)
                advance(len(frame))
        return total


class _DaskFrames:
    is_repeatable = True
    is_ordered = False

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.header = Header.of(frame.columns, frame)

    def _selected(self, names: Sequence[str]) -> Any:
        columns = self._frame.columns
        return self._frame[list(columns[find_columns(names, columns)])]

    def first(self, names: Sequence[str]) -> Any:
        return next(
            filter(len, (part.compute() for part in self._selected(names).to_delayed())), None
        )

    def reduce(
        self,
        names: Sequence[str],
        of_frame: Callable[[Any, int], _Part],
        merge: Callable[[Sequence[_Part]], _Part],
    ) -> _Part | None:
        partitions = Partitions({"X": self._selected(names)})
        keys = [
            partitions.add(partial(_of_partition, of_frame, number), *piece.keys)
            for number, piece in enumerate(partitions.pieces() or ())
        ]
        total: _Part | None = partitions.compute(partitions.reduce(partial(_merged, merge), keys))
        return total


def _of_partition(of_frame: Callable[[Any, int], _Part], number: int, frame: Any) -> _Part | None:
    with placing(number, None):
        return of_frame(frame, 0) if len(frame) else None


def _merged(merge: Callable[[Sequence[_Part]], _Part], *parts: _Part | None) -> _Part | None:
    found = [part for part in parts if part is not None]
    return merge(found) if found else None
