from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._types import Array
from .fit import Settings, Solution

class OtherRows(ValueError): ...

def influence(
    solution: Solution, x: Any, y: Any, weights: Any, target: int, settings: Settings, /
) -> tuple[Array, int]: ...
def test_residuals(
    solution: Solution, x: Any, y: Any, weights: Any, target: int, lags: int, settings: Settings, /
) -> Array: ...
def nearly_dependent(solution: Solution, settings: Settings, /) -> NDArray[np.int64]: ...
def on_independent_columns(solution: Solution, settings: Settings, /) -> Solution: ...
