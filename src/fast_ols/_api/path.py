"""`fit_path`: many penalties and their held-out errors, from one pass."""

import numbers
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._data.batch import Batch
from .._data.inputs import Layout, has_dask, read
from .._errors import require, warn
from .._formulas.design import FormulaDesign
from .._options import Options, check_integer
from .._results.fit import Fit
from .._results.path import Path
from .._sources.folds import split_rows
from .._sources.source import InMemory, Source
from .._stats.diagnosis import diagnose
from .._stats.estimate import Estimate
from .._stats.path_grid import Grid, open_ends
from .._stats.statistics import Statistics
from .._types import Collinear, Missing, Precision, WeightType
from .rows import checked
from .stream import stream_rows


def fit_path(
    X: Any,
    y: Any,
    *,
    ridge: Any = 0.0,
    lasso: Any = 0.0,
    folds: Any = 5,
    positive: bool = False,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
    x: str | Sequence[str] | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> Path:
    """Fits a sequence of penalties, and cross-validates each, in one pass over the rows.

    The data come in one of three forms: `fit_path(X, y)` as for `fit`, `fit_path(formula, data)`
    as for `fit_formula`, or `fit_path(source, y="name", x=[...])` as for `fit_stream`.

    Args:
        ridge: A number, a sequence, or "auto" for a grid that suits the data.
        lasso: Likewise. Two sequences pair up.
        folds: The number of folds, or a column of labels: rows of one label are held out together.
            With a formula or a source, the name of such a column.

    The other options are those of `fit`, with `x` and `progress` for a source, and `context` for
    a formula.
    """
    options = Options(
        intercept=intercept, weight_type=weight_type, positive=positive, missing=missing,
        collinear=collinear, precision=precision, threads=threads,
    )  # fmt: skip
    grid = Grid.of(ridge, lasso)
    labels = None if isinstance(folds, numbers.Number) else folds
    if labels is None:
        check_integer("folds", folds, 2)
    is_formula = isinstance(X, str) and not _is_names(y)
    is_stream = not is_formula and _is_names(y)
    if not is_stream and (x is not None or (progress is not None and not is_formula)):
        raise ValueError('x= and progress= belong with a source, as in fit_path(source, y="name").')
    if not is_formula and context is not None:
        raise ValueError("context= belongs with a formula, as in fit_path(formula, data).")

    source: Source
    design = None
    if is_formula:
        require("formulaic", "formula")
        from .formula_rows import read_formula

        origin = sys._getframe(1) if context is None else context
        found = read_formula(
            X, y, options, origin, weights=weights, progress=progress, folds=labels
        )
        if found.absorbs or found.instruments:
            raise ValueError(
                "fit_path takes no absorbed effects or instruments. Write a factor among the "
                "predictors, as C(firm)."
            )
        source, options, design = found.source, found.options, found.design
    elif is_stream:
        source = stream_rows(X, x, y, weights, missing, progress, folds=labels)
    elif has_dask(X, y, weights, labels):
        from .._sources.dask import DaskSource

        source = DaskSource(missing, X=X, y=y, weights=weights, folds=labels)
    else:
        source = InMemory(Batch.of(read(X, y, weights), missing, folds=labels))
    return _path(source, options, grid, int(folds) if labels is None else 0, design)


def _is_names(y: Any) -> bool:
    return isinstance(y, str) or (isinstance(y, list | tuple) and bool(y) and isinstance(y[0], str))


def _path(
    source: Source, options: Options, grid: Grid, count: int, design: FormulaDesign | None
) -> Path:
    if isinstance(source, InMemory):
        # The splits may be views of this source's blocks.
        source = checked(source, options)
    splits, layout = split_rows(source, options, count, has_lasso=grid.has_lasso)
    ridge, lasso = grid.values(splits.whole, options)
    total = splits.whole.weight
    shares = np.array([[train.weight / total] for train in splits.trains] + [[1.0]])
    coefficients, errors = splits.test(shares * ridge, shares * lasso, options)

    # Scale by a power of two, so that squaring large errors cannot overflow.
    unit = np.ldexp(1.0, np.frexp(errors.max())[1] - 1)
    squares = (errors / unit) ** 2
    pooled = np.average(squares, axis=0, weights=[test.weight for test in splits.tests])
    deviation = squares.std(axis=0, ddof=1) / np.sqrt(len(squares))
    best = int(pooled.sum(axis=1).argmin())
    chosen = replace(options, ridge=float(ridge[best]), lasso=float(lasso[best]))
    fit = fit_sample(splits.whole, chosen, layout, design)
    if ends := open_ends({"ridge": ridge, "lasso": lasso}, best, not fit.coef.any()):
        warn(
            f"The held-out error is least at {' and '.join(ends)} of the grid, so a value beyond "
            "it may do better. Pass a sequence that goes further.",
            UserWarning,
        )
    with np.errstate(over="ignore"):
        cv_error, cv_stderr = pooled * unit * unit, deviation * unit * unit
    return Path(ridge, lasso, coefficients[-1], cv_error, cv_stderr, best, fit)


def fit_sample(
    sample: _core.Sample, options: Options, layout: Layout, design: FormulaDesign | None = None
) -> Fit:
    estimate = Estimate(sample.solve(options.settings), options, layout, design=design)
    diagnose(Statistics(estimate))
    return Fit(estimate)
