"""Learns a formula's plan from rows in memory, and follows it on new data. See design.py."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._data.inputs import Columns, Data, check_aligned, check_shapes, check_width, read_columns
from . import factors, levels, rounding
from .categories import Codes, to_categorical
from .coding import Coder
from .columns import Assembler
from .design import Plan, texts_of, width_of
from .factors import Factor
from .rows import Rows
from .scope import Scope
from .source import Source, as_numbers
from .stateful import Used
from .terms import Terms
from .values import Categories, Numbers, Value


def read_weights(weights: Any, source: Source) -> Columns | None:
    if weights is None:
        return None
    columns = read_columns(weights, "weights")
    stand_in = Columns(None, source.rows, 1, True, None, source.row_labels)
    check_aligned({"data": stand_in, "weights": columns})
    check_shapes(Data(stand_in, None, columns))
    return columns


def bind(terms: Terms, source: Source, scope: Scope) -> tuple[dict[str, Factor], dict[str, Any]]:
    """The factors, and the caller's columns that each one borrows."""
    bound = {text: factors.bind(text, name, source, scope) for text, name in terms.is_name.items()}
    return {text: one[0] for text, one in bound.items()}, {
        text: one[1] for text, one in bound.items()
    }


def only_absorbed(
    terms: Terms, found: Mapping[str, Factor], borrowed: Mapping[str, Any], source: Source
) -> dict[str, Any]:
    """The columns that are only absorbed, which are labels of any type and need no evaluation."""
    others = set(coded_factors(terms))
    return {
        text: source.named(factor.column)
        for text, factor in found.items()
        if text not in others and factor.column is not None and not borrowed[text]
    }


def learn(
    terms: Terms, source: Source, scope: Scope, missing: str, weights: Any, labels: Sequence[Any]
) -> tuple[Plan, Rows]:
    if not source.rows:
        raise ValueError("The data is empty: it has no rows.")
    found, borrowed = bind(terms, source, scope)
    absorbed = only_absorbed(terms, found, borrowed, source)
    rows = Rows(source, missing, weights, [*labels, *absorbed.values()])

    def compute(text: str, used: Used) -> Value:
        factor = found[text]
        value, norms = factors.learn(factor, source, borrowed[text], factors.learner(factor, used))
        factor.rounding = rounding.relative(norms)
        return value

    rows.learn([text for text in found if text not in absorbed], compute)
    coded = coded_factors(terms)
    for text in coded:
        if isinstance(value := rows.values[text], Categories):
            found[text].levels = list(levels.Found.of(value, rows).labels)
            if not found[text].levels:
                rows.refuse_none_left([text for term in terms.targets for text in term])
            if value.marked.levels is not None:
                levels.check_seen(text, found[text].levels or [], rows, "raise")
    return to_plan(terms, found, rows.values, missing, source.rows), rows


def coded_factors(terms: Terms) -> list[str]:
    """Those that make columns, as absorbed ones do not."""
    parts = terms.targets + terms.predictors + terms.endogenous + terms.instruments
    return list(dict.fromkeys(text for term in parts for text in term))


def to_plan(
    terms: Terms, found: dict[str, Factor], values: Mapping[str, Value], missing: str, rows: float
) -> Plan:
    """`values` show the kind and the width of each factor."""
    for text in (text for term in terms.targets for text in term):
        if isinstance(values[text], Categories):
            raise TypeError(
                f"The target {text!r} holds categories or text, but must be numbers. For one "
                f"category, write I({text} == 'label')."
            )
    all_levels = {text: factor.levels for text, factor in found.items()}
    coder = Coder(values, all_levels, rows)
    exogenous = coder.code(terms.predictors, terms.intercept)
    endogenous = coder.code(terms.endogenous, terms.intercept, terms.predictors)
    instruments = coder.code(terms.instruments, terms.intercept, terms.predictors)
    targets = Coder(values, all_levels, 0).code(terms.targets, False)
    return {
        "formula": terms.formula,
        "missing": missing,
        "factors": {text: factors.finish(factor) for text, factor in found.items()},
        "x": exogenous.blocks + endogenous.blocks,
        "x_names": exogenous.names + endogenous.names,
        "y": targets.blocks,
        "y_names": targets.names,
        "terms": exogenous.terms + endogenous.terms,
        "exogenous": (len(exogenous.blocks), len(exogenous.names)),
        "instruments": instruments.blocks,
        "instrument_names": instruments.names,
        "absorbed": list(terms.absorbed),
    }


