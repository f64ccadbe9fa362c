"""The main entry point."""

from typing import Any

from .. import _core
from .._data.batch import Batch
from .._data.inputs import Layout, has_dask, read
from .._options import to_options
from .._results.fit import Fit
from .._sources.source import InMemory, Source
from .._stats.diagnosis import diagnose
from .._stats.estimate import Estimate
from .._stats.statistics import Statistics
from .._types import Collinear, Cov, Missing, Precision, WeightType
from .driver import estimate_rows

_PLAIN_LAYOUTS = {1: Layout(None, None, True), 2: Layout(None, None, False)}


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    absorb: Any = None,
    cov: Cov = None,
    cluster: Any = None,
    lags: int | None = None,
    times: Any = None,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fit:
    """Fits y ≈ X @ coef + intercept by least squares, reading the data where it lies.

    Args:
        X: Shape (n, p), or (n,) for one predictor. An array, a list or a DataFrame, or Dask's.
        y: Shape (n,), or (n, k) for k targets.
        intercept: Whether to fit one. Do not add a column of ones as well.
        weights: Shape (n,). They multiply the squared residuals; zero deletes a row.
        weight_type: "analytic" for precisions, or "frequency" for counts of repeated rows.
        ridge: Adds ridge·‖coef‖² to the sum of squares. The intercept is spared.
        lasso: Adds lasso·‖coef‖₁, which sets some slopes to exactly zero.
        positive: Whether to keep every slope at zero or above.
        absorb: Columns of labels, each with an effect for every level, as dummies would give.
        cov: None for classical standard errors, "HC0" to "HC3", or "HAC" with `lags`.
        cluster: One or two columns of labels, for clustered standard errors.
        lags: The number of Newey-West lags.
        times: Each row's time, for "HAC". Rows of one time are added first (Driscoll-Kraay).
        missing: "raise", or "drop" to leave out rows with a NaN, null or masked value.
        collinear: For dependent columns: "min_norm", "drop" to give the later ones 0, or "raise".
        precision: "auto", "extended" for the most digits, or "mixed" for speed on wide data.
        threads: By default, as many as CPU affinity, OMP_NUM_THREADS and threadpoolctl allow.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, cov=cov, lags=lags,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
        clustered=cluster is not None, lasso=lasso, positive=positive, timed=times is not None,
    )  # fmt: skip

    # A small fit takes less time than reading its arguments in Python would.
    if weights is None and cov is None and cluster is None and absorb is None:
        attempt = _core.fit_if_plain(X, y, options.settings)
        if attempt is not None:
            solution, is_ordinary = attempt
            estimate = Estimate(solution, options, _PLAIN_LAYOUTS[y.ndim])
            if not is_ordinary:
                diagnose(Statistics(estimate))
            return Fit(estimate)

    source: Source
    labels = {"cluster": cluster, "times": times, "absorb": absorb}
    if has_dask(X, y, weights, times, *_first_columns(cluster), *_first_columns(absorb)):
        from .._sources.dask import DaskSource

        source = DaskSource(missing, X=X, y=y, weights=weights, **labels)
    else:
        source = InMemory(Batch.of(read(X, y, weights), missing, **labels))
    return Fit(estimate_rows(source, options, absorbs=absorb is not None))


def _first_columns(labels: Any) -> Any:
    """A list may hold a few columns, or a label for each row."""
    return labels[:2] if isinstance(labels, list | tuple) else [labels]
