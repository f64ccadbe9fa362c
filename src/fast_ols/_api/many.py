"""Many regressions in one call: groups, batches and rolling windows."""

from typing import Any

from .. import _core
from .._data.inputs import Data, check_aligned, check_size, read
from .._data.keys import count_groups, read_groups, to_grouping
from .._data.stacks import read_stacks
from .._data.times import read_times, to_length, to_span
from .._options import Options, check_integer, to_options
from .._results.fits import Fits, Rows
from .._stats.diagnosis import diagnose_many
from .._types import Collinear, Missing, Precision, WeightType


def fit_groups(
    X: Any,
    y: Any,
    groups: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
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
        intercept, weight_type, ridge, None, None, missing, collinear, precision, threads
    )
    data = read(X, y, weights)
    check_size(data.rows, data.x.count)
    codes, places, keys = to_grouping(read_groups(groups, data))
    with data.explaining():
        outcome = _core.fit_groups(*data.blocks, options.settings, codes, places)
    return _to_fits(outcome, data, options, Rows("groups", keys))


def fit_batch(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    ridge: float = 0.0,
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
        intercept, weight_type, ridge, None, None, missing, collinear, precision, threads
    )
    data, (count, rows_in_each) = read_stacks(X, y, weights)
    check_size(rows_in_each, data.x.count)
    with data.explaining(rows_in_each=rows_in_each):
        outcome = _core.fit_batch(*data.blocks, options.settings, count)
    return _to_fits(outcome, data, options, Rows("batch", {}))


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
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fits:
    """Fits the window that ends at each row. Row i of the result includes row i of the data.

    Args:
        window: A number of rows; a length of time if `times` is given; or None to expand.
        times: Dates or numbers that do not decrease. Row i's window is (times[i] - window,
            times[i]], without later rows of the same time.
        halflife: Halves a row's weight for each such span of its age, in the units of `window`.
        min_obs: A window with fewer observations is NaN. By default a full window for a number
            of rows, and otherwise one more than the number of parameters.
        groups: Labels as for `fit_groups`. Windows then hold the rows of one group.

    The other arguments are those of `fit`.
    """
    options = to_options(
        intercept, weight_type, ridge, None, None, missing, collinear, precision, threads
    )
    data = read(X, y, weights)
    check_size(data.rows, data.x.count)
    clock = None if times is None else read_times(times)
    labels = [] if groups is None else read_groups(groups, data)
    parts = {**data.named(), "times": clock, "groups": labels[0] if labels else None}
    index = check_aligned({name: part for name, part in parts.items() if part is not None})

    length = to_length(window, clock)
    decay = 0.0 if halflife is None else float(to_span(halflife, "halflife", clock))
    if decay and weight_type == "frequency":
        raise ValueError('halflife gives weights that are no counts. Use weight_type="analytic".')
    min_obs = _to_min_obs(min_obs, int(length) if clock is None else 0, data, options)

    codes, places, keys = to_grouping(labels) if labels else (None, None, {})
    try:
        with data.explaining():
            outcome, forecast = _core.fit_rolling(
                *data.blocks, options.settings, codes, count_groups(keys),
                clock.ticks if clock else None, length, decay, float(min_obs),
            )  # fmt: skip
    except _core.UnsortedTimes as error:
        row, before = error.args
        scope = " within a group" if keys else ""
        raise ValueError(
            f"times must not decrease{scope}, but row {row} is earlier than row {before}. "
            "Sort the rows by time."
        ) from None
    rows = Rows(
        "rolling",
        keys,
        places=None if places is None else places[codes],
        times=clock.values if clock else None,
        row_labels=index,
        forecast=forecast,
        decays=bool(decay),
    )
    return _to_fits(outcome, data, options, rows, min_obs)


def _to_min_obs(given: int | None, window_rows: int, data: Data, options: Options) -> int:
    """`window_rows` is zero unless the window is a number of rows."""
    if given is None:
        return window_rows or data.x.count + bool(options.intercept) + 1
    check_integer("min_obs", given, 0)
    if 0 < window_rows < given and options.weight_type == "analytic":
        raise ValueError(f"min_obs is {given:,}, but the window has only {window_rows:,} rows.")
    return given


def _to_fits(
    outcome: tuple[Any, bool], data: Data, options: Options, rows: Rows, min_obs: int = 0
) -> Fits:
    """Wraps the core's records, with their warnings or their refusal."""
    records, is_ordinary = outcome
    assert data.y is not None
    fits = Fits(records, (data.x.count, data.y.count), options, data.layout, rows)
    # The last fit usually settles this, which spares a pass over the records.
    if not fits._field("n_obs")[-1] and not fits.n_obs.any():
        raise ValueError("No rows are left to fit: every row has a missing value or a zero weight.")
    if not is_ordinary:
        diagnose_many(fits, min_obs)
    return fits
