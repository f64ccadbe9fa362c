"""Which new rows the data determine, as cpp/core/inference/estimable.hpp decides."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.inputs import Data
from .._errors import RankWarning, counted, warn
from .._types import Array
from .estimate import Estimate

# A cache, since finding a solution's dependences takes as long as its standard errors.
_DEPENDENCES: "WeakKeyDictionary[_core.Solution, Any]" = WeakKeyDictionary()


def with_dependence(estimate: Estimate, data: Data) -> Estimate:
    """Finds the dependences now: a fit of more columns than rows needs the rows for that."""
    if estimate.options.penalised:
        return estimate
    found = _core.find_dependence_in_rows(
        estimate.solution, *data.blocks, estimate.options.settings
    )
    return estimate._replace(dependence=found)


def undetermined_rows(
    estimate: Estimate, data: Data, offsets: Array | None = None
) -> NDArray[np.bool_] | None:
    """Marks the rows whose prediction the data do not determine. None if there are none.

    `offsets` are those of the rows' absorbed levels.
    """
    solution, settings = estimate.solution, estimate.options.settings
    dependence = estimate.dependence
    if dependence is None and solution.rank < solution.features and not solution.absorbed:
        if solution not in _DEPENDENCES:
            _DEPENDENCES[solution] = _core.find_dependence(solution, settings)
        dependence = _DEPENDENCES[solution]
    if dependence is None:
        return None
    added = np.empty(0) if offsets is None else offsets
    marks = _core.undetermined_rows(solution, dependence, data.x.blocks, added, settings)
    return marks if marks.any() else None


def warn_of_rows(marks: NDArray[np.bool_], first_row: int, what: str) -> None:
    count = int(np.count_nonzero(marks))
    warn(
        f"The data do not determine {counted(count, 'row')} (first: row "
        f"{first_row + int(marks.argmax())}), whose {what} is NaN. Such a row breaks a dependence "
        "among the fit's columns or effects, as a combination of levels that had no rows does.",
        RankWarning,
    )
