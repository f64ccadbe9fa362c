"""Reads the times of a rolling fit, and puts its window and half-life in their units."""

import datetime
import math
import numbers
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._options import check_integer
from . import frames
from .inputs import refuse_dask


class Times(NamedTuple):
    values: NDArray[Any]  # a copy: datetime64, timedelta64, int64 or float64
    row_labels: Any  # a pandas index

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def ticks(self) -> NDArray[Any]:
        """As the core takes them: int64 or float64."""
        return self.values if self.values.dtype.kind == "f" else self.values.view(np.int64)


def _in_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None):
        moment = moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment.to_numpy() if hasattr(moment, "to_numpy") else moment


def to_datetimes(array: NDArray[Any]) -> NDArray[Any]:
    """Python's and pandas' dates as numpy's."""
    return np.array(list(map(_in_utc, array)), "datetime64") if array.dtype == object else array


def read_times(value: Any) -> Times:
    refuse_dask(value, "times")
    wrapped = frames.wrap(value, "times")
    # narwhals gives times that have a zone in UTC.
    array = np.asanyarray(value) if wrapped is None else wrapped.to_numpy()
    if array.ndim != 1:
        raise ValueError(
            f"times must hold one time for each row, but has shape {array.shape}. "
            "Pass the column itself, not its name."
        )
    if array.dtype == object and len(array) and isinstance(array[0], datetime.date):
        array = to_datetimes(array)
    if array.dtype.kind not in "Mmiuf":
        raise TypeError(
            f"times has dtype {array.dtype}, but must be dates or numbers. Parse text first, "
            "with pandas.to_datetime or astype('datetime64')."
        )
    if array.dtype.kind == "u" and array.max(initial=0) >= 2**63:
        raise ValueError("times has integers beyond int64. Subtract the first time from them.")
    widest = {"i": np.int64, "u": np.int64, "f": np.float64}
    values = np.array(array, widest.get(array.dtype.kind, array.dtype.newbyteorder("=")))
    if (bad := ~np.isfinite(values) | np.ma.getmask(array)).any():
        raise ValueError(f"times is missing or infinite in row {bad.argmax()}. Remove that row.")
    return Times(values, frames.row_labels(value))


def _to_timedelta(value: Any, name: str) -> Any:
    """A numpy duration, or None if `value` is no duration."""
    if isinstance(value, str):
        import pandas as pd

        # pandas would read a bare number as nanoseconds.
        if not value.strip()[-1:].isalpha() and ":" not in value:
            raise ValueError(f"{name}={value!r} has no unit. Write it like '30D' or '90min'.")
        try:
            value = pd.Timedelta(value)
        except ValueError as error:
            raise ValueError(f"{name}={value!r} is no duration ({error}).") from None
    if isinstance(value, datetime.timedelta):
        return value.to_numpy() if hasattr(value, "to_numpy") else np.timedelta64(value)
    return value if isinstance(value, np.timedelta64) else None


def _in_ticks(duration: Any, name: str, times: NDArray[Any]) -> Fraction:
    if np.datetime_data(duration.dtype)[0] == "generic":
        raise ValueError(f"{name} must be positive and have a unit, as np.timedelta64(3, 'D') has.")
    tick = np.dtype(times.dtype.str.replace("M8", "m8"))
    try:
        common = np.promote_types(duration.dtype, tick)
    except TypeError:
        raise ValueError(
            f"{name} is in {duration.dtype} and times in {times.dtype}, but months and years have "
            "no fixed length. Give both in days, or both in months."
        ) from None

    def size(unit: Any) -> int:
        return int(np.ones((), unit).astype(common).view(np.int64))

    return Fraction(int(duration.astype(np.int64)) * size(duration.dtype), size(tick))


def to_span(value: Any, name: str, times: Times | None) -> Fraction | float:
    """A positive length of time, in ticks of `times`, or in rows if there are none."""
    duration = _to_timedelta(value, name)
    dates = times.values if times is not None and times.values.dtype.kind in "Mm" else None
    span: Fraction | float = value
    if duration is not None:
        if dates is None:
            raise TypeError(f"{name} is a duration, so times= must give the date of each row.")
        span = _in_ticks(duration, name, dates)
    elif isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, a duration or None, not {value!r}.")
    elif dates is not None:
        raise TypeError(
            f"times holds dates, so {name} must be a duration such as np.timedelta64({value}, 'D')."
            " To count rows, leave out times=."
        )
    if not 0 < span < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value!r}.")
    return span


def to_length(window: Any, times: Times | None) -> int | float:
    """A row is in the window while its age in ticks is below this. Zero stands for no limit."""
    if window is None:
        return 0
    span = to_span(window, "window", times)
    if times is None:
        check_integer("window", window, 1)
    elif times.values.dtype.kind == "f":
        return float(span)
    # math.ceil would round numpy's integers to float64 first.
    whole = int(span) if isinstance(span, numbers.Integral) else math.ceil(span)
    # No age in int64 ticks reaches 2^64.
    return whole if whole < 2**64 else 0
