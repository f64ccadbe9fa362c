"""Hands the values of a formula's factors to the core, as the columns that its plan chose."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .. import _core
from .._data.categories import NO_SLOT
from .._data.inputs import Columns
from . import levels, rounding
from .coding import combinations
from .design import Block, Plan, texts_of, width_of
from .rows import Rows
from .values import Categories, Numbers


def _picked(items: Sequence[Any], coding: list[int]) -> list[Any]:
    # A factor that is missing in every row has one column, which is repeated as needed.
    return [items[place % len(items)] for place in coding]


class Assembler:
    def __init__(self, plan: Plan, rows: Rows, *, is_fitting: bool) -> None:
        """Only a fit needs to be told how each column was rounded."""
        self._plan, self._rows, self._is_fitting = plan, rows, is_fitting

    def columns(self, blocks: Sequence[Block], names: tuple[str, ...]) -> Columns:
        source, found = self._rows.source, []
        for block in filter(width_of, blocks):
            is_coded = any(isinstance(self._rows.values[f], Categories) for f, _ in block)
            found += [self._coded(block)] if is_coded else self._dense(block)
        given = found or np.empty((source.rows, 0))
        columns = Columns(given, source.rows, len(names), len(names) == 1, names, source.row_labels)
        return columns._replace(library=source.library)

    def unseen_gaps(self, blocks: Sequence[Block]) -> Any:
        """The missing rows of factors that have no column to show them, or None."""
        if all(map(width_of, blocks)):
            return None
        shown = texts_of(filter(width_of, blocks))
        hidden = [text for text in texts_of(blocks) if text not in shown]
        self._rows.refuse_flaws(hidden, ())
        gaps = sum((self._rows.values[text].missing(slice(None)) for text in hidden), np.False_)
        return gaps if gaps.any() else None

    def _numbers(self, text: str, coding: list[int]) -> list[tuple[Any, float]]:
        """Each column, with its relative rounding."""
        value = self._rows.values[text]
        assert isinstance(value, Numbers)
        columns = _picked(list(value.columns.values()), coding)
        if not self._is_fitting:
            return [(column, 0.0) for column in columns]
        known = self._plan["factors"][text]["rounding"]
        units = _picked(known, coding) if known else map(rounding.of_column, columns)
        return list(zip(columns, units, strict=True))

    def _dense(self, block: Block) -> list[Any]:
        if len(block) > 1:
            # Refuse infinities now: 0·∞ is NaN, which would be taken for a missing value.
            self._rows.refuse_flaws(
                texts_of([block]), texts_of(self._plan["y"]), only_infinite=True
            )
        found = []
        for parts in combinations([self._numbers(*factor) for factor in block]):
            columns, units = zip(*parts, strict=True)
            with np.errstate(all="ignore"):
                product = reduce(lambda a, b: np.multiply(a, b, dtype=float), columns)
            found.append(([product], rounding.of_product(units)))
        return found

    def _coded(self, block: Block) -> Any:
        factors: list[tuple[Any, ...]] = []
        units = []
        for text, coding in block:
            value = self._rows.values[text]
            if isinstance(value, Numbers):
                columns, own_units = zip(*self._numbers(text, coding), strict=True)
                factors.append(([[column] for column in columns],))
                units.append(max(own_units))
                continue
            known = self._plan["factors"][text]["levels"]
            # The last entry is for labels that are no level, which only unused rows have.
            slots = np.full(len(known) + 1, NO_SLOT, np.int32)
            is_indicator = isinstance(coding, list)
            slots[coding if is_indicator else slice(-1)] = np.arange(len(coding))
            table = slots[levels.to_places(value, known)]
            factors.append(([[value.codes]], table, len(coding) if is_indicator else coding))
        return _core.CodedColumns(factors), rounding.of_product(units)
