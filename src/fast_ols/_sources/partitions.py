"""Lines up the rows of Dask collections, and adds tasks that take one piece of each."""

import uuid
from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._data import frames as data_frames
from .._errors import counted, require, unequal_rows
from .pairing import is_frame, one_run

# Parts merged by one task. Fewer would mean more tasks, and more would hold more parts at once.
_FAN_IN = 16


class Piece(NamedTuple):
    """The same rows of every argument."""

    keys: list[Hashable]  # of one task for each argument
    first_row: int | None
    rows: float  # NaN if unknown


class _Argument(NamedTuple):
    keys: list[Hashable]  # of its partitions; none if it is in memory
    lengths: list[int] | None
    in_memory: Any = None


@contextmanager
def placing(number: int | None, first_row: int | None) -> Iterator[None]:
    """Says in an error which partition it concerns."""
    try:
        yield
    except ValueError as error:
        if first_row is not None:
            error.add_note(f"This concerns the partition that starts at row {first_row}.")
            raise
        place = "one partition" if number is None else f"partition {number}"
        raise ValueError(f"In {place}, counting from its first row: {error}") from None


class Partitions:
    """The arguments of one call, by name. One or more of them is a Dask collection."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._name = f"fast_ols-{uuid.uuid4().hex}"
        self._tasks: dict[Any, Any] = {}
        values = {name: _checked(value, name) for name, value in arguments.items()}
        self._run = run = one_run(values)
        self._arguments = {
            name: _Argument(run.keys[name], _known_lengths(value))
            if name in run.keys
            else _Argument([], [len(value)], value)
            for name, value in values.items()
        }

    def add(self, function: Callable[..., Any], *keys: Hashable) -> Hashable:
        key = (self._name, len(self._tasks))
        self._tasks[key] = (function, *keys)
        return key

    def constant(self, value: Any) -> Hashable:
        return self.add(partial(_same, value))

    def reduce(self, merge: Callable[..., Any], keys: Sequence[Hashable]) -> Hashable:
        """A tree of a fixed shape, so the bits do not depend on which task ends first."""
        while len(keys) > 1:
            keys = [self.add(merge, *keys[i : i + _FAN_IN]) for i in range(0, len(keys), _FAN_IN)]
        return keys[0]

    def graph(self, name: str, layer: dict[Any, Any]) -> Any:
        """The tasks so far, with a last layer of results."""
        from dask.highlevelgraph import HighLevelGraph

        tasks = self._run.tasks | self._tasks | layer
        return HighLevelGraph.from_collections(name, tasks, self._run.arrays)

    def compute(self, key: Hashable) -> Any:
        name = f"fast_ols-result-{uuid.uuid4().hex}"
        return (
            require("dask.delayed", "dask").Delayed(name, self.graph(name, {name: key})).compute()
        )

    def pieces(self) -> list[Piece] | None:
        """None if the lengths must be measured first.

        Partitions of unknown length are paired in order, so a task must check their lengths.
        """
        arguments = self._arguments.values()
        if all(argument.lengths is not None for argument in arguments):
            return self._cut()
        if len({len(argument.keys) for argument in arguments}) > 1:
            return None
        paired = zip(*(argument.keys for argument in arguments), strict=True)
        return [Piece(list(keys), None, np.nan) for keys in paired]

    def measured_pieces(self) -> list[Piece]:
        """Takes a pass over the arguments whose lengths are unknown."""
        unknown = {name: one for name, one in self._arguments.items() if one.lengths is None}
        counts = [
            self.add(_bundle, *(self.add(_length, key) for key in one.keys))
            for one in unknown.values()
        ]
        for name, lengths in zip(unknown, self.compute(self.add(_bundle, *counts)), strict=True):
            self._arguments[name] = unknown[name]._replace(lengths=list(lengths))
        return self._cut()

    def _cut(self) -> list[Piece]:
        """Cuts wherever any argument is cut, so that no partitions need joining."""
        edges = {name: [0, *accumulate(one.lengths or ())] for name, one in self._arguments.items()}
        rows = edges["X"][-1]
        for name, own in edges.items():
            if own[-1] != rows:
                raise unequal_rows("X", rows, name, own[-1])
        spans = list(pairwise(sorted(set().union(*edges.values())))) or [(0, 0)]
        columns = [self._slices(one, edges[name], spans) for name, one in self._arguments.items()]
        return [
            Piece(keys, start, stop - start)
            for (start, stop), *keys in zip(spans, *columns, strict=True)
        ]

    def _slices(
        self, argument: _Argument, edges: list[int], spans: list[tuple[int, int]]
    ) -> list[Hashable]:
        if not argument.keys:
            return [self.constant(_rows(argument.in_memory, *span)) for span in spans]
        keys = []
        places = np.searchsorted(edges[:-1], [start for start, _ in spans], side="right") - 1
        for (start, stop), place in zip(spans, places, strict=True):
            key, first, length = argument.keys[place], edges[place], edges[place + 1] - edges[place]
            if stop - start < length:
                key = self.add(partial(_checked_rows, length, start - first, stop - first), key)
            keys.append(key)
        return keys


def _checked(value: Any, name: str) -> Any:
    if is_frame(value):
        return value
    if not require("dask", "dask").is_dask_collection(value):
        if isinstance(value, str) or not isinstance(value, Sized) or getattr(value, "ndim", 1) == 0:
            raise TypeError(f"{name} must hold a value for each row, but is {value!r}.")
        return value
    if not isinstance(value, require("dask.array", "dask").Array):
        raise TypeError(f"{name} must be a Dask array or DataFrame, not {type(value).__name__}.")
    if value.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {value.shape}, but must have one or two axes.")
    return _with_whole_rows(value, name)


def _known_lengths(collection: Any) -> list[int] | None:
    is_unknown = is_frame(collection) or np.isnan(collection.shape[0])
    return None if is_unknown else list(collection.chunks[0])


def _with_whole_rows(array: Any, name: str) -> Any:
    if array.ndim == 1 or array.numblocks[1] == 1:
        return array
    if np.isnan(array.shape[1]):
        raise ValueError(f"{name} has an unknown number of columns. Call compute_chunk_sizes().")
    from dask import config
    from dask.utils import parse_bytes

    # Joined, tall and narrow chunks could make up the whole array.
    joined = max(array.chunks[0]) * array.shape[1] * array.itemsize
    is_large = joined > parse_bytes(config.get("array.chunk-size"))
    return array.rechunk({0: "auto", 1: -1} if is_large else {1: -1}, method="tasks")


def _bundle(*values: Any) -> tuple[Any, ...]:
    return values


def _same(value: Any) -> Any:
    return value


def _length(block: Any) -> int:
    return int(block.shape[0])


def _rows(value: Any, start: int, stop: int) -> Any:
    return value[start:stop] if data_frames.row_labels(value) is None else value.iloc[start:stop]


def _checked_rows(length: int, start: int, stop: int, block: Any) -> Any:
    if _length(block) != length:
        raise ValueError(
            f"A partition has {counted(_length(block), 'row')} where Dask expected {length:,}. "
            "Persist the collection, and call compute_chunk_sizes() if it is an array."
        )
    return _rows(block, start, stop)
