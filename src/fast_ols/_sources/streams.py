"""Finds out what kind of stream a source is."""

import os
from collections.abc import Callable, Sized
from typing import Any

from .._data import frames
from .readers import arrow_stream, datasets, duckdb, iterables, polars
from .readers.reader import FrameStream, Header, Names, Reader

# The classes of a library come first, and then the protocols that any class may follow.
_CLASSES = (polars.reader_for, duckdb.reader_for, datasets.reader_for)
_PROTOCOLS = (iterables.reader_for, arrow_stream.reader_for)


def is_stream(data: Any) -> bool:
    """Whether `open_source` takes `data`, and it is not one frame, array or list of records."""
    if isinstance(data, list | tuple):
        return bool(data) and frames.is_frame(data[0])
    if frames.is_frame(data) and isinstance(data, Sized):
        return False
    if any(reader_for(data) for reader_for in _CLASSES):
        return True
    if isinstance(data, Sized) or hasattr(data, "__dask_graph__"):
        return False
    return callable(data) or any(reader_for(data) for reader_for in _PROTOCOLS)


def open_source(source: Any) -> Reader:
    """Reads nothing from `source`."""
    _refuse_path(source)
    if hasattr(source, "__dask_graph__"):
        raise TypeError('source is a Dask collection. Use fast_ols.fit(df[["x1", "x2"]], df["y"]).')
    for reader_for in (*_CLASSES, *_PROTOCOLS):
        if (reader := reader_for(source)) is not None:
            return reader
    if callable(source):
        return _Reopened(source)
    raise TypeError(
        "source must be a polars LazyFrame, a pyarrow Dataset, a DuckDB relation, an Arrow stream, "
        f"an iterable of frames, or a function that returns one, not {type(source).__name__}."
    )


class _Reopened(Reader):
    """A function that returns a source. It is called once for each pass."""

    has_lasting_frames = False

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._unread: Reader | None = None

    def _opened(self) -> Reader:
        self._unread = self._unread or open_source(self._function())
        return self._unread

    def header(self) -> Header:
        return self._opened().header()

    def first(self, names: Names) -> Any:
        return self._opened().first(names)

    def read(self, names: Names) -> FrameStream:
        reader, self._unread = self._opened(), None
        return reader.read(names)


def _refuse_path(source: Any) -> None:
    is_list = isinstance(source, list | tuple) and len(source) > 0
    first = source[0] if is_list else source
    if not isinstance(first, str | bytes | os.PathLike):
        return
    path = os.fsdecode(first)
    scan = "scan_parquet"
    if ".csv" in path.lower():
        scan = "scan_csv"
    elif path.lower().endswith((".arrow", ".feather", ".ipc")):
        scan = "scan_ipc"
    raise TypeError(
        "source is a path, but fast_ols parses no files. Write: "
        f"fast_ols.fit_stream(polars.{scan}({'paths' if is_list else repr(path)}), y=..., x=[...])"
    )
