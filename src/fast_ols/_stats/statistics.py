"""What follows from an estimate and its covariance: standard errors, tests and intervals."""

from typing import Any

import numpy as np

from .. import _core
from .._data.inputs import Data, check_aligned, read_columns, to_numbers
from .._lazy import lazy
from .._options import check_choice, refuse_penalised
from .._types import Array
from .distributions import interval_ends, t_critical, t_p_values, t_statistics
from .estimable import undetermined_rows, warn_of_rows
from .estimate import Estimate, Status
from .prediction import evaluate
from .wald import WaldTest, f_test, read_restrictions


class Statistics:
    """Computes each on first use.

    Arrays have a column for each target. Those of parameters have a row for the intercept, fitted
    or not, and then one for each slope.
    """

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate
        self._solution, self._options = estimate.solution, estimate.options
        self._robust = estimate.covariance
        counts = self._solution.counts(self._options.settings)
        self.n_obs, self.rank, self.df_resid = (_whole(count) for count in counts)
        # A mean of fits has parameters and their covariance, but no rows.
        self._is_given = self._robust is not None and self._robust.freedoms is not None
        if self._is_given:
            self.df_resid = _whole(self.df_tests)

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
        refuse_penalised(self._options)
        return self._solution.log_likelihood(self._options.settings)

    @property
    def aic(self) -> Array:
        return 2.0 * int(self.rank) - 2 * self.log_likelihood

    @property
    def bic(self) -> Array:
        return float(np.log(self.n_obs) * self.rank) - 2 * self.log_likelihood

    @lazy
    def condition(self) -> float:
        if self._is_given:
            return np.nan
        return _core.condition_number(self._solution, self._options.settings)

    @lazy
    def dependent(self) -> tuple[str, ...]:
        status, names = self._solution.status(), self.estimate.names
        places = np.flatnonzero((status == Status.DEPENDENT) | (status == Status.VACANT))
        return tuple(names[j] for j in places)

    @property
    def has_errors(self) -> bool:
        return self._is_given or (self.df_resid > 0 and not self._solution.through_rows)

    @lazy
    def basis(self) -> _core.Inference:
        return _core.Inference(self._solution, self._options.settings)

    @lazy
    def parameters(self) -> Array:
        return np.concatenate([self._solution.intercepts()[None], self._solution.slopes()])

    @lazy
    def determined(self) -> Any:
        has_intercept = self._options.intercept and self._solution.intercept_determined
        return np.append(has_intercept, self._solution.status() == Status.DETERMINED)

    @property
    def first_parameter(self) -> int:
        return 0 if self._options.intercept else 1

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return self._robust.clusters if self._robust else ()

    @property
    def df_tests(self) -> float:
        """The denominator's degrees of freedom in tests of combinations."""
        robust = self._robust
        if robust is not None and robust.freedoms is not None:
            positive = robust.freedoms[robust.freedoms > 0]
            return float(positive.min()) if len(positive) else 0
        if robust is not None and (robust.clusters or robust.periods):
            return min(robust.clusters or (robust.periods,)) - 1
        return float(self.df_resid)

    @property
    def df_parameters(self) -> Any:
        """Those of each parameter's own test: one number, or one for each."""
        freedoms = self._robust and self._robust.freedoms
        return self.df_tests if freedoms is None else freedoms

    @lazy
    def stderr(self) -> Array:
        refuse_penalised(self._options)
        if not self.has_errors:
            return np.full(self.parameters.shape, np.nan)
        return self.basis.errors(self._robust)

    @lazy
    def t_values(self) -> Array:
        return t_statistics(self.parameters, self.stderr)

    @lazy
    def p_values(self) -> Array:
        return t_p_values(self.t_values, self.df_parameters)

    def conf_int(self, alpha: float) -> Array:
        return interval_ends(self.parameters, t_critical(alpha, self.df_parameters) * self.stderr)

    @lazy
    def covariance(self) -> Array:
        """Of the fitted parameters, with the targets on a last axis."""
        known, first = ~np.isnan(self.stderr), self.first_parameter
        whole = np.full((len(known), *known.shape), np.nan)
        for t in range(known.shape[1] if self.has_errors else 0):
            both = known[:, t, None] & known[:, t]
            np.copyto(whole[..., t], self.basis.covariance(self._robust, t), where=both)
        return whole[first:, first:]

    @lazy
    def vif(self) -> Array:
        refuse_penalised(self._options)
        if self._is_given or not self.has_errors:
            return np.full(self._solution.features, np.nan)
        return self.basis.inflation_factors()

    def _f_test(self, restrictions: int, squares: Array | None) -> WaldTest:
        if squares is None:
            squares = np.full(self._solution.targets, np.nan)
        return WaldTest(*f_test(squares, restrictions, self.df_tests), restrictions, self.df_tests)

    def _can_test(self, restrictions: int) -> bool:
        """Sums over G clusters add up to zero, so they vary in at most G - 1 directions."""
        has_few_sums = self._robust is not None and self._robust.is_clustered
        return (
            self.has_errors
            and restrictions > 0
            and not (has_few_sums and restrictions > self.df_tests)
        )

    @lazy
    def overall_test(self) -> WaldTest:
        refuse_penalised(self._options)
        solution = self._solution
        count = min(self.rank, solution.rank + self._options.intercept) - solution.holds_constant
        return self._f_test(
            count, self.basis.wald_of_model(self._robust) if self._can_test(count) else None
        )

    def _check_determined(self, matrix: Array) -> Array:
        if matrix[:, ~self.determined].any():
            raise ValueError(
                "A restriction involves a coefficient that the data do not determine. Remove the "
                'dependent columns, or fit with collinear="drop" and test the others.'
            )
        return np.ascontiguousarray(matrix)

    def _combined(self, matrix: Array) -> Array:
        """A coefficient that is NaN spoils only the combinations that hold it."""
        gaps = np.isnan(self.parameters)
        values: Array = matrix @ np.where(gaps, 0, self.parameters)
        return np.where((matrix != 0) @ gaps, np.nan, values) if gaps.any() else values

    def combinations(self, matrix: Array) -> tuple[Array, Array]:
        """Their estimates and errors. `matrix` has a column for each parameter."""
        refuse_penalised(self._options)
        estimates = self._combined(matrix)
        if not self.has_errors:
            return estimates, np.full_like(estimates, np.nan)
        return estimates, self.basis.errors_of(self._robust, self._check_determined(matrix))

    def wald_test(self, restrictions: Any, values: Any = 0.0) -> WaldTest:
        refuse_penalised(self._options)
        names, intercept = self.estimate.names, self._options.intercept
        matrix, wanted = read_restrictions(restrictions, values, names, intercept)
        if self.has_errors:
            matrix = self._check_determined(matrix)
        if not self._can_test(len(matrix)):
            return self._f_test(len(matrix), None)
        gaps = np.ascontiguousarray(self._combined(matrix) - wanted[:, None])
        return self._f_test(len(matrix), self.basis.wald(self._robust, matrix, gaps))

    def interval(self, data: Data, kind: str, alpha: float, weights: Any) -> Array:
        refuse_penalised(self._options)
        check_choice("kind", kind, ("confidence", "prediction"))
        critical = t_critical(alpha, self.df_tests)
        centre = evaluate(self.estimate, data, any_row=True).reshape(
            data.rows, self._solution.targets
        )
        weights = np.ascontiguousarray(_new_weights(weights, data)).reshape(1, -1)
        errors = np.full(centre.shape, np.nan)
        if self.has_errors and data.rows:
            own = weights if kind == "prediction" else None
            errors = self.basis.prediction_errors(self._robust, data.x.blocks, own)
            if (marks := undetermined_rows(self.estimate, data)) is not None:
                errors[marks] = np.nan
                warn_of_rows(marks, 0, "interval")
        ends = interval_ends(centre, critical * errors)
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
