"""Hands the values of a formula's factors to the core, as the columns that its plan chose."""

from functools import reduce
from typing import Any

import numpy as np

from .._data.inputs import Columns
from . import levels, rounding
from .coding import combinations
from .design import Plan, texts_of
from .rows import Rows
from .values import Numbers


def _encode(plan: Plan, rows: Rows, text: str, coding: Any) -> list[Any]:
    value = rows.values[text]
    if isinstance(value, Numbers):
        columns = list(value.columns.values())
        # A blank value has one column, which stands for all.
        return [columns[place % len(columns)] for place in coding]
    places = np.append(levels.to_places(value, plan["factors"][text]["levels"]), -1)[value.codes]
    if isinstance(coding, list):
        return [places == place for place in coding]
    return [contrast[places] for contrast in coding.T]


def _roundings(plan: Plan, rows: Rows, text: str, coding: Any) -> list[float]:
    value = rows.values[text]
    if not isinstance(value, Numbers):
        return [0.0] * np.shape(coding)[-1]
    known = plan["factors"][text].get("rounding") or list(
        map(rounding.of_column, value.columns.values())
    )
    return [known[place % len(known)] for place in coding]


def _multiply(columns: Any) -> Any:
    is_exact = sum(column.dtype != bool for column in columns) <= 1
    with np.errstate(all="ignore"):
        return reduce(lambda a, b: np.multiply(a, b, dtype=None if is_exact else float), columns)


def assemble(
    plan: Plan, rows: Rows, blocks: list[Any], names: tuple[str, ...], *, fitting: bool
) -> Columns:
    source = rows.source
    pieces = [
        _multiply(parts)
        for block in blocks
        for parts in combinations([_encode(plan, rows, *factor) for factor in block])
    ]
    hidden = [
        t
        for block in blocks
        for t in texts_of([block])
        if len(block) > 1 or not isinstance(rows.values[t], Numbers)
    ]
    rows.refuse_flaws(hidden, texts_of(plan["y"]))
    missing = reduce(
        np.logical_or, (rows.values[t].missing(slice(None)) for t in hidden), np.False_
    )
    if pieces and missing.any():
        pieces[0] = (pieces[0], missing)
    units = [
        rounding.of_product(parts)
        for block in blocks
        for parts in combinations([_roundings(plan, rows, *factor) for factor in block])
    ]
    found = [([piece], unit) for piece, unit in zip(pieces, units, strict=True)] or np.empty(
        (source.rows, 0)
    )
    return Columns(found, source.rows, len(names), len(names) == 1, names, source.row_labels)
