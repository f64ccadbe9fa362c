"""What every kind of stream offers, and the helpers that they share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from ..._data.stored_index import stored_index
from ..._errors import lacking_columns, listed

# Cells that a source is asked for at a time, where it lets us choose: 32 MB of float64.
_BATCH_CELLS = 1 << 22
_MOST_BATCH_ROWS = 1 << 17

Names = Sequence[str] | None
FrameStream = Generator[Any, None, None]


class Header(NamedTuple):
    columns: tuple[str, ...]
    stored_index: frozenset[str]

    @classmethod
    def of(cls, columns: Iterable[object], owner: Any) -> "Header":
        names = tuple(map(str, columns))
        return cls(names, stored_index(names, owner))


class Reader(ABC):
    """Gives a source's rows as pandas, polars or pyarrow frames. Making one reads nothing."""

    is_repeatable = True
    # Whether a frame stays as it is once the next is read. A user's code may refill one buffer.
    has_lasting_frames = True
    is_in_memory = False  # so that reading takes no time, and holding a frame no memory

    @abstractmethod
    def header(self) -> Header:
        """The source's columns. Rows that are read to find them are kept for `read`."""

    def first(self, names: Names) -> Any:
        """The first frame that has a row, or None. `read` still gives every row."""
        with closing(self.read(names)) as frames:
            return next(filter(len, frames), None)

    @abstractmethod
    def read(self, names: Names) -> FrameStream:
        """Frames with these columns at least, or with all. It gives every row, or it raises."""


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: if the module has not been imported, none of its objects exists."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def batch_rows(columns: Sequence[str]) -> int:
    return min(_BATCH_CELLS // max(len(columns), 1), _MOST_BATCH_ROWS)


def find_columns(
    names: Sequence[str], columns: Iterable[object], argument: str = "source"
) -> list[int]:
    """The place of each name among a source's columns."""
    found = list(map(str, columns))
    places = {name: j for j, name in enumerate(found)}
    if absent := [name for name in names if name not in places]:
        raise lacking_columns(argument, absent, found)
    if repeated := [name for name in names if len(places) < len(found) and found.count(name) > 1]:
        raise ValueError(f"{argument} has two columns named {listed(repeated[:1])}. Rename one.")
    return [places[name] for name in names]
