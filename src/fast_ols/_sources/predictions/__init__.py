"""Predictions and residuals for rows that are not in memory. Nothing is read until it is needed."""

from typing import Any

from ..._data.inputs import has_dask
from ..._stats.estimate import Estimate
from ..._types import Errors
from ..dask import for_tasks
from ..pairing import is_frame
from ..readers.polars import is_lazy_frame
from ..streams import is_stream
from .predictor import Predictor


def is_lazy(X: Any, y: Any) -> bool:
    return has_dask(X, y) or is_stream(X)


def evaluate_lazily(
    estimate: Estimate, X: Any, y: Any, absorb: Any = None, *, with_target: bool, errors: Errors
) -> Any:
    """A Dask collection, a polars LazyFrame, or an iterator with an array for each batch."""
    is_dask = has_dask(X, y)
    named = _absorbed_columns(estimate, absorb) if not is_dask or is_frame(X) else ()
    absorb = None if named else absorb
    if is_dask:
        from .on_dask import evaluate_collections

        in_tasks = estimate._replace(options=for_tasks(estimate.options), covariance=None)
        return evaluate_collections(Predictor(in_tasks, with_target, errors, named), X, y, absorb)
    if absorb is not None:
        raise TypeError(
            "With a stream or a LazyFrame, absorb must be the name of a column, or a list of names."
        )
    from .on_streams import evaluate_batches, evaluate_lazy_frame

    evaluate = evaluate_lazy_frame if is_lazy_frame(X) else evaluate_batches
    return evaluate(Predictor(estimate, with_target, errors, named), X, y)


def _absorbed_columns(estimate: Estimate, absorb: Any) -> tuple[str, ...]:
    """Those that `absorb` names. Without it, those that had the factors' names in the fit."""
    if absorb is None:
        return estimate.absorbed.names if estimate.absorbed and not estimate.design else ()
    names = absorb if isinstance(absorb, list | tuple) else [absorb]
    return tuple(names) if all(isinstance(name, str) for name in names) else ()
