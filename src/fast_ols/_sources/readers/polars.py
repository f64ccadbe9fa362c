"""polars LazyFrames."""

from typing import Any

from .reader import FrameStream, Header, Names, Reader, find_columns, is_instance


def reader_for(source: Any) -> Reader | None:
    return _LazyFrame(source) if is_lazy_frame(source) else None


def is_lazy_frame(value: Any) -> bool:
    return is_instance(value, "polars", "LazyFrame")


def select(frame: Any, names: Names) -> Any:
    import polars as pl

    if names is None:
        return frame
    # By place, because polars takes some names for patterns.
    return frame.select(pl.nth(find_columns(names, frame.collect_schema().names())))


def raise_hidden_error(batches: Any) -> None:
    """In polars 1.34 to 1.36, `collect_batches` ends quietly on an error, and leaves it here."""
    if type(batches).__module__ == "polars.lazyframe.frame" and getattr(batches, "_fut", None):
        # Its destructor would print the error again.
        outcome, batches._fut = batches._fut, None
        outcome.result()


class _LazyFrame(Reader):
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def header(self) -> Header:
        return Header.of(self._frame.collect_schema().names(), self._frame)

    def read(self, names: Names) -> FrameStream:
        batches = select(self._frame, names).collect_batches()
        yield from batches
        raise_hidden_error(batches)
