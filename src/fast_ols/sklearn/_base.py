"""What all the estimators share. Its classes stand before scikit-learn's own among the bases."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, check_is_fitted

from .. import _core
from .._data.inputs import Data
from .._options import Options
from .._results.fit import Fit, statistics_of
from .._stats.prediction import evaluate
from .._types import Array
from ._reading import read_features


def is_past_limit(X: Any) -> bool:
    """Whether X is sparse, and too large for a direct solver."""
    return bool(issparse(X) and min(X.shape) > _core.LARGEST_SIDE)


def slopes_of(fit: Fit) -> Array:
    """A writable copy, with a row for each target."""
    return np.array(fit.coef.T, ndmin=2)


class Linear:
    fit_intercept: bool
    coef_: Array
    intercept_: Any
    result_: Fit | None
    _validate_params: Callable[[], None]

    def predict(self, X: Any) -> Array:
        """X @ coef_.T + intercept_, with shape (n,) or (n, k)."""
        check_is_fitted(self)
        x = read_features(self, X, reset=False)
        fit, coef = getattr(self, "result_", None), self.coef_
        coef = coef.toarray() if issparse(coef) else np.asarray(coef)  # type: ignore[attr-defined]
        # Prefer the fit, which reads X in place and keeps the digits of offset columns. It cannot
        # be used if the user has edited coef_.
        if fit is None or not self._matches(fit):
            values = check_array(X, accept_sparse="csr", dtype=np.float64)
            return np.asarray(values @ coef.T + self.intercept_)
        return np.reshape(
            evaluate(statistics_of(fit).estimate, Data(x)), (x.rows, *coef.shape[:-1])
        )

    def _matches(self, fit: Fit) -> bool:
        same = np.array_equal(np.atleast_2d(self.coef_), slopes_of(fit))
        return same and bool(np.all(self.intercept_ == fit.intercept))

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Checks the parameters, and undoes a call that fails."""
        self._validate_params()
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _options(self) -> Options:
        jobs = getattr(self, "n_jobs", None)
        return Options(
            intercept=bool(self.fit_intercept),
            positive=bool(getattr(self, "positive", False)),
            threads=None if jobs in (None, -1) else effective_n_jobs(jobs),
        )

    def _store(self, fits: Sequence[Fit], *, flatten: bool = True) -> None:
        """Takes one fit, or for each target the fit whose penalty is that target's."""
        first = fits[0]
        coef, intercept = slopes_of(first), np.array(first.intercept)
        for t, fit in enumerate(fits):
            if fit is not first:
                coef[t], intercept[t] = fit.coef[:, t], fit.intercept[t]
        self.coef_ = coef[0] if len(coef) == 1 and (flatten or intercept.ndim == 0) else coef
        self.intercept_ = intercept[()] if self.fit_intercept else 0.0
        self.result_ = first if all(fit is first for fit in fits) else None

    def _fit_as_scikit_learn(self, solver: str, *arguments: Any, **keywords: Any) -> None:
        """Its own `fit`. `solver` names the method, unless that `fit` does."""
        for name in ("rank_", "solver_", "_singular"):
            vars(self).pop(name, None)
        super().fit(*arguments, **keywords)  # type: ignore[misc]
        vars(self).setdefault("solver_", solver)
        vars(self).update(result_=None, _totals=None)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        tags.array_api_support = False
        return tags
