from collections.abc import Sequence
from typing import Any

from .._types import Array, Codes
from .fit import Moments, Settings, Solution

class Sample:
    moments: Moments
    features: int
    weight: float
    def __init__(self, moments: Moments, /) -> None: ...
    def target_variances(self) -> list[float]: ...
    def largest_lasso(self, settings: Settings, /) -> float: ...
    def ridge_range(self, settings: Settings, /) -> tuple[float, float]: ...
    def solve(self, settings: Settings, /) -> Solution: ...

def is_wide(x: Any, y: Any, weights: Any, has_lasso: bool, /) -> bool: ...
def sample_of(
    x: Any, y: Any, weights: Any, rows: Any, keep_rows: bool, settings: Settings, /
) -> Sample: ...
def fold_samples(
    x: Any,
    y: Any,
    weights: Any,
    count: int,
    first_position: int,
    codes: Codes | None,
    keep_rows: bool,
    settings: Settings,
    /,
) -> list[Sample]: ...
def training_samples(folds: Sequence[Sample], settings: Settings, /) -> list[Sample]: ...
def fit_and_test(
    samples: Sequence[Sample],
    tests: Sequence[Sample],
    ridge: Array,
    lasso: Array,
    settings: Settings,
    /,
) -> tuple[Array, Array]: ...
def leave_one_out(
    x: Any,
    y: Any,
    weights: Any,
    sample: Sample,
    ridges: Sequence[float],
    keep_each: bool,
    settings: Settings,
    /,
) -> tuple[Array, Array]: ...
