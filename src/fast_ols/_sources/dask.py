"""Dask collections as a source of rows. Only sums travel between workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

from .._data.batch import Batch
from .._data.frames import row_labels
from .._data.inputs import read
from .._options import Options
from .._types import Missing
from .partitions import Partitions, Piece, placing
from .source import Part


class _Found(NamedTuple):
    """What a pass finds in some pieces."""

    parts: tuple[Any, ...] = ()  # one, or none if the pieces have no rows
    is_aligned: bool = True


def for_tasks(options: Options) -> Options:
    """One thread for each task by default, since Dask already runs a task on every core."""
    return replace(options, threads=options.threads or 1)


class PartitionSource:
    is_repeatable, is_ordered = True, False

    def __init__(self, arguments: dict[str, Any], read: Callable[..., Any]) -> None:
        """`read` makes a batch from a piece of each argument, and then their first row."""
        self._partitions, self._read = Partitions(arguments), read
        self._pieces = self._partitions.pieces()

    def task_options(self, options: Options) -> Options:
        return for_tasks(options)

    def with_positions(self) -> Self:
        if self._pieces is None or self._pieces[0].first_row is None:
            self._pieces = self._partitions.measured_pieces()
        return self

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part | None:
        if (
            self._pieces is None
            or not (found := self._run(self._pieces, of_batch, merge)).is_aligned
        ):
            self._pieces = self._partitions.measured_pieces()
            found = self._run(self._pieces, of_batch, merge)
        if not found.is_aligned:
            raise ValueError(
                "The partitions do not have the lengths that Dask expected. Persist the "
                "collections, and call compute_chunk_sizes() on arrays."
            )
        return found.parts[0] if found.parts else None

    def _run(self, pieces: list[Piece], of_batch: Any, merge: Any) -> _Found:
        partitions = self._partitions
        shared = partitions.constant((self._read, of_batch))
        keys = [
            partitions.add(partial(_of_piece, number, piece.first_row), shared, *piece.keys)
            for number, piece in enumerate(pieces)
        ]
        found: _Found = partitions.compute(partitions.reduce(partial(_merge, merge), keys))
        return found

    def no_rows(self) -> str:
        return "X is empty: none of its partitions has a row."


class DaskSource(PartitionSource):
    def __init__(self, missing: Missing, **given: Any) -> None:
        """`given` holds the arguments of `fit` that have a value for each row, or are None."""
        arguments = one_by_one(given)
        super().__init__(arguments, partial(_read_arguments, missing, list(arguments)))


def one_by_one(given: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what was not given, and makes an argument of each column in a list of labels."""
    arguments: dict[str, Any] = {}
    for name, value in given.items():
        is_several = isinstance(value, list | tuple) and value and getattr(value[0], "shape", ())
        if is_several and name not in ("X", "y", "weights"):
            arguments |= {f"{name}[{j}]": column for j, column in enumerate(value)}
        elif value is not None or name in ("X", "y"):
            arguments[name] = value
    return arguments


def regrouped(names: Sequence[str], blocks: Sequence[Any]) -> dict[str, Any]:
    """Undoes `one_by_one`, for a piece of each argument."""
    given: dict[str, Any] = {}
    for name, block in zip(names, blocks, strict=True):
        if name.endswith("]"):
            given.setdefault(name.partition("[")[0], []).append(block)
        else:
            given[name] = block
    return given


def _read_arguments(missing: Missing, names: Sequence[str], *values: Any) -> Batch:
    *blocks, first_row = values
    given = regrouped(names, blocks)
    data = read(given.pop("X"), given.pop("y"), given.pop("weights", None))
    return Batch.of(data, missing, first_row, **given)


def _of_piece(number: int, first_row: int | None, steps: tuple[Any, Any], *blocks: Any) -> _Found:
    lengths = {block.shape[0] if hasattr(block, "shape") else len(block) for block in blocks}
    if len(lengths) > 1 or 0 in lengths:
        return _Found(is_aligned=len(lengths) == 1)
    # Partitions that were paired blindly may be equal in length by chance.
    indexes = [index for index in map(row_labels, blocks) if index is not None]
    if first_row is None and not all(index.equals(indexes[0]) for index in indexes[1:]):
        return _Found(is_aligned=False)
    read_blocks, of_batch = steps
    with placing(number, first_row):
        return _Found((of_batch(read_blocks(*blocks, first_row or 0)),))


def _merge(merge: Callable[[Sequence[Any]], Any], *found: _Found) -> _Found:
    is_aligned = all(one.is_aligned for one in found)
    parts = [part for one in found for part in one.parts]
    return _Found((merge(parts),)) if is_aligned and parts else _Found(is_aligned=is_aligned)
