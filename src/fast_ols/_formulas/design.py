"""What a formula's fit remembers of the formula."""

from typing import Any

from .._data.inputs import Data
from .._errors import require

_STATE_VERSION = 1


class FormulaDesign:
    """Builds a fit's columns from new data.

    The plan is plain data, as model.py describes. It holds none of formulaic's objects, so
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
        from .model import apply

        return apply(self.plan, X, y, with_target)

    def sole_predictor(self, X: Any) -> tuple[str, Any] | None:
        """The name and values of the predictors' variable, if it is one column of numbers."""
        from .model import sole_predictor

        return sole_predictor(self.plan, X)
