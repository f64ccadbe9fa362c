"""Predictions and residuals of new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._data.absorbed import read_factors
from .._data.inputs import Data
from .._data.labels import Labels
from .._data.new_rows import read_new
from .._errors import listed
from .._types import Array, Errors
from .estimable import undetermined_rows, warn_of_rows
from .estimate import Estimate


def read_rows(
    estimate: Estimate,
    X: Any,
    y: Any = None,
    *,
    with_target: bool = False,
    errors: Errors = "raise",
) -> Data:
    """New rows in the columns of the fit."""
    if estimate.design is not None:
        return estimate.design.read(X, y, with_target=with_target, errors=errors)
    widths = estimate.solution.features, estimate.solution.targets
    return read_new(X, y, estimate.layout, widths, with_target=with_target, errors=errors)


def read_levels(
    estimate: Estimate,
    X: Any,
    absorb: Any,
    data: Data,
    first_row: int = 0,
    errors: Errors = "raise",
) -> list[Labels]:
    """The absorbed factors of the rows that `read_rows` found in X. A formula's are in X too."""
    if estimate.absorbed is None:
        if absorb is not None:
            raise ValueError("This fit has no absorbed effects. Leave out absorb=.")
        return []
    if absorb is None and estimate.design is not None:
        absorb = estimate.design.absorbed(X)
    if absorb is None:
        return []
    missing = "drop" if errors == "nan" else estimate.options.missing
    return read_factors(absorb, data, missing, first_row)


def evaluate(
    estimate: Estimate,
    data: Data,
    first_row: int = 0,
    *,
    errors: Errors = "raise",
    levels: Sequence[Labels] = (),
    any_row: bool = False,
) -> Array:
    """Predictions, or residuals if `data` has targets. `first_row` is for messages."""
    settings = (estimate.options.lenient if errors == "nan" else estimate.options).settings
    solution, effects = estimate.solution, estimate.absorbed
    offsets = None
    with data.explaining(first_row):
        if effects is None:
            values = solution.predict(*data.blocks[:2], settings)
        elif levels:
            factors, known, offsets = effects.find(list(levels))
            x, y, _ = data.blocks
            values = _core.predict_with_effects(solution, x, y, factors, effects.values, settings)
            values[~known] = np.nan
        else:
            raise ValueError(
                f"This fit has absorbed effects, so it needs each row's {listed(effects.names)}. "
                "Pass those labels as absorb=."
            )
    if data.weights is not None and data.x.variables is not None:
        values[np.isnan(_core.to_floats(data.weights.blocks)[:, 0])] = np.nan
    # Of an array, a row that the data do not determine keeps numpy's prediction of least norm.
    is_coded = estimate.design is not None or estimate.layout.variables is not None
    is_checked = (is_coded or effects is not None) and not any_row
    if is_checked and (marks := undetermined_rows(estimate, data, offsets)) is not None:
        values[marks] = np.nan
        if errors == "raise":
            warn_of_rows(marks, first_row, "prediction")
    return values[:, 0] if estimate.layout.vector_target else values


def evaluate_rows(
    estimate: Estimate,
    X: Any,
    y: Any = None,
    absorb: Any = None,
    *,
    with_target: bool = False,
    errors: Errors = "raise",
    first_row: int = 0,
) -> Array:
    """Reads new rows and their absorbed factors, and evaluates them."""
    data = read_rows(estimate, X, y, with_target=with_target, errors=errors)
    levels = read_levels(estimate, X, absorb, data, first_row, errors)
    return evaluate(estimate, data, first_row, errors=errors, levels=levels)
