"""What a fit keeps of its absorbed effects."""

from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.absorbed import LevelIndex, match_factors, recoded
from .._data.labels import Labels
from .._lazy import lazy
from .._types import Array, Codes


class Effects(NamedTuple):
    """One factor's levels, and the effect of each: shape (levels,), or (levels, k)."""

    levels: NDArray[Any]
    values: Array


@dataclass(frozen=True)
class Absorbed:
    names: tuple[str, ...]
    # For each factor. Levels that have no row left are here too, and are not `in_use`.
    levels: list[NDArray[Any]]
    in_use: list[NDArray[np.bool_]]
    values: list[Array]  # (levels, k, halves): float64, or the two halves of a double-double
    # For each pair of factors that is not connected: the two, and the component of each level.
    components: list[tuple[int, int, Codes, Codes]]
    singletons: int
    nested: int  # the parameters that the small-sample correction for clusters does not count
    within_r2: Array

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __reduce__(self) -> tuple[Any, ...]:
        return Absorbed, tuple(self.state().values())

    @lazy
    def effects(self) -> dict[str, Effects]:
        """With an axis for the targets. Levels are sorted, if they can be."""
        found = {}
        for name, levels, in_use, values in zip(
            self.names, self.levels, self.in_use, self.values, strict=True
        ):
            places = np.flatnonzero(in_use)
            with suppress(TypeError):
                places = places[np.argsort(levels[places], kind="stable")]
            found[name] = Effects(levels[places], values[places, :, 0])
        return found

    @lazy
    def _indexes(self) -> list[LevelIndex]:
        return list(map(LevelIndex, self.names, self.levels))

    def find(self, factors: list[Labels]) -> tuple[_core.Factors, NDArray[np.bool_]]:
        """Each row's level of each factor, and whether the data determine their joint effect."""
        factors = match_factors(factors, self.names)
        codes, known = [], np.ones(factors[0].rows, bool)
        for factor, index, in_use in zip(factors, self._indexes, self.in_use, strict=True):
            places = index.find(factor.keys)
            places[~in_use[places]] = -1
            codes.append(recoded(factor, places))
            known &= codes[-1] >= 0
            if factor.lacking is not None:
                known &= ~factor.lacking
        for first, second, of_first, of_second in self.components:
            known &= of_first[codes[first]] == of_second[codes[second]]
        sizes = list(map(len, self.levels))
        return _core.Factors([np.maximum(own, 0) for own in codes], sizes), known
