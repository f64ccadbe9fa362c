"""A frame, or an iterable of frames."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..._data import frames
from .polars import raise_hidden_error
from .reader import FrameStream, Header, Names, Reader


def reader_for(source: Any) -> Reader | None:
    if frames.is_frame(source):
        return Batches([source])
    if isinstance(source, Mapping) or hasattr(source, "__arrow_c_stream__"):
        return None
    return Batches(source) if isinstance(source, Iterable) else None


def _checked(frame: Any) -> Any:
    if not frames.is_frame(frame):
        raise TypeError(
            f"source must give pandas, polars or pyarrow frames, not {type(frame).__name__}. "
            "For batches of arrays, use an Accumulator."
        )
    return frame


def header_of(frame: Any) -> Header:
    is_arrow = hasattr(type(_checked(frame)), "column_names")
    return Header.of(frame.schema.names if is_arrow else frame.columns, frame)


def has_cells(frame: Any) -> bool:
    return 0 not in _checked(frame).shape


class Batches(Reader):
    """The frames of an iterable. A look at the first of them is kept for the next pass."""

    def __init__(self, batches: Iterable[Any]) -> None:
        self._batches = batches
        self.is_repeatable = not isinstance(batches, Iterator)
        self.has_lasting_frames = self.is_in_memory = isinstance(batches, list | tuple)
        self._begun: Iterator[Any] | None = None
        self._peeked: list[Any] = []

    def header(self) -> Header:
        self.first(None)
        return header_of(self._peeked[0]) if self._peeked else Header((), frozenset())

    def first(self, names: Names) -> Any:
        if self._begun is None:
            self._begun = iter(self._batches)
            for frame in self._begun:
                self._peeked = [frame]
                if has_cells(frame):
                    break
        return next(filter(has_cells, self._peeked), None)

    def read(self, names: Names) -> FrameStream:
        batches, self._begun = self._begun, None
        if self._peeked:
            yield self._peeked.pop()
        # `yield from` would close the user's reader when ours is closed.
        for frame in self._batches if batches is None else batches:  # noqa: UP028
            yield frame
        raise_hidden_error(self._batches)
