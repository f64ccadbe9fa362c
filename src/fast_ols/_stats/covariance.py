"""The record of a robust covariance."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array


class Covariance(NamedTuple):
    """Its arrays are those of `Sandwich` in cpp/core/inference/sandwich.hpp, with targets first."""

    meat: Array  # (k, rank, rank)
    meat_remainders: Array | None
    rounding: Array  # (k, rank)
    variances: Array  # (k, 1 + p), and NaN where one is zero by construction
    lone_rows: Array  # (m, rank)
    shows_rounding: bool = False  # whether the fit and the pass must be repeated with more care
    divides_by_room: bool = False  # for HC2 and HC3; a row's "room" is 1 - leverage
    is_clustered: bool = False  # by clusters or by times
    row_meat: Array | None = None
    clusters: tuple[int, ...] = ()
    cluster_names: tuple[str | None, ...] = ()
    periods: int = 0  # the number of distinct times, if any repeats
    label: str | None = None  # of a covariance that was given, and not found from scores
    freedoms: Array | None = None  # its degrees of freedom: (1 + p, k)

    @classmethod
    def given(cls, meat: Array, variances: Array, **fields: Any) -> "Covariance":
        """From float64 matrices."""
        meat, rank = np.ascontiguousarray(meat), meat.shape[1]
        sizes = np.abs(np.diagonal(meat, axis1=1, axis2=2))
        rounding = np.ascontiguousarray(np.sqrt(sizes * _core.STORED_UNITS[8]))
        return cls(
            meat, None, rounding, np.array(variances, order="C"), np.empty((0, rank)), **fields
        )

    def state(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Covariance":
        if "variances" in state:
            # Some ways of pickling do not keep an array's order.
            ordered = (
                np.ascontiguousarray(v) if isinstance(v, np.ndarray) else v for v in state.values()
            )
            return cls(**dict(zip(state, ordered, strict=True)))  # type: ignore[arg-type]
        clusters = state["clusters"]  # of format version 1
        variances = np.diagonal(state["covariance"], axis1=1, axis2=2)
        names = (None,) * len(clusters)
        return cls.given(
            state["meat"],
            variances,
            is_clustered=bool(clusters),
            clusters=clusters,
            cluster_names=names,
        )
