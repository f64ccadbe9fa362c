"""Chooses the columns that stand for each term, and names them.

A coding is a list of places, which picks columns of numbers or gives an indicator for each of those
levels, or else a matrix of contrasts with a row for each level.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import counted, listed
from .formulaic_internals import code_levels
from .spans import CodedTerm, code_terms
from .terms import Term
from .values import Numbers, Value

# Few rows allow more columns than LARGEST_SIDE, but their names alone must still fit in memory.
_MOST_COLUMNS = 1 << 20


class Side(NamedTuple):
    """Terms as a plan holds them."""

    blocks: list[list[tuple[str, Any]]]  # each a product of factors, with their codings
    names: tuple[str, ...]
    terms: list[tuple[Term, int]]  # each with its number of columns


class Coder:
    def __init__(
        self, values: Mapping[str, Value], levels: Mapping[str, list[Any] | None], rows: float
    ) -> None:
        self._values, self._levels = values, levels
        self._spanning = frozenset(text for text, value in values.items() if value.spans_intercept)
        self._most = _core.LARGEST_SIDE if rows > _core.LARGEST_SIDE else _MOST_COLUMNS
        self._count = 0

    def code(self, terms: Sequence[Term], intercept: bool, after: Sequence[Term] = ()) -> Side:
        """The columns of `terms`, less what the intercept and the terms that come first span."""
        side = Side([], (), [])
        if not terms:
            return side
        coded = code_terms((*after, *terms), intercept, self._spanning)[len(after) :]
        self._check_size(terms, coded)
        names: list[str] = []
        for term, blocks in zip(terms, coded, strict=True):
            first = len(names)
            for block in blocks:
                parts, codings = zip(*(self._choose(*factor) for factor in block), strict=True)
                side.blocks.append([(f, one) for (f, _), one in zip(block, codings, strict=True)])
                names += map(":".join, combinations(parts)) if parts[1:] else parts[0]
            side.terms.append((term, len(names) - first))
        return side._replace(names=tuple(names))

    def _width(self, text: str, reduced: bool) -> int:
        value = self._values[text]
        if isinstance(value, Numbers):
            return len(value.columns) - reduced
        given = value.marked.contrasts
        if isinstance(given, Mapping):
            return len(given)
        return (
            np.shape(given)[1] if np.ndim(given) == 2 else len(self._levels[text] or ()) - reduced
        )

    def _check_size(self, terms: Sequence[Term], coded: list[list[CodedTerm]]) -> None:
        counts = [sum(math.prod(self._width(*f) for f in block) for block in one) for one in coded]
        self._count += sum(counts)
        if self._count > self._most:
            count, term = max(zip(counts, terms, strict=True))
            raise ValueError(
                f"The formula makes {counted(self._count, 'column')}, and a fit of these rows "
                f"takes {self._most:,}. The term {':'.join(term)!r} makes "
                f"{counted(count, 'column')}. Absorb a factor of many levels, as in "
                '"y ~ x | firm", and convert numbers that are held as text.'
            )

    def _choose(self, text: str, reduced: bool) -> tuple[list[str], Any]:
        """The names of a factor's columns, and its coding."""
        value, levels = self._values[text], self._levels[text] or []
        if isinstance(value, Numbers):
            keys = list(value.columns)
            places = [j for j, key in enumerate(keys) if not reduced or key != value.redundant]
            return [text if keys[j] is None else f"{text}[{keys[j]}]" for j in places], places
        if reduced and len(levels) == 1:
            return [], []
        try:
            names, coding = code_levels(text, value.marked.contrasts, levels, reduced)
        except ValueError as error:
            raise ValueError(
                f"The contrasts of {text!r} do not suit its levels, {listed(levels)}: {error}"
            ) from None
        return names, coding


def combinations(factors: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """One item of each factor in every way, with the first factor's changing fastest, as in R."""
    return [items[::-1] for items in product(*factors[::-1])]
