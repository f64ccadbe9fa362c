"""The diagnostic panels of one target."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._stats.residual_checks import Influence
from .._types import Array
from .canvas import AS_TEXT, GUIDE_COLOUR, LINE_COLOUR, label, plain_text
from .point_cloud import POINT_COLOUR, draw_cloud
from .smoother import smooth

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A Q-Q plot shows every one of this many residuals at each end, and this many between them.
_QUANTILES = 500
_LABELLED_ROWS = 3
# The room that a label takes: as shares of a panel, and its height in points.
_LABEL_WIDTH, _LABEL_HEIGHT, _LABEL_POINTS = 0.25, 0.05, 10


class Points(NamedTuple):
    """The complete rows."""

    target: str
    fitted: Array
    residuals: Array
    influence: Influence | None
    labels: dict[int, str]  # of the most influential


def most_influential(influence: Influence | None, residuals: Array) -> list[int]:
    """By Cook's distance, or by the residual where that is not known."""
    sizes = np.abs(residuals) if influence is None else np.nan_to_num(influence.cooks_distance)
    count = min(_LABELLED_ROWS, len(sizes))
    rows = np.argpartition(sizes, -count)[-count:]
    return [int(row) for row in rows[np.argsort(-sizes[rows])] if sizes[row] > 0]


def _draw_labelled(axes: "Axes", x: Array, y: Array, labels: dict[int, str]) -> None:
    known = np.isfinite(y)
    draw_cloud(axes, *((x, y) if known.all() else (x[known], y[known])))
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    above: list[tuple[float, float]] = []  # the labels so far, as shares of the panel
    for row in sorted(labels, key=lambda row: -y[row]):
        across, height = (x[row] - left) / (right - left), (y[row] - bottom) / (top - bottom)
        ceilings = (other - _LABEL_HEIGHT for at, other in above if abs(at - across) < _LABEL_WIDTH)
        lowered = min([height, *ceilings])
        above.append((across, lowered))
        # Toward the middle, so that the text stays inside the panel.
        side = -1 if across > 0.5 else 1
        style: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center"} | AS_TEXT
        offset = 5 * side, (lowered - height) / _LABEL_HEIGHT * _LABEL_POINTS
        text, place = plain_text(labels[row]), (x[row], y[row])
        axes.annotate(text, place, offset, textcoords="offset points", size="small", **style)


def draw_observed(axes: "Axes", points: Points) -> None:
    _draw_labelled(axes, points.fitted, points.fitted + points.residuals, points.labels)
    ends = [points.fitted.min(), points.fitted.max()]
    axes.plot(ends, ends, color=LINE_COLOUR, linewidth=1.2)
    label(axes, "Observed against fitted", "Fitted", points.target)


def draw_residuals(axes: "Axes", points: Points) -> None:
    _draw_labelled(axes, points.fitted, points.residuals, points.labels)
    axes.axhline(0, color=GUIDE_COLOUR, linewidth=0.8)
    axes.plot(*smooth(points.fitted, points.residuals), color=LINE_COLOUR, linewidth=1.6)
    label(axes, "Residuals", "Fitted", "Residual")


def draw_quantiles(axes: "Axes", points: Points) -> None:
    from scipy.special import ndtr, ndtri

    ordered, count = np.sort(points.residuals), len(points.residuals)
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
    axes.plot(ends, line, color=LINE_COLOUR, linewidth=1.2)
    label(axes, "Normal Q–Q", "Normal quantile", "Residual")


def draw_leverage(axes: "Axes", points: Points) -> None:
    assert points.influence is not None
    _draw_labelled(axes, points.influence.leverage, points.influence.standardised, points.labels)
    axes.axhline(0, color=GUIDE_COLOUR, linewidth=0.8)
    label(axes, "Influence", "Leverage", "Standardised residual")


PANELS: tuple[Callable[["Axes", Points], None], ...] = (
    draw_observed,
    draw_residuals,
    draw_quantiles,
    draw_leverage,
)
