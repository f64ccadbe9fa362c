"""The lasso and the elastic net, with alpha chosen by cross-validation."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import column_or_1d

from .._api.path import fit_sample
from .._data.inputs import read_columns
from .._options import Options
from .._stats.cross_validation import Splits
from .._types import Array
from ._base import Linear, is_past_limit
from ._parameters import checked_alphas, routed
from ._reading import as_array, read_data
from ._single import net_options
from ._splits import split

_DEFAULT_COUNT = 100
# scikit-learn's grid when no alpha would let a column in.
_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


class _NetCV(Linear):
    alphas: Any
    eps: float
    cv: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Chooses alpha from one pass over the rows, and fits all of them with it."""
        with self._fitting():
            if is_past_limit(X):
                self._fit_as_scikit_learn("coordinate_descent", X, y, sample_weight, **params)
                return self
            routes = routed(self, sample_weight, params)
            data = read_data(self, X, y, sample_weight)
            assert data.y is not None
            if data.y.count > 1:
                raise ValueError(f"For multi-task outputs, use MultiTask{type(self).__name__}.")
            if not data.y.is_vector:
                data = data._replace(y=read_columns(column_or_1d(as_array(y), warn=True), "y"))
            options = self._options()
            has_lasso = bool(np.all(getattr(self, "l1_ratio", 1.0)))
            split_params = routes.splitter.split if routes else {}
            splits = split(self.cv, X, y, data, options, split_params, has_lasso=has_lasso)
            ratio = self._choose(splits, options)
            options = net_options(options, float(self.alpha_), ratio, splits.whole.weight)
            self._store([fit_sample(splits.whole, options, data.layout)])
            self.dual_gap_, self.n_iter_, self.solver_ = np.float64(0), 1, "active_set"
        return self

    def _choose(self, splits: Splits, options: Options) -> float:
        """Sets alpha_ and the paths, and returns the l1_ratio that goes with it."""
        splits.check()
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0))
        if not np.all((ratios >= 0) & (ratios <= 1)):
            raise ValueError(f"l1_ratio must lie between 0 and 1, not {ratios}.")
        count = self._count()
        top = splits.whole.largest_lasso(options.settings) / (2 * splits.whole.weight)
        grids = np.array([self._grid(count, top, ratio) for ratio in ratios])
        weights = np.array([[train.weight] for train in splits.trains])
        paths = []
        for ratio, grid in zip(ratios, grids, strict=True):
            strength = weights * grid
            errors = splits.test(strength * (1 - ratio), 2 * strength * ratio, options).errors
            paths.append(errors[..., 0].T ** 2)
        means = np.mean(paths, axis=2)
        row, place = np.unravel_index(means.argmin(), means.shape)
        self.mse_path_ = np.squeeze(paths)
        self.alphas_ = grids if count and len(grids) > 1 else grids[0]
        self.alpha_ = grids[row, place]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[row]
        return float(ratios[row])

    def _count(self) -> int | None:
        """The length of an automatic grid. Before 1.9, scikit-learn also took it as n_alphas."""
        if not (self.alphas is None or isinstance(self.alphas, str | numbers.Integral)):
            return None
        given = (self.alphas, getattr(self, "n_alphas", None), _DEFAULT_COUNT)
        return next(int(count) for count in given if isinstance(count, numbers.Integral))

    def _grid(self, count: int | None, top: float, ratio: float) -> Array:
        if count is None:
            return np.sort(checked_alphas(self.alphas, zero_allowed=True))[::-1]
        if ratio == 0:
            raise ValueError(
                "Automatic alpha grid generation is not supported for l1_ratio=0. Pass alphas."
            )
        if top / ratio <= _LEAST_ALPHA:
            return np.full(count, _LEAST_ALPHA)
        return np.geomspace(top / ratio, top / ratio * self.eps, count)


class ElasticNetCV(_NetCV, linear_model.ElasticNetCV):  # type: ignore[misc]
    """The elastic net, with scikit-learn's grids, splits and scores. Every fit is exact."""


class LassoCV(_NetCV, linear_model.LassoCV):  # type: ignore[misc]
    """The lasso, with scikit-learn's grid, splits and scores. Every fit is exact."""
