"""`Fits.plot`: a panel for each coefficient, with its path across the fits."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.keys import count_groups, find_groups
from .._data.labels import read_labels
from .._errors import listed, require
from .._stats.distributions import check_alpha
from .._types import Array
from .plot import AS_TEXT, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .._results.fits import Fits

_MOST_PANELS = 12
_MOST_PATHS = 8
_MOST_TICKS = 30
_MOST_CIRCLES = 60
# Longer paths are drawn as the extremes of this many stretches, which looks the same.
_STRETCHES = 2000


class _Panel(NamedTuple):
    term: str
    column: int | None  # of X, or None for the intercept
    target: int


class _Axis(NamedTuple):
    """The horizontal axis."""

    name: str
    places: Any  # of each fit
    is_sequence: bool  # whether neighbours are related, and so joined by a line


def plot_paths(
    fits: "Fits", terms: str | Sequence[str] | None, alpha: float, target: Any, group: Any
) -> "Figure":
    pyplot = require("matplotlib.pyplot", "plot")
    check_alpha(alpha)
    targets, chosen = fits._chosen_targets(target), _chosen_terms(fits, terms)
    panels = [_Panel(term, column, t) for t in targets for term, column in chosen]
    paths, axis = _chosen_rows(fits, group), _axis(fits)
    are_named = fits._rows.places is not None

    title = "Coefficients"
    if fits._has_errors:
        title += f" with {100 * (1 - alpha):.4g}% confidence bands"
    if len(panels) > _MOST_PANELS:
        title += (
            f"\nthe first {_MOST_PANELS} of {len(panels):,} coefficients "
            "(pick with terms=, target=)"
        )
        panels = panels[:_MOST_PANELS]
    if are_named and group is None and len(paths) < count_groups(fits._rows.keys):
        title += f"\nthe first {len(paths)} groups (pick with group=)"

    figure: Figure = pyplot.figure(figsize=(9, 1 + 1.7 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(grid, panels, strict=True):
        _draw_panel(axes, fits, panel, axis, paths.values(), alpha)
    bottom = grid[-1]
    bottom.set_xlabel(plain_text(axis.name), **AS_TEXT)
    if fits._rows.kind == "groups" and not axis.is_sequence and len(fits) <= _MOST_TICKS:
        names = [_group_name(fits, place) for place in axis.places]
        bottom.set_xticks(axis.places, names, rotation=45, ha="right", **AS_TEXT)
    if are_named:
        # matplotlib would leave out a label that starts with an underscore.
        legend = figure.legend(bottom.get_lines(), ["-"] * len(paths), loc="outside right upper")
        for text, place in zip(legend.get_texts(), paths, strict=True):
            text.set(text=_group_name(fits, place), **AS_TEXT)
    figure.suptitle(title, fontsize="medium")
    return figure


def _chosen_terms(fits: "Fits", terms: Any) -> list[tuple[str, int | None]]:
    """Each name, with its column of X."""
    known: list[tuple[str, int | None]] = [("intercept", None)] if fits._options.intercept else []
    known += [(name, j) for j, name in enumerate(fits.names)]
    if terms is None:
        return known
    wanted = list(terms) if np.ndim(terms) else [terms]
    columns = dict(known)
    if not wanted or any(term not in columns for term in wanted):
        raise ValueError(f"terms must be among {listed(list(columns))}, not {terms!r}.")
    return [(term, columns[term]) for term in wanted]


def _group_name(fits: "Fits", place: int) -> str:
    return plain_text(", ".join(str(key[place]) for key in fits._rows.keys.values()))


def _chosen_rows(fits: "Fits", group: Any) -> dict[int, Any]:
    """The rows of each path. Those of a rolling panel are under their groups' places."""
    places, keys = fits._rows.places, fits._rows.keys
    if places is None:
        if group is not None:
            raise ValueError("group= picks one entity of fit_rolling(groups=...).")
        return {0: slice(None)}
    chosen: Any = range(min(_MOST_PATHS, int(places.max()) + 1))
    if group is not None:
        has_several = isinstance(group, tuple | np.void)
        labels = tuple(group) if has_several else (group,)
        chosen = find_groups(keys, [read_labels([label], "group")[0] for label in labels])
        if chosen[0] < 0:
            raise ValueError(f"There is no group {group!r}.")
    return {place: np.flatnonzero(places == place) for place in chosen}


def _axis(fits: "Fits") -> _Axis:
    rows = fits._rows
    if rows.kind == "batch":
        return _Axis("problem", np.arange(len(fits)), False)
    if rows.kind == "rolling":
        if rows.times is not None:
            return _Axis("time", rows.times, True)
        index = getattr(rows.row_labels, "values", None)
        if isinstance(index, np.ndarray) and index.dtype.kind == "M":
            return _Axis("time", index, True)
        return _Axis("row", np.arange(len(fits)), True)
    if len(rows.keys) == 1:
        ((name, keys),) = rows.keys.items()
        if keys.dtype.kind in "Miuf" or hasattr(keys[0], "isocalendar"):
            return _Axis(name, keys, True)
    return _Axis(", ".join(rows.keys), np.arange(len(fits)), False)


def _draw_panel(
    axes: "Axes", fits: "Fits", panel: _Panel, axis: _Axis, paths: Iterable[Any], alpha: float
) -> None:
    label, j, t = panel
    if j is None:
        centre, error = (
            fits._by_target("intercept")[:, t],
            fits._by_target("intercept_stderr")[:, t],
        )
    else:
        centre, error = fits._by_slope("coef")[:, j, t], fits._by_slope("stderr")[:, j, t]
    for rows in paths:
        x = axis.places[rows]
        if fits._has_errors:
            band = fits._interval(centre[rows], error[rows], alpha, rows)
        else:
            band = np.full((len(x), 2), np.nan)
        _draw_path(axes, x, centre[rows], band, joined=axis.is_sequence)
    if len(fits.target_names) > 1:
        label = f"{fits.target_names[t]}: {label}"
    axes.set_ylabel(plain_text(label), **AS_TEXT)
    axes.grid(alpha=0.3)


def _draw_path(axes: "Axes", x: Any, centre: Array, band: Array, *, joined: bool) -> None:
    low, high = band.T
    if len(x) > 2 * _STRETCHES:
        starts = np.linspace(0, len(x), _STRETCHES, endpoint=False).astype(np.intp)
        extremes = np.fmin.reduceat(centre, starts), np.fmax.reduceat(centre, starts)
        centre, x = np.column_stack(extremes).ravel(), x[starts].repeat(2)
        low = np.fmin.reduceat(low, starts).repeat(2)
        high = np.fmax.reduceat(high, starts).repeat(2)
        joined = True
    are_few = len(x) <= _MOST_CIRCLES
    if joined:
        (line,) = axes.plot(x, centre, "o-" if are_few else "-", markersize=4, linewidth=1)
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    else:
        (line,) = axes.plot(x, centre, "o" if are_few else ".", markersize=4, linewidth=1)
        axes.vlines(x, low, high, color=line.get_color(), alpha=0.4)
