"""Learns a formula's plan from data, and follows it on new data.

The plan is a dict of plain data, which saved fits hold:
    factors    the fields of each `Factor`, by its text
    x, y       terms, each a list of (factor's text, coding), as coding.py describes
    x_names, y_names, missing
"""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._data.inputs import Columns, Data, check_aligned, check_shapes, check_width, read_columns
from .._errors import counted
from . import coding, factors
from .factors import Factor
from .rows import Rows, Values
from .scope import Scope
from .source import Source, as_numbers
from .terms import CodedTerm, Terms, code_terms
from .values import Categories

Plan: TypeAlias = dict[str, Any]


def _texts(terms: Iterable[Iterable[tuple[str, Any]]]) -> list[str]:
    return list(dict.fromkeys(text for term in terms for text, _ in term))


def learn(
    terms: Terms, intercept: bool, source: Source, scope: Scope, weights: Any, missing: str
) -> tuple[Plan, Data]:
    if not source.rows:
        raise ValueError("The data is empty: it has no rows.")
    if not terms.predictors and not intercept:
        raise ValueError("The formula has no predictors and no intercept. Add one or the other.")
    weight_columns = None if weights is None else read_columns(weights, "weights")
    stand_in = Columns(None, source.rows, 1, True, None, source.row_labels)
    if weight_columns:
        check_aligned({"data": stand_in, "weights": weight_columns})
        check_shapes(Data(stand_in, None, weight_columns))

    bound = {text: factors.bind(text, name, source, scope) for text, name in terms.is_name.items()}
    found = {text: factor for text, (factor, _) in bound.items()}
    targets = [text for term in terms.targets for text in term]
    rows = Rows(source, targets, missing)
    rows.evaluate(
        found,
        lambda text, used: factors.learn(found[text], source, bound[text][1], used),
        any(len(term) > 1 for term in terms.predictors + terms.targets),
        weights,
        learning=True,
    )
    if rows.used is not None and not rows.used.any():
        raise ValueError("No rows are left to fit: every row has a missing value or a zero weight.")
    for text, values in rows.values.items():
        if isinstance(values, Categories):
            if text in targets:
                raise TypeError(
                    f"The target {text!r} holds categories or text, but must be numbers. For one "
                    f"category, write I({text} == 'label')."
                )
            found[text].levels = coding.find_levels(values, rows.used)

    spanning = {text for text, values in rows.values.items() if values.spans_intercept}
    plan: Plan = {"missing": missing, "factors": {text: vars(f) for text, f in found.items()}}
    for side, coded in (
        ("x", code_terms(terms.predictors, intercept, spanning)),
        ("y", code_terms(terms.targets, False, ())),
    ):
        plan[side], plan[f"{side}_names"] = _choose(coded, found, rows.values, source.rows)
    return plan, _assemble(plan, found, rows, source, True)._replace(weights=weight_columns)


def _choose(
    terms: list[CodedTerm], found: dict[str, Factor], values: Values, rows: int
) -> tuple[list[Any], tuple[str, ...]]:
    """The terms with their codings, and the names of all their columns."""
    planned: list[Any] = []
    names: list[str] = []
    for term in terms:
        choices = [coding.choose(values[f], found[f].levels, reduced, f) for f, reduced in term]
        count = math.prod(len(part) for part, _ in choices)
        if min(rows, count) > _core.LARGEST_SIDE:
            raise ValueError(
                f"The term {':'.join(f for f, _ in term)!r} makes {counted(count, 'column')}, and "
                f"a fit takes {_core.LARGEST_SIDE:,}. If it holds numbers as text, convert them."
            )
        planned.append([(f, chosen) for (f, _), (_, chosen) in zip(term, choices, strict=True)])
        names += map(":".join, coding.combinations([part for part, _ in choices]))
    return planned, tuple(names)


def _assemble(
    plan: Plan, found: dict[str, Factor], rows: Rows, source: Source, with_target: bool
) -> Data:
    values = {
        text: coding.to_levels(value, found[text].levels or [], rows.used, text)
        if isinstance(value, Categories)
        else value
        for text, value in rows.values.items()
    }

    def side(name: str) -> Columns:
        pieces = [
            coding.multiply(parts)
            for term in plan[name]
            for parts in coding.combinations([coding.encode(values[f], how) for f, how in term])
        ]
        if pieces and rows.incomplete is not None and rows.incomplete.any():
            pieces[0] = (pieces[0], rows.incomplete)
        blocks = [[piece] for piece in pieces] or np.empty((source.rows, 0))
        names = plan[f"{name}_names"]
        return Columns(blocks, source.rows, len(names), len(names) == 1, names, source.row_labels)

    return Data(side("x"), side("y") if with_target else None)


def apply(plan: Plan, X: Any, y: Any, with_target: bool) -> Data:
    source = Source(X)
    finds_target = with_target and y is None
    terms = plan["x"] + plan["y"] if finds_target else plan["x"]
    found = {text: Factor(**plan["factors"][text]) for text in _texts(terms)}
    rows = Rows(source, _texts(plan["y"]), plan["missing"])
    rows.evaluate(
        found,
        lambda text, used: factors.evaluate(found[text], source, used),
        any(len(term) > 1 for term in terms),
    )
    data = _assemble(plan, found, rows, source, finds_target)
    if with_target and not finds_target:
        target = read_columns(y, "y", plan["y_names"])
        check_aligned({"X": data.x, "y": target})
        check_width(target, "y", len(plan["y_names"]))
        return data._replace(y=target)
    return data


def sole_predictor(plan: Plan, X: Any) -> tuple[str, Any] | None:
    used = [Factor(**plan["factors"][text]) for text in _texts(plan["x"])]
    names = {name for factor in used for name in factor.variables}
    if len(names) != 1 or any(factor.levels is not None for factor in used):
        return None
    name = names.pop()
    values = as_numbers(Source(X).series(name))
    return None if values is None else (name, values)
