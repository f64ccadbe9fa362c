"""What `Fit` and `Fits` share: they are immutable, name their columns and check new rows."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._data.inputs import Data, Layout, check_shapes, check_width, read, read_columns
from .._errors import listed
from .._lazy import lazy
from .._options import Options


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


class Result(Immutable):
    _options: Options
    _layout: Layout

    @property
    def _widths(self) -> tuple[int, int]:
        """The numbers of features and of targets."""
        raise NotImplementedError

    def _shaped(self, values: Any, axis: int = -1) -> Any:
        """Makes a result read-only, and drops its axis of targets if y was a vector."""
        values = np.asarray(values)
        if self._layout.vector_target:
            values = values.squeeze(axis)
        return read_only(values) if values.ndim else float(values)

    @lazy
    def names(self) -> tuple[str, ...]:
        """The name of each slope: a frame's own, or x0, x1 and so on."""
        return self._layout.feature_names(self._widths[0])

    @lazy
    def target_names(self) -> tuple[str, ...]:
        """The name of each target: a frame's own, or y, or y0, y1 and so on."""
        if self._layout.target_names:
            return self._layout.target_names
        if self._layout.vector_target:
            return ("y",)
        return tuple(f"y{t}" for t in range(self._widths[1]))

    def _chosen_targets(self, target: str | int | None) -> range:
        """The places of all targets, or of the one with this name or number."""
        names = self.target_names
        places = range(len(names))
        if target is None:
            return places
        if target in names:
            target = names.index(target)
        if not isinstance(target, int | np.integer) or target not in places:
            raise ValueError(
                f"target must be one of {listed(names)}, or a number from 0 to {places[-1]}, "
                f"not {target!r}."
            )
        return places[target : target + 1]

    def _refuse_ridge(self) -> None:
        if self._options.ridge:
            raise ValueError(
                "A ridge fit has no standard errors, tests or intervals: its coefficients are "
                "biased. Fit with ridge=0 for those."
            )

    def _read(self, X: Any, y: Any = None, *, with_target: bool = False) -> Data:
        if with_target:
            data = read(X, y, layout=self._layout, allow_empty=True)
        else:
            data = Data(read_columns(X, "X", self._layout.names))
            check_shapes(data, allow_empty=True)
        self._check_widths(data)
        return data

    def _check_widths(self, data: Data) -> None:
        features, targets = self._widths
        check_width(data.x, "X", features)
        if data.y is not None:
            check_width(data.y, "y", targets)
