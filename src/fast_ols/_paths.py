"""`Fits.plot`: a panel for each coefficient, with its path across the fits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._distributions import t_critical
from ._errors import listed, require
from ._keys import find
from ._labels import read_labels
from ._plot import AS_TEXT, plain_text
from ._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ._fits import Fits

_MOST_PANELS = 12
_MOST_PATHS = 8
_MOST_TICKS = 30
# Longer paths are drawn as the extremes of this many stretches, which looks the same.
_STRETCHES = 2000


def _chosen_terms(fits: "Fits", terms: str | Sequence[str] | None) -> list[tuple[str, int]]:
    """Each name, with its column of X or -1."""
    known = [("intercept", -1)] * bool(fits._options.intercept)
    known += [(name, j) for j, name in enumerate(fits.names)]
    if terms is None:
        return known
    wanted: list[Any]
    wanted, places = list(terms) if np.ndim(terms) else [terms], dict(known)
    if not wanted or any(term not in places for term in wanted):
        raise ValueError(f"terms must be among {listed(list(places))}, not {terms!r}.")
    return [(term, places[term]) for term in wanted]


def _group_name(fits: "Fits", place: int) -> str:
    return plain_text(", ".join(str(key[place]) for key in fits._rows.keys.values()))


def _chosen_rows(fits: "Fits", group: Any) -> dict[str, Any]:
    """The rows of each path, by its name."""
    places, keys = fits._rows.places, fits._rows.keys
    if places is None:
        if group is not None:
            raise ValueError("group= picks one entity of fit_rolling(groups=...).")
        return {"": slice(None)}
    chosen: Any = range(min(_MOST_PATHS, int(places.max()) + 1))
    if group is not None:
        labels = tuple(group) if isinstance(group, tuple | np.void) else (group,)
        chosen = find(keys, [read_labels([label], "group")[0] for label in labels])
        if chosen[0] < 0:
            raise ValueError(f"There is no group {group!r}.")
    return {_group_name(fits, place): np.flatnonzero(places == place) for place in chosen}


def _axis(fits: "Fits") -> tuple[str, Any, bool]:
    """The horizontal axis: its name, each fit's place on it, and whether neighbours are related."""
    rows = fits._rows
    index = getattr(rows.row_labels, "values", None)
    if rows.times is not None:
        return "time", rows.times, True
    if isinstance(index, np.ndarray) and index.dtype.kind == "M":
        return "time", index, True
    if rows.kind == "groups" and len(rows.keys) == 1:
        ((name, keys),) = rows.keys.items()
        if keys.dtype.kind in "Miuf" or hasattr(keys[0], "isocalendar"):
            return name, keys, True
    name = ", ".join(rows.keys) if rows.kind == "groups" else "row"
    return "problem" if rows.kind == "batch" else name, np.arange(len(fits)), rows.kind == "rolling"


def _draw(axes: "Axes", x: Any, centre: Array, band: Array, *, joined: bool) -> None:
    low, high = band.T
    if len(x) > 2 * _STRETCHES:
        starts = np.linspace(0, len(x), _STRETCHES, endpoint=False).astype(np.intp)
        extremes = np.fmin.reduceat(centre, starts), np.fmax.reduceat(centre, starts)
        centre, x = np.column_stack(extremes).ravel(), x[starts].repeat(2)
        low = np.fmin.reduceat(low, starts).repeat(2)
        high = np.fmax.reduceat(high, starts).repeat(2)
        joined = True
    marker = "o" if len(x) <= 2 * _MOST_TICKS else "" if joined else "."
    (line,) = axes.plot(x, centre, marker + "-" * joined, markersize=4, linewidth=1)
    if joined:
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    else:
        axes.vlines(x, low, high, color=line.get_color(), alpha=0.4)


def plot_paths(
    fits: "Fits", terms: str | Sequence[str] | None, alpha: float, target: Any, group: Any
) -> "Figure":
    pyplot = require("matplotlib.pyplot", "plot")
    t_critical(alpha, 1)  # Refuses a bad alpha, even if no band is drawn.
    panels = [
        (*term, t) for t in fits._chosen_targets(target) for term in _chosen_terms(fits, terms)
    ]
    paths = _chosen_rows(fits, group)
    x_name, x, joined = _axis(fits)
    notes = [
        f"the first {_MOST_PANELS} of {len(panels):,} coefficients (pick with terms=, target=)"
    ]
    notes *= len(panels) > _MOST_PANELS
    if (
        group is None
        and len(paths) < len(next(iter(fits._rows.keys.values()), ()))
        and "" not in paths
    ):
        notes.append(f"the first {len(paths)} groups (pick with group=)")
    panels = panels[:_MOST_PANELS]

    figure, grid = pyplot.subplots(
        len(panels), sharex=True, squeeze=False, layout="constrained",
        figsize=(9, 1 + 1.7 * len(panels)),
    )  # fmt: skip
    for axes, (name, j, t) in zip(grid[:, 0], panels, strict=True):
        centre, error = (
            fits._by_target(own)[:, t] if j < 0 else fits._field(of_slope, *fits._shape)[:, j, t]
            for own, of_slope in (("intercept", "coef"), ("intercept_stderr", "stderr"))
        )
        for rows in paths.values():
            band = np.full((len(x[rows]), 2), np.nan)
            if fits._has_errors:
                band = fits._interval(centre[rows], error[rows], alpha, rows)
            _draw(axes, x[rows], centre[rows], band, joined=joined)
        many = len(fits.target_names) > 1
        axes.set_ylabel(plain_text(f"{fits.target_names[t]}: {name}" if many else name), **AS_TEXT)
        axes.grid(alpha=0.3)
    axes.set_xlabel(plain_text(x_name), **AS_TEXT)
    if fits._rows.kind == "groups" and not joined and len(fits) <= _MOST_TICKS:
        axes.set_xticks(
            x, [_group_name(fits, place) for place in x], rotation=45, ha="right", **AS_TEXT
        )
    if "" not in paths:
        # matplotlib would leave out a label that starts with an underscore.
        legend = figure.legend(axes.get_lines(), ["-"] * len(paths), loc="outside right upper")
        for text, label in zip(legend.get_texts(), paths, strict=True):
            text.set(text=label, **AS_TEXT)
    title = f"Coefficients{f' with {100 * (1 - alpha):.4g}% confidence bands' * fits._has_errors}"
    figure.suptitle("\n".join([title, *notes]), fontsize="medium")
    drawn: Figure = figure
    return drawn
