"""Sums of scores by cluster, for clusters whose rows may lie in several batches."""

from collections.abc import Sequence
from functools import reduce
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.labels import combine, read_labels
from .._data.sparse import matrix_block
from .._types import Array

Keys = tuple[NDArray[Any], ...]  # the label of each cluster, or the two labels of each pair


class SumsTable(NamedTuple):
    """One clustering, with a row for each cluster."""

    keys: Keys
    rows: Array  # that count in each
    sums: list[Any]  # for each target, an array or a sparse matrix

    @classmethod
    def of(cls, keys: Keys, rows: Array, sums: list[Any], columns: int) -> "SumsTable":
        if isinstance(sums[0], tuple):
            from scipy.sparse import csr_array

            sums = [csr_array(parts, (len(rows), columns)) for parts in sums]
        return cls(keys, rows, sums)

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(np.count_nonzero(self.rows))

    @property
    def blocks(self) -> list[Any]:
        return [one if isinstance(one, np.ndarray) else matrix_block(one) for one in self.sums]

    @property
    def total(self) -> Array:
        """For each target."""
        return np.array(
            [np.einsum("ij->j", s) if isinstance(s, np.ndarray) else s.sum(0) for s in self.sums]
        )


def merged(tables: Sequence[SumsTable], argument: str) -> SumsTable:
    if len(tables) == 1:
        return tables[0]
    from scipy import sparse

    columns = [_joined(keys, argument) for keys in zip(*(t.keys for t in tables), strict=True)]
    codes = reduce(combine, [read_labels(column, argument)[0] for column in columns]).codes
    first_rows, size = _core.encode_labels(codes)[1], len(codes)
    adder = sparse.csc_array((np.ones(size), codes, np.arange(size + 1)), (len(first_rows), size))
    stack = np.concatenate if isinstance(tables[0].sums[0], np.ndarray) else sparse.vstack
    sums = [adder @ stack(parts) for parts in zip(*(table.sums for table in tables), strict=True)]
    rows = adder @ np.concatenate([table.rows for table in tables])
    return SumsTable(tuple(column[first_rows] for column in columns), rows, sums)


def _joined(keys: Sequence[NDArray[Any]], argument: str) -> NDArray[Any]:
    """Joins the keys of batches, whose types may differ if a reader inferred them."""
    keys = [part for part in keys if len(part)] or keys[:1]
    if len(found := set(map(_sorts, keys))) > 1:
        shown = sorted(" and ".join(sorted(sorts)) for sorts in found)
        raise TypeError(
            f"{argument} holds {shown[0]} in some batches and {shown[1]} in others, so equal "
            "labels may not match. Tell the reader that column's type, as with dtype= in "
            "pandas.read_csv."
        )
    if len({part.dtype.kind for part in keys}) == 1:
        return np.concatenate(keys)
    # Python compares integers with floats exactly, where numpy would round them.
    return np.concatenate([part.astype(object) for part in keys])


def _sorts(keys: NDArray[Any]) -> frozenset[str]:
    """The sorts of label in `keys`, such as "text". Different sorts never compare equal."""
    types = set(map(type, keys)) if keys.dtype == object else {keys.dtype.type}
    return frozenset(
        "text" if issubclass(one, str) else "numbers" if issubclass(one, Number) else one.__name__
        for one in types
    )
