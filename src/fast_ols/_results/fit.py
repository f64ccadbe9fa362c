"""`Fit`, the result of one regression."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from .._lazy import lazy
from .._options import check_choice
from .._sources.predictions import evaluate_lazily, is_lazy
from .._stats import hypotheses
from .._stats.effects import Effects
from .._stats.estimate import Estimate
from .._stats.hypotheses import Coefficient
from .._stats.instruments import IVTests
from .._stats.prediction import evaluate_rows, read_rows
from .._stats.statistics import Statistics
from .._stats.terms import Terms
from .._stats.wald import WaldTest
from .._types import Array, Errors, PerTarget
from .base import Immutable, read_only, shaped

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .._show.report import Summary


def statistics_of(fit: "Fit") -> Statistics:
    """The way from a `Fit` to its records, for the package's own functions that take one."""
    return fit._statistics


def _refuse_lazy(X: Any, y: Any, caller: str) -> None:
    if is_lazy(X, y):
        raise TypeError(f"{caller} needs the rows in memory. Collect or compute them first.")


class Fit(Immutable):
    """A fitted model. It is immutable and picklable, and holds no reference to the data.

    Whatever costs time is computed on first use.
    """

    __module__ = "fast_ols"
    _estimate: Estimate
    # Python would otherwise iterate by asking for fit[0], fit[1] and so on.
    __iter__ = None

    def __init__(self, estimate: Estimate) -> None:
        fields = self.__dict__
        fields["_estimate"] = estimate
        # Nearly every caller wants it, and `lazy` would add a tenth to the time of a small fit.
        fields["coef"] = estimate.solution.coef(estimate.layout.vector_target)

    def __getstate__(self) -> dict[str, Any]:
        return self._estimate.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Fit.__init__(self, Estimate.from_state(state))

    @lazy
    def _statistics(self) -> Statistics:
        return Statistics(self._estimate)

    @lazy
    def _terms(self) -> Terms:
        return Terms(self._estimate)

    def _shaped(self, values: Any, axis: int = -1) -> Any:
        return shaped(self._estimate.layout, values, axis)

    @lazy
    def coef(self) -> Array:
        """The slopes: shape (p,), or (p, k) for k targets."""
        return self._estimate.solution.coef(self._estimate.layout.vector_target)

    @lazy
    def intercept(self) -> PerTarget:
        """Zero if the model has none."""
        return self._shaped(self._estimate.solution.intercepts())

    @lazy
    def names(self) -> tuple[str, ...]:
        """The name of each slope: a frame's own, or x0, x1 and so on."""
        return self._estimate.names

    @lazy
    def target_names(self) -> tuple[str, ...]:
        """The name of each target: a frame's own, or y, or y0, y1 and so on."""
        return self._estimate.target_names

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._estimate.solution.dropped

    @property
    def dependent(self) -> tuple[str, ...]:
        """The names of the columns that earlier columns, or the intercept, explain."""
        return self._statistics.dependent

    @property
    def rank(self) -> int:
        """The number of independent columns, counting the intercept."""
        value: int = self._statistics.rank
        return value

    @property
    def condition(self) -> float:
        """The condition number of the independent columns: weighted, centred, of unit norm."""
        return self._statistics.condition

    @property
    def n_obs(self) -> Any:
        """The number of rows used, or the sum of their frequency weights."""
        return self._statistics.n_obs

    @property
    def n_clusters(self) -> tuple[int, ...]:
        """The number of clusters in each column of `cluster`."""
        return self._statistics.n_clusters

    @property
    def df_resid(self) -> Any:
        return self._statistics.df_resid

    @property
    def rss(self) -> PerTarget:
        """The sum of the weighted squared residuals."""
        return self._shaped(self._statistics.rss)

    @property
    def sigma(self) -> PerTarget:
        """The residual standard deviation, √(rss / df_resid)."""
        return self._shaped(self._statistics.sigma)

    @property
    def r2(self) -> PerTarget:
        """Centred if the model holds a constant, else uncentred. NaN if y does not vary."""
        return self._shaped(self._statistics.r2)

    @property
    def adj_r2(self) -> PerTarget:
        return self._shaped(self._statistics.adj_r2)

    @property
    def log_likelihood(self) -> PerTarget:
        """Of normal errors, at the variance rss / n_obs."""
        return self._shaped(self._statistics.log_likelihood)

    @property
    def aic(self) -> PerTarget:
        return self._shaped(self._statistics.aic)

    @property
    def bic(self) -> PerTarget:
        return self._shaped(self._statistics.bic)

    @property
    def stderr(self) -> Any:
        """Lines up with `coef`. NaN where the data do not determine the coefficient."""
        return self._shaped(self._statistics.stderr[1:])

    @property
    def t_values(self) -> Any:
        return self._shaped(self._statistics.t_values[1:])

    @property
    def p_values(self) -> Any:
        """Two-sided, from the t distribution."""
        return self._shaped(self._statistics.p_values[1:])

    @property
    def intercept_stderr(self) -> PerTarget:
        return self._shaped(self._statistics.stderr[0])

    @property
    def intercept_t_value(self) -> PerTarget:
        return self._shaped(self._statistics.t_values[0])

    @property
    def intercept_p_value(self) -> PerTarget:
        return self._shaped(self._statistics.p_values[0])

    @property
    def covariance(self) -> Any:
        """Of the intercept, if there is one, and then the slopes. Targets are on a last axis."""
        return self._shaped(self._statistics.covariance)

    @property
    def vif(self) -> Array:
        """Variance inflation factors, shape (p,).

        Infinite for columns in a dependence, and NaN for those that stand in for an intercept.
        """
        return read_only(self._statistics.vif)

    @property
    def f_value(self) -> PerTarget:
        """The F statistic against a constant alone, or against nothing if the model has none."""
        return self._shaped(self._statistics.overall_test.f_value)

    @property
    def f_p_value(self) -> PerTarget:
        return self._shaped(self._statistics.overall_test.p_value)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Lines up with `coef`, with a last axis for the two ends of a 1 - alpha interval."""
        return self._shaped(self._statistics.conf_int(alpha)[1:], axis=1)

    def intercept_conf_int(self, alpha: float = 0.05) -> Any:
        return self._shaped(self._statistics.conf_int(alpha)[0], axis=0)

    def __getitem__(self, name: str) -> Coefficient:
        """One coefficient's row of the summary, with a 95% interval."""
        row = hypotheses.coefficients(self._statistics, self._terms.find_one(name), 0.05)
        return Coefficient(*map(self._shaped, row))

    def __contains__(self, name: object) -> bool:
        """Whether this is the name of a column or a term."""
        return isinstance(name, str) and self._terms.search(name) is not None

    def contrast(self, factors: Any, alpha: float = 0.05) -> Coefficient:
        """A linear combination of the coefficients, with its test and its 1 - alpha interval.

        `factors` is a dict such as {"a": 1, "b": -1}, or a vector like a row of `wald_test`'s
        matrix. A list of those gives arrays.
        """
        row = hypotheses.contrast(self._statistics, self._terms, factors, alpha)
        return Coefficient(*map(self._shaped, row))

    def wald_test(self, restrictions: Any, values: Any = 0.0) -> WaldTest:
        """The F test of restrictions @ coef = values, with the fit's own covariance.

        `restrictions` is a name, a dict of factors such as {"a": 1, "b": -1}, or a list of those;
        or a matrix with a column for each slope, and perhaps one in front for the intercept.
        The name of a term stands for all its columns. `values` is a number, or one for each
        restriction.
        """
        f, p, *freedoms = hypotheses.wald_test(self._statistics, self._terms, restrictions, values)
        return WaldTest(self._shaped(f), self._shaped(p), *freedoms)  # type: ignore[arg-type]

    def anova(self, *, backend: str | None = None) -> Any:
        """A DataFrame of type II tests, with the fit's own covariance.

        Each term is tested beside all others but the interactions that contain it.
        """
        from .._show.fit_frames import anova_frame

        return anova_frame(self._statistics, self._terms, backend)

    def diagnostics(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        lags: int | None = None,
        backend: str | None = None,
    ) -> Any:
        """A DataFrame of the Breusch-Pagan, Durbin-Watson, Breusch-Godfrey, Jarque-Bera and RESET
        tests.

        Pass the rows and weights that were fitted. A formula's fit finds y in the data. `lags` is
        for Breusch-Godfrey: by default 10, or a fifth of the rows if that is less.
        """
        from .._show.fit_frames import diagnostics_frame

        _refuse_lazy(X, y, "diagnostics")
        return diagnostics_frame(self._statistics, X, y, weights, lags, backend)

    def influence(
        self, X: Any, y: Any = None, *, weights: Any = None, backend: str | None = None
    ) -> Any:
        """A DataFrame of each row's leverage, standardised and studentised residual, and Cook's
        distance.

        Pass the rows and weights that were fitted. Those that the fit left out have NaN.
        """
        from .._show.fit_frames import influence_frame

        _refuse_lazy(X, y, "influence")
        return influence_frame(self._statistics, X, y, weights, backend)

    @lazy
    def effects(self) -> dict[str, Effects]:
        """Each absorbed factor's levels and their effects, by name.

        The first factor's have weighted mean zero, and the others' have that within each connected
        component. With three or more factors they may not be unique.
        """
        absorbed = self._estimate.absorbed
        return {
            name: Effects(read_only(levels), self._shaped(values))
            for name, (levels, values) in (absorbed.effects if absorbed else {}).items()
        }

    @property
    def within_r2(self) -> PerTarget:
        """The share that X explains of what the absorbed effects leave. `r2` if there are none."""
        absorbed = self._estimate.absorbed
        return self._shaped(absorbed.within_r2) if absorbed else self.r2

    @property
    def n_singletons(self) -> int:
        """The number of rows left out because they were alone in a level of an absorbed factor."""
        return self._estimate.absorbed.singletons if self._estimate.absorbed else 0

    def iv_tests(self) -> IVTests:
        """Each first stage's F, Wu-Hausman's F, and Sargan's test or, if robust, Hansen's J."""
        if self._estimate.instrumented is None:
            raise ValueError("This fit has no instruments. Use fit_iv, or [e ~ z] in a formula.")
        return self._estimate.instrumented.tests(self._estimate.layout.vector_target)

    def _evaluate(self, X: Any, y: Any, absorb: Any, errors: Errors, *, with_target: bool) -> Array:
        estimate = self._estimate
        if errors != "raise":
            check_choice("errors", errors, get_args(Errors))
        is_plain = estimate.design is None and estimate.absorbed is None and absorb is None
        if is_plain and with_target == (y is not None):
            values = estimate.solution.predict_if_plain(X, y, estimate.options.settings)
            if values is not None:
                return values[:, 0] if estimate.layout.vector_target else values
        if is_lazy(X, y):
            result: Array = evaluate_lazily(
                estimate, X, y, absorb, with_target=with_target, errors=errors
            )
            return result
        return evaluate_rows(estimate, X, y, absorb, with_target=with_target, errors=errors)

    def predict(self, X: Any, *, absorb: Any = None, errors: Errors = "raise") -> Array:
        """X @ coef + intercept. A frame's columns are matched by name.

        A missing value gives NaN if the fit had missing="drop", and raises otherwise. With
        errors="nan", every row that cannot be predicted gives NaN. Lazy data give a lazy result.

        Absorbed effects are added, for the labels in `absorb` or in a formula's data. Levels that
        the fit has not seen, or that its rows do not connect, give NaN.
        """
        return self._evaluate(X, None, absorb, errors, with_target=False)

    def residuals(
        self, X: Any, y: Any = None, *, absorb: Any = None, errors: Errors = "raise"
    ) -> Array:
        """y - predict(X), unweighted. A formula's fit finds y in the data."""
        return self._evaluate(X, y, absorb, errors, with_target=True)

    def interval(
        self,
        X: Any,
        kind: Literal["confidence", "prediction"] = "confidence",
        alpha: float = 0.05,
        *,
        weights: Any = 1.0,
    ) -> Array:
        """Lines up with `predict(X)`, with a last axis for the two ends of a 1 - alpha interval.

        A "confidence" interval is for the mean of y, and a "prediction" interval for one new
        observation, whose analytic weight is `weights`. A row that the data do not determine,
        such as an empty cell of a table, gives NaN.
        """
        if self._estimate.absorbed is not None:
            raise ValueError(
                "interval is not supported with absorbed effects, whose own variance is not "
                "computed. Fit the factors as categories for that."
            )
        return self._statistics.interval(read_rows(self._estimate, X), kind, alpha, weights)

    def summary(
        self, alpha: float = 0.05, *, target: str | int | None = None, max_rows: int | None = 100
    ) -> "Summary":
        """A table to print, or to show in a notebook, with 1 - alpha confidence intervals.

        It covers the first ten targets, or the one that `target` names or numbers. A term of many
        columns is one line, and beyond `max_rows` lines the middle ones are left out. None shows
        everything.
        """
        from .._show.summary import summarise

        return summarise(self._statistics, self._terms, alpha, target, max_rows)

    def to_frame(self, alpha: float = 0.05, *, backend: str | None = None) -> Any:
        """The table of `summary` as a DataFrame, with a row for each target and term.

        `backend` is "pandas", "polars" or "pyarrow". By default it is the library that the data
        came in, or else the first that is installed.
        """
        from .._show.fit_frames import coefficient_frame

        return coefficient_frame(self._statistics, self._terms, alpha, backend)

    def plot(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        absorb: Any = None,
        alpha: float = 0.05,
        target: str | int | None = None,
        ax: Any = None,
    ) -> "Figure":
        """Draws the fit against these rows, in a new pyplot figure or in `ax`.

        One predictor gives the points, the line and its 1 - alpha confidence band. More give
        observed against fitted, residuals against fitted, a normal Q-Q plot and, for the rows and
        weights that were fitted, residuals against leverage. One Axes gets the line or the
        residuals, and several get the panels in that order. A formula's fit finds y in the data.
        Each target gets its own panels, unless `target` picks one. `absorb` is as in `predict`.
        """
        from .._show.plot import plot

        _refuse_lazy(X, y, "plot")
        return plot(self._statistics, X, y, weights, absorb, alpha, target, ax)

    def plot_coef(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        target: str | int | None = None,
        ax: Any = None,
    ) -> "Figure":
        """Draws the estimates and 1 - alpha intervals of these columns or terms.

        One category is drawn along its levels with its base at zero, as an event study is. The
        default is every slope, but for terms of many columns.
        """
        from .._show.coef_plot import plot_coef

        return plot_coef(self._statistics, self._terms, terms, alpha, target, ax)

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
