"""The main entry point."""

import sys
from typing import Any

from .. import _core
from .._data.batch import Batch
from .._data.inputs import Layout, has_dask, read
from .._options import Options, to_options
from .._results.fit import Fit
from .._sources.source import InMemory, Source
from .._stats.diagnosis import diagnose
from .._stats.estimate import Estimate
from .._stats.statistics import Statistics
from .._types import Collinear, Cov, Missing, Precision, WeightType
from .driver import estimate_rows

_PLAIN_LAYOUTS = {1: Layout(None, None, True), 2: Layout(None, None, False)}
_DEFAULTS = Options()
_DEFAULT_WORDS = _DEFAULTS.weight_type, _DEFAULTS.missing, _DEFAULTS.collinear, _DEFAULTS.precision
_NO_PENALTY = 0.0


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = _NO_PENALTY,
    lasso: float = _NO_PENALTY,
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
        threads: By default, what affinity, a CPU quota, OMP_NUM_THREADS and threadpoolctl allow.
    """
    is_plain = cov is cluster is absorb is None
    # Even a cached look-up of the options would take a quarter of a small fit's time.
    if (
        is_plain
        and lags is times is threads is None
        and ridge is lasso is _NO_PENALTY
        and intercept is True
        and positive is False
        and (weight_type, missing, collinear, precision) == _DEFAULT_WORDS
    ):
        options = _DEFAULTS
    else:
        options = to_options(
            intercept=intercept, weight_type=weight_type, ridge=ridge, cov=cov, lags=lags,
            missing=missing, collinear=collinear, precision=precision, threads=threads,
            clustered=cluster is not None, lasso=lasso, positive=positive, timed=times is not None,
        )  # fmt: skip

    # A small fit takes less time than reading its arguments, or the driver's steps, would.
    if is_plain and (attempt := _core.fit_if_plain(X, y, weights, options.settings)):
        return _finished(attempt, options, _PLAIN_LAYOUTS[y.ndim])

    source: Source
    if "dask.base" in sys.modules and has_dask(
        X, y, weights, times, *_first_columns(cluster), *_first_columns(absorb)
    ):
        from .._sources.dask import DaskSource

        source = DaskSource(
            missing, X=X, y=y, weights=weights, cluster=cluster, times=times, absorb=absorb
        )
    else:
        data = read(X, y, weights)
        is_plain &= data.x.variables is None
        if is_plain and (attempt := _core.fit_if_valid(*data.blocks, options.settings)):
            return _finished(attempt, options, data.layout)
        source = InMemory(Batch.of(data, missing, cluster=cluster, times=times, absorb=absorb))
    return Fit(estimate_rows(source, options, absorbs=absorb is not None))


def _finished(attempt: tuple[_core.Solution, bool], options: Options, layout: Layout) -> Fit:
    solution, is_ordinary = attempt
    estimate = Estimate(solution, options, layout)
    if not is_ordinary:
        diagnose(Statistics(estimate))
    return Fit(estimate)


def _first_columns(labels: Any) -> Any:
    """A list may hold a few columns, or a label for each row."""
    return labels[:2] if isinstance(labels, list | tuple) else [labels]
