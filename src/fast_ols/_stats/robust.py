"""Robust and clustered covariances, each as a sum over batches, a merge and a finish.

The core sums the scores and forms the sandwich. Here are the choice of sums and the small-sample
corrections. A new kind of covariance is one more class with the members of `Method`.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.batch import Batch
from .._data.labels import Labels
from .._errors import AccuracyWarning, listed, warn
from .._types import Array
from .cluster_sums import Keys, SumsTable, merged
from .covariance import Covariance
from .shared_pairs import SharedPairs
from .statistics import Statistics

_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


class Conventions(NamedTuple):
    corrected: bool = True  # whether to apply any small-sample correction
    nested: int = 0  # absorbed parameters that the small-sample correction does not count
    smaller_g: bool = False  # whether all terms of a two-way covariance use the smaller G


class Reading(NamedTuple):
    """How the pass that sums the scores is made."""

    careful: bool = False  # whether to use every digit, after a covariance that showed rounding
    is_whole: bool = False  # whether there is only one batch
    pairs: SharedPairs = SharedPairs()


class Method:
    """Computes HC0 to HC3, and is the base class of the other kinds of covariance."""

    def __init__(self, fit: Statistics, conventions: Conventions, reading: Reading) -> None:
        self._fit, self._conventions, self._reading = fit, conventions, reading
        self._options = fit.estimate.options
        self._power = _LEVERAGE_POWERS.get(str(self._options.cov), 0)
        self._lags = int(self._options.lags or 0)

    def of_batch(self, batch: Batch) -> Any:
        return self._scorer(batch).row_meat(None)

    def merge(self, parts: Sequence[Any]) -> Any:
        return reduce(lambda earlier, later: earlier.merge(later, self._lags), parts)

    def finish(self, total: Any) -> Covariance:
        fit, is_corrected = self._fit, self._conventions.corrected and self._options.cov == "HC1"
        found = self._sandwich([(total, fit.n_obs / fit.df_resid if is_corrected else 1)])
        return self._without_void(found._replace(divides_by_room=bool(self._power)))

    def _scorer(self, batch: Batch) -> _core.Scorer:
        return _core.Scorer(self._fit.basis, batch.data.blocks, self._power, self._reading.careful)

    def _sandwich(
        self, terms: Any, total: Array | None = None, *, adds: bool = False
    ) -> Covariance:
        """`adds` says that scores were added before they were squared."""
        return Covariance(**_core.make_sandwich(self._fit.basis, terms, total, adds))

    def _without_void(self, found: Covariance) -> Covariance:
        if found.is_clustered or found.lone_rows.size:
            found.variances[self._fit.basis.void_parameters(found).T != 0] = np.nan
        return found


class _NeweyWest(Method):
    def of_batch(self, batch: Batch) -> _core.Meat:
        if self._lags >= self._fit.n_obs:
            raise ValueError(
                f"lags={self._lags} must be less than the number of rows, {self._fit.n_obs}."
            )
        return self._scorer(batch).window_meat(self._lags, None)

    def finish(self, total: _core.Meat) -> Covariance:
        terms = [(total.close_windows(self._lags), 1 / (self._lags + 1))]
        return self._without_void(self._sandwich(terms, adds=True))


class _Sums(NamedTuple):
    """What some batches give to a covariance that adds scores by label."""

    tables: list[list[SumsTable]]  # for each clustering, those that wait to be merged
    lone_rows: _core.Meat
    single_pairs: _core.Meat | None  # of the rows that are alone with their pair of labels
    by_row: _core.Meat | None  # HC0's meat, against which a small variance is judged
    centres: Array
    is_extended: bool
    names: tuple[str | None, ...]


class _Clustered(Method):
    _argument = "cluster"

    def of_batch(self, batch: Batch) -> Any:
        return self._sums(batch, batch.clusters)

    def _sums(self, batch: Batch, columns: Sequence[Labels]) -> _Sums:
        scorer, single_pairs = self._scorer(batch), None
        keys: list[Keys] = [(labels.keys,) for labels in columns]
        # Where every label is missing, the rows still have the code 0.
        codes = [(c.codes, len(c.keys)) if len(c.keys) else (c.codes - 1, 0) for c in columns]
        if len(columns) == 2:
            own, pairs = self._reading.pairs.codes(batch)
            if not all(len(labels.keys) for labels in columns):
                own, pairs = np.full_like(own, -1), pairs[:0]
            merges = () if self._reading.is_whole else columns
            keys.append(tuple(labels.keys[labels.codes[pairs]] for labels in merges))
            codes.append((own, len(pairs)))
            if own.min(initial=0) < 0:
                single_pairs = scorer.row_meat(own)
        found, lone_rows, centres, is_extended = scorer.cluster_sums(codes)
        tables = [[SumsTable.of(k, *one, len(centres))] for k, one in zip(keys, found, strict=True)]
        by_row = scorer.row_meat(None) if self._reading.careful else None
        names = tuple(labels.name for labels in columns)
        return _Sums(tables, lone_rows, single_pairs, by_row, centres, is_extended, names)

    def merge(self, parts: Sequence[Any]) -> Any:
        if any(not np.array_equal(part.centres, parts[0].centres) for part in parts):
            raise ValueError("Some batches are sparse and some are dense. Give them one form.")

        def added(meats: list[_core.Meat | None]) -> Any:
            return Method.merge(self, some) if (some := list(filter(None, meats))) else None

        return parts[0]._replace(
            tables=list(map(self._joined, zip(*(part.tables for part in parts), strict=True))),
            lone_rows=added([part.lone_rows for part in parts]),
            single_pairs=added([part.single_pairs for part in parts]),
            by_row=added([part.by_row for part in parts]),
        )

    def _joined(self, parts: Sequence[list[SumsTable]]) -> list[SumsTable]:
        first, *later = tables = [table for part in parts for table in part]
        # Merging at every batch would take time in proportion to batches × clusters.
        is_due = sum(len(table.rows) for table in later) > len(first.rows)
        return [merged(tables, self._argument)] if is_due else tables

    def _meat(
        self, total: _Sums, table: SumsTable, lags: int | None = None, order: Any = None
    ) -> _core.Meat:
        return _core.meat_of_sums(
            total.lone_rows, table.blocks, total.centres, total.is_extended, lags, order,
            self._options.settings,
        )  # fmt: skip

    def _factor(self, count: int, nested: int = 0) -> float:
        fit = self._fit
        factor: float = count / (count - 1) * (fit.n_obs - 1) / (fit.df_resid + nested)
        return factor if self._conventions.corrected else 1

    def finish(self, total: Any) -> Covariance:
        tables = [merged(waiting, self._argument) for waiting in total.tables]
        counts = [table.count for table in tables]
        if min(counts[:2]) < 2:
            raise ValueError("cluster has a single cluster. Clustered errors need two or more.")
        if len(tables) == 3:
            counts[2] += self._fit.estimate.solution.rows - int(tables[2].rows.sum())
        _, nested, smaller_g = self._conventions
        factors = [self._factor(min(counts) if smaller_g else count, nested) for count in counts]
        terms = [
            (self._meat(total, table), sign * factor)
            for table, factor, sign in zip(tables, factors, (1, 1, -1), strict=False)
            if len(table.rows)
        ]
        if total.single_pairs is not None:
            terms.append((total.single_pairs, -factors[2]))
        found = self._judged(total, tables[0], terms)
        return found._replace(clusters=tuple(counts[:2]), cluster_names=total.names)

    def _judged(self, total: _Sums, table: SumsTable, terms: Any) -> Covariance:
        scores = table.total
        if len(total.centres):
            scores -= scores[:, :1] * total.centres
        found = self._sandwich(terms, scores, adds=True)._replace(is_clustered=True)
        if total.by_row is not None:
            found = found._replace(row_meat=self._sandwich([(total.by_row, 1)]).meat)
        return self._without_void(found)


class _DriscollKraay(_Clustered):
    """Newey-West on the sums of each time's scores."""

    _argument = "times"

    def of_batch(self, batch: Batch) -> Any:
        times, fit = batch.times, self._fit
        assert times is not None
        # Sums for times that each have one row would be a copy of X.
        if self._reading.is_whole and len(times.keys) == times.rows and not self._has_counts:
            self._check_lags(fit.n_obs)
            return self._scorer(batch).window_meat(self._lags, _in_time_order(times.keys))
        return self._sums(batch, [times])

    @property
    def _has_counts(self) -> bool:
        return bool(self._fit.n_obs != self._fit.estimate.solution.rows)

    def _check_lags(self, count: int) -> None:
        if self._lags >= count or count < 2:
            raise ValueError(
                f"times has {count:,} distinct values, but needs at least two, and more than "
                f"lags={self._lags}."
            )

    def finish(self, total: Any) -> Covariance:
        if isinstance(total, _core.Meat):
            return _NeweyWest(self._fit, self._conventions, self._reading).finish(total)
        table = merged(total.tables[0], self._argument)
        order = _in_time_order(table.keys[0])
        count, repeats = table.count, table.count < self._fit.n_obs
        self._check_lags(count)
        meat = self._meat(total, table, self._lags, order[table.rows[order] > 0])
        factor = (self._factor(count) if repeats else 1) / (self._lags + 1)
        return self._judged(total, table, [(meat, factor)])._replace(periods=count * repeats)


