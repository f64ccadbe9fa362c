"""What lazy predictions need to know of a fit."""

from typing import Any, NamedTuple

from ..._data import frames
from ..._errors import listed
from ..._stats.estimate import Estimate
from ..._stats.prediction import evaluate_rows
from ..._types import Array, Errors
from ..readers.reader import find_columns


class Predictor(NamedTuple):
    estimate: Estimate
    with_target: bool  # for residuals
    errors: Errors
    absorb_columns: tuple[str, ...] = ()  # those of X that hold the absorbed factors

    def evaluate(self, X: Any, y: Any, first_row: int, absorb: Any = None) -> Array:
        """For rows in memory."""
        if self.absorb_columns:
            whole: Any = frames.wrap(X, "X")
            absorb = whole[:, find_columns(self.absorb_columns, whole.columns, "X")].to_native()
        return evaluate_rows(
            self.estimate, X, y, absorb,
            with_target=self.with_target, errors=self.errors, first_row=first_row,
        )  # fmt: skip

    @property
    def is_formula(self) -> bool:
        return self.estimate.design is not None

    @property
    def columns(self) -> tuple[str, ...] | None:
        """Those of X that are read, or None if all are taken by position."""
        design = self.estimate.design
        if design is not None:
            return (*design.columns_needed(self.with_target), *self.absorb_columns)
        layout = self.estimate.layout
        names = [one.name for one in layout.variables] if layout.variables else layout.names
        return None if names is None else (*names, *self.absorb_columns)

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
