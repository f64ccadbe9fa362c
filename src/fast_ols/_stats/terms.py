"""Which of a fit's columns belong to which term, and the names by which users ask for them."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from .._errors import listed
from .._formulas.design import Levels
from .._lazy import lazy
from .estimate import Estimate
from .many_estimates import ManyEstimates

INTERCEPT_NAME = "Intercept"


class Term(NamedTuple):
    name: str
    parameters: tuple[int, ...]  # 0 is the intercept, and 1 + j is slope j
    factors: frozenset[str] = frozenset()


class UnknownName(KeyError, ValueError):
    """A KeyError for `fit[name]`, and a ValueError for an argument."""

    def __str__(self) -> str:
        return str(self.args[0])


def unknown_name(name: str, known: Iterable[str], owner: str = "The fit has") -> UnknownName:
    names = list(dict.fromkeys(known))
    folded = {other.casefold(): other for other in names}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"There are {listed(names)}."
    return UnknownName(f"{owner} no column {name!r}, and no such term. {hint}")


class Factor(NamedTuple):
    variable: str
    coding: str  # the further arguments of C()
    level: str  # with its brackets


def spelled_out(name: str) -> tuple[Factor, ...]:
    """The factors of a term or a column, in one order, whether or not they are written in C()."""
    from .._formulas.names import factor_keys

    found = []
    for code, level in factor_keys(name):
        variable, coding = code, ""
        if code.startswith("C(") and code.endswith(")"):
            inside = code[2:-1]
            commas = (at for at, char in enumerate(inside) if char == ",")
            end = next((at for at in commas if _is_closed(inside[:at])), len(inside))
            variable, coding = inside[:end], inside[end + 1 :].strip()
        found.append(Factor(variable, coding, level))
    return tuple(sorted(found))


def _is_closed(code: str) -> bool:
    return sum(map(code.count, "([{")) == sum(map(code.count, ")]}"))


def _is_short_for(asked: set[Factor], factors: tuple[Factor, ...]) -> bool:
    """As "year[2018]" is for "C(year, Treatment(2000))[T.2018]"."""
    return len(asked) == len(factors) and all(
        any(
            Factor(variable, its_coding, its_level) in asked
            for its_coding in (coding, "")
            for its_level in (level, level.replace("[T.", "[", 1))
        )
        for variable, coding, level in factors
    )


class Terms:
    def __init__(self, estimate: Estimate | ManyEstimates) -> None:
        self._estimate = estimate
        self.parameter_names = (INTERCEPT_NAME, *estimate.names)

    @lazy
    def _columns(self) -> dict[str, int]:
        first = 0 if self._estimate.options.intercept else 1
        return {name: place for place, name in enumerate(self.parameter_names) if place >= first}

    @lazy
    def of_slopes(self) -> dict[str, Term]:
        """A formula's terms, a frame's columns with each category as one, or else each column."""
        design, variables = self._estimate.design, self._estimate.layout.variables
        if design is not None:
            return {
                name: Term(name, tuple(1 + j for j in places), frozenset(design.term_factors[name]))
                for name, places in design.terms.items()
            }
        widths = [(name, 1) for name in self._estimate.names]
        if variables is not None:
            widths = [(variable.name, len(variable.column_names)) for variable in variables]
        terms, end = {}, 1
        for name, width in widths:
            terms[name] = Term(name, tuple(range(end, end + width)), frozenset([name]))
            end += width
        return terms

    @property
    def known_names(self) -> list[str]:
        return [*self.of_slopes, *self._columns]

    def search(self, name: str) -> Term | None:
        """The column or the term of this name, however it is spaced."""
        if name in self._columns:
            return Term(name, (self._columns[name],))
        if name in self.of_slopes:
            return self.of_slopes[name]
        from .._formulas.names import find_name

        found = find_name(name, self.of_slopes) or find_name(name, self._columns)
        if found is None:
            asked = set(spelled_out(name))
            # A name in C() is a category's, so it does not stand for a number.
            wants_levels = name.strip().startswith("C(")
            for names in self.of_slopes, self._columns:
                alike = [other for other in names if _is_short_for(asked, spelled_out(other))]
                found = found or (alike[0] if len(alike) == 1 else None)
            if wants_levels and found in self._columns and "[" not in str(found):
                return None
        return None if found is None else self.search(found)

    def find(self, name: str) -> Term:
        if not isinstance(name, str):
            raise TypeError(
                f"A term is chosen by its name, such as {self.parameter_names[-1]!r}, not {name!r}."
            )
        if (term := self.search(name)) is None:
            raise unknown_name(name, self.known_names)
        return term

    def find_one(self, name: str) -> int:
        """The parameter of a column, or of a term that has only one."""
        parameters = self.find(name).parameters
        if len(parameters) != 1:
            raise UnknownName(
                f"{name!r} has {len(parameters):,} columns. Name one of "
                f"{listed(parameters, 3, self.parameter_names)}, or test all with "
                f"wald_test({name!r})."
            )
        return parameters[0]

    def levels(self, term: Term) -> Levels | None:
        """None unless the term has a column for each level of one category, but for a base."""
        design = self._estimate.design
        if design is not None:
            return design.levels(term.name) if term.name in design.terms else None
        for name, levels, has_base, *_ in self._estimate.layout.variables or ():
            if name == term.name and levels:
                columns = (*[None] * has_base, *(place - 1 for place in term.parameters))
                return Levels(name, levels, columns, levels[0] if has_base else None)
        return None
