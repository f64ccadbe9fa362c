"""Chooses the levels of a frame's categorical columns for a fit, and holds new rows to them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import listed
from .._options import Options
from .._types import Errors
from .categories import MISSING, NO_SLOT, Category, Variable, column_names, places_of, with_bases
from .inputs import Columns, Data


def with_fitted_levels(data: Data, options: Options) -> Data:
    """Keeps the levels of the rows that the fit uses, and gives each category its base."""
    x = data.x
    if x.variables is None:
        return data
    used = None
    if options.missing == "drop" or data.weights is not None:
        with data.explaining():
            used = _core.usable_rows(*data.blocks, options.settings)
        if not used.any():
            return data  # The fit will say why.
    categories = iter(x.categories.values())
    variables = [
        v if v.levels is None else v._replace(levels=next(categories).levels(used, occurring=True))
        for v in x.variables
    ]
    return recoded(data, with_bases(variables, bool(options.intercept)), NO_SLOT, options.missing)


def with_known_levels(
    data: Data, variables: Sequence[Variable], errors: Errors, first_row: int = 0
) -> Data:
    """Codes new rows as an earlier fit did. With errors="nan", a new level is a missing value."""
    wanted = (variable for variable in variables if variable.levels is not None)
    for category, variable in zip(data.x.categories.values(), wanted, strict=True):
        if errors == "raise":
            _refuse_unseen(category, variable, first_row)
    return recoded(data, variables, MISSING, "drop")


def recoded(data: Data, variables: Sequence[Variable], unseen: int, missing: str) -> Data:
    """The same rows with these levels. `unseen` is the slot of any other label."""
    x, blocks = data.x, list(data.x.blocks)
    wanted = (variable for variable in variables if variable.levels is not None)
    lacking = None
    for (place, category), variable in zip(x.categories.items(), wanted, strict=True):
        blocks[place] = category.block(variable, unseen)
        if not variable.column_names:
            # With no column, the category has nowhere to show that a label is missing.
            whole = variable._replace(levels=variable.levels or (object(),), has_base=False)
            gaps = np.isnan(_core.to_floats([category.block(whole, unseen)])[:, 0])
            if missing == "raise" and gaps.any():
                _refuse_gaps(data, whole, category)
            lacking = gaps if lacking is None else lacking | gaps
    names = column_names(variables)
    result = data._replace(
        x=x._replace(blocks=blocks, count=len(names), names=names, variables=tuple(variables))
    )
    return result if lacking is None or not lacking.any() else result.without(lacking)


def _refuse_gaps(data: Data, variable: Variable, category: Category) -> None:
    alone = Data(Columns([category.block(variable)], data.rows, 1, False, (variable.name,)))
    with alone.explaining():
        _core.usable_rows(*alone.blocks, Options().settings)


def _refuse_unseen(category: Category, variable: Variable, first_row: int) -> None:
    levels: Any = variable.levels
    if levels == category.labels:
        return
    known = {None, *places_of(levels)}
    is_new = np.array([label not in known for label in category.labels], bool)
    if not (
        is_new.any()
        and (is_new & _core.occurring_codes([category.pieces], len(is_new), None)).any()
    ):
        return
    codes = np.nan_to_num(_core.to_floats([category.pieces])[:, 0], nan=-1).astype(np.intp)
    row = int(np.append(is_new, False)[codes].argmax())
    raise ValueError(
        f"{variable.name!r} has the category {category.labels[codes[row]]!r} in row "
        f"{first_row + row}, which is not among the fit's levels: {listed(levels)}. Remove or "
        'relabel such rows, or predict with errors="nan".'
    )
