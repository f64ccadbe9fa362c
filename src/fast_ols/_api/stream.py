"""`fit_stream`: a fit of more rows than memory holds."""

from collections.abc import Sequence
from typing import Any, Literal

from .._options import Options
from .._results.fit import Fit
from .._sources.roles import Roles
from .._sources.stream_source import StreamSource
from .._sources.streams import open_source
from .._types import Collinear, Cov, Missing, WeightType
from .driver import estimate_rows


def fit_stream(
    source: Any,
    *,
    y: str | Sequence[str],
    x: str | Sequence[str] | None = None,
    intercept: bool = True,
    weights: str | None = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    absorb: str | Sequence[str] | None = None,
    cov: Cov = None,
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    times: str | None = None,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Literal["auto", "extended"] = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """The fit that `fit` would give on all the rows of `source`, read a batch at a time.

    Args:
        source: A polars LazyFrame, a pyarrow Dataset, a DuckDB relation, an Arrow stream, an
            iterable of frames, or a function that returns one of those. With `cov` or `cluster`
            it is read twice, and with `absorb` three times or more.
        y: The name of the target, or a list of names.
        x: The names of the predictors. By default, every column that is not named elsewhere.
        weights: The name of the column of weights.
        absorb: The names of columns of labels whose effects are absorbed.
        times: The name of the column of times, for "HAC".
        cluster: The names of one or two columns of labels.
        progress: Whether to show a tqdm bar. By default, on long runs in a terminal or notebook.

    The other options are those of `fit`.
    """
    options = Options(
        lasso=lasso, positive=positive,
        intercept=intercept, weight_type=weight_type, ridge=ridge, cov=cov, lags=lags,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
        clustered=cluster is not None, timed=times is not None,
    )  # fmt: skip
    labels = {"cluster": cluster, "times": times, "absorb": absorb}
    rows = stream_rows(source, x, y, weights, missing, progress, **labels)
    return Fit(estimate_rows(rows, options, absorbs=absorb is not None))


def stream_rows(
    source: Any, x: Any, y: Any, weights: Any, missing: Missing, progress: Any, **labels: Any
) -> StreamSource:
    """Checks the arguments, and reads nothing. `labels` names columns for `Batch.of`."""
    if not isinstance(progress, bool | None):
        raise TypeError(f"progress must be True, False or None, not {progress!r}.")
    reader = open_source(source)
    return StreamSource(reader, Roles(reader, x, y, weights, missing, labels), progress)
