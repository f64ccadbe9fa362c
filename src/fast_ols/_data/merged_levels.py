"""The levels of categorical columns whose rows come in batches, each with levels of its own."""

import heapq
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from numbers import Number
from typing import Any, TypeAlias

from .categories import Variable
from .columns import Columns

# (column, level, next level), wherever the type of some batch's column declared that order.
Order: TypeAlias = frozenset[tuple[str, Any, Any]]


def declared_order(x: Columns) -> Order:
    """The pairs of consecutive levels. Unused levels count, since they may link two used ones."""
    return frozenset(
        (variable.name, *pair)
        for variable in x.variables or ()
        if variable.is_declared
        for pair in pairwise(variable.levels or ())
    )


def united(ours: Variable, theirs: Variable) -> Variable:
    """The same column in two sets of rows, with the levels of both in no special order."""
    kinds = _kinds(ours), _kinds(theirs)
    if kinds[0].isdisjoint(kinds[1]):
        earlier, added = (" and ".join(sorted(kind)) for kind in kinds)
        raise TypeError(
            f"X, column {ours.name!r}, holds {added} in the rows to add, but {earlier} in the "
            "earlier rows. Tell the reader that column's type, as with dtype= in pandas.read_csv."
        )
    if ours.levels is None or theirs.levels is None:
        return ours
    return ours._replace(levels=tuple(dict.fromkeys(ours.levels + theirs.levels)))


def _kinds(variable: Variable) -> set[str]:
    if variable.levels is None:
        return {"numbers"}
    return {f"categories of {_kind(one)}" for one in set(map(type, variable.levels))}


def _kind(label_type: type) -> str:
    """The kind of a label, such as "text". Different kinds never compare equal."""
    if issubclass(label_type, str):
        return "text"
    if issubclass(label_type, Number):
        return "numbers"
    return [base for base in label_type.__mro__ if base is not object][-1].__name__


def in_order(variable: Variable, order: Order) -> Variable:
    """Follows every declared order, and sorts levels that those leave open or disagree about.

    The result does not depend on the order of the batches.
    """
    if variable.levels is None:
        return variable
    pairs = [pair for name, *pair in order if name == variable.name]
    labels = _sorted({*variable.levels, *(label for pair in pairs for label in pair)})
    rank = {label: place for place, label in enumerate(labels)}
    try:
        places = _least_order(len(labels), [(rank[a], rank[b]) for a, b in pairs])
    except CycleError:
        places = list(range(len(labels)))
    own = {rank[level]: level for level in variable.levels}
    return variable._replace(levels=tuple(own[place] for place in places if place in own))


def _sorted(labels: Iterable[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _least_order(count: int, pairs: Sequence[tuple[int, int]]) -> list[int]:
    sorter = TopologicalSorter[int](dict.fromkeys(range(count), ()))
    for before, after in pairs:
        sorter.add(after, before)
    sorter.prepare()
    ready: list[int] = []
    result = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        result.append(heapq.heappop(ready))
        sorter.done(result[-1])
    return result
