"""What a formula's fit remembers of the formula: its plan.

The plan is a dict of plain data, which saved fits hold. Format version 1 has only the first six.
    factors           the fields of each `Factor`, by its text
    x, y              blocks of columns, each a list of (factor's text, coding): see coding.py
    x_names, y_names, missing
    formula           the text
    terms             for each term of x in order, its factors and its number of columns
    exogenous         how many of x's blocks and columns are not endogenous; those come first
    instruments, instrument_names     as x and x_names
    absorbed          the factors of each absorbed term
    weights           the name of their column, or None if they had none
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from .. import _saved
from .._data.inputs import Data
from .._errors import require
from .._lazy import lazy

Plan: TypeAlias = dict[str, Any]
Block: TypeAlias = list[tuple[str, Any]]


def texts_of(blocks: Iterable[Block]) -> list[str]:
    return list(dict.fromkeys(text for block in blocks for text, _ in block))


def width_of(block: Block) -> int:
    return math.prod(len(how) if isinstance(how, list) else how.shape[1] for _, how in block)


class Levels(NamedTuple):
    """The category of a term that has one column for each level but the base."""

    factor: str
    levels: tuple[Any, ...]
    columns: tuple[int | None, ...]  # each level's place among the fit's names; None for the base
    base: Any  # None if every level has a column


class FormulaDesign:
    """Builds a fit's columns from new data, and says which belong to which term.

    The plan holds none of formulaic's objects, so a saved fit opens under any release of
    formulaic, or without it.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _saved.VERSION, "plan": self.plan}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled formula")
        self.plan = state["plan"]

    @property
    def formula(self) -> str | None:
        return self.plan.get("formula")

    @lazy
    def _terms(self) -> list[tuple[tuple[str, ...], int]]:
        if "terms" in self.plan:
            return list(self.plan["terms"])
        return [(tuple(texts_of([block])), width_of(block)) for block in self.plan["x"]]

    @lazy
    def term_factors(self) -> dict[str, tuple[str, ...]]:
        return {":".join(factors): factors for factors, _ in self._terms}

    @lazy
    def terms(self) -> dict[str, tuple[int, ...]]:
        """The places of each term's columns among the fit's names."""
        found, end = {}, 0
        for factors, count in self._terms:
            found[":".join(factors)], end = tuple(range(end, end + count)), end + count
        return found

    def levels(self, term: str) -> Levels | None:
        """None unless the term is one category's indicators, perhaps times single numbers."""
        places, first = self.terms[term], 0
        for block in self.plan["x"]:
            if places and first == places[0] and width_of(block) == len(places):
                known = {text: self.plan["factors"][text]["levels"] for text, _ in block}
                coded = [(text, coding) for text, coding in block if known[text] is not None]
                # A category of one column, such as a treatment flag, acts as a number.
                coded = [one for one in coded if width_of([one]) > 1] or coded
                if len(coded) != 1 or not isinstance(shown := coded[0][1], list):
                    return None
                if len(shown) != len(places):
                    return None
                levels, column_of = known[coded[0][0]], dict(zip(shown, places, strict=True))
                columns = tuple(map(column_of.get, range(len(levels))))
                base = levels[columns.index(None)] if None in columns else None
                return Levels(coded[0][0], tuple(levels), columns, base)
            first += width_of(block)
        return None

    def _factors(self, with_target: bool) -> list[dict[str, Any]]:
        plan = self.plan
        texts = texts_of(plan["x"] + plan["y"] if with_target else plan["x"])
        texts += [text for term in plan.get("absorbed", ()) for text in term]
        return [plan["factors"][text] for text in dict.fromkeys(texts)]

    def columns_needed(self, with_target: bool) -> tuple[str, ...]:
        """The columns of the data that `read` and `absorbed` use."""
        names = (name for factor in self._factors(with_target) for name in factor["variables"])
        return tuple(dict.fromkeys(names))

    def terms_across_rows(self, with_target: bool) -> tuple[str, ...]:
        """The factors whose value in a row depends on other rows, which a batch may lack."""
        require("formulaic", "formula")
        from .factors import Factor, reads_other_rows

        found = self._factors(with_target)
        return tuple(fields["text"] for fields in found if reads_other_rows(Factor(**fields)))

    def read(self, X: Any, y: Any = None, *, with_target: bool, errors: str = "raise") -> Data:
        """With errors="nan", an unseen level or a value beyond a spline is a missing value."""
        require("formulaic", "formula")
        from .model import apply

        return apply(self.plan, X, y, with_target, errors)

    def absorbed(self, X: Any) -> dict[str, list[Any]]:
        """The columns of labels of each absorbed term, in these rows."""
        if not self.plan.get("absorbed"):
            return {}
        require("formulaic", "formula")
        from .model import absorbed_labels
        from .source import Source

        return absorbed_labels(self.plan, Source(X))

    def sole_predictor(self, X: Any) -> tuple[str, Any] | None:
        """The name and values of the predictors' variable, if it is one column of numbers."""
        from .model import sole_predictor

        return sole_predictor(self.plan, X)
