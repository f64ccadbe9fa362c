"""What follows from an estimate and its covariance: standard errors, tests and intervals."""

from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._data.inputs import Data, check_aligned, read_columns, to_numbers
from .._lazy import lazy
from .._options import check_choice, refuse_ridge
from .._types import Array
from .distributions import interval_ends, t_critical, t_p_values, t_statistics
from .estimate import Estimate, Status
from .prediction import evaluate
from .wald import (
    WaldTest,
    f_test,
    orthonormal_restrictions,
    quadratic_form,
    read_restrictions,
    row_sizes,
)

# Cells of basis coordinates held at a time while intervals are formed.
_INTERVAL_CELLS = 1 << 18
# A column helps to span the constant if this much of the constant's square is lost without it.
_LEAST_SHARE_OF_CONSTANT = 1e-12

# Rows (q, ·) that take combinations of estimates, and how far those (q, k) are from the hypothesis.
_Restrictions: TypeAlias = tuple[Array, Array]


class Statistics:
    """Computes each on first use.

    Arrays have a column for each target. Those of parameters have a row for the intercept, fitted
    or not, and then one for each slope.
    """

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self._solution, self._options = estimate.solution, estimate.options
        self._spread = estimate.covariance
        counts = self._solution.counts(self._options.settings)
        self.n_obs, self.rank, self.df_resid = (_whole(count) for count in counts)

    def __reduce__(self) -> tuple[Any, ...]:
        """For the tasks of Dask."""
        return Statistics, (self.estimate,)

    @lazy
    def rss(self) -> Array:
        return self._solution.rss(self._options.settings)

    @lazy
    def sigma(self) -> Array:
        return self._solution.sigma(self._options.settings)

    @lazy
    def r2(self) -> Array:
        return self._solution.r2(self._options.settings)

    @lazy
    def adj_r2(self) -> Array:
        return self._solution.adjusted_r2(self._options.settings)

    @lazy
    def log_likelihood(self) -> Array:
        refuse_ridge(self._options)
        return self._solution.log_likelihood(self._options.settings)

    @property
    def aic(self) -> Array:
        return 2.0 * int(self.rank) - 2 * self.log_likelihood

    @property
    def bic(self) -> Array:
        return float(np.log(self.n_obs) * self.rank) - 2 * self.log_likelihood

    @lazy
    def condition(self) -> float:
        return _core.condition_number(self._solution, self._options.settings)

    @lazy
    def dependent(self) -> tuple[str, ...]:
        status, names = self._solution.status(), self.estimate.names
        places = np.flatnonzero((status == Status.DEPENDENT) | (status == Status.VACANT))
        return tuple(names[j] for j in places)

    @lazy
    def _target_exponents(self) -> Any:
        return self._solution.exponents()[self._solution.features :]

    @lazy
    def _scaled_variance(self) -> Array:
        return self._solution.scaled_rss() / float(self.df_resid or np.nan)

    @property
    def has_errors(self) -> bool:
        return self.df_resid > 0 and not self._solution.through_rows

    @lazy
    def basis(self) -> _core.Inference:
        return _core.Inference(self._solution, self._options.settings)

    @lazy
    def root(self) -> Array:
        """The classical covariance is σ² · root @ root.T, in the core's scale."""
        return self.basis.parameters()

    @lazy
    def parameters(self) -> Array:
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
    def first_parameter(self) -> int:
        return 0 if self._options.intercept else 1

    @property
    def n_clusters(self) -> tuple[int, ...]:
        """The number of clusters in each column of `cluster`."""
        return self._spread.clusters if self._spread else ()

    @property
    def df_tests(self) -> float:
        return min(self.n_clusters) - 1 if self.n_clusters else float(self.df_resid)

    def _not_negative(self, variances: Array) -> Array:
        """Only a two-way difference can be negative by more than its rounding."""
        return np.where(variances < 0, np.nan if len(self.n_clusters) == 2 else 0.0, variances)

    @lazy
    def stderr(self) -> Array:
        refuse_ridge(self._options)
        if not self.has_errors:
            return np.full(self.parameters.shape, np.nan)
        if self._spread is None:
            variances = np.outer(np.square(self.root).sum(axis=1), self._scaled_variance)
        else:
            variances = self._spread.variances.T
        variances = np.where(self._determined[:, None], self._not_negative(variances), np.nan)
        stderr: Array = np.ldexp(np.sqrt(variances), self._parameter_exponents)
        return stderr

    @lazy
    def t_values(self) -> Array:
        return t_statistics(self.parameters, self.stderr)

    @lazy
    def p_values(self) -> Array:
        return t_p_values(self.t_values, self.df_tests)

    def conf_int(self, alpha: float) -> Array:
        return interval_ends(self.parameters, t_critical(alpha, self.df_tests) * self.stderr)

    @lazy
    def covariance(self) -> Any:
        """Of the intercept, if there is one, and then the slopes. Targets are on a last axis."""
        known = ~np.isnan(self.stderr)
        if not self.has_errors:
            scaled = np.array(np.nan)
        elif self._spread is None:
            scaled = (self.root @ self.root.T)[..., None] * self._scaled_variance
        else:
            scaled = np.moveaxis(self._spread.covariance, 0, -1)
        exponents = self._parameter_exponents[:, None] + self._parameter_exponents
        with np.errstate(over="ignore"):
            whole = np.ldexp(np.where(known[:, None] & known, scaled, np.nan), exponents)
        return whole[self.first_parameter :, self.first_parameter :]

    @lazy
    def vif(self) -> Array:
        refuse_ridge(self._options)
        factors = np.full(self._solution.features, np.nan)
        if self.has_errors:
            root = self.root[1:]
            diagonal = np.square(root).sum(axis=1)
            inflated = diagonal * self.basis.column_squares()
            if self._solution.holds_constant and not self._options.intercept:
                constant = self.basis.fitted_coordinates()[1][:, 0]
                lost = np.square(root @ constant) / (constant @ constant)
                inflated[lost > _LEAST_SHARE_OF_CONSTANT * diagonal] = np.nan
            inflated[inflated == 0] = np.nan
            factors = np.where(self._determined[1:], inflated, np.inf)
        return factors

    def _test(self, in_basis: _Restrictions, in_parameters: _Restrictions | None) -> WaldTest:
        """Tests restrictions, written as orthonormal rows in the basis and on the parameters."""
        rows, gaps = in_basis
        squares = np.full(self._solution.targets, np.nan)
        if self._spread is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                squares = np.square(gaps).sum(axis=0) / self._scaled_variance
        elif not self.n_clusters or len(rows) <= self.df_tests:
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
        f, p = f_test(squares, restrictions, self.df_tests)
        return WaldTest(f, p, restrictions, self.df_tests)

    @lazy
    def overall_test(self) -> WaldTest:
        refuse_ridge(self._options)
        restrictions = self.rank - self._solution.holds_constant
        if not self.has_errors or restrictions == 0:
            return self._f_test(np.full(self._solution.targets, np.nan), restrictions)
        coordinates, constant = self.basis.fitted_coordinates()
        directions = np.eye(self.rank)
        if self._solution.holds_constant:
            directions = np.linalg.qr(constant, mode="complete")[0][:, 1:]
        on_slopes = None
        if self._options.intercept or not self._solution.holds_constant:
            free = 1 + np.flatnonzero(self._determined[1:])
            if self._spread is not None and len(free) == restrictions:
                scaled = np.ldexp(self.parameters, -self._parameter_exponents)
                on_slopes = np.eye(len(scaled))[free], scaled[free]
        return self._test((directions.T, directions.T @ coordinates), on_slopes)

    def wald_test(self, restrictions: Any, values: Any = 0.0) -> WaldTest:
        refuse_ridge(self._options)
        matrix, wanted = read_restrictions(
            restrictions, values, self.estimate.names, self._options.intercept
        )
        if not self.has_errors:
            return self._f_test(np.full(self._solution.targets, np.nan), len(matrix))
        if matrix[:, ~self._determined].any():
            raise ValueError(
                "A restriction involves a coefficient that the data do not determine. Remove the "
                'dependent columns, or fit with collinear="drop" and test the others.'
            )
        column_exponents = self._parameter_exponents[:, 0] - self._target_exponents[0]
        gaps = np.ldexp(matrix @ self.parameters - wanted[:, None], -self._target_exponents)
        rows = np.ldexp(matrix, column_exponents)
        rows, gaps = rows / row_sizes(rows), gaps / row_sizes(rows)
        return self._test(orthonormal_restrictions(rows @ self.root, gaps), (rows, gaps))

    def interval(self, data: Data, kind: str, alpha: float, weights: Any) -> Array:
        refuse_ridge(self._options)
        check_choice("kind", kind, ("confidence", "prediction"))
        critical = t_critical(alpha, self.df_tests)
        centre = evaluate(self.estimate, data).reshape(data.rows, self._solution.targets)
        weights = _new_weights(weights, data)

        variance = np.full(centre.shape, np.nan)
        copies = 1 if self._spread is None else self._solution.targets
        step = _INTERVAL_CELLS // (self.rank * copies + 1) + 1
        for first in range(0, data.rows if self.has_errors else 0, step):
            unit = self.basis.coordinates(data.x.blocks, first, step)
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
        return ends[:, 0] if self.estimate.layout.vector_target else ends


def _new_weights(weights: Any, data: Data) -> Array:
    if np.ndim(weights):
        check_aligned({"X": data.x, "weights": read_columns(weights, "weights")})
    values: Array = np.ma.filled(to_numbers(weights, "weights").astype(float, copy=False), np.nan)
    if values.size not in (1, data.rows) or not np.all((values > 0) & (values < np.inf)):
        raise ValueError("weights must be one positive number, or one for each row of X.")
    return values


def _whole(count: float) -> Any:
    return int(count) if count == int(count) else count
