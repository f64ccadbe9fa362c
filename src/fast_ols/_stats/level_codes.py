"""The first read of a fit with absorbed effects: every row's levels, clusters and weight."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.absorbed import factor_names, merge_keys
from .._data.batch import Batch
from .._options import Options
from .._types import Array, Codes


class LevelCodes(NamedTuple):
    """Of some batches. Columns of labels are the absorbed factors, and then the clusters."""

    names: tuple[str, ...]  # of the factors
    keys: list[NDArray[Any]]  # for each column
    codes: list[list[Codes]]  # for each column and batch
    weights: list[Array]  # for each batch: zero for a row that is left out, and empty for all ones
    # For each batch: a value near the mean of each column of X and y, and how coarsely it rounds.
    samples: list[tuple[Array, Array]]

    @property
    def size(self) -> int:
        return sum(map(len, self.keys))

    def all_codes(self) -> list[Codes]:
        return [parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in self.codes]

    def all_weights(self) -> Array:
        if len(self.weights) == 1 or not any(map(len, self.weights)):
            return self.weights[0]
        parts = zip(self.weights, self.codes[0], strict=True)
        return np.concatenate([own if len(own) else np.ones(len(codes)) for own, codes in parts])

    def centres_and_units(self) -> tuple[Array, Array]:
        centres, units = np.swapaxes(self.samples, 0, 1)
        return np.sort(centres, axis=0)[len(centres) // 2], units.max(axis=0)


def of_batch(options: Options, batch: Batch) -> list[LevelCodes]:
    columns = [*batch.absorbed, *batch.clusters]
    with batch.data.explaining(batch.first_row):
        weights = _core.usable_weights(*batch.data.blocks, options.settings)
    keys, codes = [one.keys for one in columns], [[one.codes] for one in columns]
    sample = _core.sample_columns(*batch.data.blocks)
    return [LevelCodes(factor_names(batch.absorbed), keys, codes, [weights], [sample])]


def merge(parts: Sequence[list[LevelCodes]]) -> list[LevelCodes]:
    first, *later = found = [one for part in parts for one in part]
    # Merging at every batch would take time in proportion to batches × levels.
    return [merged(found)] if sum(one.size for one in later) > first.size else found


def merged(parts: Sequence[LevelCodes]) -> LevelCodes:
    first, *later = parts
    if not later:
        return first
    all_keys, all_codes = [], []
    for j, first_codes in enumerate(first.codes):
        keys, places = merge_keys([part.keys[j] for part in parts])
        # The first part's keys keep their places.
        codes = list(first_codes)
        for part, own in zip(later, places[1:], strict=True):
            codes += [own.take(batch) if len(own) else batch for batch in part.codes[j]]
        all_keys.append(keys)
        all_codes.append(codes)
    weights = [batch for part in parts for batch in part.weights]
    samples = [batch for part in parts for batch in part.samples]
    return LevelCodes(first.names, all_keys, all_codes, weights, samples)
