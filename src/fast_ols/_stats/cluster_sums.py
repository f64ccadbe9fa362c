"""Sums of scores by cluster, for clusters whose rows lie in several batches or partitions."""

from collections.abc import Sequence
from functools import reduce
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.inputs import Data
from .._data.labels import Labels, combine, read_labels
from .._types import Array
from .statistics import Statistics


class _Table(NamedTuple):
    keys: tuple[NDArray[Any], ...]  # the label of each cluster, or the two labels of each pair
    sums: Array


class ClusterSums(NamedTuple):
    """A table for one clustering, or for each of two and then for their pairs."""

    tables: tuple[_Table, ...]

    @classmethod
    def of(cls, fit: Statistics, data: Data, clusters: Sequence[Labels]) -> "ClusterSums":
        keys: list[tuple[NDArray[Any], ...]] = [(labels.keys,) for labels in clusters]
        if len(clusters) == 2:
            pairs = combine(*clusters)
            keys.append(tuple(one.keys[pairs.keys[:, j]] for j, one in enumerate(clusters)))
            clusters = [*clusters, pairs]
        codes = [(labels.codes, len(labels.keys)) for labels in clusters]
        return cls(tuple(map(_Table, keys, fit.basis.cluster_sums(*data.blocks, codes)[0])))

    @classmethod
    def merged(cls, parts: Sequence["ClusterSums"]) -> "ClusterSums":
        return cls(tuple(map(_merged, zip(*(part.tables for part in parts), strict=True))))

    @property
    def size(self) -> int:
        return len(self.tables[-1].sums)


def _merged(tables: Sequence[_Table]) -> _Table:
    if len(tables) == 1:
        return tables[0]
    columns = [_joined(keys) for keys in zip(*(table.keys for table in tables), strict=True)]
    codes = reduce(combine, [read_labels(column, "cluster")[0] for column in columns]).codes
    first_rows = _core.encode_labels(codes)[1]
    sums = np.empty((len(first_rows), tables[0].sums.shape[1]), order="F")
    places = codes.astype(np.intp)
    for j in range(sums.shape[1]):
        sums[:, j] = np.bincount(places, np.concatenate([table.sums[:, j] for table in tables]))
    return _Table(tuple(column[first_rows] for column in columns), sums)


def _joined(keys: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """A reader that infers types may give each batch its own."""
    if len(found := set(map(_sorts, keys))) > 1:
        shown = sorted(" and ".join(sorted(sorts)) for sorts in found)
        raise TypeError(
            f"cluster holds {shown[0]} in some batches and {shown[1]} in others, so equal labels "
            "may not match. Tell the reader that column's type, as with dtype= in pandas.read_csv."
        )
    if len({part.dtype.kind for part in keys}) == 1:
        return np.concatenate(keys)
    # Python compares integers with floats exactly, where numpy would round them.
    return np.concatenate([part.astype(object) for part in keys])


def _sorts(keys: NDArray[Any]) -> frozenset[str]:
    """Labels of different sorts never compare equal, though they may mean the same."""
    types = set(map(type, keys)) if keys.dtype == object else {keys.dtype.type}
    return frozenset(
        "text" if issubclass(one, str) else "numbers" if issubclass(one, Number) else one.__name__
        for one in types
    )
