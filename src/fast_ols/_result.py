"""`Fit`, the result of one regression."""

from typing import TYPE_CHECKING, Self

import numpy as np

from ._estimate import Design
from ._inference import Inference

if TYPE_CHECKING:
    from ._robust import Spread


class Fit(Inference):
    """A fitted model. It is immutable and picklable, and holds no reference to the data.

    Whatever costs time is computed on first use.
    """

    def _with(self, *, spread: "Spread | None" = None, design: Design | None = None) -> Self:
        """A copy with a robust covariance, or with a way to build the columns of new data."""
        result = type(self)(self._solution, self._options, self._layout)
        vars(result).update(_spread=spread or self._spread, _design=design or self._design)
        if "_basis" in vars(self):
            vars(result)["_basis"] = self._basis
        return result

    def __repr__(self) -> str:
        def shown(values: object) -> str:
            text = np.array2string(
                np.asarray(values), separator=", ", threshold=12, formatter={"all": "{:.6g}".format}
            )
            return " ".join(text.split())

        return (
            f"Fit(coef={shown(self.coef)}, intercept={shown(self.intercept)}, "
            f"r2={shown(self.r2)}, n_obs={self.n_obs}, rank={self.rank})"
        )
