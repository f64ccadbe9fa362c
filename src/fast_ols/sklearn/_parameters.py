"""Checks of the arguments that the cross-validating estimators share."""

import numbers
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import process_routing

from .._types import Array


def routed(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Any:
    """What the splitter and scorer asked for, or None unless metadata routing is enabled."""
    if get_config()["enable_metadata_routing"]:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return process_routing(estimator, "fit", **weights, **params)
    if params:
        raise ValueError(
            f"Passing {sorted(params)} to {type(estimator).__name__}.fit is only supported if "
            "enable_metadata_routing=True, which sklearn.set_config sets."
        )
    return None


def checked_alphas(alphas: Any, *, zero_allowed: bool) -> Array:
    alphas = [alphas] if np.ndim(alphas) == 0 else list(alphas)
    for place, alpha in enumerate(alphas):
        name = "alphas" if len(alphas) == 1 and not zero_allowed else f"alphas[{place}]"
        ends = "left" if zero_allowed else "neither"
        check_scalar(alpha, name, numbers.Real, min_val=0.0, include_boundaries=ends)
    values = np.array(alphas, float)
    if not (len(values) and np.isfinite(values).all()):
        raise ValueError(f"alphas must hold one or more finite numbers, not {alphas}.")
    return values
