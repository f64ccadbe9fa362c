"""What the driver needs of any rows, and the source for rows in memory."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

from .._data.batch import Batch
from .._options import Options

Part = TypeVar("Part")


class Source(Protocol):
    """A new kind of source is one class with these members."""

    is_repeatable: bool  # whether `reduce` may be called again
    is_ordered: bool  # whether batches come one at a time, in the order of their rows

    def task_options(self, options: Options) -> Options:
        """The options for the work on one batch, which may get fewer threads."""

    def with_positions(self) -> "Source":
        """The same rows in batches that know their `first_row`. On Dask that may take a pass."""

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part | None:
        """Reads the rows once, and merges what `of_batch` makes of each batch that has any.

        `merge` gets neighbouring parts in order. Both may be sent to other processes.
        `title` names the pass in a progress bar.
        """

    def no_rows(self) -> str:
        """The message for a source that gave none."""


class InMemory:
    """One batch, which cannot change between reads."""

    is_repeatable = is_ordered = True

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def task_options(self, options: Options) -> Options:
        return options

    def with_positions(self) -> Self:
        return self

    def reduce(self, of_batch: Callable[[Batch], Part], merge: Any, title: str) -> Part:
        return of_batch(self.batch)

    def no_rows(self) -> str:
        return "X is empty."
