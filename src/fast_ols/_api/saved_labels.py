"""Levels of categories as JSON. Reading one builds only the types that are listed here."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np


def _pandas(name: str) -> Callable[..., Any]:
    def make(*arguments: Any) -> Any:
        import pandas as pd

        return getattr(pd, name)(*arguments)

    return make


# For the name of each type: the arguments that stand for a label, and what makes it from them.
_TYPES: dict[str, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "bytes": (lambda label: [label.hex()], bytes.fromhex),
    "Decimal": (lambda label: [str(label)], Decimal),
    "UUID": (lambda label: [str(label)], UUID),
    "date": (lambda label: [label.isoformat()], date.fromisoformat),
    "datetime": (lambda label: [label.isoformat()], datetime.fromisoformat),
    "time": (lambda label: [label.isoformat()], time.fromisoformat),
    "timedelta": (lambda label: [label.days, label.seconds, label.microseconds], timedelta),
    "Timestamp": (lambda label: [label.isoformat()], _pandas("Timestamp")),
    "Timedelta": (lambda label: [label.value], _pandas("Timedelta")),
    "Period": (lambda label: [label.start_time, label.freqstr], _pandas("Period")),
    "Interval": (lambda label: [label.left, label.right, label.closed], _pandas("Interval")),
}


def to_json(label: Any) -> Any:
    """For the `default` of `json.dumps`."""
    if isinstance(label, np.generic):
        return label.item()
    if (name := type(label).__name__) not in _TYPES:
        raise TypeError(
            f"The category {label!r} is of type {name}, which a file cannot hold. Use text or "
            "numbers for levels, or pickle the Accumulator."
        )
    return {"label": name, "arguments": _TYPES[name][0](label)}


def from_json(value: Any) -> Any:
    """Undoes `to_json` throughout what `json.loads` gave. Lists become tuples, as labels may be."""
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if "label" in value:
        return _TYPES[value["label"]][1](*from_json(value["arguments"]))
    return {key: from_json(item) for key, item in value.items()}
