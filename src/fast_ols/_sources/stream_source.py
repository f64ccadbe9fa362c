"""A stream as a source of rows for the driver."""

from collections.abc import Callable, Sequence

from .._data.batch import Batch
from .._options import Options
from .batches import Roles, for_each_batch
from .progress import progress_bar
from .readers.reader import Reader
from .source import Part


class StreamSource:
    is_ordered = True

    def __init__(self, frames: Reader, roles: Roles, progress: bool | None) -> None:
        self._frames, self._roles, self._progress = frames, roles, progress
        self._rows: int | None = None
        self.is_repeatable = frames.is_repeatable

    def task_options(self, options: Options) -> Options:
        return options

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part | None:
        held: list[Part] = []
        roles = self._roles

        def add(batch: Batch) -> None:
            part = of_batch(batch)
            if not held:
                # Later reads ask for the columns that the first batch had, in its order.
                self._roles = roles._replace(x=batch.data.x.names)
            held[:] = [merge([held[0], part]) if held else part]
            self._rows = batch.first_row + batch.data.rows

        with progress_bar(self._progress, title, self._rows) as advance:
            for_each_batch(self._frames, roles, add, advance)
        return held[0] if held else None

    def no_rows(self) -> str:
        return "source has no rows. If it is an iterator, it may have been used up."
