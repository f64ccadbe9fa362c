"""All that leans on the private parts of Dask. test_dask_internals.py checks each assumption.

Dask's optimiser gives each consumer of a frame its own copy of the steps before it, cut down to
the columns that it needs. A shuffle, which a merge or a sort also makes, puts the rows in another
order each time that it runs. Two copies of one shuffle therefore give rows that do not pair up.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from dask._collections import new_collection
from dask._expr import _ExprSequence
from dask._task_spec import Alias, Task, _execute_subgraph, convert_legacy_graph
from dask.core import flatten
from dask.dataframe.dask_expr._expr import Elemwise
from dask.highlevelgraph import MaterializedLayer

# Name prefixes of the tasks that produce a shuffle's output partitions.
_SHUFFLES = (
    "diskshuffle-", "p2pshuffle-", "taskshuffle-", "simpleshuffle-", "hashjoinp2p-",
    "broadcastjoin-",
)  # fmt: skip


class Run(NamedTuple):
    """One graph for several collections, in which the tasks that they share run once."""

    tasks: dict[Any, Any]
    keys: list[list[Hashable]]  # of each collection's partitions
    shuffles: list[frozenset[str]]  # that each collection comes through

    @property
    def is_paired(self) -> bool:
        return len(set(self.shuffles)) == 1


def comes_from_frame(collection: Any) -> bool:
    """Whether this is a frame, or an array that holds an optimised copy of a frame's tasks."""
    if hasattr(collection, "map_partitions"):
        return True
    return any(
        _is_fused(task) or _is_shuffle(key, task)
        for layer in collection.dask.layers.values()
        if isinstance(layer, MaterializedLayer)
        for key, task in layer.items()
    )


def join(collections: Sequence[Any], *, optimise: bool) -> Run:
    """Frames and arrays in one graph. With `optimise`, the frames are optimised together."""
    frames = {j: one.expr for j, one in enumerate(collections) if hasattr(one, "map_partitions")}
    tasks: dict[Any, Any] = {}
    if frames:
        together: Any = _ExprSequence(*frames.values())
        # Fusing would copy the steps that the frames share into each of them.
        together = together.optimize(fuse=False) if optimise else together.lower_completely()
        frames = dict(zip(frames, together.operands, strict=True))
    keys = []
    for j, collection in enumerate(collections):
        lowered = frames.get(j, collection)
        keys.append(list(flatten(lowered.__dask_keys__())))
        tasks |= lowered.__dask_graph__()
    tasks = dict(
        part for key, task in convert_legacy_graph(tasks).items() for part in _unfused(key, task)
    )
    return Run(tasks, keys, [_shuffles_before(own, tasks) for own in keys])


def _is_fused(task: Any) -> bool:
    return isinstance(task, Task) and task.func is _execute_subgraph


def _unfused(key: Any, task: Any) -> Iterator[tuple[Hashable, Any]]:
    """The steps of a fused task under their own names, which other collections may share."""
    if not _is_fused(task):
        yield key, task
        return
    steps, last = task.args[:2]
    for step_key, step in steps.items():
        yield from _unfused(step_key, step)
    if key != last:
        yield key, Alias(key, last)


def _is_shuffle(key: Any, task: Any) -> bool:
    """A persisted shuffle keeps its name, but is data and no longer a task."""
    is_named_so = isinstance(key, tuple) and str(key[0]).startswith(_SHUFFLES)
    return is_named_so and isinstance(task, Task | tuple)


def _shuffles_before(keys: Sequence[Hashable], tasks: dict[Any, Any]) -> frozenset[str]:
    seen: set[Any] = set(keys)
    waiting = list(keys)
    while waiting:
        earlier = set(getattr(tasks.get(waiting.pop()), "dependencies", ())) - seen
        seen |= earlier
        waiting += earlier
    return frozenset(key[0] for key in seen if _is_shuffle(key, tasks.get(key)))


class _RowByRow(Elemwise):
    """Like `map_partitions`, but the optimiser knows that it keeps the rows and reads every column.

    So it stays on the same copy of a shuffle as the frame that its result is assigned to.
    """

    # The named operands. The input frames are passed after them, as unnamed operands.
    _parameters = ["function", "meta"]  # noqa: RUF012

    @staticmethod
    def operation(function: Callable[..., Any], *frames: Any) -> Any:
        return function(*frames)

    @property
    def _args(self) -> list[Any]:
        return [self.operand("function"), *self.dependencies()]

    @property
    def _meta(self) -> Any:
        return self.operand("meta")

    def _divisions(self) -> Any:
        return self.dependencies()[0].divisions

    @property
    def _projection_columns(self) -> list[Any]:
        return [column for frame in self.dependencies() for column in frame.columns]


def map_rows(function: Callable[..., Any], frames: Sequence[Any], meta: Any) -> Any:
    """The lazy frame of `function` on a partition of each frame. It must keep rows and index."""
    return new_collection(_RowByRow(function, meta, *(frame.expr for frame in frames)))


def is_split_by_optimiser(mapped: Any) -> bool:
    """Whether the frames of `map_rows` would come through different copies of a shuffle."""
    frames = mapped.expr.simplify().dependencies()
    return not join(list(map(new_collection, frames)), optimise=False).is_paired


def without_rows(frame: Any) -> Any:
    return frame._meta
