"""Makes sure that row i of each Dask argument is the same observation, or refuses the call."""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._data.frames import row_labels

_REMEDY = (
    "Call persist() on the frame that they come from, and take every argument from the result."
)


class Graph(NamedTuple):
    """The tasks that give the partitions of a call's collections."""

    keys: dict[str, list[Hashable]]  # for each argument that is a collection
    tasks: dict[Any, Any]
    arrays: list[Any]  # whose own graphs are needed as well


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and hasattr(type(value), "map_partitions")


def are_partitioned_alike(values: Sequence[Any]) -> bool:
    return all(map(is_frame, values)) and len({value.npartitions for value in values}) == 1


def map_paired(function: Callable[..., Any], frames: dict[str, Any], meta: Any) -> Any:
    """The lazy frame of `function` on each partition of frames that are partitioned alike."""
    from .dask_internals import is_split_by_optimiser, map_rows

    mapped = map_rows(function, [*frames.values()], meta)
    if len(frames) == 1 or not is_split_by_optimiser(mapped):
        return mapped
    check = _index_check(frames, *frames)
    return map_rows(partial(_after_check, check, function), [*frames.values()], meta)


def one_run(arguments: dict[str, Any]) -> Graph:
    """A graph in which each task that the arguments share runs once."""
    from dask.base import is_dask_collection

    lazy = {name: value for name, value in arguments.items() if is_dask_collection(value)}
    if not _involve_frames([*lazy.values()]):
        # Arrays are optimised only when they are computed, so they still share their tasks.
        blocks = {name: one.to_delayed(optimize_graph=False).ravel() for name, one in lazy.items()}
        keys = {name: [block.key for block in own] for name, own in blocks.items()}
        return Graph(keys, {}, [own[0] for own in blocks.values()])
    from .dask_internals import join

    run = join([*lazy.values()], optimise=True)
    if not run.is_paired:
        run = join([*lazy.values()], optimise=False)
    graph = Graph(dict(zip(lazy, run.keys, strict=True)), run.tasks, [])
    shuffles = dict.fromkeys(arguments, frozenset[str]()) | dict(
        zip(lazy, run.shuffles, strict=True)
    )
    first, *others = arguments
    apart = next((name for name in others if shuffles[name] != shuffles[first]), None)
    if apart is None:
        return graph
    name, check = next(iter(lazy)), _index_check(arguments, first, apart)
    checks = {(f"unique-{key}", 0): (check, key) for key in graph.keys[name]}
    return Graph(graph.keys | {name: list(checks)}, graph.tasks | checks, [])


def _involve_frames(collections: Sequence[Any]) -> bool:
    if "dask.dataframe" not in sys.modules:
        return False
    from .dask_internals import comes_from_frame

    return any(map(comes_from_frame, collections))


def _has_own_index(value: Any) -> bool:
    """Whether labels travel with the rows. A merge numbers its rows anew, and has no divisions."""
    return bool(value.known_divisions) if is_frame(value) else row_labels(value) is not None


def _index_check(arguments: dict[str, Any], one: str, other: str) -> Callable[[Any], Any]:
    """For arguments that come through different shuffles, which only their indexes can pair.

    Every task checks that indexes are equal. That proves a pairing only if no label repeats.
    """
    problem = (
        f"The rows of {one} and {other} may not pair up, because they do not come from one run "
        "of a Dask merge, sort or shuffle, whose order of rows changes from run to run"
    )
    if not all(map(_has_own_index, arguments.values())):
        raise ValueError(f"{problem}. {_REMEDY}")
    return partial(_with_unique_index, f"{problem}, and their index repeats labels. {_REMEDY}")


def _after_check(check: Callable[[Any], Any], function: Callable[..., Any], *parts: Any) -> Any:
    return function(*map(check, parts))


def _with_unique_index(message: str, partition: Any) -> Any:
    if not partition.index.is_unique:
        raise ValueError(message)
    return partition
