"""The main entry point."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._data.inputs import Data, Layout, check_size, has_dask, read
from .._data.labels import Labels
from .._data.totals import Totals
from .._options import Options, to_options
from .._results.fit import Fit
from .._stats.diagnosis import diagnose
from .._stats.robust import read_clusters, second_pass
from .._types import Collinear, Cov, Missing, Precision, WeightType

_PLAIN_LAYOUTS = {1: Layout(None, None, True), 2: Layout(None, None, False)}


def fit(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    cov: Cov = None,
    cluster: Any = None,
    lags: int | None = None,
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
        cov: None for classical standard errors, "HC0" to "HC3", or "HAC" with `lags`.
        cluster: One or two columns of labels, for clustered standard errors.
        lags: The number of Newey-West lags.
        missing: "raise", or "drop" to leave out rows with a NaN, null or masked value.
        collinear: For dependent columns: "min_norm", "drop" to give the later ones 0, or "raise".
        precision: "auto", "extended" for the most digits, or "mixed" for speed on wide data.
        threads: By default, as many as CPU affinity, OMP_NUM_THREADS and threadpoolctl allow.
    """
    options = to_options(
        intercept, weight_type, ridge, cov, lags, missing, collinear, precision, threads,
        cluster is not None,
    )  # fmt: skip

    # A small fit takes less time than reading its arguments in Python would.
    if weights is None and cov is None and cluster is None:
        attempt = _core.fit_if_plain(X, y, options.settings)
        if attempt is not None:
            solution, is_ordinary = attempt
            result = Fit(solution, options, _PLAIN_LAYOUTS[y.ndim])
            if not is_ordinary:
                diagnose(result)
            return result

    if has_dask(X, y, weights, *(cluster[:2] if isinstance(cluster, list | tuple) else [cluster])):
        from .._sources.dask import fit_dask

        return fit_dask(X, y, weights, cluster, options)
    data = read(X, y, weights)
    return fit_data(data, options, () if cluster is None else read_clusters(cluster, data))


def fit_data(data: Data, options: Options, clusters: Sequence[Labels] = ()) -> Fit:
    """`fit`, for data that has been read."""
    check_size(data.rows, data.x.count)
    with data.explaining():
        result = to_fit(_core.fit(*data.blocks, options.settings), options, data.layout)
    if not (options.robust and result._has_errors):
        return result
    if (spread := second_pass(result, data, clusters)) is None:
        result = Fit(_core.fit(*data.blocks, options.extended.settings), options, data.layout)
        spread = second_pass(result, data, clusters)
    return result._with(spread=spread)


def fit_totals(totals: Totals, options: Options) -> Fit:
    """`fit`, for rows that have been summed."""
    return to_fit(totals.moments.solve(options.settings), options, totals.layout)


def to_fit(solution: _core.Solution, options: Options, layout: Layout) -> Fit:
    """Wraps a solution, with its warnings or its refusal."""
    result = Fit(solution, options, layout)
    diagnose(result)
    return result
