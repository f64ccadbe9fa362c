"""Builds a DataFrame in the user's library, through narwhals."""

from importlib.util import find_spec
from typing import Any

from .._options import check_choice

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
