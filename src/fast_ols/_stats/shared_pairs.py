"""Finds the pairs of cluster labels that several rows may have.

Two-way clustering needs a sum for each pair. In a panel most pairs have one row, and their sums
would be a copy of X. So a first read gives each row a 32-bit mark of its pair, and only the rows
whose mark repeats get a sum. Pairs that share a mark by chance just get a sum that they don't need.
"""

import zlib
from collections.abc import Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.batch import Batch
from .._data.labels import Labels
from .._types import Codes

Marks = NDArray[np.uint32]


def _label_numbers(labels: Labels, is_whole: bool) -> NDArray[np.int64]:
    """Equal labels get the same number in every batch and process."""
    keys = labels.keys
    if is_whole or not len(keys):
        return np.arange(max(len(keys), 1))
    if keys.dtype.kind in "iu" and keys.min() >= 0 and keys.max() < 2**53:
        return keys.astype(np.int64)  # Such integers are their own hashes.
    if keys.dtype.kind in "Mm":
        return keys.astype(f"{keys.dtype.kind}8[s]").view(np.int64)
    return np.fromiter(map(_number, keys.tolist()), np.int64, len(keys))


def _number(label: Any) -> int:
    if isinstance(label, str):
        return zlib.crc32(label.encode(errors="replace"))
    if hasattr(label, "toordinal") and getattr(label, "tzinfo", None) is None:
        return int(label.toordinal())
    return hash(label) if isinstance(label, Number) else 0


def _described(batch: Batch, is_whole: bool) -> list[Any]:
    return [(labels.codes, _label_numbers(labels, is_whole)) for labels in batch.clusters]


def marks_of(is_whole: bool, batch: Batch) -> list[Marks]:
    """`is_whole` says that there is no other batch. Clustering one way gives no marks."""
    if len(batch.clusters) != 2:
        return []
    first, second = batch.clusters
    if is_whole and 2 * len(first.keys) * len(second.keys) <= first.rows:
        return []  # Pairs average two rows or more, so treat all as shared.
    return [_at_most_twice(_core.mark_pairs(*_described(batch, is_whole)))]


def merge_marks(parts: Sequence[list[Marks]]) -> list[Marks]:
    marks = [one for part in parts for one in part]
    # Sorting at every batch would take time in proportion to batches × rows.
    if marks and sum(map(len, marks[1:])) > len(marks[0]):
        return [_at_most_twice(np.concatenate(marks))]
    return marks


def _at_most_twice(marks: Marks) -> Marks:
    marks.sort()
    is_third = marks[2:] == marks[:-2]
    return (
        marks[np.r_[True, True, ~is_third]]
        if 2 * np.count_nonzero(is_third) > len(marks)
        else marks
    )


class SharedPairs(NamedTuple):
    repeats: NDArray[np.uint8] = np.empty(0, np.uint8)  # empty if any pair may be shared
    is_whole: bool = True

    @classmethod
    def of(cls, marks: list[Marks], is_whole: bool) -> "SharedPairs":
        if not marks:
            return cls()
        every = marks[0] if len(marks) == 1 else _at_most_twice(np.concatenate(marks))
        return cls(_core.table_of_repeats(every), is_whole)

    def codes(self, batch: Batch) -> tuple[Codes, Any]:
        """The code of each row's pair, or -1 if it is alone, and each pair's first row."""
        first, second = _described(batch, self.is_whole)
        return _core.shared_pair_codes(first, second, self.repeats)
