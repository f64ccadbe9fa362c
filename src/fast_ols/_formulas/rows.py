"""Decides which rows a formula uses, while its factors are evaluated."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._data.inputs import Columns, Data, to_floats
from .._data.labels import lacking_rows, read_labels
from .._lazy import lazy
from .source import Source
from .stateful import NeedsRows, Used, not_known
from .values import Categories, Value

Compute: TypeAlias = Callable[[str, Used], Value]  # from a factor's text

_ALL = slice(None)


class Rows:
    """The values of factors, and the rows that are used: those that are complete and have weight.

    The core finds missing values for free, so rows are examined only on request.
    """

    def __init__(
        self, source: Source, missing: str, weights: Any = None, labels: Sequence[Any] = ()
    ) -> None:
        """`labels` are those of clusters, groups and absorbed effects, which may be missing too."""
        self.source, self.drops, self._given_weights = source, missing == "drop", weights
        self.values: dict[str, Value] = {}
        self._labels: list[Any] = []
        self.add_labels(labels)

    def add_labels(self, labels: Sequence[Any]) -> None:
        self._labels += labels if self.drops else ()

    @lazy
    def _weights(self) -> Any:
        return None if self._given_weights is None else to_floats(self._given_weights)

    @lazy
    def _unlabelled(self) -> Any:
        found = np.zeros(self.source.rows, bool)
        for value in self._labels:
            if not _is_complete(value):
                lacking = lacking_rows(read_labels(value, "labels", missing="drop"))
                # Labels of the wrong length are left for their own reader to refuse.
                found |= lacking if lacking is not None and len(lacking) == len(found) else False
        return found

    @property
    def uses_all(self) -> bool:
        """Whether no row can be left out, because a missing value would raise."""
        return not self.drops and self._given_weights is None

    def used(self, at: Any = _ALL) -> Any:
        """The mask of the used rows among those `at` these places."""
        left_out = np.zeros(self.source.rows if at is _ALL else len(at), bool)
        for value in self.values.values():
            left_out |= value.missing(at)
        if self._weights is not None:
            # A negative weight is left for the core to refuse.
            left_out |= (self._weights[at] == 0) | np.isnan(self._weights[at])
        if self._labels:
            left_out |= self._unlabelled[at]
        return ~left_out

    def start(self, texts: Iterable[str], compute: Compute) -> list[str]:
        """Evaluates the factors that can be, and gives those that need to know the used rows."""
        waiting = []
        for text in texts:
            try:
                self.values[text] = compute(text, not_known)
            except NeedsRows:
                waiting.append(text)
        return waiting

    def follow(self, texts: Iterable[str], compute: Compute) -> None:
        # One transform may refuse a row that a later one finds missing, so it gets a second try.
        queue = self.start(texts, compute)
        first_tries = len(queue)
        for place, text in enumerate(queue):
            try:
                self.values[text] = compute(text, self.used)
            except ValueError:
                if place >= first_tries:
                    raise
                queue.append(text)

    def learn(self, texts: Iterable[str], compute: Compute) -> None:
        def attempt(used: Any) -> Any:
            """The rows that are used once the transforms have learned from these."""
            self.values |= {text: compute(text, lambda: used) for text in waiting}
            gaps = (self.values[text].missing(_ALL) for text in waiting)
            return first & ~reduce(np.logical_or, gaps) if self.drops else used

        if not (waiting := self.start(texts, compute)):
            return
        first = self.used()
        if not first.any():
            self.refuse_none_left(())
        second = attempt(first)
        # Learn again without the rows that are now dropped. If that drops yet more, as it does for
        # log(center(x)), the transform is itself the cause, and the first attempt stands.
        has_dropped = second.any() and not np.array_equal(first, second)
        if has_dropped and not np.array_equal(second, attempt(second)):
            attempt(first)

    def refuse_none_left(self, targets: Sequence[str]) -> None:
        self.refuse_flaws(self.values, targets)
        raise ValueError("No rows are left to fit: every row has a missing value or a zero weight.")

    def refuse_flaws(
        self, texts: Iterable[str], targets: Sequence[str], *, only_infinite: bool = False
    ) -> None:
        """For factors whose flaws the core cannot see, as when 0·∞ makes a product NaN."""
        flaws = []
        for text in texts:
            value = self.values[text]
            if not (self.drops or only_infinite) and np.any(missing := value.missing(_ALL)):
                flaws.append((True, int(missing.argmax()), text))
            columns = () if isinstance(value, Categories) else value.columns.values()
            masks = (np.isinf(column) for column in columns if column.dtype.kind == "f")
            flaws += [(False, int(infinite.argmax()), text) for infinite in masks if infinite.any()]
        if not flaws:
            return
        is_missing, row, text = min(flaws)
        incomplete = sum((value.missing(_ALL) for value in self.values.values()), np.False_)
        none, one = Columns(None, 0, 0, True), Columns(None, 0, 1, True, (text,))
        with (Data(none, one) if text in targets else Data(one)).explaining():
            kind = "missing" if is_missing else "infinite"
            raise _core.BadValue(kind, row, 0, int(np.count_nonzero(incomplete)))


def _is_complete(labels: Any) -> bool:
    """Spares reading labels of a type that cannot be missing."""
    dtype = getattr(labels, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iub" and not np.ma.isMaskedArray(labels)
