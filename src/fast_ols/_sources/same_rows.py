"""Reads a source several times, and checks that every read gives the same rows."""

import operator
import zlib
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .._data.batch import Batch
from .._data.categories import NO_SLOT, Variable, column_names
from .._data.inputs import Columns, Data
from .._data.labels import Labels
from .._data.levels import recoded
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
    parts: list[Any]  # one, or none while the levels of categories are not known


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
        """`of_batch` gets categories in the columns of the fit, which a first read must find."""
        if self._first is None:
            self._first = first = self._read_first(of_batch, merge, title)
            if first.totals.layout.variables is None or of_batch is _nothing:
                self._first = first._replace(parts=[])
                return cast(Part, first.parts[0] if first.parts else None)
            if not self.is_repeatable:
                raise ValueError(
                    "With categorical columns this fit reads the source twice, but this one can "
                    "be read only once. Pass a function that opens it anew."
                )
        task = partial(_read, self._options, self._first.totals.layout.variables, of_batch)
        read = self._source.reduce(task, partial(_merge, merge), title)
        return cast(Part, _checked(self._first, read).parts[0])

    def _read_first(self, of_batch: Any, merge: Any, title: str) -> _Read:
        # Robust errors may need every digit of the fit, and to get them later would take two reads.
        options = self._options.extended if self._options.robust else self._options
        task = partial(_read, options, None, of_batch)
        read: _Read | None = self._source.reduce(task, partial(_merge, merge), title)
        if read is None:
            raise ValueError(self.no_rows())
        return read._replace(totals=read.totals.coded(bool(options.intercept)))


def _nothing(_: Any) -> None:
    return None


def _read(
    options: Options,
    variables: Sequence[Variable] | None,
    of_batch: Callable[[Batch], Any],
    batch: Batch,
) -> _Read:
    """`variables` are those of the fit, if it has categories and they are known."""
    data, first_row = batch.data, batch.first_row
    if variables is not None:
        batch = batch._replace(data=_in_columns(data, variables, options))
    totals = Totals.of(batch.data, options, first_row)
    parts = [] if batch.data.x.categories else [of_batch(batch)]
    labels = [*batch.clusters, *batch.absorbed, *filter(None, [batch.times])]
    marks: list[list[Any]] = [[_as_numbers(column)] for column in labels]
    if options.cov == "HAC" and batch.times is None:
        marks.append([np.arange(first_row, first_row + data.rows) * _STRIDE % _LABEL_MODULUS])
    arrangement = None
    if marks:
        marked = data._replace(x=Columns(marks, data.rows, len(marks), False))
        arrangement = Totals.of(marked, options, first_row)
    return _Read(totals, arrangement, parts)


def _in_columns(data: Data, variables: Sequence[Variable], options: Options) -> Data:
    own, wanted = (
        {one.name for one in some if one.levels is not None}
        for some in (data.x.variables or (), variables)
    )
    if own == wanted:
        coded = recoded(data, variables, NO_SLOT, options.missing)
        # Drop the categories, so that no later step chooses their levels again.
        return coded._replace(x=coded.x._replace(categories={}))
    # A reader guessed the type of a blank column. If it is not blank, the reads will differ.
    names = column_names(variables)
    blank = np.broadcast_to(np.nan, (data.rows, len(names)))
    return data._replace(
        x=Columns([[blank]], data.rows, len(names), False, names, variables=tuple(variables))
    )


def _merge(merge: Callable[[Sequence[Any]], Any], reads: Sequence[_Read]) -> _Read:
    totals, arrangements, parts = zip(*reads, strict=True)
    arrangement = arrangements[0] and reduce(operator.add, arrangements)
    found = [part for some in parts for part in some]
    return _Read(reduce(operator.add, totals), arrangement, [merge(found)] if found else [])


def _checked(first: _Read, later: _Read | None) -> _Read:
    rows, rows_again = (
        one.totals.moments.rows + one.totals.moments.dropped if one else 0 for one in (first, later)
    )
    if later is not None and all(
        ours is None or (theirs is not None and ours.resembles(theirs))
        for ours, theirs in zip(first[:2], later[:2], strict=True)
    ):
        return later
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
