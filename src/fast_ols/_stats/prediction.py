"""Predictions and residuals of new rows."""

from typing import Any

import numpy as np

from .. import _core
from .._data.inputs import Data
from .._data.new_rows import read_new
from .._types import Array, Errors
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
        return estimate.design.read(X, y, with_target=with_target)
    widths = estimate.solution.features, estimate.solution.targets
    return read_new(X, y, estimate.layout, widths, with_target=with_target, errors=errors)


def evaluate(
    estimate: Estimate, data: Data, first_row: int = 0, *, errors: Errors = "raise"
) -> Array:
    """Predictions, or residuals if `data` has targets. `first_row` is for messages."""
    options = estimate.options.lenient if errors == "nan" else estimate.options
    with data.explaining(first_row):
        values = estimate.solution.predict(*data.blocks[:2], options.settings)
    if data.weights is not None and data.x.variables is not None:
        values[np.isnan(_core.to_floats(data.weights.blocks)[:, 0])] = np.nan
    return values[:, 0] if estimate.layout.vector_target else values