def follow(plan: Plan, texts: Sequence[str], rows: Rows, errors: str = "raise") -> None:
    """Evaluates these factors into `rows`."""
    found = {text: Factor(**plan["factors"][text]) for text in texts}

    def compute(text: str, used: Used) -> Value:
        return factors.evaluate(found[text], rows.source, None if errors == "nan" else used)

    rows.follow(found, compute)
    for text, factor in found.items():
        if factor.levels is not None:
            levels.check_seen(text, factor.levels, rows, errors)


def to_fitted_data(plan: Plan, rows: Rows, weights: Columns | None) -> Data:
    """Its x is the exogenous columns, then any instruments, then any endogenous ones."""
    blocks, names = plan["exogenous"]
    x = plan["x"][:blocks] + plan["instruments"] + plan["x"][blocks:]
    x_names = plan["x_names"][:names] + plan["instrument_names"] + plan["x_names"][names:]
    assembler = Assembler(plan, rows, is_fitting=True)
    data = Data(
        assembler.columns(x, x_names), assembler.columns(plan["y"], plan["y_names"]), weights
    )
    return data.without(assembler.unseen_gaps(x))


def apply(plan: Plan, X: Any, y: Any, with_target: bool, errors: str) -> Data:
    finds_target = with_target and y is None
    rows = Rows(Source(X), "drop" if errors == "nan" else plan["missing"])
    follow(plan, texts_of(plan["x"] + plan["y"] if finds_target else plan["x"]), rows, errors)
    assembler = Assembler(plan, rows, is_fitting=False)
    if (gaps := assembler.unseen_gaps(plan["x"])) is not None:
        for text in texts_of(filter(width_of, plan["x"]))[:1]:
            rows.values[text] = rows.values[text].without(gaps)
    data = Data(assembler.columns(plan["x"], plan["x_names"]))
    if finds_target:
        return data._replace(y=assembler.columns(plan["y"], plan["y_names"]))
    if not with_target:
        return data
    target = read_columns(y, "y", plan["y_names"])
    check_aligned({"X": data.x, "y": target})
    check_width(target, "y", len(plan["y_names"]))
    return data._replace(y=target)


def absorbed_labels(
    plan: Plan, source: Source, values: Mapping[str, Value] | None = None
) -> dict[str, list[Any]]:
    """The columns of labels of each absorbed term. `values` are the factors that are at hand."""

    def labels(text: str) -> Any:
        factor = Factor(**plan["factors"][text])
        if factor.column is not None and (factor.column in source or text not in (values or ())):
            return source.named(factor.column)
        value = (values or {}).get(text) or factors.evaluate(factor, source, None, as_labels=True)
        if isinstance(value, Numbers):
            if len(value.columns) > 1:
                raise ValueError(f"{text!r} has several columns, but absorbed labels must be one.")
            return next(iter(value.columns.values()))
        return pd.Series(to_categorical(Codes(value.codes, value.found, "declared")), source.index)

    return {":".join(term): list(map(labels, term)) for term in plan.get("absorbed", ())}


def level_use(plan: Plan, rows: Rows) -> tuple[list[Any], list[Any]]:
    """The categories among the predictors, from which many fits count their parameters.

    Each factor is its rows' levels and their number. Each block that holds one is its number of
    columns of numbers, and the place and the width of each of its factors.
    """
    places: dict[str, int] = {}
    found: list[Any] = []
    blocks = []
    for block in plan["x"]:
        numbers, categories = 1, []
        for text, coding in block:
            value = rows.values[text]
            if isinstance(value, Numbers):
                numbers *= len(coding)
                continue
            if text not in places:
                places[text], known = len(found), plan["factors"][text]["levels"]
                table = np.append(levels.to_places(value, known), -1).astype(np.int32)
                found.append((table[value.codes], len(known)))
            categories.append((places[text], np.shape(coding)[-1]))
        blocks += [(numbers, categories)] if categories else []
    return found, blocks


def sole_predictor(plan: Plan, X: Any) -> tuple[str, Any] | None:
    used = [Factor(**plan["factors"][text]) for text in texts_of(plan["x"])]
    names = {name for factor in used for name in factor.variables}
    if len(names) != 1 or plan.get("absorbed"):
        return None
    if any(factor.levels is not None or factors.reads_other_rows(factor) for factor in used):
        return None
    name = names.pop()
    values = as_numbers(Source(X).series(name))
    return None if values is None else (name, values)
