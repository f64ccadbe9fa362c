"""An estimate whose coefficients and covariance were found some other way than by one fit."""

import numpy as np

from .. import _core
from .._data.inputs import Layout
from .._formulas.design import FormulaDesign
from .._options import Options
from .._types import Array
from .covariance import Covariance
from .estimate import Estimate, Status


def given_estimate(
    parameters: Array,
    covariance: Array,
    freedoms: Array,
    n_obs: int,
    layout: Layout,
    options: Options,
    label: str,
    design: FormulaDesign | None = None,
) -> Estimate:
    """Shapes are (1 + p, k), (k, 1 + p, 1 + p) and (1 + p, k), with a place for the intercept.

    An entry may be NaN. Sums of squares, and what follows from them, are NaN.
    """
    p, k, first = len(parameters) - 1, parameters.shape[1], 1 - options.intercept

    def exact(values: Array) -> Array:
        return np.stack([values, np.zeros_like(values)], axis=-1)

    # The solution of orthonormal columns, in whose basis the meat is the covariance itself.
    by_target = np.full((3, k), np.nan)
    by_target[0] = parameters[0] if options.intercept else 0
    solution = _core.Solution.from_state({
        "features": p, "targets": k, "rows": n_obs, "dropped": 0, "log_weights": 0.0,
        "centre": np.zeros(p + k), "exponent": np.zeros(p + k, np.intc), "weight_exponent": 0,
        "intercept": bool(options.intercept), "ridge": 0.0, "weight": 1.0, "rank": p,
        "intercept_determined": True, "holds_constant": bool(options.intercept),
        "inverse_norm": 1.0, "through_rows": False, "gram_size": p,
        "status": np.full(p, Status.DETERMINED, np.uint8), "coef": exact(parameters[1:]),
        "by_target": exact(by_target), "gram": exact(np.eye(p)),
        "mean_remainders": exact(np.zeros((1, p))),
        "about_mean": exact(np.outer([0, 1], np.ones(p))),
    })  # fmt: skip
    record = Covariance.given(
        np.nan_to_num(covariance[:, first:, first:]),
        np.diagonal(covariance, axis1=1, axis2=2),
        label=label,
        freedoms=np.asarray(freedoms, float),
    )
    return Estimate(solution, options, layout, record, design)
