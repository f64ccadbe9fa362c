"""`fit_formula`."""

import sys
from collections.abc import Mapping
from types import EllipsisType
from typing import Any, overload

from .._errors import require
from .._options import to_options
from .._results.fit import Fit
from .._results.fits import Fits
from .._types import Collinear, Cov, Missing, Precision, WeightType
from .driver import estimate_rows
from .many_driver import groups_of, rolling_of


@overload
def fit_formula(
    formula: str, data: Any, *, groups: None = None, window: EllipsisType = ..., **options: Any
) -> Fit: ...
@overload
def fit_formula(formula: str, data: Any, **options: Any) -> Fits: ...
def fit_formula(  # type: ignore[misc]
    formula: str,
    data: Any,
    *,
    groups: Any = None,
    window: Any = ...,
    times: Any = None,
    halflife: Any = None,
    min_obs: int | None = None,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    cov: Cov = None,
    cluster: Any = None,
    lags: int | None = None,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> Fit | Fits:
    """Fits a formula such as "y ~ x + np.log(z) + C(g)". Other options are those of `fit`.

    The result's `predict`, `residuals`, `interval` and `plot` take data like `data`.

    Args:
        formula: As docs/formulas.md describes. It runs as Python code, so it must come from you.
        data: A pandas, polars or pyarrow frame, a dict of columns, a list of records, a structured
            array, a source of `fit_stream`, or a Dask frame.
        groups: Names of columns, or labels. Gives the `Fits` of `fit_groups`.
        window: Gives the `Fits` of `fit_rolling`, whose `times`, `halflife` and `min_obs` apply.
        times: The name of a column, or an array: for windows, or else for cov="HAC".
        intercept: False leaves it out, as "- 1" in the formula does.
        weights: The name of a column, or an array.
        cluster: One or two names of columns, or arrays of labels.
        progress: For a stream, as in `fit_stream`.
        context: The other names that the formula may use. By default, the caller's variables.
    """
    is_rolling = window is not ...
    is_many = is_rolling or groups is not None
    if not is_rolling and (halflife is not None or min_obs is not None):
        raise ValueError("halflife= and min_obs= need window=. Pass window=None to expand it.")
    if is_many and (cov is not None or cluster is not None):
        raise ValueError("groups= and window= give classical errors. Leave out cov= and cluster=.")
    if not isinstance(progress, bool | None):
        raise TypeError(f"progress must be True, False or None, not {progress!r}.")
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, lasso=lasso, positive=positive,
        cov=cov, lags=lags, missing=missing, collinear=collinear, precision=precision,
        threads=threads, clustered=cluster is not None, timed=times is not None and not is_rolling,
    )  # fmt: skip
    require("formulaic", "formula")
    from .formula_rows import read_formula

    origin = sys._getframe(1) if context is None else context
    found = read_formula(
        formula, data, options, origin, weights=weights, progress=progress, many=is_many,
        cluster=cluster, groups=groups, times=times,
    )  # fmt: skip
    options, design = found.options, found.design
    if not is_many:
        estimate = estimate_rows(
            found.source,
            options,
            absorbs=found.absorbs,
            instruments=found.instruments,
            is_formula=True,
        )
        return Fit(estimate._replace(design=design))
    rows, levels, labels = found.for_many_fits()
    if not is_rolling:
        return groups_of(rows, options, labels["groups"], design, levels)
    return rolling_of(
        rows, options, window, halflife=halflife, min_obs=min_obs, design=design, levels=levels,
        **labels,
    )  # fmt: skip
