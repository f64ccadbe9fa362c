"""`fit_formula`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._data.batch import Batch
from .._errors import require
from .._formulas.design import FormulaDesign
from .._options import Options
from .._results.fit import Fit
from .._sources.source import InMemory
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
    options = Options(
        intercept, weight_type, ridge, cov, lags, missing, collinear, precision, threads,
        cluster is not None,
    )  # fmt: skip
    require("formulaic", "formula")
    from .._formulas.model import learn
    from .._formulas.scope import Scope
    from .._formulas.source import Source
    from .._formulas.terms import parse

    source = Source(data)
    terms = parse(formula, source.names)
    if intercept:
        options = replace(options, intercept=terms.intercept)
    scope = Scope(sys._getframe(1) if context is None else context)
    weights = source.named(weights)
    plan, columns = learn(terms, bool(options.intercept), source, scope, weights, missing)
    batch = Batch.of(columns, missing, cluster=source.named_labels(cluster))
    return Fit(estimate_rows(InMemory(batch), options)._replace(design=FormulaDesign(plan)))
