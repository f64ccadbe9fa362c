"""`Fit.plot`: the line through one predictor's points, or else diagnostic panels."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.inputs import Data, to_floats
from .._formulas.design import FormulaDesign
from .._stats import residual_checks
from .._stats.distributions import check_alpha
from .._stats.prediction import evaluate, read_levels, read_rows
from .._stats.residual_checks import Influence
from .._stats.statistics import Statistics
from .._types import Array
from .canvas import AS_TEXT as AS_TEXT
from .canvas import LINE_COLOUR, figure_of, given_axes, label, new_axes
from .canvas import plain_text as plain_text
from .diagnostic_plot import PANELS, Points, draw_residuals, most_influential
from .fit_frames import row_labels
from .point_cloud import draw_cloud

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TARGETS = 8
_CURVE_POINTS = 256


class _Curve(NamedTuple):
    name: str
    x: Array  # of the rows
    grid: Array
    centre: Array  # (grid, targets)
    band: Array | None  # (grid, targets, 2)


def plot(
    fit: Statistics, X: Any, y: Any, weights: Any, absorb: Any, alpha: float, target: Any, ax: Any
) -> "Figure":
    targets = fit.estimate.layout.chosen_targets(fit.estimate.solution.targets, target)
    given, names = given_axes(ax), fit.estimate.target_names
    check_alpha(alpha)
    if len(targets) > _MOST_TARGETS:
        raise ValueError(f"{len(targets):,} targets are too many to draw. Pick one with target=.")
    data = residual_checks.read_fitted_rows(fit, X, y, weights, "plot")
    each = len(given) / len(targets) if given else None
    if each not in (None, *range(1, 1 + len(PANELS))):
        raise ValueError(f"ax must have 1 to {len(PANELS)} Axes for each target that is drawn.")
    levels = read_levels(fit.estimate, X, absorb, data)
    residuals = evaluate(fit.estimate, data, levels=levels).reshape(data.rows, len(names))
    fitted = evaluate(fit.estimate, data._replace(y=None), levels=levels).reshape(residuals.shape)
    complete = np.isfinite(residuals).all(axis=1)
    if not complete.any():
        raise ValueError("There is nothing to draw: no row is complete.")
    rows = slice(None) if complete.all() else complete
    fitted, residuals = fitted[rows], residuals[rows]

    if each in (None, 1) and not levels and (curve := _find_curve(fit, X, rows, fitted, alpha)):
        given = given or new_axes(len(targets), 1, 7, 4.6)
        for axes, t in zip(given, targets, strict=True):
            _draw_curve(axes, curve, fitted[:, t] + residuals[:, t], t, alpha)
            label(axes, "", curve.name, names[t])
        return figure_of(given[0])

    is_asked = each == len(PANELS) or weights is not None
    if is_asked:
        residual_checks.refuse_unsupported(fit, "The panel of leverage")
    points, index, places = [], row_labels(X, y), np.flatnonzero(complete)
    for t in targets:
        influence = _find_influence(fit, data, t, rows, is_asked=is_asked)
        worst = most_influential(influence, residuals[:, t])
        labels = {r: str(places[r] if index is None else index[places[r]]) for r in worst}
        points.append(Points(names[t], fitted[:, t], residuals[:, t], influence, labels))
    count = int(each or len(PANELS) - any(one.influence is None for one in points))
    panels = [draw_residuals] if count == 1 else PANELS[:count]
    shape = (2, 2) if (len(targets), count) == (1, 4) else (len(targets), count)
    given = given or new_axes(*shape, 4.6, 3.7)
    for place, axes in enumerate(given):
        panels[place % count](axes, points[place // count])
    return figure_of(given[0])


def _find_influence(
    fit: Statistics, data: Data, target: int, rows: Any, *, is_asked: bool
) -> Influence | None:
    """None for other rows than the fit's, or for a fit whose rows have no leverage."""
    if residual_checks.obstacle(fit):
        return None
    try:
        measures, _ = residual_checks.influence(fit, data, target)
    except residual_checks.OtherRows:
        if is_asked:
            raise
        return None
    return Influence(*(values[rows] for values in measures))


def _find_curve(fit: Statistics, X: Any, rows: Any, fitted: Array, alpha: float) -> _Curve | None:
    """The fit as a function of its one predictor, or None if it is not one."""
    is_formula = isinstance(fit.estimate.design, FormulaDesign)
    if isinstance(fit.estimate.design, FormulaDesign):
        predictor = fit.estimate.design.sole_predictor(X)
    elif len(fit.estimate.names) == 1 and fit.estimate.layout.variables is None:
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
    if fit.has_errors and not fit.estimate.options.penalised:
        band = fit.interval(as_rows(grid), "confidence", alpha, 1.0)
        band = band.reshape(len(grid), -1, 2)
    return _Curve(name, x, grid, centre, band)


def _draw_curve(axes: "Axes", curve: _Curve, observed: Array, target: int, alpha: float) -> None:
    draw_cloud(axes, curve.x, observed)
    axes.plot(curve.grid, curve.centre[:, target], color=LINE_COLOUR, label="Fit")
    if curve.band is not None:
        low, high = curve.band[:, target].T
        name = f"{100 - 100 * alpha:.10g}% confidence band"
        axes.fill_between(curve.grid, low, high, color=LINE_COLOUR, alpha=0.2, lw=0, label=name)
    # Above the axes it hides no point, and matplotlib need not search for room.
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
