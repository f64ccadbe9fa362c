"""What lazy predictions need to know of a fit."""

from typing import Any, NamedTuple

from ..._errors import listed
from ..._stats.estimate import Estimate
from ..._stats.prediction import evaluate, read_rows
from ..._types import Array, Errors


class Predictor(NamedTuple):
    estimate: Estimate
    with_target: bool  # for residuals
    errors: Errors

    def evaluate(self, X: Any, y: Any, first_row: int) -> Array:
        """For rows in memory."""
        data = read_rows(self.estimate, X, y, with_target=self.with_target, errors=self.errors)
        return evaluate(self.estimate, data, first_row, errors=self.errors)

    @property
    def is_formula(self) -> bool:
        return self.estimate.design is not None

    @property
    def columns(self) -> tuple[str, ...] | None:
        """Those of X that are read, or None if all are taken by position."""
        design = self.estimate.design
        if design is not None:
            return design.columns_needed(self.with_target)
        layout = self.estimate.layout
        return tuple(one.name for one in layout.variables) if layout.variables else layout.names

    @property
    def terms_across_rows(self) -> tuple[str, ...]:
        design = self.estimate.design
        return design.terms_across_rows(self.with_target) if design else ()

    @property
    def y_columns(self) -> tuple[str, ...] | None:
        """The targets' names in the fitted data, if they had any."""
        return self.estimate.layout.target_names

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of the result's columns. A vector has none."""
        return () if self.estimate.layout.vector_target else self.estimate.target_names

    @property
    def label(self) -> str:
        return "residual" if self.with_target else "predicted"

    def refuse_pieces(self, pieces: str, remedy: str) -> None:
        if self.terms_across_rows:
            raise ValueError(
                f"The formula's {listed(self.terms_across_rows)} needs other rows than its own, "
                f"so it cannot be computed on separate {pieces}. {remedy}, or put the term in a "
                "column of its own and fit again."
            )
