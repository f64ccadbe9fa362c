"""`Fit.plot`: the line through one predictor's points, or else three diagnostic panels."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.inputs import Data, to_floats
from .._errors import require
from .._formulas.design import FormulaDesign
from .._stats.distributions import check_alpha
from .._stats.prediction import evaluate, read_rows
from .._stats.statistics import Statistics
from .._types import Array
from .point_cloud import POINT_COLOUR, draw_cloud
from .report import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LINE_COLOUR = "#d1495b"
_MOST_TARGETS = 8
_CURVE_POINTS = 256
_LONGEST_LABEL = 40
# A Q-Q plot shows every one of this many residuals at each end, and this many between them.
_QUANTILES = 500


class _Curve(NamedTuple):
    name: str
    x: Array  # of the rows
    grid: Array
    centre: Array  # (grid, targets)
    band: Array | None  # (grid, targets, 2)


def plot(fit: Statistics, X: Any, y: Any, alpha: float, target: Any) -> "Figure":
    targets = fit.estimate.layout.chosen_targets(fit.estimate.solution.targets, target)
    pyplot = require("matplotlib.pyplot", "plot")
    check_alpha(alpha)
    if y is None and fit.estimate.design is None:
        raise TypeError("plot needs y as well as X. Only a formula's fit finds y in the data.")
    if len(targets) > _MOST_TARGETS:
        raise ValueError(f"{len(targets):,} targets are too many to draw. Pick one with target=.")
    data = read_rows(fit.estimate, X, y, with_target=True)
    shape = (data.rows, len(fit.estimate.target_names))
    residuals = evaluate(fit.estimate, data).reshape(shape)
    fitted = evaluate(fit.estimate, data._replace(y=None)).reshape(shape)
    complete = np.isfinite(residuals).all(axis=1)
    if not complete.any():
        raise ValueError("There is nothing to draw: no row is complete.")
    rows = slice(None) if complete.all() else complete
    fitted, residuals = fitted[rows], residuals[rows]
    curve = _find_curve(fit, X, rows, fitted, alpha)

    panels, (width, height) = (1, (7, 4.6)) if curve else (3, (13, 4))
    figure: Figure = pyplot.figure(figsize=(width, height * len(targets)), layout="constrained")
    for axes, t in zip(figure.subplots(len(targets), panels, squeeze=False), targets, strict=True):
        name, observed = fit.estimate.target_names[t], fitted[:, t] + residuals[:, t]
        if curve:
            _draw_curve(axes[0], curve, observed, t, alpha)
            _label(axes[0], "", curve.name, name)
            continue
        draw_cloud(axes[0], fitted[:, t], observed)
        ends = [fitted[:, t].min(), fitted[:, t].max()]
        axes[0].plot(ends, ends, color=_LINE_COLOUR, linewidth=1.2)
        _label(axes[0], "Observed against fitted", "Fitted", name)
        draw_cloud(axes[1], fitted[:, t], residuals[:, t])
        axes[1].axhline(0, color=_LINE_COLOUR, linewidth=1.2)
        _label(axes[1], "Residuals", "Fitted", "Residual")
        _draw_quantiles(axes[2], residuals[:, t])
        _label(axes[2], "Normal Q–Q", "Normal quantile", "Residual")
    return figure


def plain_text(name: str) -> str:
    """A user's name, short enough for an axis. Draw it with AS_TEXT."""
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _label(axes: "Axes", title: str, x: str, y: str) -> None:
    axes.set_title(title)
    axes.set_xlabel(plain_text(x), **AS_TEXT)
    axes.set_ylabel(plain_text(y), **AS_TEXT)
    axes.spines[["top", "right"]].set_visible(False)


def _find_curve(fit: Statistics, X: Any, rows: Any, fitted: Array, alpha: float) -> _Curve | None:
    """The fit as a function of its one predictor, or None if it is not one."""
    is_formula = isinstance(fit.estimate.design, FormulaDesign)
    if isinstance(fit.estimate.design, FormulaDesign):
        predictor = fit.estimate.design.sole_predictor(X)
    elif len(fit.estimate.names) == 1:
        predictor = (
            fit.estimate.names[0],
            to_floats(X, fit.estimate.names[0] if fit.estimate.layout.names else None),
        )
    else:
        predictor = None
    if predictor is None:
        return None
    name, x = predictor[0], predictor[1][rows].astype(float, copy=False)
    grid = np.linspace(x.min(), x.max(), _CURVE_POINTS)

    def as_rows(values: Array) -> Data:
        return read_rows(fit.estimate, {name: values} if is_formula else values)

    def predicted(values: Array) -> Array:
        return evaluate(fit.estimate, as_rows(values)).reshape(len(values), -1)

    try:
        centre = predicted(grid)
        # Code such as lag(x) or x - x.mean() depends on the other rows, and so has no curve.
        sample = np.linspace(len(x) - 1, 0, min(len(x), _CURVE_POINTS)).astype(int)[::2]
        gaps = np.abs(predicted(x[sample]) - fitted[sample])
    except ValueError:
        return None  # It is undefined somewhere between the points.
    if not np.all(gaps <= 1e-5 * np.abs(fitted[sample]).max(axis=0)):
        return None
    band = None
    if fit.has_errors and not fit.estimate.options.ridge:
        band = fit.interval(as_rows(grid), "confidence", alpha, 1.0)
        band = band.reshape(len(grid), -1, 2)
    return _Curve(name, x, grid, centre, band)


def _draw_curve(axes: "Axes", curve: _Curve, observed: Array, target: int, alpha: float) -> None:
    draw_cloud(axes, curve.x, observed)
    axes.plot(curve.grid, curve.centre[:, target], color=_LINE_COLOUR, label="Fit")
    if curve.band is not None:
        low, high = curve.band[:, target].T
        label = f"{100 - 100 * alpha:.10g}% confidence band"
        axes.fill_between(curve.grid, low, high, color=_LINE_COLOUR, alpha=0.2, lw=0, label=label)
    # Above the axes it hides no point, and matplotlib need not search for room.
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _draw_quantiles(axes: "Axes", residuals: Array) -> None:
    from scipy.special import ndtr, ndtri

    ordered, count = np.sort(residuals), len(residuals)
    ranks = np.arange(min(count, 3 * _QUANTILES))
    if count > len(ranks):
        edge = ndtri(_QUANTILES / count)
        middle = (count * ndtr(np.linspace(edge, -edge, _QUANTILES))).astype(int)
        ranks = np.unique(np.r_[:_QUANTILES, middle, count - _QUANTILES : count])
    normal = ndtri((ranks + 0.5) / count)
    axes.plot(normal, ordered[ranks], "o", color=POINT_COLOUR, markersize=3.5, markeredgewidth=0)
    # The line goes through the quartiles, as R's does, so that outliers cannot tilt it.
    places = np.array([0.25, 0.75]) * (count - 1)
    low, high = (ordered[np.floor(places).astype(int)] + ordered[np.ceil(places).astype(int)]) / 2
    ends = normal[[0, -1]]
    line = (low + high) / 2 + ends * (high - low) / (2 * ndtri(0.75))
    axes.plot(ends, line, color=_LINE_COLOUR, linewidth=1.2)
