"""The estimators that fit one model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model

from .. import _core, _saved
from .._api.driver import estimate_rows, estimate_totals
from .._data.batch import Batch
from .._data.inputs import Data, to_numbers
from .._data.totals import Totals
from .._options import Options
from .._results.fit import Fit, statistics_of
from .._sources.source import InMemory
from .._stats.estimate import Estimate
from .._types import Array
from ._base import Linear, is_past_limit
from ._reading import as_array, read_data
from ._singular import singular_values

# The moments of this many columns cost so little that they are kept even for fewer rows.
_FEW_COLUMNS = 128
# scikit-learn's default. A larger one asks it to discard small singular values.
_DEFAULT_CUTOFF = 1e-6
_ITERATIVE_SOLVERS = ("lsqr", "sparse_cg", "sag", "saga", "lbfgs")

_Solve = Callable[[Options], Estimate]


def net_options(options: Options, alpha: float, l1_ratio: float, weight: float) -> Options:
    """scikit-learn's elastic net minimises our objective over twice the total weight."""
    strength = float(weight) * float(alpha)
    if not np.isfinite(2 * strength):
        raise ValueError(
            f"alpha={alpha!r} times the total weight overflows float64. Use a smaller alpha, or "
            "rescale sample_weight."
        )
    return replace(options, ridge=strength * (1 - l1_ratio), lasso=2 * strength * l1_ratio)


