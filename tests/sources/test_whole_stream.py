"""A stream gives all of its rows, and only its predictors, or the fit raises."""

from concurrent.futures import Future

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fast_ols
from fast_ols import fit_stream
from fast_ols._sources.readers import duckdb as duckdb_reader

SHOW_METADATA = {
    "dataset": ds.dataset,
    "scanner": lambda path: ds.dataset(path).scanner(),
    "table": pq.read_table,
    "batches": lambda path: pq.read_table(path).to_batches(50),
    "reader": lambda path: pq.read_table(path).to_reader(),
    "function": lambda path: lambda: ds.dataset(path),
}
HIDE_METADATA = {
    "polars": pl.scan_parquet,
    "polars batches": lambda path: pl.read_parquet(path).iter_slices(50),
    "duckdb": lambda path: duckdb.connect().read_parquet(str(path)),
}


@pytest.fixture
def rows(rng):
    frame = pd.DataFrame({"x": rng.normal(size=200)})
    frame["y"] = 2 * frame.x + rng.normal(size=200)
    return frame.sort_values("y", ignore_index=True).sample(frac=0.9, random_state=0)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, None) for kind in SHOW_METADATA | HIDE_METADATA] + [(k, "row") for k in SHOW_METADATA],
)
def test_a_stored_index_is_a_predictor_only_by_name(rows, tmp_path, kind, name):
    rows.rename_axis(name).to_parquet(path := tmp_path / "rows.parquet")
    source, index = (SHOW_METADATA | HIDE_METADATA)[kind], name or "__index_level_0__"
    np.testing.assert_allclose(
        fit_stream(source(path), y="y").coef, fast_ols.fit(rows.x, rows.y).coef
    )
    assert fit_stream(source(path), y="y", x=["x", index]).names == ("x", index)
    assert fit_stream(source(path), y="y", weights=index).names == ("x",)


def test_indexes_of_several_levels_and_those_that_dask_wrote(rows, tmp_path):
    table = pa.Table.from_pandas(rows.set_index([rows.index % 5, rows.index.rename("row")]))
    assert fit_stream(table, y="y", cluster="__index_level_0__").names == ("x",)
    dd.from_pandas(rows, 2).to_parquet(tmp_path)
    assert fit_stream(pl.scan_parquet(tmp_path / "*.parquet"), y="y").names == ("x",)


@pytest.mark.parametrize("read", [pl.read_csv, pd.read_csv, pyarrow.csv.read_csv])
@pytest.mark.parametrize("order", [1, -1])
def test_blank_batches_are_missing_values(tmp_path, read, order):
    texts = ["x,y\n", "x,y\n0,1\n1,3\n2,5\n", "x,y\n,4\n,9\n", "x,y\n,\n"]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    batches = [*(read(tmp_path / f"{number}.csv") for number in range(4)), pd.DataFrame()][::order]
    fit = fit_stream(batches, y="y", missing="drop", cov="HC0")
    assert (fit.coef.tolist(), fit.n_obs, fit.n_dropped) == ([2], 3, 3)
    with pytest.raises(ValueError, match="missing value"):
        fit_stream(batches, y="y")


@pytest.mark.parametrize("source", [lambda scan: scan, lambda scan: scan.collect_batches()])
def test_an_error_late_in_a_polars_scan_is_raised(tmp_path, source):
    (path := tmp_path / "rows.csv").write_text("x,y\n" + "1.5,2\n2.5,3\n" * 200_000 + "oops,1\n")
    with pytest.raises(Exception, match="oops"):
        fit_stream(source(pl.scan_csv(path)), y="y")


def test_the_error_that_old_polars_hides_is_raised(rows):
    class BatchCollector:
        __module__ = "polars.lazyframe.frame"
        _fut = Future()

        def __iter__(self):
            yield rows
            self._fut.set_exception(OSError("the disk failed"))

    with pytest.raises(OSError, match="the disk failed"):
        fit_stream(BatchCollector(), y="y")


def test_another_query_during_a_duckdb_read_never_shortens_the_fit():
    connection = duckdb.connect()
    relation = connection.sql("select i as x, 2 * i as y from range(1000000) t(i)")
    batches = duckdb_reader.reader_for(relation).read(None)
    next(batches)
    with pytest.raises((ValueError, duckdb.Error), match=r"another query|open result"):  # noqa: PT012
        connection.sql("select 1").fetchall()
        list(batches)
