"""Predictions and residuals of new rows, each by its own group's or problem's fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data import frames
from .._data.inputs import Data, check_width
from .._data.keys import find_groups, read_groups
from .._data.new_rows import read_new
from .._data.stacks import read_stacks
from .._errors import listed
from .._options import check_choice
from .._types import Array, Errors
from .many_estimates import ManyEstimates


def evaluate_each(
    fits: ManyEstimates, X: Any, y: Any, groups: Any, *, with_target: bool, errors: Errors
) -> Array:
    check_choice("errors", errors, ("raise", "nan"))
    if fits.rows.kind == "rolling":
        raise TypeError(
            "A rolling fit has a model for each row. Its `forecast` predicts each row from "
            "earlier ones, and y - forecast gives the errors."
        )
    options = fits.options.lenient if errors == "nan" else fits.options
    shape: tuple[int, ...]
    if fits.rows.kind == "batch":
        if groups is not None:
            raise TypeError("groups= is for fit_groups. After fit_batch, X is a stack of problems.")
        data, shape = read_stacks(X, y, with_target=with_target)
        places, rows_in_each = _places_in_stack(fits, data, shape), shape[1]
    else:
        if fits.design is None:
            data = read_new(X, y, fits.layout, fits.shape, with_target=with_target, errors=errors)
        else:
            data = fits.design.read(X, y, with_target=with_target, errors=errors)
        shape, rows_in_each = (data.rows,), 0
        labels = _labels_in(X, fits, data.rows) if groups is None else groups
        places = find_groups(fits.rows.keys, read_groups(labels, data, options.missing))
        if data.weights is not None:  # They mark the missing labels of a category without columns.
            places = np.where(
                np.isnan(_core.to_floats(data.weights.blocks)[:, 0]), np.int32(-1), places
            )
    targets = fits.shape[1]
    with data.explaining(rows_in_each=rows_in_each):
        values = _core.predict_each(
            fits.records, fits.predictors, targets, *data.blocks[:2], places, options.settings
        )
    return values.reshape(shape if fits.layout.vector_target else (*shape, targets))


def _places_in_stack(fits: ManyEstimates, data: Data, shape: tuple[int, ...]) -> NDArray[np.int32]:
    count, rows_in_each = shape
    if count != len(fits):
        raise ValueError(f"X holds {count:,} problems, but there are {len(fits):,} fits.")
    check_width(data.x, "X", fits.shape[0])
    if data.y is not None:
        check_width(data.y, "y", fits.shape[1])
    return np.repeat(np.arange(count, dtype=np.int32), rows_in_each)


def _labels_in(X: Any, fits: ManyEstimates, rows: int) -> list[Any]:
    """The columns of X that are named as the fits' keys."""
    names = list(fits.rows.keys)
    columns: dict[str, Any] = {}
    if frames.is_frame(X):
        frame = frames.wrap(X, "X")
        wanted = (name for name in frame.columns if str(name) in names)
        columns = {str(name): frame.get_column(name).to_native() for name in wanted}
    elif isinstance(X, Mapping):
        columns = {
            name: X[name] if np.ndim(X[name]) else [X[name]] * rows for name in names if name in X
        }
    elif isinstance(X, list) and all(isinstance(record, Mapping) for record in X):
        columns = {
            name: [record[name] for record in X]
            for name in names
            if all(name in record for record in X)
        }
    elif isinstance(X, np.ndarray) and X.dtype.names:
        columns = {name: X[name] for name in names if name in X.dtype.names}
    if not fits.rows.keys_are_named:
        raise TypeError("groups= must give the group of each row.")
    if len(columns) < len(names):
        raise TypeError(f"Pass groups= for the group of each row, or give X {listed(names)} too.")
    # A list of lists might be taken for rows.
    return [
        np.fromiter(column, object, rows) if isinstance(column, list | tuple) else column
        for column in map(columns.get, names)
    ]
