from typing import Any, TypeAlias

from .._types import Array, Codes
from .fit import Settings

# A record for each fit, and whether there is nothing to say about any of them.
_Outcome: TypeAlias = tuple[Array, bool]

class UnsortedTimes(ValueError): ...

def fit_groups(
    x: Any, y: Any, weights: Any, settings: Settings, codes: Codes, places: Codes, /
) -> _Outcome: ...
def fit_batch(x: Any, y: Any, weights: Any, settings: Settings, count: int, /) -> _Outcome: ...
def fit_rolling(
    x: Any,
    y: Any,
    weights: Any,
    settings: Settings,
    codes: Codes | None,
    groups: int,
    times: Any,
    length: float,
    halflife: float,
    min_obs: float,
    /,
) -> tuple[_Outcome, Array]: ...
def predict_each(
    records: Array, targets: int, x: Any, y: Any, places: Codes, settings: Settings, /
) -> Array: ...
def record_fields(features: int, targets: int, /) -> dict[str, int]: ...
