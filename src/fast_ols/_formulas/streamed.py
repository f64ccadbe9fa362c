"""Learns a formula's plan from a stream or a Dask frame, as model.py would from all its rows.

A formula of plain numbers and given levels needs only the first batch. Levels take one pass.
Transforms take one more, and two more again if they leave rows missing that they learned from.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._errors import listed
from . import factors, model, rounding, stateful
from .design import Plan, texts_of
from .factors import Factor
from .formulaic_internals import Transform
from .lessons import Lesson
from .levels import Found
from .rows import Rows
from .scope import Scope
from .source import Source
from .terms import Terms
from .values import Categories, Numbers, Value

Factors: TypeAlias = dict[str, Factor]
# One pass: from the names of columns, a function of a frame and one that merges its results.
Pass: TypeAlias = Callable[[Sequence[str], Callable[..., Any], Callable[..., Any]], Any]


class Roles(NamedTuple):
    """What decides, beside the factors, which of a batch's rows are used."""

    missing: str
    weights: str | None
    labels: tuple[str, ...]

    def rows_of(self, source: Source) -> Rows:
        labels = list(map(source.named, self.labels))
        return Rows(source, self.missing, source.named(self.weights), labels)


class _Seen(NamedTuple):
    """What some batches show of one factor."""

    factor: Factor
    shape: Value  # its kind, columns and contrasts, without rows
    levels: Found | None
    norms: Any  # from `rounding.measure`

    def merged(self, other: "_Seen") -> "_Seen":
        if (self.levels is None) != (other.levels is None):
            raise TypeError(
                f"{self.factor.text!r} holds numbers in some batches, and categories or text in "
                "others. Give the column one type."
            )
        levels = self.levels and other.levels and Found.merged([self.levels, other.levels])
        known = [norms for norms in (self.norms, other.norms) if norms is not None]
        return self._replace(levels=levels, norms=reduce(np.hypot, known) if known else None)


@dataclass
class _Survey:
    used: int
    seen: dict[str, _Seen]  # lacks the factors that are missing in every row
    lessons: dict[tuple[str, str], Lesson]  # by factor, and by the code of the transform


