"""What `Fit` and `Fits` share: they and their arrays are immutable."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Layout


def read_only(values: NDArray[Any]) -> NDArray[Any]:
    values.flags.writeable = False
    return values


def shaped(layout: Layout, values: Any, axis: int = -1) -> Any:
    """Makes a result read-only, and drops its axis of targets if y was a vector."""
    values = np.asarray(values)
    if layout.vector_target:
        values = values.squeeze(axis)
    return read_only(values) if values.ndim else float(values)


class Immutable:
    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable: {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable: {name} cannot be deleted.")
