"""`fit_formula`."""

import sys
from collections.abc import Mapping
from typing import Any

from .._errors import require
from .._options import to_options
from .._results.fit import Fit
from .._types import Collinear, Cov, Missing, Precision, WeightType
from .driver import estimate_rows


def fit_formula(
    formula: str,
    data: Any,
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
    context: Mapping[str, Any] | None = None,
) -> Fit:
    """Fits a formula such as "y ~ x + np.log(z) + C(g)". Other options are those of `fit`.

    The result's `predict`, `residuals`, `interval` and `plot` take data like `data`.

    Args:
        formula: In formulaic's grammar. It runs as Python code, so it must come from you.
        data: A pandas, polars or pyarrow frame, a dict of columns, or a structured array.
        intercept: False leaves it out, as "- 1" in the formula does.
        weights: The name of a column, or an array.
        cluster: One or two names of columns, or arrays of labels.
        context: The other names that the formula may use. By default, the caller's variables.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, cov=cov, lags=lags,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
        clustered=cluster is not None,
    )  # fmt: skip
    require("formulaic", "formula")
    from .formula_rows import read_formula

    origin = sys._getframe(1) if context is None else context
    found = read_formula(formula, data, options, origin, weights=weights, cluster=cluster)
    return Fit(estimate_rows(found.source, found.options)._replace(design=found.design))