class _Single(Linear):
    _totals: Totals | None
    _their_solver: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits these rows alone. X is an array, a DataFrame or a scipy.sparse matrix."""
        with self._fitting():
            is_iterative = issparse(X) and getattr(self, "solver", None) in _ITERATIVE_SOLVERS
            if is_iterative or is_past_limit(X):
                self._fit_as_scikit_learn(self._their_solver, X, y, sample_weight)
                return self
            self._totals = None
            data = read_data(self, X, y, sample_weight)
            if self._keeps_sums(data):
                self._add(data, is_all=True)
            else:
                self._solve(
                    partial(estimate_rows, InMemory(Batch(data))),
                    data,
                    partial(_weight_of, data, sample_weight),
                )
            if self._must_truncate(X):
                self._fit_as_scikit_learn("lstsq", X, y, sample_weight)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Adds rows. The result is that of `fit` on these and all the earlier ones."""
        with self._fitting():
            continues = hasattr(self, "_totals")
            if continues and self._totals is None:
                raise ValueError(
                    "partial_fit cannot add to a fit of more columns than rows, to a lasso of many "
                    "sparse columns, or to one by scikit-learn's solvers. Pass the first rows to "
                    "partial_fit too."
                )
            data = read_data(self, X, y, sample_weight, reset=not continues)
            self._add(data, is_all=not continues)
            if self._must_truncate(X):
                raise ValueError(
                    "partial_fit cannot discard the singular values below tol. Leave tol out, or "
                    "use Ridge to damp them."
                )
        return self

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(super().__getstate__())  # type: ignore[call-overload]
        if state.get("_totals"):
            state["_totals"] = {"version": _saved.VERSION, **state["_totals"].state()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 1 holds the object itself.
        if isinstance(saved := state.get("_totals"), dict):
            _saved.check_version(saved, "This pickled estimator")
            state = state | {"_totals": Totals.from_state(saved)}
        super().__setstate__(state)  # type: ignore[misc]

    def _keeps_sums(self, data: Data) -> bool:
        return data.x.count < max(data.rows, _FEW_COLUMNS)

    def _add(self, data: Data, *, is_all: bool) -> None:
        totals = Totals.of(data, self._options())
        if earlier := getattr(self, "_totals", None):
            totals = earlier + totals
        self._totals = totals
        solve = partial(estimate_totals, totals, data=data if is_all else None)
        self._solve(solve, data, lambda: _core.Sample(totals.moments).weight)

    def _solve(self, solve: _Solve, data: Data, total_weight: Callable[[], float]) -> None:
        raise NotImplementedError

    def _must_truncate(self, X: Any) -> bool:
        return False


def _weight_of(data: Data, weights: Any) -> float:
    if weights is None:
        return data.rows
    total = as_array(np.full(data.rows, weights) if np.isscalar(weights) else weights).sum()
    # The fit itself refuses a negative weight, by its row.
    return max(float(total), 0.0)


class LinearRegression(_Single, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with the parameters and attributes of scikit-learn's.

    `n_jobs` is the number of threads, and None uses all that are allowed. X is never written to,
    whatever `copy_X` says. `result_` is the `fast_ols.Fit`, with standard errors.
    """

    _their_solver = "lsqr"

    def _solve(self, solve: _Solve, data: Data, total_weight: Callable[[], float]) -> None:
        fit = Fit(solve(self._options()))
        self._store([fit], flatten=False)
        self.__dict__.pop("_singular", None)
        if self.positive:
            self.__dict__.pop("rank_", None)
        else:
            self.rank_ = fit.rank - bool(self.fit_intercept)
        self.solver_ = "active_set" if self.positive else "cholesky"

    def _must_truncate(self, X: Any) -> bool:
        """On sparse X, scikit-learn's tol only ends its iterations."""
        if getattr(self, "tol", 0) <= _DEFAULT_CUTOFF or self.positive or issparse(X):
            return False
        values = self.singular_
        return bool(self.rank_ and values[self.rank_ - 1] <= self.tol * values[0])

    @property
    def singular_(self) -> Array:
        """The singular values of X, weighted, and centred if there is an intercept."""
        if "_singular" in vars(self):
            return self._singular
        if self.result_ is None or not hasattr(self, "rank_"):
            raise AttributeError("singular_ is not kept with positive=True or an iterative solver.")
        return singular_values(statistics_of(self.result_))

    @singular_.setter
    def singular_(self, values: Array) -> None:
        self._singular = values


class Ridge(_Single, linear_model.Ridge):  # type: ignore[misc]
    """Ridge regression, with the parameters and attributes of scikit-learn's.

    `alpha` is a number, or one for each target. Every `solver` gives the exact solution, and
    `tol`, `max_iter` and `random_state` have no effect, unless X is sparse and the solver named
    is iterative: then scikit-learn's own runs. `solver_` says which did.
    """

    _their_solver = "sparse_cg"

    def _solve(self, solve: _Solve, data: Data, total_weight: Callable[[], float]) -> None:
        assert data.y is not None
        alphas, targets = np.ravel(to_numbers(self.alpha, "alpha")).tolist(), data.y.count
        if len(alphas) not in (1, targets):
            raise ValueError(
                f"Number of targets and number of penalties do not correspond: {len(alphas)} != "
                f"{targets}. alpha must be one number, or one for each target."
            )
        if not all(0 <= alpha < np.inf for alpha in alphas):
            raise ValueError(f"alpha must be finite, and zero or more, not {self.alpha!r}.")
        options = self._options()
        fits = {alpha: Fit(solve(replace(options, ridge=float(alpha)))) for alpha in set(alphas)}
        self._store([fits[alpha] for alpha in alphas])
        self.n_iter_ = np.ones(targets, dtype=int)
        self.solver_ = "active_set" if self.positive else "cholesky"


class ElasticNet(_Single, linear_model.ElasticNet):  # type: ignore[misc]
    """The elastic net, with the parameters, scale and attributes of scikit-learn's.

    The solution is exact, so `tol`, `max_iter`, `selection`, `random_state`, `precompute` and
    `warm_start` have no effect.
    """

    _their_solver = "coordinate_descent"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fits these rows alone. They are checked whatever `check_input` says."""
        return super().fit(X, y, sample_weight)

    def _keeps_sums(self, data: Data) -> bool:
        has_lasso = bool(self.alpha and self.l1_ratio)
        return super()._keeps_sums(data) and not _core.is_wide(*data.blocks, has_lasso)

    def _solve(self, solve: _Solve, data: Data, total_weight: Callable[[], float]) -> None:
        assert data.y is not None
        options = net_options(self._options(), self.alpha, self.l1_ratio, total_weight())
        self._store([Fit(solve(options))])
        targets = data.y.count
        self.n_iter_ = 1 if targets == 1 else [1] * targets
        self.dual_gap_ = np.float64(0) if targets == 1 else np.zeros(targets)
        self.solver_ = "active_set"


class Lasso(ElasticNet, linear_model.Lasso):  # type: ignore[misc]
    """The lasso: `ElasticNet` with `l1_ratio=1`."""
