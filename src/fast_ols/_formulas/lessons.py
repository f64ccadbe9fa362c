"""What a transform needs of a stream's rows in order to learn, as parts that can be merged."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from . import stateful
from .formulaic_internals import Transform, unwrap


class Lesson(NamedTuple):
    """A mergeable summary of some rows, from which one transform learns its state.

    For center and scale it holds only moments. For others, such as a spline, it holds every value.
    """

    transform: Transform
    rows: int
    values: list[Any] | None = None
    mean: Any = 0.0
    squares: Any = 0.0  # around the mean

    @classmethod
    def of(cls, transform: Transform, data: Any, used: Any) -> "Lesson":
        used = used & (stateful.flaws_of(data) == 0)
        data, _ = unwrap(stateful.take(data, used))
        if not transform.needs_only_moments or isinstance(data, Mapping):
            # The batch's index would take as much memory again.
            return cls(transform, int(used.sum()), [stateful.each(_bare, data)])
        if not len(data := np.asarray(data, float)):
            return cls(transform, 0)
        mean = data.mean(axis=0)
        return cls(transform, len(data), None, mean, np.square(data - mean).sum(axis=0))

    def merged(self, other: "Lesson") -> "Lesson":
        rows = self.rows + other.rows
        if self.values is not None:
            return self._replace(rows=rows, values=self.values + (other.values or []))
        share, step = other.rows / max(rows, 1), other.mean - self.mean
        squares = self.squares + other.squares + step**2 * self.rows * share
        return Lesson(self.transform, rows, None, self.mean + share * step, squares)

    def state(self) -> stateful.State:
        if not self.rows:
            raise ValueError("every row has a missing value or a zero weight")
        if self.values is None:
            return self.transform.state_from_moments(self.rows, self.mean, self.squares)
        state: stateful.State = {}
        self.transform(_joined(self.values), state)
        return state


def _bare(part: Any) -> Any:
    return part.reset_index(drop=True) if isinstance(part, pd.Series | pd.DataFrame) else part


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Mapping):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    if isinstance(parts[0], pd.Series | pd.DataFrame):
        return pd.concat(parts, ignore_index=True)
    return np.concatenate(parts)
