"""The levels of a category: which there are, in what order, and where each row's lies."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.categories import places_of
from .._errors import listed
from .rows import Rows
from .values import Categories

_SAMPLE_ROWS = 1 << 12
# For more codes than this, one look-up in a table is quicker than a comparison with each.
_MOST_COMPARED = 8


def _rows_with(codes: Any, wanted: Any) -> Any:
    """The places of the rows whose code is marked in `wanted`."""
    chosen = np.flatnonzero(wanted)
    if len(chosen) > _MOST_COMPARED:
        return np.flatnonzero(np.append(wanted, False).take(codes))
    return np.flatnonzero(np.logical_or.reduce([codes == code for code in chosen.tolist()]))


def _in_any_row(value: Categories) -> Any:
    if value.all_occur:
        return np.array([label is not None for label in value.found], bool)
    return _core.occurring_codes([[value.codes]], len(value.found), None)


def _occurring(value: Categories, rows: Rows) -> Any:
    """Marks the labels that a used row has. One such row for each is enough to know."""
    codes, wanted = value.codes, _in_any_row(value)
    if rows.uses_all:
        return wanted
    occurs = np.zeros_like(wanted)
    if len(codes) <= _SAMPLE_ROWS:
        occurs[codes[rows.used()]] = True
        return occurs
    # An odd step is less likely to be a multiple of a panel's period.
    step = len(codes) // max(_SAMPLE_ROWS, 8 * int(wanted.sum())) | 1
    for is_first in (True, False):
        at = np.arange(0, len(codes), step) if is_first else _rows_with(codes, wanted & ~occurs)
        witnesses = np.full(len(occurs) + 1, -1)
        witnesses[codes[at]] = at
        witnesses = witnesses[:-1][witnesses[:-1] >= 0]
        is_used = rows.used(witnesses)
        occurs[codes[witnesses[is_used]]] = True
        if not is_used.all():
            at = at[~occurs[codes[at]]]
            occurs[codes[at[rows.used(at)]]] = True
        if step == 1 or np.array_equal(occurs, wanted):
            break
    return occurs


class Found(NamedTuple):
    """What some rows show of a category's levels."""

    labels: dict[Any, None]  # those of the used rows, in order
    orders: dict[tuple[Any, ...], None]  # the orders that the columns declared
    is_sorted: bool = False  # whether some column declared none
    is_ranked: bool = False  # whether some column's order is a ranking, which must be kept

    @classmethod
    def of(cls, value: Categories, rows: Rows) -> "Found":
        if (given := value.marked.levels) is not None:
            levels = [level.item() if isinstance(level, np.generic) else level for level in given]
            if len(set(levels)) < len(levels):
                raise ValueError(f"levels= has a level twice: {listed(levels)}.")
            return cls(dict.fromkeys(levels), {tuple(levels): None})
        labels = dict.fromkeys(compress(value.found, _occurring(value, rows).tolist()))
        if value.order in ("sorted", "none"):
            labels = labels if value.order == "sorted" else dict.fromkeys(sorted(labels))
            return cls(labels, {}, is_sorted=True)
        return cls(
            labels, {tuple(dict.fromkeys(value.found)): None}, is_ranked=value.order == "ranked"
        )

    @classmethod
    def merged(cls, parts: Sequence["Found"]) -> "Found":
        return cls(
            {label: None for part in parts for label in part.labels},
            {order: None for part in parts for order in part.orders},
            any(part.is_sorted for part in parts),
            any(part.is_ranked for part in parts),
        )

    def levels(self, text: str) -> list[Any]:
        """Those of merged parts, as they would be if the parts were one frame."""
        if self.is_sorted or (len(self.orders) > 1 and not self.is_ranked):
            # A batch with a gap holds its integers as floats, and so would the whole column.
            has_floats = any(isinstance(label, float) for label in self.labels)
            try:
                return sorted(float(label) if has_floats else label for label in self.labels)
            except (TypeError, ValueError):
                raise TypeError(f"{text!r} has labels of several types.") from None
        ranking: TopologicalSorter[Any] = TopologicalSorter(dict.fromkeys(self.labels, ()))
        for lower, higher in (pair for order in self.orders for pair in pairwise(order)):
            ranking.add(higher, lower)
        try:
            return [label for label in ranking.static_order() if label in self.labels]
        except CycleError:
            raise ValueError(
                f"The batches order the levels of {text!r} differently. Give them with levels=."
            ) from None


def to_places(value: Categories, levels: list[Any]) -> Any:
    """For each label that was found, its place in `levels`, or -1."""
    if value.found == levels:
        return np.arange(len(levels))
    places = places_of(levels)
    return np.array([places.get(label, -1) for label in value.found], int)


def check_seen(text: str, levels: list[Any], rows: Rows, errors: str) -> None:
    """Refuses a used row whose label is no level, or with errors="nan" makes it missing."""
    value = rows.values[text]
    assert isinstance(value, Categories)
    is_unseen = to_places(value, levels) < 0
    if not is_unseen.any() or not (is_unseen := is_unseen & _in_any_row(value)).any():
        return
    at = _rows_with(value.codes, is_unseen)
    if errors == "nan":
        codes = value.codes.astype(np.result_type(value.codes, np.int8))
        codes[at] = -1
        rows.values[text] = value._replace(codes=codes, all_occur=False)
    elif len(at := at[rows.used(at)]):
        raise ValueError(
            f"{text!r} has the category {value.found[value.codes[at[0]]]!r} in row {at[0]}, which "
            f"is not among the fit's levels: {listed(levels)}. Remove or relabel such rows, or "
            'predict with errors="nan".'
        )
