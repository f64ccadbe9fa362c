"""The caller's variables, and what a fit may keep of them."""

import copy
import inspect
from collections.abc import Iterable, Mapping
from types import FrameType, SimpleNamespace
from typing import Any

ABSENT: Any = object()


class Scope:
    def __init__(self, origin: FrameType | Mapping[str, Any]) -> None:
        if not isinstance(origin, FrameType | Mapping):
            raise TypeError(f"context must be a dict of names, not {type(origin).__name__}.")
        self._origin = origin

    def get(self, name: str) -> Any:
        origin = self._origin
        if isinstance(origin, Mapping):
            return origin.get(name, ABSENT)
        # Before Python 3.13, f_locals leaves a snapshot on a function's frame, which keeps deleted
        # data alive. So it is read only for a name that can be there.
        code = origin.f_code
        may_be_local = not code.co_flags & inspect.CO_OPTIMIZED or name in (
            code.co_varnames + code.co_cellvars + code.co_freevars
        )
        if may_be_local and name in origin.f_locals:
            return origin.f_locals[name]
        return origin.f_globals.get(name, ABSENT)


def is_column(value: Any, rows: int) -> bool:
    """Whether `value` has an entry for each row."""
    if isinstance(value, str | Mapping | set | type) or not hasattr(value, "__len__"):
        return False
    return getattr(value, "ndim", 1) > 0 and len(value) == rows


def holds_column(value: Any, rows: int) -> bool:
    members = vars(value) if isinstance(value, SimpleNamespace) else value
    return isinstance(members, Mapping) and any(is_column(v, rows) for v in members.values())


def narrowed(value: Any, attributes: Iterable[str]) -> Any:
    """Only these attributes of an object, such as `self`, which may hold much else."""
    return SimpleNamespace(**{name: frozen(getattr(value, name)) for name in attributes})


def frozen(value: Any) -> Any:
    """A copy of a container, so that changing the caller's own later changes no prediction."""
    is_container = isinstance(value, list | dict | set) or hasattr(value, "__array__")
    return copy.copy(value) if is_container else value
