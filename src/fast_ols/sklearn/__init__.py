"""Replacements for scikit-learn's linear regressors. Each is a subclass of the one it replaces."""

from typing import TYPE_CHECKING

from .._errors import require

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from ._lasso_cv import ElasticNetCV, LassoCV
from ._ridge_cv import RidgeCV
from ._single import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]

# Pickles name a class by its module.
for _name in __all__:
    globals()[_name].__module__ = __name__
