"""The distinct labels of groups: puts them in order, and finds new rows' labels among them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._inputs import Data, check_aligned
from ._labels import Labels, combine, from_array, read_labels
from ._times import to_datetimes

# A column of labels under each name, with an entry for each group.
Keys = dict[str, NDArray[Any]]


class Grouping(NamedTuple):
    codes: NDArray[np.int32]  # of the rows, numbering the groups as they first appear
    places: NDArray[np.int32]  # of each code in `keys`
    keys: Keys  # sorted


def read_groups(groups: Any, data: Data) -> list[Labels]:
    columns = read_labels(groups, "groups")
    if not columns:
        raise ValueError("groups has no columns. Pass a label for each row.")
    if any(column.keys.ndim > 1 for column in columns):
        raise TypeError("groups holds structs or lists. Pass their fields as columns of a frame.")
    check_aligned({**data.named(), "groups": columns[0]})
    return columns


def _distinct(columns: list[Labels]) -> tuple[NDArray[np.int32], list[Any]]:
    """Codes for the rows' combinations of labels, and each combination's code in each column."""
    joint, *others = columns
    parts: list[Any] = [slice(None)]
    for column in others:
        joint = combine(joint, column)
        earlier, own = joint.keys.T
        parts = [earlier if isinstance(part, slice) else part[earlier] for part in parts] + [own]
    return joint.codes, parts


def _inverse(order: Any) -> NDArray[np.int32]:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def _ranks(keys: NDArray[Any]) -> NDArray[np.int32]:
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
    names = [column.name or f"group{j}" for j, column in enumerate(columns)]
    if len(columns) == 1:
        return [columns[0].name or "group"]
    return names if len(set(names)) == len(names) else [f"group{j}" for j in range(len(names))]


def to_grouping(columns: list[Labels]) -> Grouping:
    codes, parts = _distinct(columns)
    ranks = [_ranks(column.keys)[part] for column, part in zip(columns, parts, strict=True)]
    places = ranks[0] if len(ranks) == 1 else _inverse(np.lexsort(ranks[::-1]))
    order = _inverse(places)
    keys = (column.keys[part][order] for column, part in zip(columns, parts, strict=True))
    return Grouping(codes, places, dict(zip(_names(columns), keys, strict=True)))


def _kind(labels: NDArray[Any]) -> str:
    first = labels[0]
    if labels.dtype.kind == "M" or hasattr(first, "isocalendar"):
        return "dates"
    return "text" if isinstance(first, str) else "bytes" if isinstance(first, bytes) else "numbers"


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


def find(keys: Keys, columns: list[Labels]) -> NDArray[np.int32]:
    """The place of each row's group in `keys`, or -1. Named columns are matched by name."""
    by_name = {column.name: column for column in columns}
    if set(keys) <= set(by_name):
        columns = [by_name[name] for name in keys]
    if len(columns) != len(keys):
        raise ValueError(f"groups needs {len(keys)} columns of labels, but has {len(columns)}.")
    codes, parts = _distinct(columns)
    if len(codes) == 0:
        return codes
    both = (
        from_array(_joined(known, column.keys[part]), "groups")
        for known, column, part in zip(keys.values(), columns, parts, strict=True)
    )
    # The known combinations come first and are distinct, so their codes are their places.
    count = len(next(iter(keys.values())))
    found = reduce(combine, both).codes[count:]
    return np.where(found < count, found, np.int32(-1))[codes]
