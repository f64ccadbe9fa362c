"""What can still be tested in a fit with dependent columns."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._lazy import lazy
from .._types import Array
from .estimate import Status
from .statistics import Statistics
from .terms import Term


class Testers:
    """Chooses the fit in which to make a test.

    A test that is the same for every solution is made in the fit without the dependent columns.
    """

    def __init__(self, fit: Statistics) -> None:
        self._fit, self._status = fit, fit.estimate.solution.status()
        self._dependent = 1 + np.flatnonzero(self._status == Status.DEPENDENT)

    @lazy
    def _reduced(self) -> Statistics:
        estimate = self._fit.estimate
        solution = _core.on_independent_columns(estimate.solution, estimate.options.settings)
        return Statistics(estimate._replace(solution=solution))

    def independent(self, term: Term) -> list[int]:
        """The term's parameters, but for those of columns that add nothing to earlier ones."""
        return [p for p in term.parameters if p == 0 or self._status[p - 1] <= Status.UNDETERMINED]

    def of_terms(self, terms: Sequence[Term]) -> Statistics | None:
        """The fit in which their independent columns test these terms, if there is one.

        If they hold every dependent column, the others span all that they add to the model.
        """
        if all(self._fit.determined[self.independent(term)].all() for term in terms):
            return self._fit
        held = {place for term in terms for place in term.parameters}
        holds_all = 0 not in held and held.issuperset(self._dependent.tolist())
        return self._reduced if holds_all and self._fit.has_errors else None

    def of_combinations(self, rows: Array) -> tuple[Statistics, Array] | None:
        """The fit and the matrix that test the combinations in `rows`, or None if none can."""
        fit, estimate = self._fit, self._fit.estimate
        if not fit.has_errors or not rows[:, ~fit.determined].any():
            return fit, rows
        factors = np.ascontiguousarray(rows[:, 1:])
        if rows[:, 0].any() or not len(self._dependent):
            return None
        if not _core.are_estimable(estimate.solution, factors, estimate.options.settings):
            return None
        rows = rows.copy()
        rows[:, self._dependent] = 0
        return self._reduced, rows
