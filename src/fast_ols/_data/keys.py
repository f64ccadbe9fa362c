"""The distinct labels of groups: puts them in order, and finds new rows' labels among them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._types import Missing
from .inputs import Data, check_aligned
from .labels import Labels, combine, from_array, lacking_rows, read_labels
from .times import to_datetimes
from .typed import TypedColumn

# A column of labels under each name, with an entry for each group.
Keys = dict[str, TypedColumn]


class Grouping(NamedTuple):
    # Of the rows, numbering the groups as they first appear. Rows without a label come after all.
    codes: NDArray[np.int32]
    places: NDArray[np.int32]  # of each code in `keys`; for rows without a label, just beyond them
    keys: Keys  # sorted


def count_groups(keys: Keys) -> int:
    return len(next(iter(keys.values())).values) if keys else 0


def name_group(keys: Keys, place: int) -> list[Any]:
    """The labels of one group."""
    return [column.labels()[place] for column in keys.values()]


def read_groups(groups: Any, data: Data, missing: Missing) -> list[Labels]:
    columns = read_labels(groups, "groups", missing=missing)
    if not columns:
        raise ValueError("groups has no columns. Pass a label for each row.")
    if any(column.keys.ndim > 1 for column in columns):
        raise TypeError("groups holds structs or lists. Pass their fields as columns of a frame.")
    check_aligned({**data.named(), "groups": columns[0]})
    return columns


def _labelled(columns: list[Labels], lacking: NDArray[np.bool_] | None) -> list[Labels]:
    """The same columns, without the marked rows."""
    if lacking is None:
        return columns
    return [column._replace(codes=column.codes[~lacking], lacking=None) for column in columns]


def _in_all_rows(codes: NDArray[np.int32], lacking: Any, filler: int) -> NDArray[np.int32]:
    """Undoes `_labelled`."""
    if lacking is None:
        return codes
    spread = np.full(len(lacking), filler, np.int32)
    spread[~lacking] = codes
    return spread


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


def _key_column(column: Labels, picks: Any) -> TypedColumn:
    return TypedColumn.of(column.keys[picks], None if column.typed is None else column.typed[picks])


def to_grouping(columns: list[Labels]) -> Grouping:
    lacking = lacking_rows(columns)
    if lacking is not None and lacking.all():
        raise ValueError("No rows are left to fit: every row lacks a label in groups.")
    codes, picks = _distinct(_labelled(columns, lacking))
    ranks = [_ranks(column.keys)[pick] for column, pick in zip(columns, picks, strict=True)]
    places = ranks[0] if len(ranks) == 1 else _inverse(np.lexsort(ranks[::-1]))
    order = _inverse(places)
    orders = [order] if len(columns) == 1 else [pick[order] for pick in picks]
    keys = dict(zip(_names(columns), map(_key_column, columns, orders), strict=True))
    if lacking is not None:
        places = np.append(places, np.int32(len(order)))
    return Grouping(_in_all_rows(codes, lacking, len(order)), places, keys)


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
    lacking = lacking_rows(columns)
    codes, picks = _distinct(_labelled(columns, lacking))
    if len(codes) == 0:
        return _in_all_rows(codes, lacking, -1)
    both = (
        from_array(_joined(known.values, column.keys[pick]), "groups")
        for known, column, pick in zip(keys.values(), columns, picks, strict=True)
    )
    # The known combinations come first and are distinct, so their codes are their places.
    count = count_groups(keys)
    found = reduce(combine, both).codes[count:]
    if len(found) > count or (found != np.arange(len(found))).any():
        codes = np.where(found < count, found, np.int32(-1)).take(codes)
    return _in_all_rows(codes, lacking, -1)
