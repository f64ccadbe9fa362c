"""Finds the columns in which pandas stored a frame's index. They are predictors only by name."""

import re
from collections.abc import Sequence
from typing import Any

# What pandas and Dask call an index that has no name. Other readers see no other sign of it.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def index_names(frame: Any) -> tuple[str, ...]:
    """The names of a pandas frame's index, but for those that a column has too."""
    names = (name for name in frame.index.names if isinstance(name, str))
    return tuple(name for name in names if name not in frame.columns)


def stored_index(names: Sequence[str], owner: Any) -> frozenset[str]:
    """Those of `names` that hold an index. `owner` is their frame, Dataset or reader."""
    found = {name for name in names if name.startswith("__") and _UNNAMED_INDEX.fullmatch(name)}
    if any(base.__module__.startswith("pyarrow") for base in type(owner).__mro__):
        described = (owner.schema.pandas_metadata or {}).get("index_columns", ())
        # A RangeIndex is described by a dict, and has no column.
        found |= {name for name in described if isinstance(name, str)}.intersection(names)
    return frozenset(found)
