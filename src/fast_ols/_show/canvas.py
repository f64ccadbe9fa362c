"""What all plots share: their axes, colours and labels."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import require
from .report import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LINE_COLOUR = "#d1495b"
GUIDE_COLOUR = "#8a8a8a"
_LONGEST_LABEL = 40


def plain_text(name: str) -> str:
    """A user's name, short enough for an axis. Draw it with AS_TEXT."""
    text = printable(name)
    # The end of a column's name holds its level.
    half = (_LONGEST_LABEL - 3) // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}...{text[-half:]}"


def given_axes(ax: Any) -> "list[Axes] | None":
    """The user's one Axes or several, in a flat list."""
    kind = require("matplotlib.axes", "plot").Axes
    if ax is None:
        return None
    found = list(np.array(ax, object).flat)
    if not found or not all(isinstance(one, kind) for one in found):
        raise TypeError(f"ax must be a matplotlib Axes, or several, not {type(ax).__name__}.")
    return found


def new_axes(rows: int, columns: int, width: float, height: float) -> "list[Axes]":
    """In a new pyplot figure. The size is that of each, in inches."""
    pyplot = require("matplotlib.pyplot", "plot")
    figure = pyplot.figure(figsize=(width * columns, height * rows), layout="constrained")
    return list(figure.subplots(rows, columns, squeeze=False).flat)


def figure_of(axes: "Axes") -> "Figure":
    # axes.figure may be a subfigure. Its own .figure is the whole figure in either case.
    return axes.figure.figure


def label(axes: "Axes", title: str, x: str, y: str) -> None:
    if title:
        axes.set_title(title)
    axes.set_xlabel(plain_text(x), **AS_TEXT)
    axes.set_ylabel(plain_text(y), **AS_TEXT)
    axes.spines[["top", "right"]].set_visible(False)
