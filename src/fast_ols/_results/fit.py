"""`Fit`, the result of one regression."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .estimate import Design
from .inference import Inference

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .._show.report import Summary
    from .._stats.robust import Spread


class Fit(Inference):
    """A fitted model. It is immutable and picklable, and holds no reference to the data.

    Whatever costs time is computed on first use.
    """

    def _with(self, *, spread: "Spread | None" = None, design: Design | None = None) -> Self:
        """A copy with a robust covariance, or with a way to build the columns of new data."""
        result = type(self)(self._solution, self._options, self._layout)
        vars(result).update(_spread=spread or self._spread, _design=design or self._design)
        if "_basis" in vars(self):
            vars(result)["_basis"] = self._basis
        return result

    def summary(
        self, alpha: float = 0.05, *, target: str | int | None = None, max_rows: int | None = 100
    ) -> "Summary":
        """A table to print, or to show in a notebook, with 1 - alpha confidence intervals.

        It covers the first ten targets, or the one that `target` names or numbers. Beyond
        `max_rows` terms the middle ones are left out; None shows them all.
        """
        from .._show.summary import summarise

        return summarise(self, alpha, self._chosen_targets(target), max_rows)

    def to_frame(self, alpha: float = 0.05, *, backend: str | None = None) -> Any:
        """The table of `summary` as a DataFrame, with a row for each target and term.

        `backend` is "pandas", "polars" or "pyarrow": by default the first that is installed.
        """
        from .._show.summary import coefficient_columns
        from .._show.tables import to_frame

        return to_frame(coefficient_columns(self, alpha), backend)

    def plot(
        self, X: Any, y: Any = None, *, alpha: float = 0.05, target: str | int | None = None
    ) -> "Figure":
        """Draws the fit against these rows, in a new pyplot figure.

        One predictor gives the points, the line and its 1 - alpha confidence band. More give
        observed against fitted, residuals against fitted and a normal Q-Q plot. A formula's fit
        finds y in the data. Each target gets a row of panels, unless `target` picks one.
        """
        from .._show.plot import plot

        return plot(self, X, y, alpha, self._chosen_targets(target))

    def __repr__(self) -> str:
        def shown(values: object) -> str:
            text = np.array2string(
                np.asarray(values), separator=", ", threshold=12, formatter={"all": "{:.6g}".format}
            )
            return " ".join(text.split())

        return (
            f"Fit(coef={shown(self.coef)}, intercept={shown(self.intercept)}, "
            f"r2={shown(self.r2)}, n_obs={self.n_obs}, rank={self.rank})"
        )
