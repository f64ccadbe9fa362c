"""pyarrow's Datasets and Scanners."""

from contextlib import ExitStack
from typing import Any

from .reader import FrameStream, Header, Names, Reader, batch_rows, find_columns, is_instance


def reader_for(source: Any) -> Reader | None:
    if is_instance(source, "pyarrow.dataset", "Dataset"):
        return _Dataset(source)
    return _Scanner(source) if is_instance(source, "pyarrow.dataset", "Scanner") else None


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
                # pre_buffer keeps all that was read of a file. It is turned off in place for this
                # pass, since new options, even a copy, would lose the dataset's decryption keys.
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
