"""Which columns of a stream are X, y, the weights and the labels of `fit_stream`."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from .._data import frames
from .._data.batch import Batch
from .._data.inputs import Data, read_columns
from .._errors import listed
from .._lazy import lazy
from .._types import Missing
from .readers.iterables import header_of
from .readers.reader import Reader, find_columns

_MOST_COLUMNS = {"weights": 1, "cluster": 2, "times": 1, "folds": 1}


class Roles:
    def __init__(
        self, reader: Reader, x: Any, y: Any, weights: Any, missing: Missing, labels: dict[str, Any]
    ) -> None:
        """`labels` names the columns for each keyword of `Batch.of`. It reads no rows."""
        self._reader, self._missing = reader, missing
        self._named_x = None if x is None else _names(x, "x")
        self._y, self._is_vector = _names(y, "y"), _is_name(y)
        self._weights = () if weights is None else _names(weights, "weights")
        self._labels = {key: _names(one, key) for key, one in labels.items() if one is not None}
        self._others = (*self._y, *self._weights, *sum(self._labels.values(), ()))

    @lazy
    def _x(self) -> tuple[str, ...]:
        if self._named_x is not None:
            return self._named_x
        columns, stored_index = self._reader.header()
        return tuple(name for name in columns if name not in {*self._others, *stored_index})

    @lazy
    def names(self) -> Sequence[str]:
        return list(dict.fromkeys((*self._x, *self._others)))

    def read(self, frame: Any, first_row: int) -> Batch:
        # After the first batch, a frame of exactly the needed width skips the check of its names.
        # If it lacks a column, `read_columns` raises.
        is_plain = first_row and frame.shape[1] == len(self.names) and not self._labels
        columns = () if is_plain else self._checked_columns(frame)
        data = Data(
            read_columns(frame, "X", self._x, labelled=None),
            read_columns(frame, "y", self._y)._replace(is_vector=self._is_vector),
            read_columns(frame, "weights", self._weights) if self._weights else None,
        )
        whole: Any = frames.wrap(frame, "source") if self._labels else None
        labels = {
            key: [whole[:, j].to_native() for j in find_columns(names, columns)]
            for key, names in self._labels.items()
        }
        return Batch.of(data, self._missing, first_row, **labels)

    def _checked_columns(self, frame: Any) -> tuple[str, ...]:
        columns, stored_index = header_of(frame)
        find_columns(self.names, columns)
        if not self._x:
            raise ValueError("source has no columns left for x.")
        if self._named_x is None and (new := set(columns).difference(self.names, stored_index)):
            raise ValueError(
                f"source has {listed(sorted(new))} in this batch, but not in its first. "
                "Give every batch the same columns, or name the predictors with x=."
            )
        return columns


def _is_name(value: object) -> bool:
    """Integers count as names, since pandas numbers the columns of a file without a header."""
    return isinstance(value, str | numbers.Integral) and not isinstance(value, bool)


def _names(value: Any, argument: str) -> tuple[str, ...]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | set | frozenset)
    given = list(value) if is_several else [value]
    if not all(map(_is_name, given)):
        raise TypeError(
            f"{argument} must be the name of a column of source, or a list of names. "
            f"This {type(value).__name__} is neither."
        )
    if len(given) > (most := _MOST_COLUMNS.get(argument, len(given))):
        raise ValueError(f"{argument} names {len(given):,} columns, but may name at most {most}.")
    names = tuple(map(str, given))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{argument} must name at least one column, and none of them twice.")
    return names
