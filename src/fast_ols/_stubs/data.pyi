from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._types import Array, Codes

class BadValue(ValueError): ...

def encode_labels(labels: NDArray[Any], /) -> tuple[Codes, NDArray[np.int64]]: ...
def read_arrow(
    stream: object, bits: dict[str, int], /
) -> tuple[str, list[tuple[NDArray[np.uint8], NDArray[np.uint8] | None, int, int]]] | None: ...
def to_floats(columns: Any, /) -> Array: ...
