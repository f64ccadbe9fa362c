"""Ridge regression, with alpha chosen by leave-one-out or by cross-validation."""

import numbers
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from .. import _core
from .._api.path import fit_sample
from .._data.inputs import Data
from .._options import Options
from .._stats.cross_validation import Splits, require_rows
from .._types import Array
from ._base import Linear, is_past_limit
from ._parameters import checked_alphas, routed
from ._reading import as_array, read_data
from ._single import Ridge
from ._splits import split, whole_sample

_SCORED_FROM_MOMENTS = (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")


class _Predicted(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that are passed as X."""

    def predict(self, X: Array) -> Array:
        return X


class RidgeCV(Linear, linear_model.RidgeCV):  # type: ignore[misc]
    """Ridge regression, with scikit-learn's splits and scores. `gcv_mode` has no effect."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Chooses alpha, and fits all the rows with it."""
        with self._fitting():
            if is_past_limit(X):
                solver = "eigen" if self.cv is None else "sparse_cg"
                self._fit_as_scikit_learn(solver, X, y, sample_weight, **params)
                return self
            routes = routed(self, sample_weight, params)
            alphas = checked_alphas(self.alphas, zero_allowed=self.cv is not None)
            for name in ("store_cv_results", "alpha_per_target"):
                if self.cv is not None and getattr(self, name):
                    raise ValueError(f"cv!=None and {name}=True are incompatible")
            data = read_data(self, X, y, sample_weight)
            options = self._options()
            if isinstance(sample_weight, numbers.Number):
                # Scorers take no single weight.
                sample_weight = np.full(data.rows, sample_weight, float)
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            if self.cv is None:
                whole = whole_sample(data, options)
                scorer_params = routes.scorer.score if routes else weights
                scores = self._leave_one_out(data, whole, alphas, y, sample_weight, scorer_params)
            elif routes is None and self.scoring in _SCORED_FROM_MOMENTS:
                splits = split(self.cv, X, y, data, options, {}, has_lasso=False)
                whole, scores = splits.whole, self._score_splits(splits, alphas, options)
            else:
                whole = whole_sample(data, options)
                scores = self._search(X, y, alphas, routes is not None, **weights, **params)

            best = np.argmax(np.nan_to_num(scores, nan=-np.inf), axis=0)
            self.alpha_, self.best_score_ = alphas[best], np.fmax.reduce(scores)
            chosen, fits = np.ravel(self.alpha_).tolist(), {}
            for alpha in set(chosen):
                fits[alpha] = fit_sample(whole, replace(options, ridge=alpha), data.layout)
            self._store([fits[alpha] for alpha in chosen])
            self.solver_ = "cholesky"
        return self

    def _leave_one_out(
        self, data: Data, whole: _core.Sample, alphas: Array, y: Any, weights: Any, params: Any
    ) -> Array:
        """The score of each alpha, or of each alpha and target."""
        require_rows(whole, "X")
        if whole.moments.rows <= self.fit_intercept:
            raise ValueError("Leave-one-out needs two rows or more, but X has 1 sample.")
        ridges, places = np.unique(alphas, return_inverse=True)
        keep_each = self.store_cv_results or self.scoring is not None
        squares, each = _core.leave_one_out(
            *data.blocks, whole, ridges.tolist(), bool(keep_each), self._options().settings
        )
        targets = whole.moments.targets
        per_target = self.alpha_per_target and targets > 1
        scores = -squares.reshape(-1, targets)[places] / data.rows
        if not keep_each:
            return scores if per_target else scores.mean(axis=1)

        # From here on the axes are the rows, the targets and the alphas.
        each = each.T.reshape(-1, targets, data.rows)[places].T
        y = as_array(y)
        if self.scoring is None:
            each, scores = each**2, scores if per_target else scores.mean(axis=1)
        else:
            if weights is not None:
                roots = np.sqrt(np.asarray(weights, float)).reshape(-1, 1, 1)
                each /= np.where(roots > 0, roots, 1)
            each = y.reshape(data.rows, targets, 1) - each
            scorer = check_scoring(self, self.scoring)

            def score(predicted: Array, actual: Array) -> float:
                return float(
                    scorer(_Predicted(), predicted.reshape(actual.shape), actual, **params)
                )

            scores = np.array(
                [
                    list(map(score, fitted, y.T)) if per_target else score(fitted.T, y)
                    for fitted in each.T
                ]
            )
        if self.store_cv_results:
            self.cv_results_ = each[:, 0] if y.ndim == 1 else each
        return scores

    def _score_splits(self, splits: Splits, alphas: Array, options: Options) -> Array:
        splits.check()
        ridge = np.tile(alphas, (len(splits.trains), 1))
        errors = splits.test(ridge, np.zeros_like(ridge), options).errors
        if self.scoring == "neg_root_mean_squared_error":
            scores = -errors
        elif self.scoring == "neg_mean_squared_error":
            scores = -(errors**2)
        else:
            # As in r2_score: one row has none, and a constant scores 1 if it is met, else 0.
            variances = np.array([[test.target_variances()] for test in splits.tests])
            unexplained = np.divide(errors**2, variances, np.sign(errors), where=variances > 0)
            scores = 1 - unexplained
            scores[[test.moments.rows < 2 for test in splits.tests]] = np.nan
        return np.asarray(scores.mean(axis=(0, 2)))

    def _search(self, X: Any, y: Any, alphas: Array, is_routed: bool, **params: Any) -> Array:
        """For scorers that need each row's prediction, and for routed metadata."""
        ridge = Ridge(fit_intercept=self.fit_intercept)
        if is_routed:
            ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(
            ridge, {"alpha": alphas}, cv=self.cv, scoring=self.scoring, refit=False
        )
        return np.asarray(search.fit(X, y, **params).cv_results_["mean_test_score"])
