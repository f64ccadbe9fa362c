"""Any object that exports an Arrow stream."""

from typing import Any

from ..._errors import require
from ..._lazy import lazy
from .iterables import Batches
from .reader import FrameStream, Header, Names, Reader


def reader_for(source: Any) -> Reader | None:
    return _Stream(source) if hasattr(source, "__arrow_c_stream__") else None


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
