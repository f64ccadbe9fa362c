"""Puts a rolling fit's window and half-life in the units of its times, or of its rows."""

import datetime
import math
import numbers
import re
import sys
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._options import check_integer
from .times import Times

# Calendar lengths as polars writes them, or in words.
_MONTHS_TEXT = re.compile(
    r"(?:(\d+) *y(?:ears?)?)? *(?:(\d+) *q(?:uarters?)?)? *(?:(\d+) *mo(?:nths?)?)?", re.IGNORECASE
)
# polars writes days and weeks in lower case, of which pandas warns.
_DAYS_OR_WEEKS = re.compile(r"(?<![a-zA-Z])[dw](?![a-zA-Z])")
_MONTHS_IN = (12, 3, 1)
# A month's last trading day is among so many of its last days, whatever the holidays.
_LAST_DAYS = 7


class Rule(NamedTuple):
    """As `WindowRule` in cpp/core/many/windows.hpp."""

    ticks: NDArray[Any] | None
    length: int | float = 0
    cutoffs: NDArray[np.int64] | None = None
    halflife: float = 0.0
    length_counts_rows: bool = True
    halflife_counts_rows: bool = True


def _pandas(reason: str) -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError(f"{reason} needs pandas. Run: pip install pandas") from error
    return pd


def _parse(text: str, name: str) -> Any:
    if (found := _MONTHS_TEXT.fullmatch(text.strip())) and any(found.groups()):
        counts = (int(count or 0) for count in found.groups())
        return np.timedelta64(sum(map(int.__mul__, counts, _MONTHS_IN)), "M")
    # pandas would read a bare number as nanoseconds.
    if not text.strip()[-1:].isalpha() and ":" not in text:
        raise ValueError(f"{name}={text!r} has no unit. Write it like '30D', '90min' or '12mo'.")
    pd = _pandas(f"{name}={text!r}")
    try:
        return pd.Timedelta(_DAYS_OR_WEEKS.sub(lambda unit: unit[0].upper(), text))
    except ValueError as error:
        raise ValueError(
            f"{name}={text!r} is no duration ({error}). Write months as '12mo', and years as '1y'."
        ) from None


def _to_span(value: Any, name: str) -> Any:
    """A number, a numpy duration, or one of pandas' calendar offsets."""
    span = _parse(value, name) if isinstance(value, str) else value
    if (pd := sys.modules.get("pandas")) and isinstance(span, pd.offsets.BaseOffset):
        if not isinstance(span, pd.offsets.Tick):
            return span
        span = pd.Timedelta(span)
    if isinstance(span, datetime.timedelta):
        span = span.to_numpy() if hasattr(span, "to_numpy") else np.timedelta64(span)
    if isinstance(span, np.timedelta64):
        if np.datetime_data(span.dtype)[0] == "generic":
            raise ValueError(f"{name} must be positive and have a unit, as '3D' has.")
        is_positive = int(span.astype(np.int64)) > 0
    elif isinstance(span, bool) or not isinstance(span, numbers.Real):
        raise TypeError(f"{name} must be a number, a duration or None, not {value!r}.")
    else:
        is_positive = 0 < float(span) < math.inf
    if not is_positive:
        raise ValueError(f"{name} must be positive and finite, not {value!r}.")
    return span


def _is_number(span: Any) -> bool:
    return isinstance(span, numbers.Real) and not isinstance(span, np.timedelta64)


def _counts_months(dtype: Any) -> bool:
    return np.datetime_data(dtype)[0] in ("Y", "M")


def _in_ticks(span: Any, times: Times) -> Fraction | None:
    """None if the span's length in the times' unit depends on where it lies."""
    tick = np.dtype(times.values.dtype.str.replace("M8", "m8"))
    if not isinstance(span, np.timedelta64) or _counts_months(span.dtype) != _counts_months(tick):
        return None
    common = np.promote_types(span.dtype, tick)

    def size(unit: Any) -> int:
        return int(np.ones((), unit).astype(common).view(np.int64))

    return Fraction(int(span.astype(np.int64)) * size(span.dtype), size(tick))


