"""`Fits.plot`: a panel for each coefficient, with its path across the fits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.keys import count_groups, name_group
from .._errors import listed, require
from .._stats.distributions import check_alpha
from .._stats.many_estimates import ManyEstimates
from .._stats.terms import Terms
from .._types import Array
from .fits_paths import (
    Axis,
    across_groups,
    broken_at_gaps,
    chosen_paths,
    find_axis,
    settled_fits,
    thinned,
)
from .plot import AS_TEXT, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 12
_MOST_BANDS = 3
_MOST_TICKS = 30
_MOST_CIRCLES = 60
_QUANTILE_NAMES = ("median", "middle 50%", "middle 90%")


class _Panel(NamedTuple):
    label: str
    column: int | None  # of X, or None for the intercept
    target: int


class _Drawing:
    """What the panels of one call share."""

    def __init__(self, fits: ManyEstimates, alpha: float, group: Any) -> None:
        self.fits, self.alpha = fits, alpha
        self.axis, self.paths = find_axis(fits), chosen_paths(fits, group)
        self.settled = settled_fits(fits)
        self.has_bands = (
            fits.has_errors and self.paths is not None and len(self.paths) <= _MOST_BANDS
        )

    @property
    def title(self) -> str:
        if self.paths is None:
            groups = count_groups(self.fits.rows.keys)
            return f"Coefficients across {groups:,} groups (pick some with group=)"
        if self.has_bands:
            return f"Coefficients with {100 * (1 - self.alpha):.4g}% confidence bands"
        return "Coefficients"

    @property
    def legend(self) -> Sequence[str]:
        """A name for each artist that `draw` returns, if they need names."""
        if self.paths is None:
            return _QUANTILE_NAMES
        return [_group_name(self.fits, place) for place in self.paths if place is not None]

    def draw(self, axes: "Axes", panel: _Panel) -> tuple[list[Any], Array]:
        """Returns an artist for each path, and the values that the vertical axis must show."""
        centres = self.fits.estimates(panel.column)[:, panel.target]
        if self.paths is None:
            places = self.axis.places
            shown = across_groups(places[self.settled], centres[self.settled])[1]
            return _draw_quantiles(axes, *broken_at_gaps(*across_groups(places, centres))), shown
        artists, extents = [], []
        for rows in self.paths.values():
            curves = np.full((len(centres[rows]), 3), np.nan)
            curves[:, 0] = centres[rows]
            if self.has_bands:
                curves[:, 1:] = self.fits.interval(panel.column, self.alpha, rows)[:, panel.target]
            artists.append(_draw_path(axes, self.axis, rows, curves))
            extents.append(curves[self.settled[rows]])
        return artists, np.concatenate(extents)


def plot_paths(
    fits: ManyEstimates, terms: Any, alpha: float, target: Any, group: Any, ax: Any
) -> "Figure":
    pyplot = require("matplotlib.pyplot", "plot")
    check_alpha(alpha)
    panels, drawing = _chosen_panels(fits, terms, target), _Drawing(fits, alpha, group)
    if ax is not None:
        return _plot_into(list(np.ravel(ax)), panels, drawing)
    title = drawing.title
    if len(panels) > _MOST_PANELS:
        title += (
            f"\nthe first {_MOST_PANELS} of {len(panels):,} coefficients "
            "(pick with terms=, target=)"
        )
        panels = panels[:_MOST_PANELS]
    figure: Figure = pyplot.figure(figsize=(9, 1.2 + 1.8 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(grid, panels, strict=True):
        artists = _fill(axes, [panel], drawing)
    _label_axis(grid[-1], drawing)
    _add_legend(figure, artists, drawing.legend, loc="outside right center")
    figure.suptitle(title, fontsize="medium")
    return figure


def _plot_into(grid: list["Axes"], panels: list[_Panel], drawing: _Drawing) -> "Figure":
    is_one_path = drawing.paths is not None and len(drawing.paths) == 1
    if len(grid) == len(panels):
        for axes, panel in zip(grid, panels, strict=True):
            artists = _fill(axes, [panel], drawing)
        names = drawing.legend
    elif len(grid) == 1 and is_one_path:
        artists, names = _fill(grid[0], panels, drawing), [panel.label for panel in panels]
    else:
        raise ValueError(
            f"ax has {len(grid)} Axes, but there are {len(panels)} coefficients to draw. Pass one "
            "for each, or pick with terms=."
        )
    for axes in grid:
        _label_axis(axes, drawing)
    _add_legend(grid[-1], artists, names)
    figure: Figure = grid[0].figure  # type: ignore[assignment]
    return figure


def _chosen_panels(fits: ManyEstimates, terms: Any, target: Any) -> list[_Panel]:
    chosen = fits.parameters()
    if terms is not None:
        wanted, columns = list(terms) if np.ndim(terms) else [terms], dict(chosen)
        if not wanted:
            raise ValueError(f"terms must be among {listed(list(columns))}, not {terms!r}.")
        known, named = Terms(fits), {column: name for name, column in chosen}
        found: list[int | None] = []
        for term in wanted:
            if term in columns:
                found.append(columns[term])
            else:
                found += [place - 1 if place else None for place in known.find(term).parameters]
        chosen = [(named[column], column) for column in found]
    names = fits.target_names
    return [
        _Panel(plain_text(f"{names[t]}: {term}" if len(names) > 1 else term), column, t)
        for t in fits.layout.chosen_targets(len(names), target)
        for term, column in chosen
    ]


def _group_name(fits: ManyEstimates, place: int) -> str:
    return plain_text(", ".join(map(str, name_group(fits.rows.keys, place))))


def _fill(axes: "Axes", panels: list[_Panel], drawing: _Drawing) -> list[Any]:
    had_data = axes.has_data()
    drawn = [drawing.draw(axes, panel) for panel in panels]
    shown = np.concatenate([values[np.isfinite(values)] for _, values in drawn])
    if not (had_data or drawing.settled.all()) and len(shown) and (height := np.ptp(shown)) > 0:
        axes.set_ylim(shown.min() - 0.08 * height, shown.max() + 0.08 * height)
    if len(panels) == 1:
        axes.set_ylabel(panels[0].label, **AS_TEXT)
    axes.grid(alpha=0.3)
    return [artist for artists, _ in drawn for artist in artists]


def _label_axis(axes: "Axes", drawing: _Drawing) -> None:
    axis, fits = drawing.axis, drawing.fits
    axes.set_xlabel(plain_text(axis.name), **AS_TEXT)
    if axis.places.dtype.kind == "M":
        from matplotlib import dates

        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif fits.rows.kind == "groups" and not axis.is_sequence and len(fits) <= _MOST_TICKS:
        names = [_group_name(fits, place) for place in axis.places]
        axes.set_xticks(axis.places, names, rotation=45, ha="right", **AS_TEXT)


def _add_legend(holder: Any, artists: list[Any], names: Sequence[str], **options: Any) -> None:
    if not names:
        return
    # matplotlib would leave out a label that starts with an underscore.
    legend = holder.legend(artists, ["-"] * len(names), **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **AS_TEXT)


def _draw_path(axes: "Axes", axis: Axis, rows: Any, curves: Array) -> Any:
    x, curves = thinned(axis.places[rows], curves)
    are_few = len(x) <= _MOST_CIRCLES
    if not axis.is_sequence and len(x) == len(axis.places[rows]):
        (line,) = axes.plot(x, curves[:, 0], "o" if are_few else ".", markersize=4)
        axes.vlines(x, curves[:, 1], curves[:, 2], color=line.get_color(), alpha=0.4)
        return line
    x, curves = broken_at_gaps(x, curves)
    (line,) = axes.plot(x, curves[:, 0], "o-" if are_few else "-", markersize=4, linewidth=1)
    axes.fill_between(x, *curves[:, 1:].T, color=line.get_color(), alpha=0.2, linewidth=0)
    return line


def _draw_quantiles(axes: "Axes", x: Any, quantiles: Array) -> list[Any]:
    (line,) = axes.plot(x, quantiles[:, 0], linewidth=1.2)
    style: dict[str, Any] = {"color": line.get_color(), "linewidth": 0}
    inner = axes.fill_between(x, *quantiles[:, 1:3].T, alpha=0.3, **style)
    return [line, inner, axes.fill_between(x, *quantiles[:, 3:].T, alpha=0.12, **style)]
