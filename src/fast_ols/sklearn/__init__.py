"""Replacements for scikit-learn's `LinearRegression` and `Ridge`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._api.driver import estimate_rows, estimate_totals
from .._data import frames
from .._data.batch import Batch
from .._data.inputs import Columns, Data, check_shapes, read_columns, refuse_dask, to_numbers
from .._data.totals import Totals
from .._errors import require
from .._options import Options, check_choice
from .._results.fit import Fit, statistics_of
from .._sources.source import InMemory
from .._stats.prediction import evaluate
from .._types import Array
from . import _sparse, _sparse_wide
from ._singular import singular_values

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

__all__ = ["LinearRegression", "Ridge"]

# The moments of this many columns cost so little that they are kept even for fewer rows.
_FEW_COLUMNS = 128
# scikit-learn's default. A larger one asks it to discard small singular values.
_DEFAULT_CUTOFF = 1e-6


class _Solved(NamedTuple):
    coef: Array  # (p, k)
    intercept: Array  # (k,)
    rank: int  # without the intercept
    fit: Fit | None = None

    @classmethod
    def of(cls, fit: Fit) -> "_Solved":
        solution = statistics_of(fit).estimate.solution
        return cls(solution.slopes(), solution.intercepts(), solution.rank, fit)


class _LeastSquares(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    positive: bool
    coef_: Array
    intercept_: Any
    result_: Fit | None
    _totals: Totals | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits these rows alone. X is an array, a DataFrame or a scipy.sparse matrix."""
        return self._learn(X, y, sample_weight, in_pieces=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Adds rows. The result is that of `fit` on these and all the earlier ones."""
        return self._learn(X, y, sample_weight, in_pieces=True)

    def predict(self, X: Any) -> Array:
        """X @ coef_.T + intercept_, with shape (n,) or (n, k)."""
        check_is_fitted(self)
        x = self._read_features(X, reset=False)
        fit, coef = getattr(self, "result_", None), np.asarray(self.coef_)
        if issparse(x.blocks):
            return np.asarray(x.blocks @ coef.T + self.intercept_)
        # The fit reads in place and keeps the digits of offset columns, but coef_ may be edited.
        if fit is None or not self._matches(fit):
            return np.asarray(check_array(X) @ coef.T + self.intercept_)
        return np.reshape(
            evaluate(statistics_of(fit).estimate, Data(x)), (x.rows, *coef.shape[:-1])
        )

    def _matches(self, fit: Fit) -> bool:
        same = np.array_equal(
            np.atleast_2d(self.coef_).T, statistics_of(fit).estimate.solution.slopes()
        )
        return same and bool(np.all(self.intercept_ == fit.intercept))

    def _learn(self, X: Any, y: Any, weights: Any, *, in_pieces: bool) -> Self:
        before = dict(vars(self))
        try:
            continues = in_pieces and hasattr(self, "_totals")
            if continues and self._totals is None:
                raise ValueError(
                    "partial_fit cannot add to a fit of more columns than rows. Pass the first "
                    "rows to partial_fit too."
                )
            data = self._read(X, y, weights, reset=not continues)
            options = self._options()
            if in_pieces or data.x.count < max(data.rows, _FEW_COLUMNS):
                add_up = _sparse.totals_of if issparse(data.x.blocks) else Totals.of
                totals = add_up(data, options)
                self._totals = before["_totals"] + totals if continues else totals
                self._solve(partial(_solve_totals, self._totals), options, data)
            else:
                self._totals = None
                self._solve(partial(_solve_wide, data), options, data)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _read_features(self, X: Any, *, reset: bool) -> Columns:
        """scikit-learn checks the form and the names. The values are checked as they are used."""
        refuse_dask(X, "X")
        checked, is_sparse = X, issparse(X) or frames.is_sparse(X)
        if is_sparse or not frames.is_frame(X):
            checked = check_array(
                X, accept_sparse="csr", ensure_all_finite=is_sparse, estimator=self, input_name="X"
            )
        if issparse(checked):
            x = Columns(checked, checked.shape[0], checked.shape[1], is_vector=False)
        else:
            # check_array drops a mask.
            x = read_columns(X if np.ma.isMaskedArray(X) else checked, "X")
        validate_data(self, X, np.empty(0), reset=reset, skip_check_array=True)
        return x._replace(row_labels=frames.row_labels(X))

    def _read(self, X: Any, y: Any, weights: Any, *, reset: bool) -> Data:
        if y is None:
            raise ValueError(f"{self!r} requires y to be passed, but the target y is None.")
        x = self._read_features(X, reset=reset)
        if np.isscalar(weights):
            weights = np.broadcast_to(weights, x.rows)
        data = Data(
            x,
            read_columns(y, "y"),
            None if weights is None else read_columns(weights, "sample_weight"),
        )
        check_shapes(data)
        return _sparse.with_arrays(data, y, weights) if issparse(x.blocks) else data

    def _options(self) -> Options:
        if self.positive:
            raise ValueError(
                "positive=True is not supported: fast_ols has no constraints on coefficients. "
                f"Use sklearn.linear_model.{type(self).__name__} for that."
            )
        return Options(intercept=self.fit_intercept)

    def _solve(self, solve: Callable[[Options], _Solved], options: Options, data: Data) -> None:
        raise NotImplementedError

    def _store(self, solved: _Solved, data: Data) -> None:
        is_vector = (self._totals or data).layout.vector_target
        intercept = float(solved.intercept[0]) if is_vector else solved.intercept
        self.coef_ = solved.coef[:, 0] if is_vector else solved.coef.T
        self.intercept_ = intercept if self.fit_intercept else 0.0
        self.result_ = solved.fit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _solve_totals(totals: Totals, options: Options) -> _Solved:
    return _Solved.of(Fit(estimate_totals(totals, options)))


def _solve_wide(data: Data, options: Options) -> _Solved:
    if issparse(data.x.blocks):
        if (solved := _sparse_wide.solve(data, options)) is not None:
            return _Solved(*solved)
        data = data._replace(x=read_columns(data.x.blocks.toarray(), "X"))
    return _Solved.of(Fit(estimate_rows(InMemory(Batch(data)), options)))


class LinearRegression(_LeastSquares):
    """Ordinary least squares, with the parameters and attributes of scikit-learn's.

    `n_jobs` is the number of threads, and None uses all that are allowed. X is never written to,
    whatever `copy_X` says. `positive=True`, and a `tol` above the default, raise.
    `result_` is the `fast_ols.Fit`, with standard errors.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_CUTOFF,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def _options(self) -> Options:
        if not 0 <= self.tol <= _DEFAULT_CUTOFF:
            raise ValueError(
                f"tol={self.tol!r} is not supported: fast_ols discards only what rounding could "
                "explain. Leave tol out, or use Ridge to damp small singular values."
            )
        threads = None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs)
        return replace(super()._options(), threads=threads)

    def _solve(self, solve: Callable[[Options], _Solved], options: Options, data: Data) -> None:
        solved = solve(options)
        self._store(solved, data)
        self.rank_ = solved.rank

    @property
    def singular_(self) -> Array:
        """The singular values of X, weighted, and centred if there is an intercept."""
        if self.result_ is None:
            raise AttributeError(
                "singular_ is not kept for large sparse X with more columns than rows."
            )
        return singular_values(statistics_of(self.result_))