def _less(ends: Any, span: Any, pd: Any) -> Any:
    """Data at the ends of months count whole months, though those ends fall on different days."""
    if not isinstance(span, np.timedelta64) or not _counts_months(span.dtype):
        return ends - span
    months = int(span.astype("m8[M]").view(np.int64))
    known = ends.dropna()
    if (known.days_in_month - known.day < _LAST_DAYS).all():
        firsts = (ends.to_numpy().astype("M8[M]") - (months - 1)).astype(ends.dtype)
        return pd.DatetimeIndex(firsts - np.timedelta64(1, ends.unit))
    return ends - pd.DateOffset(months=months)


def _cutoffs(span: Any, times: Times) -> NDArray[np.int64]:
    """Each time less the span, on the clock of the times' own zone, in ticks."""
    if times.values.dtype.kind != "M":
        raise TypeError("window has no fixed length in the unit of times, so those must be dates.")
    pd = _pandas("A calendar window")
    codes, first_rows = _core.encode_labels(times.ticks)
    distinct = times.values[first_rows]
    ends = pd.DatetimeIndex(distinct.astype(np.promote_types(distinct.dtype, "M8[s]")))
    if times.zone is None:
        starts = _less(ends, span, pd)
    else:
        local = _less(ends.tz_localize("UTC").tz_convert(times.zone).tz_localize(None), span, pd)
        earlier = np.ones(len(local), bool)
        starts = local.tz_localize(times.zone, ambiguous=earlier, nonexistent="shift_forward")
        starts = starts.tz_convert(None)
    if (starts >= ends).any():
        raise ValueError(f"window must reach back in time, but {span!r} does not.")
    cutoffs: NDArray[np.int64] = starts.to_numpy().astype(distinct.dtype).view(np.int64)[codes]
    return cutoffs


def _whole_length(span: Any) -> int:
    # math.ceil would round numpy's integers to float64 first.
    whole = int(span) if isinstance(span, numbers.Integral) else math.ceil(span)
    # No age in int64 ticks reaches 2^64.
    return whole if whole < 2**64 else 0


def _dates(times: Times | None, name: str) -> Times:
    if times is None or not times.are_dates:
        raise TypeError(f"{name} is a duration, so times= must give the date of each row.")
    return times


def _with_window(rule: Rule, span: Any, times: Times | None) -> Rule:
    if _is_number(span):
        if times is None or times.are_dates:
            check_integer("window", span, 1)
            return rule._replace(length=_whole_length(span))
        length = float(span) if times.values.dtype.kind == "f" else _whole_length(span)
        return rule._replace(length=length, length_counts_rows=False)
    times = _dates(times, "window")
    if (ticks := _in_ticks(span, times)) is None:
        return rule._replace(cutoffs=_cutoffs(span, times), length_counts_rows=False)
    return rule._replace(length=_whole_length(ticks), length_counts_rows=False)


def _with_halflife(rule: Rule, span: Any, times: Times | None) -> Rule:
    if _is_number(span):
        counts_rows = times is None or times.are_dates
        if counts_rows and not rule.length_counts_rows:
            raise TypeError(
                f"window is a duration, so halflife must be one too, such as '{span:g}D'."
            )
        return rule._replace(halflife=float(span), halflife_counts_rows=counts_rows)
    if (ticks := _in_ticks(span, _dates(times, "halflife"))) is None:
        raise ValueError(
            "halflife has no fixed length in the unit of times. Give it in days for daily or finer "
            "times, as in '180D', and in months for monthly ones, as in '6mo'."
        )
    return rule._replace(halflife=float(ticks), halflife_counts_rows=False)


def to_rule(window: Any, halflife: Any, times: Times | None) -> Rule:
    rule = Rule(None if times is None else times.ticks)
    if window is not None:
        rule = _with_window(rule, _to_span(window, "window"), times)
    if halflife is not None:
        rule = _with_halflife(rule, _to_span(halflife, "halflife"), times)
    return rule
