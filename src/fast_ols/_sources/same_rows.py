"""Reads a source several times, and checks that every read gives the same rows."""

import operator
import zlib
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.batch import Batch
from .._data.inputs import Columns
from .._data.labels import Labels
from .._data.totals import Totals
from .._options import Options
from .._types import Array
from .source import Part, Source

# Labels are reduced modulo this prime, so that float64 holds them whole.
_LABEL_MODULUS = 1_000_003
# Positions are multiplied by this, so that an exchange of two neighbouring rows shows.
_STRIDE = 618_041


class RowsChanged(ValueError):
    """A later read of a source gave other rows than the first."""


class _Read(NamedTuple):
    totals: Totals
    # The moments of y with the rows' places or labels, where the result depends on those.
    arrangement: Totals | None
    part: Any


class SameRows:
    """A source that remembers the moments of its first read, and holds later ones to them."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, source.task_options(options)
        self._first: _Read | None = None
        self.is_repeatable, self.is_ordered = source.is_repeatable, source.is_ordered
        self.task_options, self.no_rows = source.task_options, source.no_rows

    def with_positions(self) -> Self:
        self._source = self._source.with_positions()
        return self

    @property
    def totals(self) -> Totals:
        """Of the first read, which is made now if there has been none."""
        if self._first is None:
            self.reduce(_nothing, _nothing, "Fitting")
        assert self._first is not None
        return self._first.totals

    def reduce(
        self, of_batch: Callable[[Batch], Part], merge: Callable[[Sequence[Part]], Part], title: str
    ) -> Part:
        # Robust errors may need every digit of the fit, and to get them later would take two reads.
        is_exact = self._first is None and self._options.robust
        options = self._options.extended if is_exact else self._options
        read = self._source.reduce(partial(_read, options, of_batch), partial(_merge, merge), title)
        if self._first is not None:
            _compare(self._first, read)
        elif read is None:
            raise ValueError(self.no_rows())
        else:
            self._first = read._replace(part=None)
        assert read is not None
        part: Part = read.part
        return part


def _nothing(_: Any) -> None:
    return None


def _read(options: Options, of_batch: Callable[[Batch], Any], batch: Batch) -> _Read:
    data, first_row = batch.data, batch.first_row
    labels = [*batch.clusters, *batch.absorbed, *filter(None, [batch.times])]
    marks = [[_as_numbers(column)] for column in labels]
    if options.cov == "HAC" and batch.times is None:
        marks.append([np.arange(first_row, first_row + data.rows) * _STRIDE % _LABEL_MODULUS])
    totals, arrangement = Totals.of(data, options, first_row), None
    if marks:
        marked = data._replace(x=Columns(marks, data.rows, len(marks), False))
        arrangement = Totals.of(marked, options, first_row)
    return _Read(totals, arrangement, of_batch(batch))


def _merge(merge: Callable[[Sequence[Any]], Any], reads: Sequence[_Read]) -> _Read:
    totals, arrangements, parts = zip(*reads, strict=True)
    arrangement = arrangements[0] and reduce(operator.add, arrangements)
    return _Read(reduce(operator.add, totals), arrangement, merge(parts))


def _compare(first: _Read, later: _Read | None) -> None:
    rows, rows_again = (
        one.totals.moments.rows + one.totals.moments.dropped if one else 0 for one in (first, later)
    )
    if later is not None and all(
        ours is None or (theirs is not None and ours.resembles(theirs))
        for ours, theirs in zip(first[:2], later[:2], strict=True)
    ):
        return
    found = "other values" if rows == rows_again else f"{rows_again:,} rows, not {rows:,}"
    raise RowsChanged(
        f"The data changed between the two reads that this fit needs: the second gave "
        f"{found}. Use a source that gives the same rows each time, or write it to a file."
    )


def _as_numbers(labels: Labels) -> Array:
    """A number for each row that depends only on its label, and is the same in every process."""
    keys = labels.keys
    if not len(keys):
        return np.zeros(labels.rows)
    if keys.dtype.kind not in "iu":
        hashes = (
            hash(key) if isinstance(key, int | float) else zlib.crc32(ascii(key).encode())
            for key in keys.tolist()
        )
        keys = np.fromiter(hashes, np.int64, len(keys))
    numbers: Array = (keys.astype(np.int64) % _LABEL_MODULUS).astype(np.float64)[labels.codes]
    return numbers
