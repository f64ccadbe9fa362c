"""pyarrow's Datasets and Scanners, and any object that exports an Arrow stream."""

from contextlib import ExitStack
from typing import Any

from ..._errors import require
from ..._lazy import lazy
from .iterables import Batches
from .reader import FrameStream, Header, Names, Reader, batch_rows, find_columns, is_instance


def reader_for(source: Any) -> Reader | None:
    if is_instance(source, "pyarrow.dataset", "Dataset"):
        return _Dataset(source)
    if is_instance(source, "pyarrow.dataset", "Scanner"):
        return _Scanner(source)
    return _Stream(source) if hasattr(source, "__arrow_c_stream__") else None


class _Dataset(Reader):
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def header(self) -> Header:
        return Header.of(self._dataset.schema.names, self._dataset)

    def read(self, names: Names) -> FrameStream:
        import pyarrow.dataset as ds

        dataset = self._dataset
        names = names or dataset.schema.names
        find_columns(names, dataset.schema.names)
        with ExitStack() as restore:
            if isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
                # pre_buffer keeps all that was read of a file. Other options would lose the
                # dataset's decryption keys, even a copy of its own, so those change for this pass.
                options = dataset.format.default_fragment_scan_options
                restore.callback(setattr, options, "pre_buffer", options.pre_buffer)
                options.pre_buffer = False
            # With threads, the scanner runs a gigabyte ahead of its reader whatever the readahead
            # is. No option stops it from running to the end of a CSV file.
            yield from dataset.to_batches(
                columns={name: ds.field(name) for name in names},
                batch_size=batch_rows(names),
                batch_readahead=0,
                fragment_readahead=1,
                use_threads=False,
                cache_metadata=False,
            )


class _Scanner(Reader):
    has_lasting_frames = False

    def __init__(self, scanner: Any) -> None:
        self._scanner = scanner

    def header(self) -> Header:
        # A projection may drop the schema's metadata.
        owner = self._scanner.dataset_schema.empty_table()
        return Header.of(self._scanner.projected_schema.names, owner)

    def read(self, names: Names) -> FrameStream:
        yield from self._scanner.to_reader()


class _Stream(Reader):
    is_repeatable = False
    has_lasting_frames = False

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    @lazy
    def _reader(self) -> Any:
        kind = require("pyarrow", "stream").RecordBatchReader
        return self._stream if isinstance(self._stream, kind) else kind.from_stream(self._stream)

    @lazy
    def _batches(self) -> Batches:
        return Batches(self._reader)

    def header(self) -> Header:
        return Header.of(self._reader.schema.names, self._reader)

    def first(self, names: Names) -> Any:
        return self._batches.first(names)

    def read(self, names: Names) -> FrameStream:
        return self._batches.read(names)
