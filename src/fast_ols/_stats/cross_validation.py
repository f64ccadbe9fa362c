"""Training and test sets as samples of the core, and the held-out errors of paths."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.inputs import Data, check_size
from .._options import Options
from .._types import Array, Codes

# Beyond a few folds, their moments may have this many cells in all, which take about 4 GB.
_FEW_FOLDS, _MOST_CELLS = 20, 1 << 26


def check_fold_count(count: int, features: int) -> None:
    most = max(_FEW_FOLDS, _MOST_CELLS // (features + _FEW_FOLDS) ** 2)
    if count > most:
        raise ValueError(
            f"There are {count:,} folds, but each keeps its own sums, so with {features:,} columns "
            f"there may be at most {most:,}. Put several labels in each fold."
        )


class Tested(NamedTuple):
    coefficients: Array  # (fits, penalties, targets, features + 1), with the intercept last
    errors: Array  # (splits, penalties, targets): the roots of the held-out mean squares


def require_rows(sample: _core.Sample, name: str) -> None:
    if sample.moments.rows == 0:
        cause = "a missing value or zero weight" if sample.moments.dropped else "zero weight"
        raise ValueError(f"No rows are left in {name}: it is empty, or every row has {cause}.")


class Splits(NamedTuple):
    """A sample may be a view of the data, which the caller keeps alive."""

    trains: Sequence[_core.Sample]
    tests: Sequence[_core.Sample]
    whole: _core.Sample

    @staticmethod
    def sum_folds(
        data: Data,
        options: Options,
        count: int,
        codes: Codes | None,
        first_row: int | None = None,
        *,
        has_lasso: bool = False,
    ) -> list[_core.Sample]:
        """Without codes, rows are dealt by position. `first_row` is given for a piece of data."""
        check_size(data.rows if first_row is None else data.x.count, data.x.count)
        keep_rows = first_row is None and _core.is_wide(*data.blocks, has_lasso)
        check_fold_count(count, 0 if keep_rows else data.x.count)
        with data.explaining(first_row or 0):
            return _core.fold_samples(
                *data.blocks, count, first_row or 0, codes, keep_rows, options.settings
            )

    @classmethod
    def of_folds(cls, folds: Sequence[_core.Sample], options: Options) -> "Splits":
        *trains, whole = _core.training_samples(folds, options.settings)
        return cls(trains, folds, whole)

    def check(self, names: Sequence[object] | None = None) -> None:
        require_rows(self.whole, "X")
        for place, (train, test) in enumerate(zip(self.trains, self.tests, strict=True)):
            name = f"fold {names[place] if names else place!r}"
            require_rows(test, name)
            require_rows(train, f"the training set of {name}")

    def test(self, ridge: Array, lasso: Array, options: Options) -> Tested:
        """The penalties have a row for each training set. One more row is for all the data."""
        samples = [*self.trains, self.whole][: len(ridge)]
        if not (np.isfinite(ridge).all() and np.isfinite(lasso).all()):
            raise ValueError("The penalties overflow float64. Rescale X, y or the weights.")
        return Tested(*_core.fit_and_test(samples, self.tests, ridge, lasso, options.settings))
