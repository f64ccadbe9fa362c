from typing import Any, TypeAlias

from .._types import Array, Codes
from .fit import Settings

# "records", "findings", and where they apply "forecast", "freedoms" and "predictors".
_Arrays: TypeAlias = dict[str, Any]

FINDINGS: dict[str, int]

class UnsortedTimes(ValueError): ...

def fit_groups(
    x: Any, y: Any, weights: Any, settings: Settings, levels: Any, codes: Codes, places: Codes, /
) -> _Arrays: ...
def fit_batch(x: Any, y: Any, weights: Any, settings: Settings, count: int, /) -> _Arrays: ...
def fit_rolling(
    x: Any,
    y: Any,
    weights: Any,
    settings: Settings,
    levels: Any,
    codes: Codes | None,
    groups: int,
    rule: Any,
    min_obs: float | None,
    /,
) -> _Arrays: ...
def predict_each(
    records: Array,
    predictors: Array | None,
    targets: int,
    x: Any,
    y: Any,
    places: Codes,
    settings: Settings,
    /,
) -> Array: ...
def mean_of_fits(paths: Array, lags: int, settings: Settings, /) -> tuple[Array, Any, Array]: ...
def recode(codes: Any, new_codes: Codes, /) -> Codes: ...
def record_fields(features: int, targets: int, /) -> dict[str, int]: ...
