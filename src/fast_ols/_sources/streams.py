"""The sources of `fit_stream`, each as a way to get frames with the columns needed."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

from .._data import frames as data_frames
from .._errors import lacking_columns, listed, require

# Cells that a source is asked for at a time, where it lets us choose: 32 MB of float64.
_BATCH_CELLS = 1 << 22
_MOST_BATCH_ROWS = 1 << 17

_Names = Sequence[str] | None
_Frames = Generator[Any, None, None]


class Source(NamedTuple):
    read: Callable[[_Names], _Frames]  # of these columns at least, or of all
    is_repeatable: bool
    # Whether a frame stays as it is once the next is read. A user's code may refill one buffer.
    has_lasting_frames: bool


def open_source(source: Any) -> Source:
    """Finds out what `source` is, without reading from it."""
    _refuse_path(source)
    if _is(source, "polars", "LazyFrame"):
        return Source(partial(_read_polars, source), True, True)
    if _is(source, "pyarrow.dataset", "Dataset"):
        return Source(partial(_read_dataset, source), True, True)
    if _is(source, "pyarrow.dataset", "Scanner"):
        return Source(lambda _: _read_arrow(source.to_reader()), True, False)
    if _is(source, "duckdb", "DuckDBPyRelation"):
        return Source(partial(_read_duckdb, source), True, True)
    if hasattr(source, "__dask_graph__"):
        raise TypeError('source is a Dask collection. Use fast_ols.fit(df[["x1", "x2"]], df["y"]).')
    if data_frames.wrap(source, "source") is not None:
        source = [source]
    if isinstance(source, list | tuple):
        return Source(lambda _: _read_iterable(source), True, True)
    if hasattr(source, "__arrow_c_stream__"):
        return Source(lambda _: _read_arrow(source), False, False)
    if isinstance(source, Iterable) and not isinstance(source, Mapping):
        return Source(lambda _: _read_iterable(source), not isinstance(source, Iterator), False)
    if callable(source):
        return Source(lambda names: open_source(source()).read(names), True, False)
    raise TypeError(
        "source must be a polars LazyFrame, a pyarrow Dataset, a DuckDB relation, an Arrow stream, "
        f"an iterable of frames, or a function that returns one, not {type(source).__name__}."
    )


def find_columns(names: Sequence[str], columns: Iterable[object]) -> list[int]:
    """The place of each name among a source's columns."""
    found = list(map(str, columns))
    places = {name: j for j, name in enumerate(found)}
    if absent := [name for name in names if name not in places]:
        raise lacking_columns("source", absent, found)
    if repeated := [name for name in names if len(places) < len(found) and found.count(name) > 1]:
        raise ValueError(f"source has two columns named {listed(repeated[:1])}. Rename one.")
    return [places[name] for name in names]


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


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


def _batch_rows(columns: Sequence[str]) -> int:
    return min(_BATCH_CELLS // max(len(columns), 1), _MOST_BATCH_ROWS)


def _read_polars(frame: Any, names: _Names) -> _Frames:
    import polars as pl

    if names is not None:
        # By place, because polars takes some names for patterns.
        frame = frame.select(pl.nth(find_columns(names, frame.collect_schema().names())))
    yield from frame.collect_batches()


def _read_dataset(dataset: Any, names: _Names) -> _Frames:
    import pyarrow.dataset as ds

    names = names or dataset.schema.names
    find_columns(names, dataset.schema.names)
    with ExitStack() as restore:
        if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
            # pre_buffer keeps all that was read of a file. Other options would lose the dataset's
            # decryption keys, even a copy of its own, so those are changed for this pass.
            options = dataset.format.default_fragment_scan_options
            restore.callback(setattr, options, "pre_buffer", options.pre_buffer)
            options.pre_buffer = False
        # With threads, the scanner runs a gigabyte ahead of its reader whatever the readahead is.
        # No option stops it from running to the end of a CSV file.
        yield from dataset.to_batches(
            columns={name: ds.field(name) for name in names},
            batch_size=_batch_rows(names),
            batch_readahead=0,
            fragment_readahead=1,
            use_threads=False,
            cache_metadata=False,
        )


def _read_duckdb(relation: Any, names: _Names) -> _Frames:
    require("pyarrow", "stream")
    names = names or relation.columns
    # By place, because DuckDB ignores the case of names.
    places = ", ".join(f"#{j + 1}" for j in find_columns(names, relation.columns))
    # The connection is busy until the reader is closed.
    with relation.project(places).to_arrow_reader(_batch_rows(names)) as reader:
        yield from (batch.rename_columns(names) for batch in reader)


def _read_arrow(stream: Any) -> _Frames:
    reader = require("pyarrow", "stream").RecordBatchReader
    yield from stream if isinstance(stream, reader) else reader.from_stream(stream)


def _read_iterable(frames: Iterable[Any]) -> _Frames:
    # `yield from` would close the user's reader when ours is closed.
    for frame in frames:  # noqa: UP028
        yield frame
