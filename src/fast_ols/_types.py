"""Type aliases."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]
# A float for one target given as a vector, and otherwise an array with an entry for each target.
PerTarget: TypeAlias = Any

WeightType: TypeAlias = Literal["analytic", "frequency"]
Cov: TypeAlias = Literal["HC0", "HC1", "HC2", "HC3", "HAC"] | None
Missing: TypeAlias = Literal["raise", "drop"]
Errors: TypeAlias = Literal["raise", "nan"]
Collinear: TypeAlias = Literal["min_norm", "drop", "raise"]
Precision: TypeAlias = Literal["auto", "extended", "mixed"]
