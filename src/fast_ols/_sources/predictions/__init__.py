"""Predictions and residuals for rows that are not in memory. Nothing is read until it is needed."""

from typing import Any

from ..._data.inputs import has_dask
from ..._stats.estimate import Estimate
from ..._types import Errors
from ..dask import for_tasks
from ..readers.polars import is_lazy_frame
from ..streams import is_stream
from .predictor import Predictor


def is_lazy(X: Any, y: Any) -> bool:
    return has_dask(X, y) or is_stream(X)


def evaluate_lazily(
    estimate: Estimate, X: Any, y: Any, *, with_target: bool, errors: Errors = "raise"
) -> Any:
    """A Dask collection, a polars LazyFrame, or an iterator with an array for each batch."""
    if has_dask(X, y):
        from .on_dask import evaluate_collections

        in_tasks = estimate._replace(options=for_tasks(estimate.options), covariance=None)
        return evaluate_collections(Predictor(in_tasks, with_target, errors), X, y)
    from .on_streams import evaluate_batches, evaluate_lazy_frame

    evaluate = evaluate_lazy_frame if is_lazy_frame(X) else evaluate_batches
    return evaluate(Predictor(estimate, with_target, errors), X, y)
