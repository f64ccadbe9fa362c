"""Many regressions in one call: groups, batches and rolling windows."""

from typing import Any

from .. import _core
from .._data.inputs import check_size, read
from .._data.stacks import read_stacks
from .._options import to_options
from .._results.fits import Fits
from .._stats.many_estimates import Rows
from .._types import Collinear, Missing, Precision, WeightType
from .many_driver import groups_of, rolling_of, to_fits


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fits:
    """Fits each group of rows by itself. The results are in the order of their sorted `keys`.

    `groups` is a column of integer, string, date or categorical labels, in any row order, or
    several such columns. The other arguments are those of `fit`.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, lasso=lasso, positive=positive,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
    )  # fmt: skip
    return groups_of(read(X, y, weights), options, groups)


def fit_batch(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fits:
    """Fits each problem of a stack by itself.

    X has shape (batch, n, p), y has (batch, n) or (batch, n, k), and weights has (batch, n).
    The other arguments are those of `fit`.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, lasso=lasso, positive=positive,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
    )  # fmt: skip
    data, (count, rows_in_each) = read_stacks(X, y, weights)
    check_size(rows_in_each, data.x.count)
    with data.explaining(rows_in_each=rows_in_each):
        arrays = _core.fit_batch(*data.blocks, options.settings, count)
    return to_fits(arrays, data, options, Rows("batch", {}))


def fit_rolling(
    X: Any,
    y: Any,
    window: Any,
    *,
    times: Any = None,
    halflife: Any = None,
    min_obs: int | None = None,
    groups: Any = None,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
    lasso: float = 0.0,
    positive: bool = False,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fits:
    """Fits the window that ends at each row. Row i of the result includes row i of the data.

    Args:
        window: A number of rows; a duration such as "90D" or "12mo", with dates in `times`; a
            length in the units of numeric `times`; or None to expand.
        times: Dates, periods or numbers that do not decrease. A window of time is
            (times[i] - window, times[i]], without later rows of the same time.
        halflife: Halves a row's weight for each such span of its age. It is given as `window` is.
        min_obs: A window with fewer observations is NaN. By default a full window for a number
            of rows, and otherwise one more than the number of parameters.
        groups: Labels as for `fit_groups`. Windows then hold the rows of one group.

    The other arguments are those of `fit`.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, ridge=ridge, lasso=lasso, positive=positive,
        missing=missing, collinear=collinear, precision=precision, threads=threads,
    )  # fmt: skip
    data = read(X, y, weights)
    return rolling_of(
        data, options, window, times=times, halflife=halflife, min_obs=min_obs, groups=groups
    )
