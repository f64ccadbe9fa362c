"""The distinct labels of groups: puts them in order, and finds new rows' labels among them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .inputs import Data, check_aligned
from .labels import Labels, combine, from_array, read_labels
from .times import to_datetimes

# A column of labels under each name, with an entry for each group.
Keys = dict[str, NDArray[Any]]


class Grouping(NamedTuple):
    codes: NDArray[np.int32]  # of the rows, numbering the groups as they first appear
    places: NDArray[np.int32]  # of each code in `keys`
    keys: Keys  # sorted


def count_groups(keys: Keys) -> int:
    return len(next(iter(keys.values()), ()))


def read_groups(groups: Any, data: Data) -> list[Labels]:
    columns = read_labels(groups, "groups")
    if not columns:
        raise ValueError("groups has no columns. Pass a label for each row.")
    if any(column.keys.ndim > 1 for column in columns):
        raise TypeError("groups holds structs or lists. Pass their fields as columns of a frame.")
    check_aligned({**data.named(), "groups": columns[0]})
    return columns


def _distinct(columns: list[Labels]) -> tuple[NDArray[np.int32], list[Any]]:
    """Codes for the rows' combinations of labels, and for each column an index into its keys.

    That index gives the column's label in each combination.
    """
    joint, *others = columns
    if not others:
        return joint.codes, [slice(None)]
    picks = [np.arange(len(joint.keys), dtype=np.int32)]
    for column in others:
        joint = combine(joint, column)
        earlier, own = joint.keys.T
        picks = [*(pick[earlier] for pick in picks), own]
    return joint.codes, picks


def _inverse(order: Any) -> NDArray[np.int32]:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def _ranks(keys: NDArray[Any]) -> NDArray[np.int32]:
    """The place of each key in sorted order."""
    try:
        if keys.dtype == object:
            # Python sorts its own objects several times as fast as numpy does.
            return _inverse(sorted(range(len(keys)), key=keys.tolist().__getitem__))
        if (keys[1:] > keys[:-1]).all():
            return np.arange(len(keys), dtype=np.int32)
        return _inverse(np.argsort(keys))
    except TypeError as error:
        raise TypeError(
            f"groups holds labels that cannot be sorted ({error}). Give them all one type."
        ) from None


def _names(columns: list[Labels]) -> list[str]:
    if len(columns) == 1:
        return [columns[0].name or "group"]
    numbered = [f"group{j}" for j in range(len(columns))]
    names = [column.name or default for column, default in zip(columns, numbered, strict=True)]
    return names if len(set(names)) == len(names) else numbered


def to_grouping(columns: list[Labels]) -> Grouping:
    codes, picks = _distinct(columns)
    ranks = [_ranks(column.keys)[pick] for column, pick in zip(columns, picks, strict=True)]
    places = ranks[0] if len(ranks) == 1 else _inverse(np.lexsort(ranks[::-1]))
    order = _inverse(places)
    keys = (column.keys[pick][order] for column, pick in zip(columns, picks, strict=True))
    return Grouping(codes, places, dict(zip(_names(columns), keys, strict=True)))


def _kind(labels: NDArray[Any]) -> str:
    first = labels[0]
    if labels.dtype.kind == "M" or hasattr(first, "isocalendar"):
        return "dates"
    if isinstance(first, str):
        return "text"
    return "bytes" if isinstance(first, bytes) else "numbers"


def _joined(known: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """Both in one array, of a type in which no two labels become equal."""
    if _kind(known) != _kind(new):
        raise TypeError(
            f"groups holds {_kind(new)}, but the fits' keys are {_kind(known)}. Convert the labels."
        )
    if known.dtype.kind == new.dtype.kind:
        return np.concatenate([known, new])
    if "M" in (known.dtype.kind, new.dtype.kind):
        return np.concatenate([to_datetimes(known), to_datetimes(new)])
    return np.concatenate([known, new], dtype=object)


def find_groups(keys: Keys, columns: list[Labels]) -> NDArray[np.int32]:
    """The place of each row's group in `keys`, or -1. Named columns are matched by name."""
    by_name = {column.name: column for column in columns}
    if set(keys) <= set(by_name):
        columns = [by_name[name] for name in keys]
    if len(columns) != len(keys):
        raise ValueError(f"groups needs {len(keys)} columns of labels, but has {len(columns)}.")
    codes, picks = _distinct(columns)
    if len(codes) == 0:
        return codes
    both = (
        from_array(_joined(known, column.keys[pick]), "groups")
        for known, column, pick in zip(keys.values(), columns, picks, strict=True)
    )
    # The known combinations come first and are distinct, so their codes are their places.
    count = count_groups(keys)
    found = reduce(combine, both).codes[count:]
    return np.where(found < count, found, np.int32(-1))[codes]
