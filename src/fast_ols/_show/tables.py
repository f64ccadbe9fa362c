"""Builds a DataFrame in the user's library."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from .._options import check_choice

_BACKENDS = ("pandas", "polars", "pyarrow")


def choose_backend(backend: str | None, library: str | None = None) -> str:
    """The one asked for, else the `library` that the data came in, else the first installed."""
    check_choice("backend", backend, (None, *_BACKENDS))
    wanted = (backend,) if backend else _BACKENDS
    # A saved fit may be opened where the library of its data is absent.
    preferred = (library, *wanted) if library in wanted else wanted
    installed = next((name for name in preferred if name and find_spec(name)), None)
    if installed is None:
        raise ImportError(f"This needs {' or '.join(wanted)}. Run: pip install {wanted[0]}")
    return installed


def to_frame(
    columns: dict[str, Any], backend: str | None, library: str | None = None, index: Any = None
) -> Any:
    """A frame that takes over these arrays, lists, or series of the chosen library.

    NaN becomes null in polars and pyarrow. Only pandas has a use for `index`.
    """
    import narwhals as nw

    chosen = choose_backend(backend, library)
    columns = {name: nw.to_native(values, pass_through=True) for name, values in columns.items()}
    if chosen == "polars":
        import polars as pl

        return pl.DataFrame(columns, nan_to_null=True)
    if chosen == "pyarrow":
        import pyarrow as pa

        def with_nulls(values: Any) -> Any:
            return pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values

        return pa.table({name: with_nulls(values) for name, values in columns.items()})
    import pandas as pd

    frame = pd.DataFrame(columns, copy=False)
    if index is not None:
        frame.index = index
    return frame
