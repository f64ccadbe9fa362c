"""Streams and Dask frames behind one face, for callers that build their own columns from frames."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol, TypeVar

from .._data.batch import Batch
from .._data.stored_index import index_names
from .._lazy import lazy
from .dask import PartitionSource
from .pairing import is_frame
from .progress import progress_bar
from .readers.reader import Header, Reader, find_columns
from .source import Source
from .stream_source import StreamSource, numbered_frames, placing_batch
from .streams import is_stream, open_source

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

    def rows(self, names: Sequence[str], read: Callable[[Any, int], Batch]) -> Source:
        """For the driver. `read` takes what `of_frame` takes."""


def open_frames(data: Any, progress: bool | None = None) -> Frames | None:
    """None for rows in memory: a frame, a dict of columns, records or an array."""
    if is_frame(data) and data.ndim == 2:
        return _DaskFrames(data)
    return _StreamFrames(open_source(data), progress) if is_stream(data) else None


class _Recipe(NamedTuple):
    names: Sequence[str]
    read: Callable[[Any, int], Batch]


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
        total = None
        with (
            progress_bar(self._progress, "Reading") as advance,
            closing(numbered_frames(self._reader, names, advance)) as frames,
        ):
            for frame, first_row in frames:
                with placing_batch(first_row):
                    part = of_frame(frame, first_row)
                    total = part if total is None else merge([total, part])
        return total

    def rows(self, names: Sequence[str], read: Callable[[Any, int], Batch]) -> Source:
        return StreamSource(self._reader, _Recipe(names, read), self._progress)


class _DaskFrames:
    is_repeatable = True
    is_ordered = False

    def __init__(self, frame: Any) -> None:
        from .dask_internals import without_rows

        self._frame, self._index = frame, index_names(without_rows(frame))
        own = Header.of(frame.columns, frame)
        self.header = Header(own.columns + self._index, own.stored_index.union(self._index))

    def _selected(self, names: Sequence[str]) -> Any:
        """Each partition keeps its index, which a formula reads by name."""
        columns, names = self._frame.columns, [name for name in names if name not in self._index]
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
        source = PartitionSource({"X": self._selected(names)}, of_frame)
        return source.reduce(_as_it_is, merge, "Reading")

    def rows(self, names: Sequence[str], read: Callable[[Any, int], Batch]) -> Source:
        return PartitionSource({"X": self._selected(names)}, read)


def _as_it_is(part: Any) -> Any:
    return part
