"""`Path.plot`: the slopes and the held-out error against the penalty."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._errors import require
from .._types import Array
from .canvas import AS_TEXT, plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# As many as the default colours. The other slopes are grey.
_MOST_NAMED = 10


def plot_path(
    penalties: dict[str, Array],
    coef: Array,
    names: Sequence[str],
    error: Array,
    stderr: Array,
    best: int,
) -> "Figure":
    """The horizontal axis is the first of the penalties that varies."""
    pyplot = require("matplotlib.pyplot", "plot")
    name = max(penalties, key=lambda one: (np.ptp(penalties[one]) > 0, penalties[one].any()))
    order = np.argsort(penalties[name], kind="stable")
    places = penalties[name][order]
    figure: Figure = pyplot.figure(figsize=(9, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    if places[0] > 0:
        bottom.set_xscale("log")
    elif places[-1] > 0:
        bottom.set_xscale("symlog", linthresh=places[places > 0][0])

    ranked = np.lexsort((-np.abs(coef).max(axis=0), -np.abs(coef[best])))
    named, others = ranked[:_MOST_NAMED], ranked[_MOST_NAMED:]
    others = others[coef[:, others].any(axis=0)]
    marker = "o" if len(places) == 1 else ""
    if len(others):
        top.plot(places, coef[order][:, others], color="0.8", linewidth=0.7, marker=marker)
    lines = top.plot(places, coef[order][:, named], marker=marker)
    labels = [plain_text(names[j]) for j in named]
    legend = top.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
    top.set_ylabel("Coefficient")

    bottom.fill_between(places, (error - stderr)[order], (error + stderr)[order], alpha=0.25)
    bottom.plot(places, error[order], marker=".")
    bottom.set(xlabel=name, ylabel="Held-out mean square\n± one standard error")
    for axes in (top, bottom):
        axes.axvline(penalties[name][best], color="0.3", linestyle="--", linewidth=1)
    top.set_title(f"The error is least at {name} = {penalties[name][best]:.4g}")
    return figure
