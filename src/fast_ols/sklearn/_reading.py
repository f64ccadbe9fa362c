"""Reads what scikit-learn takes: in place where it holds plain numbers, else as it converts it."""

import numbers
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, validate_data

from .._data import frames
from .._data.inputs import Columns, Data, check_shapes, read_columns, refuse_dask
from .._errors import warn

_NUMBER_KINDS = "fiub"


def _holds_numbers(value: Any, argument: str) -> bool:
    """Whether it is an array, frame or series whose every column has a type of real numbers."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in _NUMBER_KINDS and not isinstance(value, np.matrix)
    if frames.row_labels(value) is not None:
        kinds = set(value.dtypes) if value.ndim == 2 else [value.dtype]
        return all(kind.kind in _NUMBER_KINDS for kind in kinds) and not frames.is_sparse(value)
    if (wrapped := frames.wrap(value, argument)) is None:
        return False
    kinds = wrapped.schema.dtypes() if frames.is_frame(value) else [wrapped.dtype]
    return all(kind.is_numeric() or kind.is_boolean() for kind in kinds)


def _converted(value: Any, argument: str, estimator: Any, **rules: Any) -> Any:
    # float32 stays, since the rank rule allows for its rounding. The core checks the values.
    return check_array(
        value,
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        estimator=estimator,
        input_name=argument,
        **rules,
    )


def read_features(estimator: Any, X: Any, *, reset: bool) -> Columns:
    """Also records the columns' names and count on the estimator, or checks them against it."""
    refuse_dask(X, "X")
    shape = getattr(X, "shape", ())
    in_place = len(shape) == 2 and 0 not in shape and _holds_numbers(X, "X")
    values = X if in_place else _converted(X, "X", estimator, accept_sparse="csr")
    x = read_columns(values, "X")
    validate_data(estimator, X, np.empty(0), reset=reset, skip_check_array=True)
    return x._replace(row_labels=None)


def _read_beside(estimator: Any, value: Any, argument: str) -> Columns:
    refuse_dask(value, argument)
    if issparse(value):
        value = value.toarray()
    elif not _holds_numbers(value, argument):
        value = _converted(value, argument, estimator, ensure_2d=False)
    return read_columns(value, argument)._replace(row_labels=None)


def read_data(estimator: Any, X: Any, y: Any, weights: Any, *, reset: bool = True) -> Data:
    """Rows are paired by position, as in scikit-learn."""
    if y is None:
        raise ValueError(f"{estimator!r} requires y to be passed, but the target y is None.")
    x = read_features(estimator, X, reset=reset)
    if isinstance(weights, numbers.Number):
        weights = np.broadcast_to(np.asarray(weights, float), x.rows)
    data = Data(
        x,
        _read_beside(estimator, y, "y"),
        None if weights is None else _read_beside(estimator, weights, "sample_weight"),
    )
    check_shapes(data)
    for name, other in (("y", y), ("sample_weight", weights)):
        _warn_if_reordered(frames.row_labels(X), frames.row_labels(other), name)
    return data


def _warn_if_reordered(ours: Any, theirs: Any, name: str) -> None:
    if ours is None or theirs is None or ours.equals(theirs) or not ours.isin(theirs).all():
        return
    warn(
        f"The pandas indexes of X and {name} hold the same labels in different orders. Rows are "
        f"paired by position, as in scikit-learn. To pair them by label, pass {name}.loc[X.index].",
        UserWarning,
    )


def as_array(value: Any) -> Any:
    """For the few steps that hand y or the weights to scikit-learn's scorers."""
    if issparse(value):
        return value.toarray()
    return check_array(value, ensure_2d=False, dtype=np.float64)
