"""What a fit keeps of its absorbed effects."""

from collections.abc import Sequence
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


class RowLevels(NamedTuple):
    factors: _core.Factors
    known: NDArray[np.bool_]  # whether the data determine the joint effect of each row's levels
    offsets: Array | None  # the sum of its levels' `Absorbed.offsets`, or NaN if it is not known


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
    # For each factor, or for none: what each level adds to a row's gap from `Estimate.dependence`,
    offsets: Sequence[Array] = ()
    # and effects that add up to at most 1 in a row whose joint effect is determined.
    null_effects: Sequence[Array] = ()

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

    def find(self, factors: list[Labels]) -> RowLevels:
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
        if self.null_effects:
            known &= np.abs(_added_up(self.null_effects, codes)) <= 1
        sizes = list(map(len, self.levels))
        return RowLevels(
            _core.Factors([np.maximum(own, 0) for own in codes], sizes),
            known,
            np.where(known, _added_up(self.offsets, codes), np.nan) if self.offsets else None,
        )


def _added_up(values: Sequence[Array], codes: list[Codes]) -> Array:
    total: Array = values[0][codes[0]]
    for own, places in zip(values[1:], codes[1:], strict=True):
        total += own[places]
    return total
