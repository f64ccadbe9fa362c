"""Where many fits lie along a plot's horizontal axis, and the curves to draw through them."""

from typing import Any, NamedTuple

import numpy as np

from .._data.keys import count_groups, find_groups
from .._data.labels import read_labels
from .._data.times import period_starts
from .._stats.many_estimates import ManyEstimates
from .._types import Array

MOST_PATHS = 6
QUANTILES = (0.5, 0.25, 0.75, 0.05, 0.95)
# Longer paths are drawn as the extremes of this many stretches, which looks the same.
_STRETCHES = 2000
# The quantiles across a panel's groups are taken at no more times than this.
_MOST_SECTIONS = 500
# A line breaks at a step of more than this many times the median. A long weekend is shorter.
_GAP_STEPS = 6
# This lower multiple applies if _EVEN_SHARE of the steps are within it, as for monthly data.
_EVEN_GAP_STEPS = 1.5
_EVEN_SHARE = 0.9
# A step shorter than this share of the axis never breaks the line: it would be too small to see.
_GAP_SHARE = 0.01
# The vertical axis is scaled to the windows that have at least this share of the median residual
# degrees of freedom, and at least this many (or the median, if that is less).
_SETTLED_SHARE = 0.1
_SETTLED_FREEDOM = 8


class Axis(NamedTuple):
    name: str
    places: Any  # of each fit
    is_sequence: bool  # whether neighbours are related, and so joined by a line


def _as_sequence(labels: Any) -> Any:
    """Dates or numbers that matplotlib can place, or None."""
    if labels.dtype.kind in "Miuf":
        return labels
    if labels.dtype.kind == "m":
        return labels.astype(np.int64)
    if type(labels[0]).__name__ == "Period":
        return period_starts(labels)
    return np.array(labels, "M8[us]") if _is_plain_date(labels[0]) else None


def _is_plain_date(label: Any) -> bool:
    return hasattr(label, "isocalendar") and getattr(label, "tzinfo", None) is None


def _dates_in(index: Any) -> Any:
    """Of a pandas index, or of the one level of it that holds dates. None if there are none."""
    for level in range(getattr(index, "nlevels", 0)):
        values = index.get_level_values(level)
        if str(values.dtype).startswith("period"):
            return period_starts(values)
        if values.dtype.kind == "M" and hasattr(values, "tz_localize"):
            return values.tz_localize(None).to_numpy()
    return None


def _places_in_group(groups: Any) -> Any:
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def find_axis(fits: ManyEstimates) -> Axis:
    rows = fits.rows
    if rows.kind == "batch":
        return Axis("problem", np.arange(len(fits)), False)
    if rows.kind == "rolling":
        times = _as_sequence(rows.times.values) if rows.times else _dates_in(rows.row_labels)
        if times is not None:
            return Axis("time", times, True)
        if rows.places is not None:
            return Axis("row in its group", _places_in_group(rows.places), True)
        return Axis("row", np.arange(len(fits)), True)
    if len(rows.keys) == 1:
        ((name, column),) = rows.keys.items()
        if (places := _as_sequence(column.values)) is not None:
            return Axis(name, places, True)
    return Axis(", ".join(rows.keys), np.arange(len(fits)), False)


def chosen_paths(fits: ManyEstimates, group: Any) -> dict[int | None, Any] | None:
    """The fits on each path, under its group's place. None for a panel of too many groups."""
    places, keys = fits.rows.places, fits.rows.keys
    if places is None:
        if group is not None:
            raise ValueError("group= picks one entity of fit_rolling(groups=...).")
        return {None: slice(None)}
    if group is None and count_groups(keys) > MOST_PATHS:
        return None
    chosen = list(range(count_groups(keys))) if group is None else []
    for one in [] if group is None else group if isinstance(group, list) else [group]:
        labels: Any = one if isinstance(one, tuple | np.void) else (one,)
        (place,) = find_groups(keys, [read_labels([label], "group")[0] for label in labels])
        if place < 0:
            raise ValueError(f"There is no group {one!r}.")
        chosen.append(int(place))
    return {place: np.flatnonzero(places == place) for place in chosen}


def settled_fits(fits: ManyEstimates) -> Any:
    """Marks all but the windows with so few rows that they would flatten the rest."""
    freedom = fits.df_resid
    if fits.rows.kind != "rolling" or not freedom.any():
        return np.ones(len(fits), bool)
    usual = np.median(freedom[freedom > 0])
    return freedom >= max(_SETTLED_SHARE * usual, min(_SETTLED_FREEDOM, usual))


def broken_at_gaps(x: Any, curves: Array) -> tuple[Any, Array]:
    """Puts NaN in the curves, which are columns, wherever x takes an unusually long step."""
    placed = ~np.isnan(x)
    x, curves = x[placed], curves[placed]
    steps = np.diff(x).astype(float)
    if not (steps > 0).any():
        return x, curves
    usual = np.median(steps[steps > 0])
    is_even = np.mean(steps[steps > 0] <= _EVEN_GAP_STEPS * usual) >= _EVEN_SHARE
    longest = max((_EVEN_GAP_STEPS if is_even else _GAP_STEPS) * usual, _GAP_SHARE * steps.sum())
    gaps = np.flatnonzero(steps > longest) + 1
    return np.insert(x, gaps, x[gaps]), np.insert(curves, gaps, np.nan, axis=0)


def thinned(x: Any, curves: Array) -> tuple[Any, Array]:
    """The columns are a centre and the two ends of its band. Long runs of NaN stay."""
    if len(x) <= 2 * _STRETCHES:
        return x, curves
    starts = np.linspace(0, len(x), _STRETCHES, endpoint=False).astype(np.intp)
    least, greatest = np.fmin.reduceat(curves, starts), np.fmax.reduceat(curves, starts)
    centre = np.column_stack([least[:, 0], greatest[:, 0]]).ravel()
    band = np.column_stack([least[:, 1], greatest[:, 2]]).repeat(2, axis=0)
    return x[starts].repeat(2), np.column_stack([centre, band])


def across_groups(x: Any, values: Array) -> tuple[Any, Array]:
    """The `QUANTILES` of the values at each time, or in each of equally many times."""
    known = np.isfinite(values) & ~np.isnan(x)
    x, values = x[known], values[known]
    times = np.unique(x)
    starts = times[:: max(1, -(-len(times) // _MOST_SECTIONS))]
    section = np.searchsorted(starts, x, side="right") - 1
    order = np.argsort(section, kind="stable")
    parts = np.split(values[order], np.searchsorted(section[order], np.arange(1, len(starts))))
    quantiles = [np.quantile(part, QUANTILES) for part in parts if len(part)]
    return starts, np.reshape(quantiles, (len(starts), len(QUANTILES)))
