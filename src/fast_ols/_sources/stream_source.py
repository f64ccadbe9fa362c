"""A stream as a source of rows. Each batch is worked on while the next is read."""

import copy
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import starmap
from typing import Any, Protocol, Self

from .._data.batch import Batch
from .._options import Options
from .joining import is_plain, join_batches, join_frames
from .progress import progress_bar
from .readers.iterables import has_cells
from .readers.reader import Reader
from .source import Part

# Below this, handing a batch to another thread takes as long as working on it.
_FEWEST_OVERLAPPED_CELLS = 1 << 16
# Above this, a copy would cost too much memory, and Ctrl-C would wait too long for that thread.
_MOST_OVERLAPPED_CELLS = 1 << 24
# From about this width, copying a batch takes less time than its cross-products.
_FEWEST_COPIED_COLUMNS = 48


class Recipe(Protocol):
    """How a frame becomes a batch."""

    @property
    def names(self) -> Sequence[str]:
        """The columns that `read` needs."""

    @property
    def read(self) -> Callable[[Any, int], Batch]:
        """Takes a frame that has rows, and the position of its first row."""


class StreamSource:
    is_ordered = True

    def __init__(self, reader: Reader, recipe: Recipe, progress: bool | None) -> None:
        self._reader, self._recipe, self._progress = reader, recipe, progress
        self._rows: int | None = None
        self.is_repeatable = reader.is_repeatable

    def task_options(self, options: Options) -> Options:
        return options

    def with_positions(self) -> Self:
        return self

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part | None:
        """The stream is read in the caller's thread, to which a database cursor may be tied."""
        from concurrent.futures import ThreadPoolExecutor

        held: list[Part] = []

        def add(batch: Batch) -> None:
            with placing_batch(batch.first_row):
                part = of_batch(batch)
                held[:] = [merge([held[0], part]) if held else part]

        running = None
        with (
            progress_bar(self._progress, title, self._rows) as advance,
            closing(numbered_frames(self._reader, self._recipe.names, advance)) as frames,
            ThreadPoolExecutor(1, "fit_stream") as helper,
        ):
            batches: Iterator[Batch] = starmap(self._read, frames)
            if self._reader.has_lasting_frames:
                batches = join_batches(batches, self._reader.is_in_memory)
            for batch in batches:
                if running is not None:
                    running.result()
                    running = None
                if (lasting := self._worth_overlapping(batch)) is None:
                    add(batch)
                else:
                    running = helper.submit(add, lasting)
            if running is not None:
                running.result()
        return held[0] if held else None

    def _read(self, frame: Any, first_row: int) -> Batch:
        self._rows = first_row + len(frame)
        with placing_batch(first_row):
            return self._recipe.read(frame, first_row)

    def _worth_overlapping(self, batch: Batch) -> Batch | None:
        """The batch in a form that outlasts the next read, if another thread should take it."""
        width = batch.data.x.count
        is_moderate = _FEWEST_OVERLAPPED_CELLS <= batch.data.rows * width <= _MOST_OVERLAPPED_CELLS
        if self._reader.is_in_memory or not is_moderate:
            return None
        if self._reader.has_lasting_frames:
            return batch
        is_copied = width >= _FEWEST_COPIED_COLUMNS and all(
            map(is_plain, filter(None, batch.data[:2]))
        )
        return copy.deepcopy(batch) if is_copied else None

    def no_rows(self) -> str:
        return "source has no rows. If it is an iterator, it may have been used up."


def numbered_frames(
    reader: Reader, names: Sequence[str], advance: Callable[[int], object]
) -> Generator[tuple[Any, int], None, None]:
    """Each frame that has rows, with the position of its first row."""
    first_row = 0
    with closing(reader.read(names)) as frames:
        filled = filter(has_cells, frames)
        for frame in join_frames(filled) if reader.has_lasting_frames else filled:
            rows = len(frame)
            yield frame, first_row
            first_row += rows
            advance(rows)


class placing_batch:
    """Says in an error which batch it concerns. A generator would cost each batch more."""

    def __init__(self, first_row: int) -> None:
        self._first_row = first_row

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, TypeError | ValueError):
            error.add_note(
                f"This concerns the batch that starts at row {self._first_row} of source. "
                "Later batches were not checked."
            )
