"""`Path`, the fits of a sequence of penalties with their held-out errors."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _saved
from .._types import Array
from .base import Immutable, read_only, shaped
from .fit import Fit, statistics_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Path(Immutable):
    """The result of `fit_path`. It is immutable and picklable, and holds no reference to the data.

    Each array has a first axis for the m penalties, and a last for the targets if y is a matrix.
    """

    __module__ = "fast_ols"

    ridge: Array
    """Shape (m,)."""
    lasso: Array
    """Shape (m,)."""
    coef: Array
    """The slopes from all the rows: shape (m, p)."""
    intercept: Array
    """Shape (m,)."""
    cv_error: Array
    """The weighted mean square of all the held-out residuals: shape (m,)."""
    cv_stderr: Array
    """The standard deviation of the folds' errors, over the root of their number: shape (m,)."""
    best_index: int
    """The place of the least `cv_error`, summed over the targets."""
    best: Fit
    """The fit of all the rows with the penalties at `best_index`."""

    def __init__(
        self,
        ridge: Array,
        lasso: Array,
        coefficients: Array,
        cv_error: Array,
        cv_stderr: Array,
        best_index: int,
        best: Fit,
    ) -> None:
        """`coefficients` has axes for the penalties, the targets, and slopes then the intercept."""
        layout = statistics_of(best).estimate.layout
        vars(self).update(
            ridge=read_only(ridge),
            lasso=read_only(lasso),
            coef=shaped(layout, np.ascontiguousarray(coefficients[..., :-1].swapaxes(1, 2))),
            intercept=shaped(layout, coefficients[..., -1].copy()),
            cv_error=shaped(layout, cv_error),
            cv_stderr=shaped(layout, cv_stderr),
            best_index=best_index,
            best=best,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each slope."""
        return self.best.names

    def __len__(self) -> int:
        return len(self.ridge)

    def __repr__(self) -> str:
        best = self.best_index
        return (
            f"<Path of {len(self):,} penalties: best ridge={self.ridge[best]:.4g}, "
            f"lasso={self.lasso[best]:.4g}, with {np.count_nonzero(self.coef[best]):,} of "
            f"{self.coef[best].size:,} slopes and cv_error={np.sum(self.cv_error[best]):.4g}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _saved.VERSION, **vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled Path")
        for name, value in state.items():
            if name != "version":
                vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value

    def plot(self, target: str | int | None = None) -> "Figure":
        """Draws the slopes, and the held-out error with a band of one standard error.

        `target` picks one of several targets, and is the first by default.
        """
        from .._show.path_plot import plot_path

        estimate = statistics_of(self.best).estimate
        t = estimate.layout.chosen_targets(estimate.solution.targets, target)[0]
        coef, error, stderr = (
            values if estimate.layout.vector_target else values[..., t]
            for values in (self.coef, self.cv_error, self.cv_stderr)
        )
        penalties = {"lasso": self.lasso, "ridge": self.ridge}
        return plot_path(penalties, coef, self.names, error, stderr, self.best_index)
