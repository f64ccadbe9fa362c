"""Warnings, and help with the wording of messages."""

import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any


class RankWarning(UserWarning):
    """Some columns are linear combinations of others."""


class AccuracyWarning(UserWarning):
    """The data allow fewer correct digits than usual."""


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called into this package."""
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(items: Sequence[Any], most: int = 8, names: Sequence[str] | None = None) -> str:
    """The first few items, quoted if they are text. With `names`, the items are places in it."""
    first = [names[item] for item in items[:most]] if names else items[:most]
    shown = ", ".join(repr(item) if isinstance(item, str) else str(item) for item in first)
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def lacking_columns(argument: str, absent: Sequence[str], found: Sequence[str]) -> ValueError:
    return ValueError(
        f"{argument} lacks the column {listed(absent)}. Its columns are {listed(found)}."
    )


def unequal_rows(argument: str, rows: int, other: str, other_rows: int) -> ValueError:
    return ValueError(
        f"{argument} has {counted(rows, 'row')}, but {other} has {other_rows:,}. "
        "They need one row for each observation."
    )


def require(module: str, extra: str) -> Any:
    """Imports an optional dependency, or says which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from the {extra!r} extra of fast_ols. "
            f'In the fast_ols folder, run: pip install ".[{extra}]"'
        ) from error
