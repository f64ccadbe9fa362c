from typing import Any, ClassVar

from .._types import Array

class Precision:
    float32: ClassVar[Precision]
    float64: ClassVar[Precision]
    extended: ClassVar[Precision]

def assumed_noise(precision: Precision, features: int, /) -> float: ...
def cross_products(
    x: Any, y: Any, weights: Any, precision: Precision, threads: int, /
) -> Array: ...
