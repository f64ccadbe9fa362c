"""`fit_formula`, and what its fits remember of the formula."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ._errors import require
from ._fit import fit_data
from ._inputs import Data
from ._options import Options
from ._result import Fit
from ._robust import read_clusters
from ._types import Collinear, Cov, Missing, Precision, WeightType

_STATE_VERSION = 1


class FormulaDesign:
    """Builds a fit's columns from new data. Pickles name this class, so it must stay here.

    The plan is plain data, as _design/model.py describes. It holds none of formulaic's objects, so
    a saved fit opens under any release of formulaic, or without it.
    """

    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _STATE_VERSION, "plan": self.plan}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _STATE_VERSION:
            raise ValueError(
                "This formula's fit was saved by a newer fast_ols. Upgrade to open it."
            )
        self.plan = state["plan"]

    def read(self, X: Any, y: Any = None, *, with_target: bool) -> Data:
        require("formulaic", "formula")
        from ._design.model import apply

        return apply(self.plan, X, y, with_target)

    def sole_predictor(self, X: Any) -> tuple[str, Any] | None:
        """The name and values of the predictors' variable, if it is one column of numbers."""
        from ._design.model import sole_predictor

        return sole_predictor(self.plan, X)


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
    from ._design.model import learn
    from ._design.scope import Scope
    from ._design.source import Source
    from ._design.terms import parse

    source = Source(data)
    terms = parse(formula, source.names)
    if intercept:
        options = replace(options, intercept=terms.intercept)
    scope = Scope(sys._getframe(1) if context is None else context)
    weights = source.named(weights)
    plan, columns = learn(terms, bool(options.intercept), source, scope, weights, missing)
    clusters = read_clusters(source.named_labels(cluster), columns) if options.clustered else ()
    result = fit_data(columns, options, clusters)
    return result._with(design=FormulaDesign(plan))