def _merge(parts: Sequence[_Survey]) -> _Survey:
    def both(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
        shared = {key: first[key].merged(second[key]) for key in first.keys() & second.keys()}
        return first | second | shared

    return _Survey(
        sum(part.used for part in parts),
        reduce(both, (part.seen for part in parts)),
        reduce(both, (part.lessons for part in parts)),
    )


def _evaluate(found: Factors, rows: Rows) -> tuple[dict[str, tuple[Factor, Any]], dict[Any, Any]]:
    """Evaluates into `rows` the factors whose transforms have learned.

    Returns those factors, and the input of each transform that has yet to learn.
    """
    done, wanted = {}, {}

    def compute(text: str, _: stateful.Used) -> Value:
        factor = copy.copy(found[text])
        follow = factors.follower(factor, lambda: np.False_)

        def transformer(key: str, transform: Transform, data: Any) -> Any:
            if key in factor.learned:
                return follow(key, transform, data)
            if transform.reads_columns:
                raise ValueError("its options come from the rows at hand. Give them as numbers")
            wanted[text, key] = transform, data
            raise stateful.NeedsRows

        value, norms = factors.learn(factor, rows.source, {}, transformer)
        if factor.reach != "row" or factor.statistics:
            raise ValueError(
                f"{text!r} depends on other rows than its own, which a batch or a partition lacks. "
                "Compute it as a column of the source. For a mean or a spread, use center() or "
                "scale()."
            )
        done[text] = factor, norms
        return value

    rows.start(found, compute)
    return done, wanted


def _survey(found: Factors, earlier: Factors | None, roles: Roles, frame: Any, _: int) -> _Survey:
    """Transforms learn from the rows that `earlier` uses, or else the factors without any."""
    source = Source(frame)
    rows, teaching = roles.rows_of(source), roles.rows_of(source)
    done, wanted = _evaluate(found, rows)
    lessons = {}
    if wanted:
        teaching.values = {t: v for t, v in rows.values.items() if not found[t].learned}
        if earlier is not None:
            _evaluate(earlier, teaching)
        used = teaching.used()
        lessons = {
            key: Lesson.of(transform, data, used) for key, (transform, data) in wanted.items()
        }
    seen = {}
    for text, value in rows.values.items():
        if np.any(value.missing([0])) and np.all(value.missing(slice(None))):
            continue
        if isinstance(value, Numbers):
            shape: Value = value._replace(columns=dict.fromkeys(value.columns))
            seen[text] = _Seen(done[text][0], shape, None, done[text][1])
        else:
            shape = Categories(None, [], marked=value.marked)
            seen[text] = _Seen(done[text][0], shape, Found.of(value, rows), None)
    has_transforms = any(factor.learned for factor in found.values())
    return _Survey(int(rows.used().sum()) if has_transforms else 0, seen, lessons)


def _needing_a_pass(found: Factors, coded: Sequence[str], first: _Survey) -> list[str]:
    def is_settled(seen: _Seen | None) -> bool:
        shape = None if seen is None else seen.shape
        return isinstance(shape, Numbers) or (shape is not None and shape.marked.levels is not None)

    learning = {text for text, _ in first.lessons}
    return [t for t in found if t in learning or (t in coded and not is_settled(first.seen.get(t)))]


def _teach(
    found: Factors, survey_of: Callable[[Factors], _Survey]
) -> tuple[Factors, _Survey, bool]:
    """Passes until every transform has learned. Also says if they saw exactly the used rows."""
    found = {text: replace(factor, learned={}) for text, factor in found.items()}
    counts = set()
    while (survey := survey_of(found)).lessons:
        for (text, key), lesson in survey.lessons.items():
            with factors.naming(found[text]):
                found[text].learned[key] = lesson.state()
            counts.add(lesson.rows)
    return found, survey, counts <= {survey.used}


def learn(
    terms: Terms,
    columns: Sequence[str],
    scope: Scope,
    roles: Roles,
    first_frame: Callable[[Sequence[str]], Any],
    one_pass: Pass | None,
) -> tuple[Plan, list[str]]:
    """The plan, and the columns that it needs. `one_pass` is None for a source read only once."""
    header = Source(dict.fromkeys(columns, ()))
    header.rows = -1  # No array of the caller's has a value for each row.
    for text in (text for text, is_name in terms.is_name.items() if is_name):
        header.named(text)
    every, borrowed = model.bind(terms, header, scope)
    absorbed = model.only_absorbed(terms, every, borrowed, header)
    roles = roles._replace(labels=(*roles.labels, *(every[text].column or "" for text in absorbed)))
    names = [name for factor in every.values() for name in factor.variables]
    names = list(dict.fromkeys([*names, *filter(None, [roles.weights]), *roles.labels]))
    if (frame := first_frame(names)) is None:
        raise ValueError("The data has no rows. If it is an iterator, it may have been used up.")

    found = {text: factor for text, factor in every.items() if text not in absorbed}
    survey, coded = _survey(found, None, roles, frame, 0), model.coded_factors(terms)
    # A reader may give one column as integers in one batch, and as floats in the next.
    for text, seen in survey.seen.items():
        found[text] = replace(found[text], integers=seen.factor.integers, floats=seen.factor.floats)
    needing = _needing_a_pass(found, coded, survey)
    if one_pass is not None and (needing or any(s.norms is not None for s in survey.seen.values())):
        survey = _learn_in_passes(found, roles, partial(one_pass, names))
    elif needing := [t for t in needing if t in survey.seen or not terms.is_name[t]]:
        raise ValueError(
            f"{listed(needing)} must learn from all the rows before the fit, but this source can "
            "be read only once. Pass a function that opens it anew, such as lambda: "
            "pandas.read_csv(path, chunksize=100_000), or give the levels, as in "
            "C(g, levels=['a', 'b'])."
        )

    shapes: dict[str, Value] = dict.fromkeys(found, Numbers({None: None}))
    for text, seen in survey.seen.items():
        levels = seen.levels.levels(text) if seen.levels and text in coded else None
        if levels == []:
            raise ValueError(
                "No rows are left to fit: every row has a missing value or a zero weight."
            )
        every[text] = replace(seen.factor, levels=levels, rounding=rounding.relative(seen.norms))
        shapes[text] = seen.shape
    return model.to_plan(terms, every, shapes, roles.missing, np.inf), names


def _learn_in_passes(found: Factors, roles: Roles, one_pass: Callable[..., Any]) -> _Survey:
    """As `Rows.learn`: transforms learn again if rows that they saw turn out to be missing."""

    def survey_after(earlier: Factors | None) -> Callable[[Factors], _Survey]:
        return lambda now: (
            one_pass(partial(_survey, now, earlier, roles), _merge) or _Survey(0, {}, {})
        )

    first, survey, is_exact = _teach(found, survey_after(None))
    if is_exact or roles.missing == "raise" or not survey.used:
        return survey
    _, second, is_exact = _teach(found, survey_after(first))
    return second if is_exact else survey


def read(plan: Plan, roles: Roles, frame: Any) -> Rows:
    """The values of a batch of the fitted rows."""
    rows = roles.rows_of(Source(frame))
    absorbed = model.absorbed_labels(plan, rows.source)
    rows.add_labels([column for term in absorbed.values() for column in term])
    model.follow(plan, texts_of(plan["x"] + plan["instruments"] + plan["y"]), rows)
    return rows
