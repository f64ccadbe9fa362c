"""Some rows of a fit: their numbers, and the labels that go with them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._types import Missing
from .absorbed import read_factors
from .inputs import Data, check_aligned
from .labels import Labels, lacking_rows, read_labels


class Batch(NamedTuple):
    data: Data  # in which a row that lacks a label has a missing value
    first_row: int = 0  # in the whole source, or 0 where that is not known
    clusters: Sequence[Labels] = ()
    times: Labels | None = None
    absorbed: Sequence[Labels] = ()

    @classmethod
    def of(
        cls,
        data: Data,
        missing: Missing,
        first_row: int = 0,
        *,
        cluster: Any = None,
        times: Any = None,
        absorb: Any = None,
        folds: Any = None,
    ) -> "Batch":
        """Reads the columns of labels, in any form that `fit` takes."""
        if cluster is times is absorb is folds is None:
            return cls(data, first_row)

        def columns(value: Any, argument: str, most: int) -> list[Labels]:
            if value is None:
                return []
            found = read_labels(value, argument, first_row, missing)
            if not 1 <= len(found) <= most:
                allowed = "one or two" if most == 2 else "one"
                raise ValueError(
                    f"{argument} has {len(found)} columns of labels, but may have {allowed}."
                )
            for labels in found:
                check_aligned({**data.named(), argument: labels})
            return found

        clusters = columns(cluster, "cluster", 2) or columns(folds, "folds", 1)
        periods = columns(times, "times", 1)
        factors = [] if absorb is None else read_factors(absorb, data, missing, first_row)
        data = data.without(lacking_rows([*clusters, *periods, *factors]))
        return cls(data, first_row, clusters, periods[0] if periods else None, factors)
