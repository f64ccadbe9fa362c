"""The part of `Fit` that needs no distribution: coefficients, sums of squares and predictions."""

from dataclasses import asdict
from typing import Any, Protocol

import numpy as np

from .. import _core, _saved
from .._data.inputs import Data, Layout, has_dask
from .._lazy import lazy
from .._options import Options
from .._stats.diagnosis import Status
from .._stats.robust import Spread
from .._types import Array, PerTarget
from .base import Result


class Design(Protocol):
    """Turns new data into the columns of a fit, as a formula does. It must be picklable."""

    def read(self, X: Any, y: Any = None, *, with_target: bool) -> Data: ...


class Estimate(Result):
    _solution: _core.Solution
    _spread: Spread | None = None
    _design: Design | None = None

    def __init__(self, solution: _core.Solution, options: Options, layout: Layout) -> None:
        fields = self.__dict__
        fields["_solution"] = solution
        fields["_options"] = options
        fields["_layout"] = layout

    @property
    def _widths(self) -> tuple[int, int]:
        return self._solution.features, self._solution.targets

    def __getstate__(self) -> dict[str, Any]:
        """As docs/formats.md describes. Cached results are left out."""
        return {
            "version": _saved.VERSION,
            "solution": self._solution.state(),
            "options": asdict(self._options),
            "layout": self._layout._asdict(),
            "spread": self._spread and dict(vars(self._spread)),
            "design": self._design,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled Fit")
        vars(self).update(
            _solution=_core.Solution.from_state(state["solution"]),
            _options=Options(**state["options"]),
            _layout=Layout(**state["layout"]),
            _spread=state["spread"] and Spread(**state["spread"]),
            _design=state["design"],
        )

    @property
    def coef(self) -> Array:
        """The slopes: shape (p,), or (p, k) for k targets."""
        # cached_property takes a lock in Python 3.11, which a small fit would notice.
        fields = self.__dict__
        if "coef" not in fields:
            fields["coef"] = self._solution.coef(self._layout.vector_target)
        coef: Array = fields["coef"]
        return coef

    @lazy
    def intercept(self) -> PerTarget:
        """Zero if the model has none."""
        return self._shaped(self._solution.intercepts())

    @lazy
    def dependent(self) -> tuple[str, ...]:
        """The names of the columns that earlier columns, or the intercept, explain."""
        places = np.flatnonzero(self._solution.status() >= Status.DEPENDENT)
        return tuple(self.names[j] for j in places)

    @property
    def rank(self) -> int:
        """The number of independent columns, counting the intercept."""
        # A ridge makes every column independent.
        return min(self._solution.rank + bool(self._options.intercept), self._solution.rows)

    @lazy
    def condition(self) -> float:
        """The condition number of the independent columns: weighted, centred, of unit norm."""
        return _core.condition_number(self._solution, self._options.settings)

    @lazy
    def n_obs(self) -> Any:
        """The number of rows used, or the sum of their frequency weights."""
        solution = self._solution
        if self._options.weight_type == "analytic":
            return solution.rows
        return int(solution.count) if solution.count.is_integer() else solution.count

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._solution.dropped

    @property
    def df_resid(self) -> Any:
        return max(self.n_obs - self.rank, 0)

    # The core scales columns by powers of two when their squares would leave float64's range.
    @lazy
    def _target_exponents(self) -> Any:
        return self._solution.exponents()[self._solution.features :]

    @lazy
    def _scaled_variance(self) -> Array:
        return self._solution.scaled_rss() / (self.df_resid or np.nan)

    @lazy
    def _unexplained(self) -> Array:
        total = self._solution.scaled_tss()
        return self._solution.scaled_rss() / np.where(total > 0, total, np.nan)

    @lazy
    def rss(self) -> PerTarget:
        """The sum of the weighted squared residuals."""
        exponents = 2 * self._target_exponents + self._solution.weight_exponent
        with np.errstate(over="ignore"):
            return self._shaped(np.ldexp(self._solution.scaled_rss(), exponents))

    @lazy
    def sigma(self) -> PerTarget:
        """The residual standard deviation, √(rss / df_resid)."""
        exponents = self._target_exponents + self._solution.weight_exponent // 2
        return self._shaped(np.ldexp(np.sqrt(self._scaled_variance), exponents))

    @lazy
    def r2(self) -> PerTarget:
        """Centred if the model holds a constant, else uncentred. NaN if y does not vary."""
        return self._shaped(1 - self._unexplained)

    @lazy
    def adj_r2(self) -> PerTarget:
        ratio = (self.n_obs - self._solution.holds_constant) / (self.df_resid or np.nan)
        return self._shaped(1 - self._unexplained * ratio)

    def _read(self, X: Any, y: Any = None, *, with_target: bool = False) -> Data:
        if self._design is not None:
            return self._design.read(X, y, with_target=with_target)
        return super()._read(X, y, with_target=with_target)

    def _evaluate(self, data: Data, first_row: int = 0) -> Array:
        with data.explaining(first_row):
            values = self._solution.predict(*data.blocks[:2], self._options.settings)
        return values[:, 0] if self._layout.vector_target else values

    def _evaluate_any(self, X: Any, y: Any, *, with_target: bool) -> Array:
        if self._design is None and with_target == (y is not None):
            values = self._solution.predict_if_plain(X, y, self._options.settings)
            if values is not None:
                return values[:, 0] if self._layout.vector_target else values
        if not has_dask(X, y):
            return self._evaluate(self._read(X, y, with_target=with_target))
        from .._sources.dask_predict import evaluate_lazily

        result: Array = evaluate_lazily(self, X, y, with_target=with_target)
        return result

    def predict(self, X: Any) -> Array:
        """X @ coef + intercept. A frame's columns are matched by name.

        A missing value gives NaN if the fit had missing="drop", and raises otherwise.
        A Dask collection gives a lazy one.
        """
        return self._evaluate_any(X, None, with_target=False)

    def residuals(self, X: Any, y: Any = None) -> Array:
        """y - predict(X), unweighted. A formula's fit finds y in the data."""
        return self._evaluate_any(X, y, with_target=True)
