"""The factors whose effects are absorbed: reads their labels, and finds labels among known ones."""

from collections.abc import Mapping, Sequence
from functools import reduce
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import counted, listed
from .._lazy import lazy
from .._types import Codes, Missing
from .inputs import Data, check_aligned
from .labels import Labels, combine, read_labels
from .times import to_datetimes


def read_factors(absorb: Any, data: Data, missing: Missing, first_row: int = 0) -> list[Labels]:
    """Reads columns of labels in any form that `cluster` takes, or a dict of them by name.

    Several columns under one name stand for their interaction, whose keys have a field for each.
    """

    def columns(value: Any) -> list[Labels]:
        found = read_labels(value, "absorb", first_row, missing)
        for column in found:
            check_aligned({**data.named(), "absorb": column})
            if column.keys.ndim > 1:
                raise TypeError("absorb holds structs or lists. Pass their fields as columns.")
        return found

    if isinstance(absorb, Mapping):
        terms = {str(name): columns(value) for name, value in absorb.items()}
        factors = [_interaction(name, found) for name, found in terms.items() if found]
    else:
        factors = columns(absorb)
    if not factors:
        raise ValueError("absorb has no columns. Pass a label for each row.")
    return factors


def _interaction(name: str, columns: list[Labels]) -> Labels:
    if len(columns) == 1:
        return columns[0]._replace(name=name)
    joint = reduce(combine, columns)
    rows = np.empty(len(joint.keys), np.intp)
    rows[joint.codes] = np.arange(joint.rows)
    # A column in which every label is missing has no keys, and its rows are left out.
    keys = [one.keys[one.codes[rows]] if len(one.keys) else rows for one in columns]
    return Labels(joint.codes, _records(keys), name, lacking=joint.lacking)


def _records(fields: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(np.rec.fromarrays(list(fields)))


def _fields(keys: NDArray[Any]) -> list[NDArray[Any]]:
    return [keys[name] for name in keys.dtype.names] if keys.dtype.names else [keys]


def factor_names(factors: Sequence[Labels]) -> tuple[str, ...]:
    numbered = tuple(f"factor{j}" for j in range(len(factors)))
    names = tuple(one.name or default for one, default in zip(factors, numbered, strict=True))
    return names if len(set(names)) == len(names) else numbered


def match_factors(factors: list[Labels], names: Sequence[str]) -> list[Labels]:
    """The factors of a fit among those of new rows: by name if they have the names."""
    by_name = {factor.name: factor for factor in factors}
    if set(names) <= set(by_name):
        return [by_name[name] for name in names]
    if len(factors) != len(names):
        raise ValueError(
            f"absorb has {counted(len(factors), 'column')} of labels, but the fit absorbed "
            f"{len(names)}: {listed(names)}."
        )
    if any(
        one.name in names and one.name != name for one, name in zip(factors, names, strict=True)
    ):
        raise ValueError(f"absorb must have the columns {listed(names)}, by name or in that order.")
    return factors


def _sorts(keys: NDArray[Any]) -> set[str]:
    """The sorts of label in `keys`, such as "text". Different sorts never compare equal."""

    def sort_of(kind: type) -> str:
        if issubclass(kind, np.datetime64) or hasattr(kind, "isocalendar"):
            return "dates"
        if issubclass(kind, np.timedelta64) or hasattr(kind, "total_seconds"):
            return "durations"
        if issubclass(kind, Number | np.bool_):
            return "numbers"
        if issubclass(kind, str | bytes):
            return "text" if issubclass(kind, str) else "bytes"
        return kind.__name__

    return set(map(sort_of, set(map(type, keys)) if keys.dtype == object else {keys.dtype.type}))


def _in_one_form(keys: NDArray[Any], sorts: set[str]) -> NDArray[Any]:
    return to_datetimes(keys) if sorts == {"dates"} else keys


def merge_keys(parts: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], list[Codes]]:
    """The distinct keys in order of first appearance, and the place of each part's among them."""
    filled = [part for part in parts if len(part)]
    if not filled:
        return parts[0], [np.zeros(0, np.int32) for _ in parts]
    fields = [_concatenated(field) for field in zip(*map(_fields, filled), strict=True)]
    codes = reduce(combine, [read_labels(field, "absorb")[0] for field in fields]).codes
    first_rows = _core.encode_labels(codes)[1]
    distinct = [field[first_rows] for field in fields]
    ends = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
    return _records(distinct) if filled[0].dtype.names else distinct[0], np.split(codes, ends)


