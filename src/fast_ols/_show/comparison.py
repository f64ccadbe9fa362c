"""What a table of several fits says: which terms it has, in which order, and their numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._formulas.names import find_name
from .._stats.hypotheses import coefficients
from .._stats.statistics import Statistics
from .._stats.terms import INTERCEPT_NAME, Term, Terms, spelled_out, unknown_name
from . import wording
from .comparison_formats import Comparison

# Numbers outside this range are written with an exponent.
_PLAIN_RANGE = (1e-6, 1e10)
_SMALL_NUMBER_DIGITS = 2


class Column(NamedTuple):
    """One target of one fit."""

    title: str
    fit: Statistics
    terms: Terms
    target: int


class _Line(NamedTuple):
    name: str
    parameters: dict[int, int]  # for each column that has it
    folded_into: str | None


def _merge_lines(columns: Sequence[Column]) -> list[_Line]:
    """A line for each parameter of any fit, however it is spelled. A term's stay together."""
    merged: dict[Any, tuple[str, dict[Any, _Line]]] = {}
    for c, column in enumerate(columns):
        for term in column.terms.of_slopes.values():
            names = [column.terms.parameter_names[place] for place in term.parameters]
            has_levels = names != [term.name]
            _, lines = merged.setdefault((spelled_out(term.name), has_levels), (term.name, {}))
            for name, place in zip(names, term.parameters, strict=True):
                line = lines.setdefault(spelled_out(name), _Line(name, {}, None))
                if c in line.parameters:  # A frame may have both "a+b" and "a + b".
                    line = lines.setdefault(name, _Line(name, {}, None))
                line.parameters[c] = place
    found = [
        line._replace(folded_into=term if len(lines) > wording.MOST_COLUMNS_OF_A_TERM else None)
        for term, lines in merged.values()
        for line in lines.values()
    ]
    intercepts = {c: 0 for c, column in enumerate(columns) if column.fit.first_parameter == 0}
    return [*found, _Line(INTERCEPT_NAME, intercepts, None)] if intercepts else found


def _joined(lines: Iterable[_Line]) -> list[_Line]:
    """Lines that `rename` gave one name become one, unless a fit has both."""
    joined: list[_Line] = []
    places: dict[str, int] = {}
    for line in lines:
        at = places.setdefault(line.name, len(joined))
        if at < len(joined) and joined[at].parameters.keys().isdisjoint(line.parameters):
            joined[at] = joined[at]._replace(parameters=joined[at].parameters | line.parameters)
        else:
            joined.append(line)
    return joined


def _differing_bases(columns: Sequence[Column], shown: Sequence[_Line]) -> list[list[str]]:
    """A line for each category whose estimates are not all measured against one level."""
    in_table = {pair for line in shown for pair in line.parameters.items()}
    bases: dict[str, dict[int, str]] = {}
    for c, column in enumerate(columns):
        for term in column.terms.of_slopes.values():
            is_shown = any((c, place) in in_table for place in term.parameters)
            levels = column.terms.levels(term) if is_shown else None
            if levels and None in levels.columns:
                variable = spelled_out(levels.factor)[0].variable
                bases.setdefault(variable, {})[c] = str(levels.base)
    return [
        [f"Base of {variable}", *(found.get(c, "") for c in range(len(columns)))]
        for variable, found in bases.items()
        if len(set(found.values())) > 1
    ]


class _Finder:
    def __init__(self, columns: Sequence[Column], lines: Sequence[_Line]) -> None:
        self._columns = columns
        self._absorbed = _absorbers(columns)
        self._line_of = {
            pair: place for place, line in enumerate(lines) for pair in line.parameters.items()
        }

    def lines(self, name: str) -> list[int]:
        """The places of the lines of a column or a term."""
        if not isinstance(name, str):
            raise TypeError(f"A term is chosen by its name, not {name!r}.")
        terms: list[Term | None] = [column.terms.search(name) for column in self._columns]
        pairs = [(c, place) for c, term in enumerate(terms) if term for place in term.parameters]
        if not any(terms) and name not in self._absorbed:
            known = (other for column in self._columns for other in column.terms.known_names)
            raise unknown_name(name, known, "The fits have")
        return sorted({self._line_of[pair] for pair in pairs})

    def lines_of_all(self, names: str | Sequence[str]) -> list[int]:
        names = [names] if isinstance(names, str) else names
        return list(dict.fromkeys(place for name in names for place in self.lines(name)))


def _renamed(lines: Sequence[_Line], finder: _Finder, rename: Mapping[str, str]) -> list[_Line]:
    """A term's new name takes the place of its old one in each of its columns."""
    result = list(lines)
    found = [(finder.lines(old), old, str(new)) for old, new in rename.items()]
    for places, old, new in sorted(found, key=lambda entry: -len(entry[0])):
        for place in places:
            name, parameters, folded_into = result[place]
            if len(places) > 1:
                levels = [part.partition("]")[0] for part in lines[place].name.split("[")[1:]]
                name = f"{new}: {', '.join(level.removeprefix('T.') for level in levels) or old}"
                result[place] = _Line(name, parameters, folded_into and new)
            else:
                result[place] = _Line(new, parameters, folded_into)
    return result


