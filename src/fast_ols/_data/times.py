"""Reads the times of a rolling fit."""

import datetime
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._types import Missing
from . import frames
from .inputs import refuse_dask
from .typed import TypedColumn


class Times(NamedTuple):
    values: NDArray[Any]  # a copy: datetime64 in UTC, timedelta64, int64 or float64
    row_labels: Any  # a pandas index
    zone: Any = None
    lacking: NDArray[np.bool_] | None = None  # marks the missing times; None if there are none
    series: Any = None  # narwhals', if they came as a series

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def are_dates(self) -> bool:
        return self.values.dtype.kind in "Mm"

    @property
    def ticks(self) -> NDArray[Any]:
        """As the core takes them: int64 or float64."""
        return self.values if self.values.dtype.kind == "f" else self.values.view(np.int64)

    def kept(self) -> TypedColumn:
        """For a result, which must not change with the user's data."""
        column = TypedColumn.of(self.values, self.series)
        is_shared = column.library == "pandas" and column.native is not None
        return column._replace(native=column.native.copy()) if is_shared else column


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None):
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment.to_numpy() if hasattr(moment, "to_numpy") else moment


def to_datetimes(array: NDArray[Any]) -> NDArray[Any]:
    """Python's and pandas' dates as numpy's."""
    return np.array(list(map(_in_utc, array)), "datetime64") if array.dtype == object else array


def period_starts(periods: Any) -> NDArray[Any]:
    """When each of pandas' periods begins. Those of whole months count in months."""
    import pandas as pd

    index = pd.PeriodIndex(periods)
    starts: NDArray[Any] = index.to_timestamp().to_numpy()
    by_months = pd.offsets.MonthEnd | pd.offsets.QuarterEnd | pd.offsets.YearEnd
    return starts.astype("M8[M]") if isinstance(index.freq, by_months) else starts


def _from_series(series: Any) -> tuple[Any, Any]:
    """The values, masked or NaN where they are null, and their zone."""
    native, pd = series.to_native(), sys.modules.get("pandas")
    dtype = getattr(native, "dtype", None)
    if pd and isinstance(dtype, pd.PeriodDtype):
        return period_starts(native), None
    if series.dtype.is_integer() and series.null_count():
        return np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy()), None
    # narwhals gives times that have a zone in UTC.
    return series.to_numpy(), getattr(dtype, "tz", getattr(series.dtype, "time_zone", None))


def _from_objects(array: NDArray[Any]) -> tuple[Any, Any]:
    first = next((time for time in array if time is not None and time == time), None)
    if isinstance(first, datetime.date):
        return to_datetimes(array), getattr(first, "tzinfo", None)
    if type(first).__name__ == "Period":
        return period_starts(array), None
    return (array.astype(float) if isinstance(first, int | float | None) else array), None


def read_times(value: Any, missing: Missing = "raise") -> Times:
    refuse_dask(value, "times")
    series = frames.wrap(value, "times")
    is_series = series is not None and not hasattr(series, "columns")
    array, zone = _from_series(series) if is_series else (np.asanyarray(value), None)
    if array.ndim != 1:
        raise ValueError(
            f"times must hold one time for each row, but has shape {array.shape}. "
            "Pass the column itself, not its name."
        )
    if array.dtype == object:
        array, zone = _from_objects(array)
    if array.dtype.kind not in "Mmiuf":
        raise TypeError(
            f"times has dtype {array.dtype}, but must be dates or numbers. Parse text first, "
            "with pandas.to_datetime or astype('datetime64')."
        )
    if array.dtype.kind == "u" and np.asarray(array).max(initial=0) >= 2**63:
        raise ValueError("times has integers beyond int64. Subtract the first time from them.")
    widest = {"i": np.int64, "u": np.int64, "f": np.float64}
    values = np.array(array, widest.get(array.dtype.kind, array.dtype.newbyteorder("=")))
    times = Times(values, frames.row_labels(value), zone, None, series)
    bad = ~np.isfinite(values) | np.ma.getmask(array)
    if not bad.any():
        return times
    if (infinite := np.isinf(values)).any():
        raise ValueError(f"times is infinite in row {infinite.argmax()}. Remove that row.")
    if missing == "raise":
        raise ValueError(
            f'times is missing in row {bad.argmax()}. Give it a time, or pass missing="drop" to '
            "leave such rows out."
        )
    return times._replace(lacking=bad)