def _concatenated(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Joins the keys of batches, whose types may differ if a reader inferred them."""
    first, *later = sorts = list(map(_sorts, parts))
    if other := next((found for found in later if not found & first), None):
        raise TypeError(
            f"A column of labels holds {' and '.join(sorted(first))} in some batches and "
            f"{' and '.join(sorted(other))} in others, so equal labels may not match. Tell the "
            "reader that column's type, as with dtype= in pandas.read_csv."
        )
    if len({part.dtype.kind for part in parts}) > 1:
        parts = list(map(_in_one_form, parts, sorts))
    if len({part.dtype.kind for part in parts}) == 1:
        return np.concatenate(parts)
    # Python compares integers with floats exactly, where numpy would round them.
    return np.concatenate([part.astype(object) for part in parts])


class _Column:
    """Finds labels among one column's distinct keys."""

    def __init__(self, name: str, keys: NDArray[Any]) -> None:
        self._name, self._sorts = name, _sorts(keys)
        self._keys = _in_one_form(keys, self._sorts)

    @lazy
    def _sorted(self) -> tuple[NDArray[Any], Codes]:
        order = np.argsort(self._keys, kind="stable").astype(np.int32)
        return self._keys[order], order

    @lazy
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(self._keys.tolist())}

    def find(self, labels: NDArray[Any]) -> Codes:
        if not (sorts := _sorts(labels)) & self._sorts:
            raise TypeError(
                f"absorb holds {' and '.join(sorted(sorts))} for {self._name!r}, whose levels are "
                f"{' and '.join(sorted(self._sorts))}. Convert the labels."
            )
        labels = _in_one_form(labels, sorts) if self._keys.dtype.kind == "M" else labels
        if labels.dtype.kind != self._keys.dtype.kind or labels.dtype == object:
            find = self._places.get
            return np.array([find(label, -1) for label in labels.tolist()], np.int32)
        keys, order = self._sorted
        places = np.minimum(np.searchsorted(keys, labels), len(keys) - 1)
        return np.where(keys[places] == labels, order[places], np.int32(-1))


class LevelIndex:
    """Finds labels among a factor's levels, in a time that does not grow with the levels."""

    def __init__(self, name: str, keys: NDArray[Any]) -> None:
        self.name, self.keys = name, keys

    def __reduce__(self) -> tuple[Any, ...]:
        return LevelIndex, (self.name, self.keys)

    @lazy
    def _columns(self) -> tuple[list[_Column], list[tuple[int, _Column]]]:
        """Each field's labels, and each later field's count and its pairs with the earlier."""
        if not self.keys.dtype.names:
            return [_Column(self.name, self.keys)], []
        joint, *later = fields = [read_labels(field, "absorb")[0] for field in _fields(self.keys)]
        pairs = []
        for field in later:
            joint = combine(joint, field)
            numbers = joint.keys[:, 0] * np.int64(len(field.keys)) + joint.keys[:, 1]
            pairs.append((len(field.keys), _Column(self.name, numbers)))
        return [_Column(self.name, field.keys) for field in fields], pairs

    def find(self, keys: NDArray[Any]) -> Codes:
        """The place of each key, or -1."""
        if not len(keys):
            return np.zeros(0, np.int32)
        (columns, pairs), fields = self._columns, _fields(keys)
        if len(fields) != len(columns):
            raise ValueError(
                f"The levels of {self.name!r} combine {counted(len(columns), 'column')}, but "
                f"absorb has {len(fields)} for it."
            )
        places, *later = map(_Column.find, columns, fields)
        for own, (count, pair) in zip(later, pairs, strict=True):
            known = (places >= 0) & (own >= 0)
            places = pair.find(np.where(known, places * np.int64(count) + own, -1))
        return places


def recoded(labels: Labels, places: Codes) -> Codes:
    """The place of each row's label. A row without a label gets any, as it does in `labels`."""
    return places.take(labels.codes) if len(places) else labels.codes
