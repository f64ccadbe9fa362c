"""Builds a DataFrame in the user's library, and takes a column out of one, through narwhals."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from . import _frames
from ._inputs import to_numbers
from ._options import check_choice
from ._types import Array

_BACKENDS = ("pandas", "polars", "pyarrow")


def to_frame(columns: dict[str, Any], backend: str | None) -> Any:
    """A frame of these arrays or lists. By default, of the first library that is installed."""
    import narwhals as nw

    check_choice("backend", backend, (None, *_BACKENDS))
    wanted = (backend,) if backend else _BACKENDS
    installed: Any = next(filter(find_spec, wanted), None)
    if installed is None:
        raise ImportError(f"This needs {' or '.join(wanted)}. Run: pip install {wanted[0]}")
    return nw.from_dict(columns, backend=installed).to_native()


def to_floats(value: Any, name: str | None = None) -> Array:
    """A column that `read_columns` has accepted, with NaN for nulls. `name` picks it in a frame."""
    wrapped = None if isinstance(value, np.ndarray) else _frames.wrap(value, "X")
    if wrapped is None:
        array = to_numbers(value, "X").astype(float, copy=False)
        return np.asarray(np.ma.filled(array, np.nan)).reshape(-1)
    import narwhals as nw

    if isinstance(wrapped, nw.DataFrame):
        wrapped = wrapped[:, list(map(str, wrapped.columns)).index(name) if name else 0]
    if wrapped.implementation.is_pandas():
        return np.asarray(wrapped.to_native().to_numpy(float, na_value=np.nan))
    return np.asarray(wrapped.cast(nw.Float64).to_numpy())
