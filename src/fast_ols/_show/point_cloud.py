"""Draws any number of points: each as a dot if they are few, and otherwise by their density."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINT_COLOUR = "#2b6a99"

# Beyond this many, dots merge into a blot.
_MOST_DOTS = 3000
# Cells along each side: about two pixels each.
_CELLS = 160
# Rows binned at a time, so that the temporaries stay in cache.
_BLOCK = 1 << 16
# A cell is drawn as a dot too if it has at most this many occupied neighbours, out of eight.
_FEW_NEIGHBOURS = 3


def draw_cloud(axes: "Axes", x: Array, y: Array) -> None:
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    if len(x) <= _MOST_DOTS:
        size, opacity = (22, 0.8) if len(x) <= 300 else (9, 0.55)
        axes.scatter(x, y, s=size, color=POINT_COLOUR, alpha=opacity, linewidths=0)
        return
    x_range, y_range = _range(x), _range(y)
    counts = _count(x, y, x_range, y_range)
    colours = LinearSegmentedColormap.from_list("rows", ["#8fb8d8", POINT_COLOUR, "#0a1f33"])
    style: dict[str, Any] = {"cmap": colours, "norm": LogNorm(1, max(counts.max(), 10))}
    image = axes.imshow(
        np.ma.masked_equal(counts, 0),
        origin="lower",
        extent=(*x_range, *y_range),
        aspect="auto",
        interpolation="nearest",
        **style,
    )
    # A cell on its own is too small to see, and those are the ones that people look for.
    rows, columns = np.nonzero((counts > 0) & (_neighbours(counts > 0) <= _FEW_NEIGHBOURS))
    order = np.argsort(counts[rows, columns])
    rows, columns = rows[order], columns[order]
    centres = _centres(x_range)[columns], _centres(y_range)[rows]
    axes.scatter(*centres, c=counts[rows, columns], s=9, lw=0.4, edgecolors=POINT_COLOUR, **style)
    axes.use_sticky_edges = False
    axes.autoscale()
    bar = axes.figure.colorbar(image, ax=axes, aspect=25, shrink=0.6, pad=0.02, format="{x:,.0f}")
    bar.minorticks_off()
    bar.ax.set_title("Rows", fontsize="small", loc="left")
    bar.ax.tick_params(labelsize="small")


def _range(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if high - low > 1e-12 * max(abs(low), abs(high)):
        return low, high
    margin = 0.05 * abs(low) or 0.05
    return low - margin, high + margin


def _centres(span: tuple[float, float]) -> Array:
    return span[0] + (np.arange(_CELLS) + 0.5) * (span[1] - span[0]) / _CELLS


def _count(x: Array, y: Array, x_range: tuple[float, float], y_range: tuple[float, float]) -> Any:
    """The points in each cell, with a row for each y. np.histogram2d takes many times as long."""

    def cells(values: Array, span: tuple[float, float]) -> Any:
        scaled = values - span[0]
        # Just short of the number of cells, so that the largest value falls in the last one.
        scaled *= _CELLS * (1 - 1e-9) / (span[1] - span[0])
        return scaled.astype(np.int32)

    counts = np.zeros(_CELLS * _CELLS, np.int64)
    for first in range(0, len(x), _BLOCK):
        block = slice(first, first + _BLOCK)
        places = cells(y[block], y_range) * _CELLS + cells(x[block], x_range)
        counts += np.bincount(places, minlength=len(counts))
    return counts.reshape(_CELLS, _CELLS)


def _neighbours(occupied: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(occupied, 1), (3, 3))
    return windows.sum(axis=(2, 3)) - occupied
