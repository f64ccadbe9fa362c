"""`fit_stream`: a fit of more rows than memory holds."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._data.inputs import Columns
from .._data.labels import Labels
from .._data.totals import Totals, refuse_mixed
from .._options import Options
from .._results.fit import Fit
from .._sources.batches import Batch, Roles, for_each_batch
from .._sources.progress import progress_bar
from .._sources.same_rows import check_same_rows
from .._sources.streams import open_source
from .._stats import robust
from .._stats.cluster_sums import ClusterSums
from .._stats.robust import Spread
from .._types import Array, Collinear, Cov, Missing, WeightType
from .fit import fit_totals

# Labels are reduced modulo this prime, so that float64 holds them whole.
_LABEL_MODULUS = 1_000_003


def fit_stream(
    source: Any,
    *,
    y: str | Sequence[str],
    x: str | Sequence[str] | None = None,
    intercept: bool = True,
    weights: str | None = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    cov: Cov = None,
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Literal["auto", "extended"] = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """The fit that `fit` would give on all the rows of `source`, read a batch at a time.

    Args:
        source: A polars LazyFrame, a pyarrow Dataset, a DuckDB relation, an Arrow stream, an
            iterable of frames, or a function that returns one of those. With `cov` or `cluster`
            it is read twice.
        y: The name of the target, or a list of names.
        x: The names of the predictors. By default, every column that is not named elsewhere.
        weights: The name of the column of weights.
        cluster: The names of one or two columns of labels.
        progress: Whether to show a tqdm bar. By default, on long runs in a terminal or notebook.

    The other options are those of `fit`.
    """
    options = Options(
        intercept, weight_type, ridge, cov, lags, missing, collinear, precision, threads,
        cluster is not None,
    )  # fmt: skip
    refuse_mixed(options)
    if not isinstance(progress, bool | None):
        raise TypeError(f"progress must be True, False or None, not {progress!r}.")
    roles, opened = Roles.of(x, y, weights, cluster), open_source(source)
    if options.robust and not opened.is_repeatable:
        raise ValueError(
            "Robust and clustered errors read the source twice, but this one can be read only "
            "once. Pass a function that opens it anew, such as "
            "lambda: pandas.read_csv(path, chunksize=100_000)."
        )

    first = _Reading(options)
    with progress_bar(progress, "Fitting") as advance:
        for_each_batch(opened, roles, first.add, advance)
    if first.totals is None:
        raise ValueError("source has no rows. If it is an iterator, it may have been used up.")
    result = fit_totals(first.totals, options)
    if not (options.robust and result._has_errors):
        return result

    second = _SecondReading(result)
    with progress_bar(progress, "Standard errors", first.rows) as advance:
        for_each_batch(opened, roles._replace(x=result.names), second.add, advance)
    check_same_rows(first.totals, second.totals)
    if first.arrangement is not None:
        check_same_rows(first.arrangement, second.arrangement)
    return result._with(spread=second.spread())


class _Reading:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.rows = 0
        self.totals: Totals | None = None
        # The moments of y with the rows' places or labels, where the errors depend on those.
        self.arrangement: Totals | None = None

    def add(self, batch: Batch) -> None:
        data, options = batch.data, self.options
        self.rows += data.rows
        self.totals = _sum(self.totals, Totals.of(data, options, batch.first_row))
        marks = [[_as_numbers(labels)] for labels in batch.clusters]
        if options.cov == "HAC":
            marks = [[np.arange(batch.first_row, self.rows, dtype=np.float64)]]
        if marks:
            marked = data._replace(x=Columns(marks, data.rows, len(marks), False))
            self.arrangement = _sum(self.arrangement, Totals.of(marked, options, batch.first_row))


class _SecondReading(_Reading):
    def __init__(self, fit: Fit) -> None:
        super().__init__(fit._options)
        self._fit = fit
        self._window = robust.start_window(fit) if fit._options.cov == "HAC" else None
        self._of_rows: Spread | None = None
        self._of_clusters: list[ClusterSums] = []
        self._unmerged = 0

    def add(self, batch: Batch) -> None:
        super().add(batch)
        if self._window is not None:
            self._window.add(*batch.data.blocks)
        elif batch.clusters:
            self._add_clusters(ClusterSums.of(self._fit, batch.data, batch.clusters))
        else:
            self._of_rows = _sum(self._of_rows, robust.row_spread(self._fit, batch.data))

    def _add_clusters(self, sums: ClusterSums) -> None:
        self._of_clusters.append(sums)
        self._unmerged += sums.size
        # Merging at every batch would take time in proportion to batches × clusters.
        if self._unmerged > self._of_clusters[0].size:
            self._of_clusters, self._unmerged = [ClusterSums.merged(self._of_clusters)], 0

    def spread(self) -> Spread:
        if self._window is not None:
            return robust.finish_window(self._fit, self._window)
        if self._of_rows is not None:
            return robust.finish_rows(self._fit, self._of_rows)
        return ClusterSums.merged(self._of_clusters).finish(self._fit)


def _sum(total: Any, part: Any) -> Any:
    return part if total is None else total + part


def _as_numbers(labels: Labels) -> Array:
    """A number for each row that depends only on its label."""
    keys = labels.keys
    if keys.dtype.kind not in "iu":
        keys = np.fromiter(map(hash, keys.tolist()), np.int64, len(keys))
    numbers: Array = (keys.astype(np.int64) % _LABEL_MODULUS).astype(np.float64)[labels.codes]
    return numbers
