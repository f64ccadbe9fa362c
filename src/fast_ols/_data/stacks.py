"""Reads the arguments of `fit_batch`: stacks of problems of one shape."""

from typing import Any

from . import frames
from .inputs import Columns, Data, check_shapes, to_numbers, to_piece


def read_stacks(
    X: Any, y: Any, weights: Any = None, *, with_target: bool = True
) -> tuple[Data, tuple[int, int]]:
    """Reads a stack of problems as one problem after another. Also returns (batch, n)."""
    _check_frames(X, "X")
    _check_frames(y, "y")
    x = to_numbers(X, "X")
    if x.ndim != 3:
        raise ValueError(
            f"X has shape {x.shape}, but must have shape (batch, n, p). For one predictor, pass "
            "X[..., None]. For problems of different sizes, use fit_groups."
        )
    shape: tuple[int, int] = x.shape[:2]
    if x.size == 0:
        raise ValueError(f"X is empty: its shape is {x.shape}.")

    def stacked(value: Any, argument: str) -> Columns:
        array = to_numbers(value, argument)
        if array.shape[:2] != shape or array.ndim > 3:
            raise ValueError(f"{argument} has shape {array.shape}, but X needs it to be {shape}.")
        layers = array[..., None] if array.ndim == 2 else array
        return Columns(to_piece(layers), shape[0] * shape[1], layers.shape[2], array.ndim == 2)

    data = Data(
        stacked(x, "X"),
        stacked(y, "y") if with_target else None,
        None if weights is None else stacked(weights, "weights"),
    )
    check_shapes(data)
    return data, shape


def _check_frames(value: Any, argument: str) -> None:
    """Refuses a list of frames whose columns differ, since numpy would stack them by position."""
    is_list = isinstance(value, list | tuple) and len(value) > 0
    if not (is_list and frames.is_frame(value[0])):
        return
    if len({tuple(frames.wrap(frame, argument).columns) for frame in value}) > 1:
        raise ValueError(
            f"The frames in {argument} differ in their columns. Put them in one order."
        )
