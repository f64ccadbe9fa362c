"""`Fits`, the results of many regressions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._lazy import lazy
from .._stats.many_estimates import ManyEstimates
from .._stats.many_mean import mean_of_fits
from .._stats.many_prediction import evaluate_each
from .._types import Array, Errors
from .base import Immutable, read_only, shaped
from .fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SLOPES = slice(None)


class Fits(Immutable):
    """The fields of `Fit` as arrays, with a row for each fit. It is immutable and picklable.

    A fit with too few rows is NaN, with its `n_obs` and a `rank` of 0.
    """

    __module__ = "fast_ols"
    _fits: ManyEstimates

    def __init__(self, fits: ManyEstimates) -> None:
        self.__dict__["_fits"] = fits

    def __getstate__(self) -> dict[str, Any]:
        return self._fits.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Fits.__init__(self, ManyEstimates.from_state(state))

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"Fits({self._fits.rows.kind}, coef of shape {self.coef.shape})"

    def _shaped(self, values: Any, axis: int = -1) -> Any:
        return shaped(self._fits.layout, values, axis)

    def _with_errors(self) -> ManyEstimates:
        self._fits.refuse_without_errors()
        return self._fits

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each slope: a frame's own, or x0, x1 and so on."""
        return self._fits.names

    @property
    def target_names(self) -> tuple[str, ...]:
        """The name of each target: a frame's own, or y, or y0, y1 and so on."""
        return self._fits.target_names

    @lazy
    def keys(self) -> NDArray[Any] | None:
        """The group of each fit, or None. Several columns of labels give a structured array."""
        labels = self._fits.rows.labels()
        if len(labels) <= 1:
            return next((read_only(column.view()) for column in labels.values()), None)
        joined = np.empty(len(self), [(name, column.dtype) for name, column in labels.items()])
        for name, column in labels.items():
            joined[name] = column
        return read_only(joined)

    @property
    def coef(self) -> Any:
        """Shape (fits, p), or (fits, p, k) for k targets."""
        return self._shaped(self._fits.estimates(_SLOPES))

    @property
    def intercept(self) -> Any:
        return self._shaped(self._fits.estimates(None))

    @property
    def forecast(self) -> Any:
        """Of a rolling fit: row i as the window that ends just before it predicts it."""
        if (forecast := self._fits.rows.forecast) is None:
            raise AttributeError("Only fit_rolling gives a forecast. Use predict.")
        return self._shaped(forecast.view())

    @property
    def n_obs(self) -> NDArray[Any]:
        """The number of rows used, or the sum of their frequency weights."""
        return read_only(self._fits.n_obs)

    @property
    def rank(self) -> NDArray[np.int64]:
        """The number of independent columns, counting the intercept."""
        return read_only(self._fits.rank)

    @property
    def condition(self) -> Array:
        """As `Fit.condition`, but below 1e9 only an estimate, within about a factor of p."""
        return self._fits.field("condition")

    @property
    def df_resid(self) -> NDArray[Any]:
        return read_only(self._fits.df_resid)

    @lazy
    def rss(self) -> Any:
        return self._shaped(self._fits.rss())

    @lazy
    def sigma(self) -> Any:
        """Its square estimates the variance of the noise without bias, with `halflife` too."""
        return self._shaped(self._fits.sigma())

    @property
    def r2(self) -> Any:
        return self._shaped(self._fits.r2)

    @lazy
    def adj_r2(self) -> Any:
        return self._shaped(self._fits.adj_r2())

    @property
    def stderr(self) -> Any:
        """Classical. NaN where the data do not determine the coefficient."""
        return self._shaped(self._with_errors().errors(_SLOPES))

    @lazy
    def t_values(self) -> Any:
        return self._shaped(self._with_errors().t_values(_SLOPES))

    @lazy
    def p_values(self) -> Array:
        return read_only(self._fits.p_values(self.t_values))

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Lines up with `coef`, with a last axis for the two ends of a 1 - alpha interval."""
        return self._shaped(self._with_errors().interval(_SLOPES, alpha), -2)

    @property
    def intercept_stderr(self) -> Any:
        return self._shaped(self._with_errors().errors(None))

    @lazy
    def intercept_t_value(self) -> Any:
        return self._shaped(self._with_errors().t_values(None))

    @lazy
    def intercept_p_value(self) -> Array:
        return read_only(self._fits.p_values(self.intercept_t_value))

    def intercept_conf_int(self, alpha: float = 0.05) -> Any:
        return self._shaped(self._with_errors().interval(None, alpha), -2)

    def predict(self, X: Any, groups: Any = None, *, errors: Errors = "raise") -> Array:
        """Each row by its own group's fit, and NaN for an unseen group.

        Without `groups`, the labels are the columns of X that are named as the keys. After
        `fit_batch`, X has shape (batch, rows, p). With errors="nan", a row that has a missing value
        or an unseen level gives NaN.
        """
        return evaluate_each(self._fits, X, None, groups, with_target=False, errors=errors)

    def residuals(
        self, X: Any, y: Any = None, groups: Any = None, *, errors: Errors = "raise"
    ) -> Array:
        """y - predict(X, groups), unweighted. A formula finds y in X."""
        return evaluate_each(self._fits, X, y, groups, with_target=True, errors=errors)

    def mean(self, lags: int | None = None) -> Fit:
        """Fama-MacBeth: each coefficient's mean over the T fits that determine it.

        Its standard error is their standard deviation over √T, with T - 1 degrees of freedom. With
        `lags`, which overlapping windows need, it is Newey and West's.
        """
        return Fit(mean_of_fits(self._fits, lags))

    def to_frame(self, *, backend: str | None = None) -> Any:
        """A row for each fit and target: its labels, its statistics, and columns for each term.

        `backend` is "pandas", "polars" or "pyarrow": by default the library of the data.
        """
        from .._show.fits_table import to_table

        return to_table(self._fits, backend)

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        target: str | int | None = None,
        group: Any = None,
        ax: Any = None,
    ) -> "Figure":
        """Draws each coefficient across the fits, with its 1 - alpha confidence band.

        Args:
            terms: Picks columns by name, or "intercept".
            group: Of a rolling panel, one group or a list of them. A panel of many groups is
                otherwise drawn as the quantiles across them.
            ax: One matplotlib Axes for all the terms, or one for each.
        """
        from .._show.fits_plot import plot_paths

        return plot_paths(self._fits, terms, alpha, target, group, ax)