def _in_time_order(times: Any) -> Any:
    if times.dtype.kind in "US" or (times.dtype == object and isinstance(times[0], str | bytes)):
        raise TypeError(
            "times holds text, whose order may not be that of time. Parse it first, as with "
            "pandas.to_datetime."
        )
    return np.argsort(times, kind="stable")


def choose(fit: Statistics, conventions: Conventions, reading: Reading) -> Method:
    options = fit.estimate.options
    kind = Method
    if options.clustered:
        kind = _Clustered
    elif options.cov == "HAC":
        kind = _DriscollKraay if options.timed else _NeweyWest
    return kind(fit, conventions, reading)


def warn_of_gaps(fit: Statistics) -> None:
    """Says why a coefficient that the data determine has no standard error."""
    covariance = fit.estimate.covariance
    assert covariance is not None
    if (covariance.variances > 0).all():
        return
    lacks = np.isnan(fit.stderr) & fit.determined[:, None]
    lacks[0] &= not fit.estimate.solution.absorbed
    names = ["Intercept", *fit.estimate.names]
    is_void = np.isnan(covariance.variances).T
    if len(void := np.flatnonzero((lacks & is_void).any(axis=1))):
        cause = "rest on rows of leverage 1, such as a level with one row, whose residuals are zero"
        if covariance.is_clustered:
            group = "cluster" if covariance.clusters else "time"
            cause = f"have scores that add up to zero within each {group}, as its own dummy's do,"
        warn(
            f"The robust errors of {listed(void.tolist(), names=names)} are NaN, and so are their "
            f"tests. These terms {cause} whatever y is. The data say nothing of their variance.",
            AccuracyWarning,
        )
    if len(negative := np.flatnonzero((lacks & ~is_void).any(axis=1))):
        warn(
            "Two-way clustering gave a negative variance, so the standard errors of "
            f"{listed(negative.tolist(), names=names)} are NaN. This happens with few clusters: "
            "try clustering one way.",
            AccuracyWarning,
        )
