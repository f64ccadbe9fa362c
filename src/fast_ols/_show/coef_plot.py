"""`Fit.plot_coef`: estimates with their intervals, in a list or along a category's levels."""

import datetime
import math
import numbers
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._formulas.design import Levels
from .._stats.dependent_tests import Testers
from .._stats.hypotheses import Coefficient, coefficients, contrast
from .._stats.statistics import Statistics
from .._stats.terms import Terms, spelled_out
from .canvas import AS_TEXT, GUIDE_COLOUR, figure_of, given_axes, label, new_axes, plain_text
from .wording import MOST_COLUMNS_OF_A_TERM

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LISTED = 200
_MOST_TICKS = 25
# Names of levels are turned if they have more characters than this for each inch of the axis.
_CHARACTERS_AN_INCH = 10
_BARS: dict[str, Any] = {"fmt": "o", "markersize": 5, "elinewidth": 1.4, "capsize": 0}


def plot_coef(
    fit: Statistics, terms: Terms, chosen: Any, alpha: float, target: Any, ax: Any
) -> "Figure":
    given = given_axes(ax)
    if given and len(given) > 1:
        raise ValueError(f"plot_coef draws in one Axes, but ax has {len(given)}.")
    targets = fit.estimate.layout.chosen_targets(fit.estimate.solution.targets, target)
    if len(targets) > 1:
        raise ValueError(f"The fit has {len(targets):,} targets. Pick one with target=.")
    values = _reaches(coefficients(fit, slice(None), alpha), targets[0])
    if not fit.estimate.options.penalised and fit.has_errors:
        values[:, ~fit.determined] = np.nan
    if chosen is None:
        every = list(terms.of_slopes.values())
        found = [t for t in every if len(t.parameters) <= MOST_COLUMNS_OF_A_TERM] or every
    else:
        found = [terms.find(name) for name in ([chosen] if np.ndim(chosen) == 0 else chosen)]
    levels = terms.levels(found[0]) if len(found) == 1 else None
    if levels:
        if against_base := _against_base(fit, terms, levels, alpha):
            levels, differences = against_base
            values[:, _places(levels)] = _reaches(differences, targets[0])
        (axes,) = given or new_axes(1, 1, 7, 4.2)
        _draw_levels(axes, levels, values)
        label(axes, "", spelled_out(levels.factor)[0].variable, _caption(values, alpha))
        return figure_of(axes)
    places = list(dict.fromkeys(place for term in found for place in term.parameters))
    if not 0 < len(places) <= _MOST_LISTED:
        raise ValueError(
            f"plot_coef lists 1 to {_MOST_LISTED} columns, not {len(places):,}. Name the terms."
        )
    (axes,) = given or new_axes(1, 1, 7, 1.2 + 0.3 * len(places))
    names = [
        terms.parameter_names[p] + " (not determined)" * math.isnan(values[0, p]) for p in places
    ]
    _draw_list(axes, names, values[:, places])
    label(axes, "", _caption(values, alpha), "")
    return figure_of(axes)


def _reaches(estimates: Coefficient, target: int) -> Any:
    """Each point, and how far its interval reaches down and up."""
    coef, *_, low, high = (np.asarray(part)[:, target] for part in estimates)
    return np.array([coef, coef - low, high - coef])


def _caption(values: Any, alpha: float) -> str:
    has_intervals = np.isfinite(values[1]).any()
    return "Estimate" + f" and {100 - 100 * alpha:.10g}% interval" * bool(has_intervals)


def _places(levels: Levels) -> list[int]:
    return [1 + column for column in levels.columns if column is not None]


def _against_base(
    fit: Statistics, terms: Terms, levels: Levels, alpha: float
) -> tuple[Levels, Coefficient] | None:
    """Each level's difference from the base, if the data determine only those.

    So it is for C(year):treated beside effects of firms, where every year has a column.
    """
    places = _places(levels)
    if None in levels.columns or len(places) < 2 or fit.determined[places].all():
        return None
    if fit.estimate.options.penalised or not fit.has_errors:
        return None
    named = re.search(r"[Tt]reatment\((?:\w+=)?(.*)\)", spelled_out(levels.factor)[0].coding)
    spellings = [(repr(level), f"{level}".removesuffix(".0")) for level in levels.levels]
    base = next((at for at, own in enumerate(spellings) if named and named[1] in own), 0)
    rows = np.zeros((len(places), len(fit.parameters)))
    rows[np.arange(len(places)), places] = 1
    rows = np.delete(rows - rows[base], base, axis=0)
    if Testers(fit).of_combinations(rows) is None:
        return None
    columns = (*levels.columns[:base], None, *levels.columns[base + 1 :])
    rebased = levels._replace(columns=columns, base=levels.levels[base])
    return rebased, contrast(fit, terms, rows[:, 1:], alpha)


def _draw_list(axes: "Axes", names: Sequence[str], values: Any) -> None:
    rows = np.arange(len(names))
    axes.errorbar(values[0], rows, xerr=values[1:], **_BARS)
    axes.axvline(0, color=GUIDE_COLOUR, linewidth=0.8, zorder=0)
    axes.set_yticks(rows, [plain_text(name) for name in names], **AS_TEXT)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _draw_levels(axes: "Axes", levels: Levels, values: Any) -> None:
    """The base level is an open circle at zero: the others are measured against it."""
    at: Any = np.arange(len(levels.levels))
    if all(isinstance(v, numbers.Real) and not isinstance(v, bool) for v in levels.levels):
        at = np.array(levels.levels, float)
        axes.locator_params(axis="x", integer=bool(np.all(at % 1 == 0)), nbins="auto")
    elif all(isinstance(v, datetime.date) for v in levels.levels):
        at = np.array(levels.levels, object)
    else:
        ticks = at[:: -(-len(at) // _MOST_TICKS)]
        names = [plain_text(str(levels.levels[tick])) for tick in ticks]
        inches = axes.bbox.width / figure_of(axes).dpi
        is_crowded = len(names) * max(map(len, names)) > _CHARACTERS_AN_INCH * inches
        turn: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axes.set_xticks(ticks, names, **AS_TEXT, **turn)
    is_base = np.array([column is None for column in levels.columns])
    shown = values[:, _places(levels)]
    points = axes.errorbar(at[~is_base], shown[0], yerr=shown[1:], **_BARS).lines[0]
    axes.axhline(0, color=GUIDE_COLOUR, linewidth=0.8, zorder=0)
    for base in at[is_base]:
        axes.plot([base], [0], "o", color=points.get_color(), markerfacecolor="white", markersize=6)
        axes.annotate(
            "base", (base, 0), (0, 7), textcoords="offset points", ha="center", fontsize="small"
        )
