"""Turns the splits of a scikit-learn splitter into samples of the core."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, check_cv

from .. import _core
from .._data.inputs import Data, check_size
from .._options import Options
from .._stats.cross_validation import Splits
from .._types import Codes


def whole_sample(data: Data, options: Options) -> _core.Sample:
    return _sample(data, options, _core.is_wide(*data.blocks, False), (0, data.rows))


def split(
    cv: Any,
    X: Any,
    y: Any,
    data: Data,
    options: Options,
    params: Mapping[str, Any],
    *,
    has_lasso: bool,
) -> Splits:
    """Splits that partition the rows take one pass. Others take one per training and test set."""
    splitter, n = check_cv(cv), data.rows
    sample = partial(_sample, data, options, _core.is_wide(*data.blocks, has_lasso))
    if type(splitter) is KFold and not splitter.shuffle and splitter.n_splits <= n:
        # Listing the rows would take longer than the fit. The first folds take the remainder.
        size, odd = divmod(n, splitter.n_splits)
        edges = [size * fold + min(fold, odd) for fold in range(splitter.n_splits + 1)]
        folds = [sample(ends) for ends in pairwise(edges)]
        return Splits.of_folds(folds, options)
    pairs = [
        (_positions(train, n), _positions(test, n))
        for train, test in splitter.split(X, y, **params)
    ]
    if not pairs:
        raise ValueError(f"cv={cv!r} gave no splits. An iterator can be used only once.")
    if (codes := _as_partition(pairs, n)) is not None:
        folds = Splits.sum_folds(data, options, len(pairs), codes, has_lasso=has_lasso)
        return Splits.of_folds(folds, options)
    trains, tests = ([sample(pair[side]) for pair in pairs] for side in (0, 1))
    return Splits(trains, tests, sample((0, n)))


def _sample(data: Data, options: Options, keep_rows: bool, rows: Any) -> _core.Sample:
    check_size(data.rows, data.x.count)
    with data.explaining():
        return _core.sample_of(*data.blocks, rows, keep_rows, options.settings)


def _positions(rows: Any, count: int) -> Any:
    """As numpy indexes: a slice, a mask, or positions that may count from the end."""
    rows = np.arange(*rows.indices(count)) if isinstance(rows, slice) else np.asarray(rows)
    if rows.dtype == bool and len(rows) != count:
        raise IndexError(f"A split's mask has {len(rows):,} values, but X has {count:,} rows.")
    if rows.dtype == bool or not rows.size:
        return np.flatnonzero(rows)
    rows = rows.astype(np.int64, casting="same_kind", copy=False)
    if not -count <= (least := rows.min()) <= rows.max() < count:
        raise IndexError(f"A split names a row that X does not have. It has {count:,} rows.")
    return rows if least >= 0 else np.where(rows < 0, rows + count, rows)


def _as_partition(pairs: list[tuple[Any, Any]], rows: int) -> Codes | None:
    """Each row's fold, if it is tested once, and trained on once in each of the other splits."""
    if len(pairs) < 2 or sum(len(test) for _, test in pairs) != rows:
        return None
    codes = np.full(rows, -1, np.int32)
    for fold, (train, test) in enumerate(pairs):
        covered = np.zeros(rows, bool)
        covered[train] = covered[test] = True
        if len(train) + len(test) != rows or not covered.all():
            return None
        codes[test] = fold
    return codes if codes.min() >= 0 else None
