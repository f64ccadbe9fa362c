"""DuckDB relations."""

import sys
from typing import Any

from ..._errors import require
from .reader import FrameStream, Header, Names, Reader, batch_rows, find_columns, is_instance


def reader_for(source: Any) -> Reader | None:
    return _Relation(source) if is_instance(source, "duckdb", "DuckDBPyRelation") else None


class _Relation(Reader):
    def __init__(self, relation: Any) -> None:
        self._relation = relation

    def header(self) -> Header:
        return Header.of(self._relation.columns, self._relation)

    def read(self, names: Names) -> FrameStream:
        require("pyarrow", "stream")
        relation, rows = self._relation, 0
        names = names or relation.columns
        # By place, because DuckDB ignores the case of names.
        places = ", ".join(f"#{j + 1}" for j in find_columns(names, relation.columns))
        # The connection is busy until the reader is closed.
        with relation.project(places).to_arrow_reader(batch_rows(names)) as reader:
            for batch in reader:
                rows += len(batch)
                yield batch.rename_columns(names)
        if sys.modules["duckdb"].__version__.startswith("1."):
            _check_whole(relation, rows)


def _check_whole(relation: Any, rows: int) -> None:
    """Before 2.0, another query on the connection ends a reader as if it had no more rows."""
    if rows < (expected := len(relation)):
        raise ValueError(
            f"DuckDB gave {rows:,} rows of source, but counts {expected:,}. Before version 2.0 it "
            "stops reading when another query uses the same connection. Make the relation on a "
            "connection.cursor() of its own. If its rows are a random sample, put them in a table."
        )
