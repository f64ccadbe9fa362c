"""Reads new rows in the columns of a model that has been fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import lacking_columns, unequal_rows
from .._types import Errors
from .categories import Category, Variable
from .inputs import Columns, Data, Layout, check_shapes, check_width, read_columns, refuse_dask
from .labels import read_labels
from .levels import with_known_levels


def read_new(
    X: Any,
    y: Any,
    layout: Layout,
    widths: tuple[int, int],
    *,
    with_target: bool,
    errors: Errors = "raise",
) -> Data:
    """`widths` are the model's numbers of columns in X and y.

    Where a category without a column is missing, the result has weights that are missing too.
    """
    data = Data(read_features(X, layout))
    if with_target:
        data = data._replace(y=read_columns(y, "y", layout.target_names))
    if layout.variables is not None and data.x.variables is not None:
        data = with_known_levels(data, layout.variables, errors)
    check_width(data.x, "X", widths[0])
    check_shapes(data, allow_empty=True)
    if data.y is not None:
        check_width(data.y, "y", widths[1])
    return data


def read_features(X: Any, layout: Layout) -> Columns:
    """The model's columns of X. Categories still have a column for each of their own labels."""
    variables = layout.variables
    names = layout.names if variables is None else tuple(variable.name for variable in variables)
    labelled = {variable.name for variable in variables or () if variable.levels is not None}
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        present = dict.fromkeys(key for row in X for key in row)
        X = {key: [row.get(key) for row in X] for key in present}
    if not isinstance(X, Mapping):
        return read_columns(X, "X", names, labelled=labelled)
    if names is None:
        raise TypeError("X is a dict, but the fit's columns have no names. Pass an array.")
    return _read_dict({str(key): value for key, value in X.items()}, names, labelled)


def _read_dict(given: dict[str, Any], names: tuple[str, ...], labelled: set[str]) -> Columns:
    """A single value stands for every row."""
    if absent := [name for name in names if name not in given]:
        raise lacking_columns("X", absent, list(given))
    refuse_dask([given[name] for name in names], "X")
    lengths = {name: len(given[name]) for name in names if np.ndim(given[name])}
    first, rows = next(iter(lengths.items()), ("", 1))
    for name, length in lengths.items():
        if length != rows:
            raise unequal_rows(f"The column {name!r}", length, repr(first), rows)
    blocks: list[Any] = []
    variables, categories, index = [], {}, None
    for name in names:
        values = given[name] if name in lengths else [given[name]] * rows
        argument = f"X, column {name!r},"
        if name in labelled:
            (labels,) = read_labels(values, argument, missing="drop")
            codes = labels.codes if labels.lacking is None else (labels.codes, labels.lacking)
            keys = labels.keys.tolist() if labels.typed is None else labels.typed.to_list()
            category = categories[len(blocks)] = Category([codes], tuple(keys), True)
            variables.append(Variable(name, category.levels()))
            blocks.append(category.block(variables[-1]))
            own = labels.row_labels
        else:
            column = read_columns(values, argument, labelled=())
            check_width(column, argument, 1)
            variables.append(Variable(name))
            blocks.append(column.blocks[0] if isinstance(column.blocks, list) else [column.blocks])
            own = column.row_labels
        if index is not None and own is not None and not own.equals(index):
            raise ValueError("The pandas indexes of the columns in X differ. Align them.")
        index = own if index is None else index
    result = Columns(blocks, rows, len(names), False, names, index)
    return (
        result._replace(variables=tuple(variables), categories=categories) if labelled else result
    )
