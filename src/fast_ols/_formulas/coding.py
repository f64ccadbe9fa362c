"""The columns that stand for a factor, and their products.

A coding is a list of places, which picks columns of numbers or gives an indicator for each of those
levels, or else a matrix of contrasts with a row for each level.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from .._errors import listed
from .values import Categories, Numbers


def find_levels(values: Categories, used: Any) -> list[Any]:
    """Those given to C(), or else those of the rows that the fit uses."""
    if values.marked.levels is not None:
        levels = [getattr(level, "item", lambda v=level: v)() for level in values.marked.levels]
        if len(set(levels)) < len(levels):
            raise ValueError(f"levels= has a level twice: {listed(levels)}.")
        return levels
    occurs = np.zeros(len(values.found), bool)
    occurs[values.codes if used.all() else values.codes[used]] = True
    return [values.found[place] for place in np.flatnonzero(occurs)]


def to_levels(values: Categories, levels: list[Any], used: Any, text: str) -> Any:
    """Each row's place in `levels`. It is -1 only in rows that are not used."""
    places = {level: place for place, level in enumerate(levels)}
    table = [*(places.get(label, -1) for label in values.found), -1]
    codes = np.array(table, np.min_scalar_type(-len(levels) - 1))[values.codes]
    if -1 in table[:-1] and (unseen := (codes < 0) & used).any():
        row = unseen.argmax()
        raise ValueError(
            f"{text!r} has the category {values.found[values.codes[row]]!r} in row {row}, which is "
            f"not among the fit's levels: {listed(levels)}. Remove or relabel such rows."
        )
    return codes


def choose(
    values: Numbers | Categories, levels: Any, reduced: bool, text: str
) -> tuple[list[str], Any]:
    """The names of a factor's columns, and its coding."""
    if isinstance(values, Numbers):
        keys = list(values.columns)
        places = [j for j, key in enumerate(keys) if not reduced or key != values.redundant]
        return [text if keys[j] is None else f"{text}[{keys[j]}]" for j in places], places
    if reduced and len(levels) == 1:
        return [], []
    contrasts = values.marked.contrasts
    contrasts = TreatmentContrasts if contrasts is None else contrasts
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    try:
        fields = contrasts.get_coding_column_names(levels, reduced_rank=reduced)
        if isinstance(contrasts, TreatmentContrasts):
            shown = set(fields)
            coding: Any = [place for place, level in enumerate(levels) if level in shown]
        else:
            coding = np.array(contrasts.get_coding_matrix(levels, reduced_rank=reduced), float)
    except ValueError as error:
        raise ValueError(
            f"The contrasts of {text!r} do not suit its levels, {listed(levels)}: {error}"
        ) from None
    form = contrasts.get_factor_format(levels, reduced_rank=reduced)
    return [form.format(name=text, field=field) for field in fields], coding


def encode(values: Any, coding: Any) -> list[Any]:
    """The columns for `Numbers`, or for places in the levels. Indicators take a byte a row."""
    if isinstance(values, Numbers):
        columns = list(values.columns.values())
        return [columns[place] for place in coding]
    if isinstance(coding, list):
        return [values == place for place in coding]
    return [contrast[values] for contrast in coding.T]


def combinations(factors: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """One item of each factor in every way, with the first factor's changing fastest, as in R."""
    return [items[::-1] for items in product(*factors[::-1])]


def multiply(columns: Sequence[Any]) -> Any:
    # Indicators keep a column's type, and so its rounding. Other products could overflow it.
    is_exact = sum(column.dtype != bool for column in columns) <= 1
    with np.errstate(over="ignore"):
        return reduce(lambda a, b: np.multiply(a, b, dtype=None if is_exact else float), columns)
