"""The penalties of a path, as the user gave them and as a grid."""

from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._options import Options, check_penalty
from .._types import Array

_AUTO_LENGTHS = {"ridge": 50, "lasso": 100}
# How far an automatic lasso falls. With fewer rows than columns the fit is saturated sooner.
_LASSO_SPAN, _WIDE_LASSO_SPAN = 1e-4, 1e-2

_Given = Array | Literal["auto"]


def _read(name: str, value: Any) -> _Given:
    if isinstance(value, str) and value == "auto":
        return "auto"
    if isinstance(value, str) or value is None:
        raise ValueError(f'{name} must be a number, a sequence of them or "auto", not {value!r}.')
    values = np.asarray(value, dtype=object)
    if values.ndim > 1 or values.size == 0:
        raise ValueError(
            f"{name} has shape {values.shape}, but must be one or more numbers in a row."
        )
    for one in values.flat:
        check_penalty(name, one)
    return values.astype(float)


class Grid(NamedTuple):
    ridge: _Given
    lasso: _Given

    @classmethod
    def of(cls, ridge: Any, lasso: Any) -> "Grid":
        grid = cls(_read("ridge", ridge), _read("lasso", lasso))
        if len(set(grid._lengths())) > 1:
            raise ValueError(
                "ridge has {} values and lasso has {}, but sequences pair up. Give them one "
                "length, or make one of them a number.".format(*grid._lengths())
            )
        return grid

    @property
    def has_lasso(self) -> bool:
        return isinstance(self.lasso, str) or bool(self.lasso.any())

    def _lengths(self) -> list[int]:
        return [len(given) for given in self if np.ndim(given)]

    def values(self, whole: _core.Sample, options: Options) -> tuple[Array, Array]:
        """The ridges and the lassos, of one length. Automatic ones fall."""
        automatic = [name for name in self._fields if isinstance(getattr(self, name), str)]
        count = max(self._lengths() or map(_AUTO_LENGTHS.__getitem__, automatic), default=1)
        ridge, lasso = self
        if isinstance(ridge, str):
            ridge = _falling(*whole.ridge_range(options.settings), count)
        if isinstance(lasso, str):
            # If no column can enter, any lasso gives the same fit.
            top = whole.largest_lasso(options.settings) or 1.0
            span = _LASSO_SPAN if whole.moments.rows > whole.features else _WIDE_LASSO_SPAN
            lasso = _falling(top, top * span, count)
        return np.full(count, ridge), np.full(count, lasso)


def _falling(top: float, bottom: float, count: int) -> Array:
    if not 0 < bottom <= top < np.inf:
        raise ValueError("The penalties that suit these data lie outside float64. Rescale X or y.")
    return np.geomspace(top, bottom, count)


def open_ends(penalties: dict[str, Array], best: int, all_zero: bool) -> list[str]:
    """Describes each end of the grid at which the best point lies, if there is more beyond it."""
    ends = []
    for name, values in penalties.items():
        if values.min() == values.max():
            continue
        if values[best] == values.max() and not all_zero:
            ends.append(f"the largest {name} ({values[best]:.3g})")
        elif 0 < values[best] == values.min():
            ends.append(f"the smallest {name} ({values[best]:.3g})")
    return ends
