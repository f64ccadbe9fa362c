"""A column of keys or times that a result hands back in the type that it came in."""

import io
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import frames

# Not every library takes these units of time.
_COARSE_UNITS = ("Y", "M", "W", "D", "h", "m", "s")
# Labels of these types are text in other libraries.
_PANDAS_ONLY = ("Interval", "Period")


class TypedColumn(NamedTuple):
    values: NDArray[Any]  # Times with a zone are in UTC.
    library: str | None = None
    # The same as a series of that library, or as `saved_type` has written it. None for a pandas
    # series of numpy's own type.
    native: Any = None

    @classmethod
    def of(cls, values: NDArray[Any], series: Any) -> "TypedColumn":
        """`series` is narwhals', or None."""
        if series is None:
            return cls(values)
        native = series.to_native()
        if series.implementation.is_pandas():
            native = None if _has_type_of(native, values) else native.reset_index(drop=True)
        return cls(values, str(series.implementation), native)

    def saved_type(self) -> dict[str, Any]:
        """The fields to save beside `values`. polars and pyarrow columns become Arrow streams."""
        native = self.native
        if self.library in ("polars", "pyarrow") and not isinstance(native, bytes):
            native = _to_arrow_stream(native, self.library)
        return {"library": self.library, "native": native}

    def _series(self) -> Any:
        if self.native is None:
            import pandas as pd

            return pd.Series(self.values, dtype=self.values.dtype)
        if isinstance(self.native, bytes):
            return _from_arrow_stream(self.native, self.library)
        return self.native

    def labels(self) -> NDArray[Any]:
        """As `values`, but times keep their zone and periods stay periods, both as objects."""
        if self.native is None or self.values.dtype.kind != "M":
            return self.values
        series = frames.wrap(self._series(), "keys")
        is_period = str(getattr(series.to_native(), "dtype", "")).startswith("period")
        if is_period or getattr(series.dtype, "time_zone", None):
            return np.array(series.to_list(), dtype=object)
        return self.values

    def declared_ranks(self) -> NDArray[np.integer] | None:
        """Each entry's place among the levels of an ordered categorical. None for other types."""
        if self.native is None:
            return None
        series, codes = self._series(), None
        if self.library == "pandas" and getattr(series.dtype, "ordered", False):
            codes = series.cat.codes
        elif self.library == "polars" and series.dtype == sys.modules["polars"].Enum:
            codes = series.to_physical()
        elif self.library == "pyarrow" and getattr(series.type, "ordered", False):
            codes = series.combine_chunks().indices
        return None if codes is None else np.asarray(codes)

    def for_frame(self, places: NDArray[np.integer], library: str) -> Any:
        """These entries, as a column of a frame in `library`. A negative place gives a null."""
        is_own = library == self.library
        series = self._series() if is_own else _new_series(self.labels(), library)
        return _take(series, places, library)


def _has_type_of(series: Any, values: NDArray[Any]) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype == values.dtype


def _new_series(values: NDArray[Any], library: str) -> Any:
    import narwhals as nw

    entries: Any = values
    if values.dtype.kind in "Mm" and (unit := np.datetime_data(values.dtype)[0]) in _COARSE_UNITS:
        are_dates = values.dtype.kind == "M" and unit in "YMWD" and library != "pandas"
        entries = values.astype("M8[D]" if are_dates else f"{values.dtype.kind}8[ms]")
    elif values.dtype == object:
        is_foreign = library != "pandas" and type(values[0]).__name__ in _PANDAS_ONLY
        entries = (values.astype(str) if is_foreign else values).tolist()
    return nw.new_series("", entries, backend=library).to_native()  # type: ignore[arg-type]


def _take(series: Any, places: NDArray[np.integer], library: str) -> Any:
    gaps = places < 0
    if library == "pandas":
        import pandas as pd

        taken = series.array.take(places, allow_fill=bool(gaps.any()))
        return pd.Series(taken, dtype=object if series.dtype == object else None, copy=False)
    if library == "polars":
        import polars as pl

        return series.gather(pl.Series(places).scatter(np.flatnonzero(gaps), None))
    import pyarrow as pa

    return series.take(pa.array(places, mask=gaps))


def _to_arrow_stream(series: Any, library: str | None) -> bytes:
    stream = io.BytesIO()
    if library == "polars":
        series.to_frame().write_ipc_stream(stream)
    else:
        import pyarrow as pa

        table = pa.table([series], names=[""])
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
    return stream.getvalue()


def _from_arrow_stream(stream: bytes, library: str | None) -> Any:
    if library == "polars":
        import polars as pl

        return pl.read_ipc_stream(stream).to_series()
    import pyarrow as pa

    return pa.ipc.open_stream(stream).read_all().column(0)
