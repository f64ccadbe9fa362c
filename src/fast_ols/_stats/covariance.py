"""A robust covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Array


@dataclass(frozen=True)
class Covariance:
    """A covariance for each target, in the core's scale. Those of separate rows add up."""

    meat: Array  # (k, rank, rank), in the fit's orthonormal basis
    covariance: Array  # (k, 1 + p, 1 + p)
    clusters: tuple[int, ...] = ()

    @classmethod
    def of(cls, pairs: Sequence[tuple[Array, Array]]) -> "Covariance":
        return cls(np.stack([pair[0] for pair in pairs]), np.stack([pair[1] for pair in pairs]))

    @property
    def variances(self) -> Array:
        return np.diagonal(self.covariance, axis1=1, axis2=2)

    def __add__(self, other: "Covariance") -> "Covariance":
        return Covariance(self.meat + other.meat, self.covariance + other.covariance)

    def __mul__(self, factor: float) -> "Covariance":
        return Covariance(self.meat * factor, self.covariance * factor)

    def state(self) -> dict[str, Any]:
        return dict(vars(self))
