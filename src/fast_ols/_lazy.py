"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """`functools.cached_property` without a lock.

    On Python 3.11 that one holds a lock for the whole class while it computes, and a process that
    is forked meanwhile waits for it for ever. Threads that race here all get the first result.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self._name = compute, compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: _Value = instance.__dict__.setdefault(self._name, self._compute(instance))
        return value