class Ridge(_LeastSquares):
    """Ridge regression, with the parameters and attributes of scikit-learn's.

    `alpha` is a number, or one for each target. The solver is direct, so `tol`, `max_iter` and
    `random_state` have no effect, as with scikit-learn's direct solvers. `positive=True` and
    the iterative solvers raise.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _options(self) -> Options:
        check_choice("solver", self.solver, ("auto", "cholesky", "svd"))
        return super()._options()

    def _alphas(self, targets: int) -> Array:
        alphas = np.ravel(to_numbers(self.alpha, "alpha")).astype(float)
        if len(alphas) not in (1, targets) or not np.all((alphas >= 0) & (alphas < np.inf)):
            raise ValueError(
                f"alpha must be one finite number, zero or more, or one for each of the {targets} "
                f"targets, not {self.alpha!r}."
            )
        return alphas

    def _solve(self, solve: Callable[[Options], _Solved], options: Options, data: Data) -> None:
        assert data.y is not None
        alphas = self._alphas(data.y.count)
        first, *others = np.unique(alphas)
        solved = solve(replace(options, ridge=first))
        for alpha in others:
            other, own = solve(replace(options, ridge=alpha)), alphas == alpha
            solved.coef[:, own], solved.intercept[own] = other.coef[:, own], other.intercept[own]
        self._store(solved._replace(fit=None) if others else solved, data)
        if data.y.count == 1:
            self.coef_ = self.coef_.ravel()
        self.n_iter_ = np.ones(data.y.count, dtype=int)
        self.solver_ = "cholesky"
