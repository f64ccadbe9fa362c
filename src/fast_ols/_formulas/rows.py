"""Decides which rows a formula uses, while its factors are evaluated."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._data.inputs import Columns, Data, to_floats
from .factors import NeedsRows
from .source import Source
from .values import Categories, Numbers

Values: TypeAlias = dict[str, Numbers | Categories]
# From a factor's text and the mask of the used rows, or None while that is not known.
Compute: TypeAlias = Callable[[str, Any], Numbers | Categories]


class Rows:
    """Evaluates factors, and finds the rows that have a missing value and those that are used."""

    def __init__(self, source: Source, targets: Iterable[str], missing: str) -> None:
        self._source, self._targets, self._missing = source, set(targets), missing
        self.values: Values = {}
        self.incomplete: Any = None
        self.used: Any = None

    def evaluate(
        self,
        texts: Iterable[str],
        compute: Compute,
        has_products: bool,
        weights: Any = None,
        *,
        learning: bool = False,
    ) -> None:
        waiting = []
        for text in texts:
            try:
                self.values[text] = compute(text, None)
            except NeedsRows:
                waiting.append(text)
        has_categories = any(isinstance(v, Categories) for v in self.values.values())
        if not (waiting or has_categories or has_products):
            return  # The columns go to the core as they are, and it finds their flaws for free.

        self.incomplete = np.zeros(self._source.rows, bool)
        self._weights = None if weights is None else to_floats(weights)
        self._first_flaws: list[tuple[bool, int, str, str]] = []
        self._inspect(list(self.values))
        if self._weights is not None:
            self._note("weights", "weights", self._weights)
        self._update_used()
        if waiting:
            (self._learn if learning else self._apply)(waiting, compute)
        self._refuse_flaws()

    def _apply(self, texts: list[str], compute: Compute) -> None:
        # One transform may refuse a row that a later one finds missing, so it gets a second try.
        queue = list(texts)
        for place, text in enumerate(queue):
            try:
                self.values[text] = compute(text, self.used)
            except ValueError:
                if place >= len(texts):
                    raise
                queue.append(text)
            else:
                self._inspect([text])
                self._update_used()

    def _learn(self, texts: list[str], compute: Compute) -> None:
        def attempt(used: Any) -> bool:
            """Whether no more rows turn out to be missing."""
            self.values |= {text: compute(text, used) for text in texts}
            self._inspect(texts)
            self._update_used()
            return np.array_equal(used, self.used)

        first_used, first_incomplete = self.used, self.incomplete.copy()
        if attempt(first_used) or self._missing == "raise" or not self.used.any():
            return
        # Learn again without the rows that are now dropped. If that drops yet more, as it does for
        # log(center(x)), the transform is itself the cause, and the first attempt stands.
        if not attempt(self.used):
            self.incomplete = first_incomplete
            attempt(first_used)

    def _update_used(self) -> None:
        self.used = ~self.incomplete
        if self._weights is not None:
            # A negative weight is left for the core to refuse.
            self.used &= self._weights != 0

    def _inspect(self, texts: list[str]) -> None:
        for text in texts:
            values, argument = self.values[text], "y" if text in self._targets else "X"
            if isinstance(values, Categories):
                self._note_rows(argument, text, values.codes < 0)
            else:
                for column in values.columns.values():
                    self._note(argument, text, column)

    def _note(self, argument: str, text: str, column: Any) -> None:
        if column.dtype.kind == "f" and not np.isfinite(column).all():
            self._note_rows(argument, text, np.isnan(column))
            if (infinite := np.isinf(column)).any():
                self._first_flaws.append((False, int(infinite.argmax()), argument, text))

    def _note_rows(self, argument: str, text: str, missing: Any) -> None:
        if missing.any():
            self.incomplete |= missing
            if self._missing == "raise":
                self._first_flaws.append((True, int(missing.argmax()), argument, text))

    def _refuse_flaws(self) -> None:
        """Products and indicators would hide them from the core: 0·∞ is NaN, and a null is 0."""
        if not self._first_flaws:
            return
        is_missing, row, argument, text = min(self._first_flaws, key=lambda flaw: flaw[:2])
        none, one = Columns(None, 0, 0, True), Columns(None, 0, 1, True, (text,))
        data = Data(*(one if name == argument else none for name in ("X", "y", "weights")))
        with data.explaining():
            kind = "missing" if is_missing else "infinite"
            raise _core.BadValue(kind, row, 0, int(self.incomplete.sum()))
