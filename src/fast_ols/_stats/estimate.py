"""The record of one fit, and how it is saved."""

from dataclasses import asdict
from enum import IntEnum
from typing import Any, NamedTuple

from .. import _core, _saved
from .._data.inputs import Layout
from .._formulas.design import FormulaDesign
from .._options import Options
from .._types import Array
from .covariance import Covariance
from .effects import Absorbed
from .instruments import Instrumented


class Status(IntEnum):
    """Of a column, as in cpp/core/solve/solution.hpp."""

    DETERMINED = 0
    UNDETERMINED = 1
    DEPENDENT = 2
    VACANT = 3
    UNUSED = 4  # held at zero by a lasso or a constraint


class Estimate(NamedTuple):
    solution: _core.Solution
    options: Options
    layout: Layout
    covariance: Covariance | None = None  # None for classical errors
    design: FormulaDesign | None = None
    absorbed: Absorbed | None = None
    instrumented: Instrumented | None = None
    dependence: Array | None = None  # see estimable.py

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.feature_names(self.solution.features)

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.layout.target_labels(self.solution.targets)

    def state(self) -> dict[str, Any]:
        """Plain data, as docs/formats.md describes."""
        return {
            "version": _saved.VERSION,
            "solution": self.solution.state(),
            "options": asdict(self.options),
            "layout": self.layout.state(),
            "spread": self.covariance and self.covariance.state(),
            "dependence": self.dependence,
            "design": self.design and self.design.plan,
            "absorbed": self.absorbed and self.absorbed.state(),
            "instrumented": self.instrumented and self.instrumented.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Estimate":
        _saved.check_version(state, "This pickled Fit")
        design = state["design"]  # Version 1 holds the object itself.
        absorbed, instrumented = state.get("absorbed"), state.get("instrumented")
        return cls(
            _core.Solution.from_state(state["solution"]),
            Options(**state["options"]),
            Layout.from_state(state["layout"]),
            state["spread"] and Covariance.from_state(state["spread"]),
            FormulaDesign(design) if isinstance(design, dict) else design,
            absorbed and Absorbed(**absorbed),
            instrumented and Instrumented.from_state(instrumented),
            state.get("dependence"),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """For the tasks of Dask."""
        return Estimate.from_state, (self.state(),)