def _fixed(values: Sequence[float], scale: float, digits: int) -> list[str]:
    """With `digits` decimals, or as many more as it takes to show something of this scale."""
    if not math.isfinite(scale) or scale == 0 or 10**-digits <= scale < _PLAIN_RANGE[1]:
        form = f".{digits}f"
    elif _PLAIN_RANGE[0] <= scale < _PLAIN_RANGE[1]:
        form = f".{_SMALL_NUMBER_DIGITS - 1 - math.floor(math.log10(scale))}f"
    else:
        form = f".{digits}e"
    return ["NaN" if math.isnan(value) else format(value, f"z{form}") for value in values]


def _cells(column: Column, place: int, stars: Sequence[float], digits: int) -> list[str]:
    """The estimate, and the error below it."""
    coef, stderr, _, p, *_ = (
        float(np.asarray(part)[column.target]) for part in coefficients(column.fit, place, 0.05)
    )
    # An error far below its estimate is no reason for an exponent, or for a row of zeros.
    scale = stderr if stderr >= _PLAIN_RANGE[0] and abs(coef) < _PLAIN_RANGE[1] else abs(coef)
    estimate, error = _fixed([coef, stderr], scale, digits)
    if column.fit.estimate.options.penalised:
        return [estimate, ""]
    if place and coef == 0 and math.isnan(stderr) and not column.fit.determined[place]:
        return ["omitted", ""]
    if stderr > 0 and float(error) == 0:
        error = f"{stderr:.1e}"
    return [estimate + "*" * sum(p < level for level in stars), f"({error})"]


def _size(fit: Statistics) -> str:
    return wording.count(fit.n_obs) + " fits" * wording.is_mean(fit)


def _absorbers(columns: Sequence[Column]) -> dict[str, set[int]]:
    """The columns that absorb each factor."""
    found: dict[str, set[int]] = {}
    for c, column in enumerate(columns):
        absorbed = column.fit.estimate.absorbed
        for name in absorbed.names if absorbed else ():
            found.setdefault(find_name(name, found) or name, set()).add(c)
    return found


def _facts(
    columns: Sequence[Column], folded: Sequence[_Line], rename: Mapping[str, str], digits: int
) -> list[list[str]]:
    def shown(values: Any, column: Column) -> str:
        return "" if wording.is_mean(column.fit) else _fixed([values[column.target]], 0, digits)[0]

    present: dict[str, set[int]] = {}
    for line in folded:
        present.setdefault(str(line.folded_into), set()).update(line.parameters)
    absorbed = [column.fit.estimate.absorbed for column in columns]
    for name, holders in _absorbers(columns).items():
        present.setdefault(rename.get(name, f"{name} effects"), set()).update(holders)
    rows = [
        [name, *("Yes" if c in holders else "No" for c in range(len(columns)))]
        for name, holders in present.items()
    ]
    kinds = (wording.kind_of_errors(column.fit, briefly=True) for column in columns)
    endogenous = [column.fit.estimate.instrumented for column in columns]
    if any(endogenous):
        names = (", ".join(one.endogenous) if one else "" for one in endogenous)
        rows.append(["Instrumented", *names])
    rows += [
        ["Standard errors", *kinds],
        ["Observations", *(_size(column.fit) for column in columns)],
        ["R-squared", *(shown(column.fit.r2, column) for column in columns)],
    ]
    if any(absorbed):
        within = zip(absorbed, columns, strict=True)
        rows.append(["Within R-squared", *(shown(a.within_r2, c) if a else "" for a, c in within)])
    return [row for row in rows if any(row[1:])]


def compare_columns(
    columns: Sequence[Column],
    keep: str | Sequence[str] | None,
    drop: str | Sequence[str],
    rename: Mapping[str, str],
    stars: Sequence[float],
    digits: int,
) -> Comparison:
    lines = _merge_lines(columns)
    finder = _Finder(columns, lines)
    lines, dropped = _renamed(lines, finder, rename), set(finder.lines_of_all(drop))
    if keep is None:
        chosen = [place for place, line in enumerate(lines) if not line.folded_into]
    else:
        chosen = finder.lines_of_all(keep)
    estimates = []
    shown = _joined(lines[place] for place in chosen if place not in dropped)
    for line in shown:
        pairs = [
            _cells(column, line.parameters[c], stars, digits) if c in line.parameters else ["", ""]
            for c, column in enumerate(columns)
        ]
        estimates += [[line.name, *(pair[0] for pair in pairs)], ["", *(pair[1] for pair in pairs)]]
    accounted = dropped.union(chosen)
    folded = [line for at, line in enumerate(lines) if line.folded_into and at not in accounted]
    headings = [
        ["", *(column.title for column in columns)],
        ["", *(column.fit.estimate.target_names[column.target] for column in columns)],
    ]
    note = "Standard errors in parentheses."
    if stars:
        levels = (f"{'*' * count} p < {level:g}" for count, level in enumerate(stars, 1))
        note += f" {', '.join(levels)}."
    facts = _differing_bases(columns, shown) + _facts(columns, folded, rename, digits)
    return Comparison(headings, estimates, facts, note)
