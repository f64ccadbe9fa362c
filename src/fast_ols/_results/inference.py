"""The part of `Fit` that follows from its covariance: standard errors, tests and intervals."""

import math
from operator import itemgetter
from typing import Any, Literal, TypeAlias

import numpy as np

from .. import _core
from .._data.inputs import Data, check_aligned, read_columns, to_numbers
from .._lazy import lazy
from .._options import check_choice
from .._stats.diagnosis import Status
from .._stats.distributions import interval_ends, t_critical, t_p_values, t_statistics
from .._stats.wald import (
    WaldTest,
    f_test,
    orthonormal_restrictions,
    quadratic_form,
    read_restrictions,
    row_sizes,
)
from .._types import Array, PerTarget
from .base import read_only
from .estimate import Estimate

# Cells of basis coordinates held at a time while intervals are formed.
_INTERVAL_CELLS = 1 << 18
# A column helps to span the constant if this much of the constant's square is lost without it.
_LEAST_SHARE_OF_CONSTANT = 1e-12

# Rows (q, ·) that take combinations of estimates, and how far those (q, k) are from the hypothesis.
_Restrictions: TypeAlias = tuple[Array, Array]


class Inference(Estimate):
    """Private arrays here have a row for the intercept, fitted or not, and a column per target."""

    @property
    def _has_errors(self) -> bool:
        return self.df_resid > 0 and not self._solution.through_rows

    @lazy
    def _basis(self) -> _core.Inference:
        return _core.Inference(self._solution, self._options.settings)

    @lazy
    def _root(self) -> Array:
        """The classical covariance is σ² · root @ root.T, in the core's scale."""
        return self._basis.parameters()

    @lazy
    def _parameters(self) -> Array:
        return np.vstack([self._solution.intercepts(), self._solution.slopes()])

    @lazy
    def _parameter_exponents(self) -> Any:
        of_columns = np.r_[0, self._solution.exponents()[: self._solution.features]]
        return self._target_exponents - of_columns[:, None]

    @lazy
    def _determined(self) -> Any:
        has_intercept = self._options.intercept and self._solution.intercept_determined
        return np.r_[has_intercept, self._solution.status() == Status.DETERMINED]

    @property
    def _first_parameter(self) -> int:
        return 0 if self._options.intercept else 1

    @property
    def n_clusters(self) -> tuple[int, ...]:
        """The number of clusters in each column of `cluster`."""
        return self._spread.clusters if self._spread else ()

    @property
    def _df_tests(self) -> float:
        return min(self.n_clusters) - 1 if self.n_clusters else float(self.df_resid)

    def _not_negative(self, variances: Array) -> Array:
        """Only a two-way difference can be negative by more than its rounding."""
        return np.where(variances < 0, np.nan if len(self.n_clusters) == 2 else 0.0, variances)

    @lazy
    def _stderr(self) -> Array:
        self._refuse_ridge()
        if not self._has_errors:
            return np.full(self._parameters.shape, np.nan)
        if self._spread is None:
            variances = np.outer(np.square(self._root).sum(axis=1), self._scaled_variance)
        else:
            variances = self._spread.variances.T
        variances = np.where(self._determined[:, None], self._not_negative(variances), np.nan)
        stderr: Array = np.ldexp(np.sqrt(variances), self._parameter_exponents)
        return stderr

    @lazy
    def _t_values(self) -> Array:
        return t_statistics(self._parameters, self._stderr)

    @lazy
    def _p_values(self) -> Array:
        return t_p_values(self._t_values, self._df_tests)

    def _conf_int(self, alpha: float) -> Array:
        return interval_ends(self._parameters, t_critical(alpha, self._df_tests) * self._stderr)

    @property
    def stderr(self) -> Any:
        """Lines up with `coef`. NaN where the data do not determine the coefficient."""
        return self._shaped(self._stderr[1:])

    @property
    def t_values(self) -> Any:
        return self._shaped(self._t_values[1:])

    @property
    def p_values(self) -> Any:
        """Two-sided, from the t distribution."""
        return self._shaped(self._p_values[1:])

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Lines up with `coef`, with a last axis for the two ends of a 1 - alpha interval."""
        return self._shaped(self._conf_int(alpha)[1:], axis=1)

    @property
    def intercept_stderr(self) -> PerTarget:
        return self._shaped(self._stderr[0])

    @property
    def intercept_t_value(self) -> PerTarget:
        return self._shaped(self._t_values[0])

    @property
    def intercept_p_value(self) -> PerTarget:
        return self._shaped(self._p_values[0])

    def intercept_conf_int(self, alpha: float = 0.05) -> Any:
        return self._shaped(self._conf_int(alpha)[0], axis=0)

    @lazy
    def covariance(self) -> Any:
        """Of the intercept, if there is one, and then the slopes. Targets are on a last axis."""
        known = ~np.isnan(self._stderr)
        if not self._has_errors:
            scaled = np.array(np.nan)
        elif self._spread is None:
            scaled = (self._root @ self._root.T)[..., None] * self._scaled_variance
        else:
            scaled = np.moveaxis(self._spread.covariance, 0, -1)
        exponents = self._parameter_exponents[:, None] + self._parameter_exponents
        with np.errstate(over="ignore"):
            whole = np.ldexp(np.where(known[:, None] & known, scaled, np.nan), exponents)
        return self._shaped(whole[self._first_parameter :, self._first_parameter :])

    @lazy
    def vif(self) -> Array:
        """Variance inflation factors, shape (p,).

        Infinite for columns in a dependence, and NaN for those that stand in for an intercept.
        """
        self._refuse_ridge()
        factors = np.full(self._solution.features, np.nan)
        if self._has_errors:
            root = self._root[1:]
            diagonal = np.square(root).sum(axis=1)
            inflated = diagonal * self._basis.column_squares()
            if self._solution.holds_constant and not self._options.intercept:
                constant = self._basis.fitted_coordinates()[1][:, 0]
                lost = np.square(root @ constant) / (constant @ constant)
                inflated[lost > _LEAST_SHARE_OF_CONSTANT * diagonal] = np.nan
            inflated[inflated == 0] = np.nan
            factors = np.where(self._determined[1:], inflated, np.inf)
        return read_only(factors)

    @lazy
    def log_likelihood(self) -> PerTarget:
        """Of normal errors, at the variance rss / n_obs."""
        self._refuse_ridge()
        solution = self._solution
        exponents = 2 * self._target_exponents + solution.weight_exponent
        with np.errstate(divide="ignore"):
            scaled = np.log(self._scaled_variance * self.df_resid / self.n_obs)
        value = -self.n_obs / 2 * (scaled + exponents * math.log(2) + math.log(2 * math.pi) + 1)
        analytic = self._options.weight_type == "analytic"
        return self._shaped(value + analytic * solution.log_weights / 2)

    def _criterion(self, penalty: float) -> PerTarget:
        return self._shaped(np.atleast_1d(penalty * self.rank - 2 * self.log_likelihood))

    @property
    def aic(self) -> PerTarget:
        return self._criterion(2)

    @property
    def bic(self) -> PerTarget:
        return self._criterion(math.log(self.n_obs))

    def _test(self, in_basis: _Restrictions, in_parameters: _Restrictions | None) -> WaldTest:
        """Tests restrictions, written as orthonormal rows in the basis and on the parameters."""
        rows, gaps = in_basis
        squares = np.full(self._solution.targets, np.nan)
        if self._spread is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                squares = np.square(gaps).sum(axis=0) / self._scaled_variance
        elif not self.n_clusters or len(rows) <= self._df_tests:
            # Rounding spoils the first form where variances differ greatly, and the second where
            # columns are nearly dependent.
            forms = [(in_basis, self._spread.meat)]
            if in_parameters:
                forms.append((in_parameters, self._spread.covariance))
            for t in range(len(squares)):
                tried = [quadratic_form(r, spread[t], g[:, t]) for (r, g), spread in forms]
                squares[t] = max(tried, key=itemgetter(0))[1]
        return self._f_test(squares, len(rows))

    def _f_test(self, squares: Array, restrictions: int) -> WaldTest:
        f, p = f_test(squares, restrictions, self._df_tests)
        return WaldTest(self._shaped(f), self._shaped(p), restrictions, self._df_tests)

    @lazy
    def _overall_test(self) -> WaldTest:
        self._refuse_ridge()
        restrictions = self.rank - self._solution.holds_constant
        if not self._has_errors or restrictions == 0:
            return self._f_test(np.full(self._solution.targets, np.nan), restrictions)
        coordinates, constant = self._basis.fitted_coordinates()
        directions = np.eye(self.rank)
        if self._solution.holds_constant:
            directions = np.linalg.qr(constant, mode="complete")[0][:, 1:]
        on_slopes = None
        if self._options.intercept or not self._solution.holds_constant:
            free = 1 + np.flatnonzero(self._determined[1:])
            if self._spread is not None and len(free) == restrictions:
                scaled = np.ldexp(self._parameters, -self._parameter_exponents)
                on_slopes = np.eye(len(scaled))[free], scaled[free]
        return self._test((directions.T, directions.T @ coordinates), on_slopes)

    @property
    def f_value(self) -> PerTarget:
        """The F statistic against a constant alone, or against nothing if the model has none."""
        return self._overall_test.f_value

    @property
    def f_p_value(self) -> PerTarget:
        return self._overall_test.p_value

    def wald_test(self, restrictions: Any, values: Any = 0.0) -> WaldTest:
        """The F test of restrictions @ coef = values, with the fit's own covariance.

        `restrictions` is a name, a dict of factors such as {"a": 1, "b": -1}, or a list of those;
        or a matrix with a column for each slope, and perhaps one in front for the intercept.
        `values` is a number, or one for each restriction.
        """
        self._refuse_ridge()
        matrix, wanted = read_restrictions(
            restrictions, values, self.names, self._options.intercept
        )
        if not self._has_errors:
            return self._f_test(np.full(self._solution.targets, np.nan), len(matrix))
        if matrix[:, ~self._determined].any():
            raise ValueError(
                "A restriction involves a coefficient that the data do not determine. Remove the "
                'dependent columns, or fit with collinear="drop" and test the others.'
            )
        column_exponents = self._parameter_exponents[:, 0] - self._target_exponents[0]
        gaps = np.ldexp(matrix @ self._parameters - wanted[:, None], -self._target_exponents)
        rows = np.ldexp(matrix, column_exponents)
        rows, gaps = rows / row_sizes(rows), gaps / row_sizes(rows)
        return self._test(orthonormal_restrictions(rows @ self._root, gaps), (rows, gaps))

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
        observation, whose analytic weight is `weights`. If the fit has dependent columns, the
        interval holds only for rows that have the same dependence.
        """
        self._refuse_ridge()
        check_choice("kind", kind, ("confidence", "prediction"))
        critical = t_critical(alpha, self._df_tests)
        data = self._read(X)
        centre = self._evaluate(data).reshape(data.rows, self._solution.targets)
        weights = _new_weights(weights, data)

        variance = np.full(centre.shape, np.nan)
        copies = 1 if self._spread is None else self._solution.targets
        step = _INTERVAL_CELLS // (self.rank * copies + 1) + 1
        for first in range(0, data.rows if self._has_errors else 0, step):
            unit = self._basis.coordinates(data.x.blocks, first, step)
            if self._spread is None:
                part = np.outer(np.einsum("ij,ij->i", unit, unit), self._scaled_variance)
            else:
                part = np.einsum("tij,ij->it", unit @ self._spread.meat, unit)
            variance[first : first + step] = self._not_negative(part)
        if kind == "prediction":
            own = np.ldexp(1 / weights, self._solution.weight_exponent).reshape(-1, 1)
            variance += own * self._scaled_variance
        margin = critical * np.ldexp(np.sqrt(variance), self._target_exponents)
        ends = interval_ends(centre, margin)
        return ends[:, 0] if self._layout.vector_target else ends


def _new_weights(weights: Any, data: Data) -> Array:
    if np.ndim(weights):
        check_aligned({"X": data.x, "weights": read_columns(weights, "weights")})
    values: Array = np.ma.filled(to_numbers(weights, "weights").astype(float, copy=False), np.nan)
    if values.size not in (1, data.rows) or not np.all((values > 0) & (values < np.inf)):
        raise ValueError("weights must be one positive number, or one for each row of X.")
    return values
