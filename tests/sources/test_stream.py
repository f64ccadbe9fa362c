"""fit_stream: every kind of source gives the fit of its rows in memory."""

import signal
import sqlite3
import sys
import tracemalloc
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from exact import assert_promise, exact_fit
from pieces import HARD, ROBUST, X_NAMES, assert_same_fit, hard_problem, panel
from sklearn.linear_model import Lasso, LinearRegression

import fast_ols
from fast_ols import fit_stream
from fast_ols._sources import progress as progress_module


class ArrowStream:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


REPEATABLE = {
    "polars": pl.scan_parquet,
    "dataset": ds.dataset,
    "scanner": lambda path: ds.dataset(path).scanner(),
    "duckdb": lambda path: duckdb.connect().read_parquet(str(path)),
    "list": lambda path: pq.read_table(path).to_batches(),
    "frame": pd.read_parquet,
    "table": pq.read_table,
    "function": lambda path: lambda: pq.ParquetFile(path).iter_batches(70),
}
ONE_SHOT = {
    "reader": lambda path: pq.read_table(path).to_reader(),
    "stream": lambda path: ArrowStream(pq.read_table(path)),
    "generator": lambda path: pl.read_parquet(path).iter_slices(70),
    "csv": lambda path: pd.read_csv(path.with_suffix(".csv"), chunksize=70),
}


@pytest.fixture
def frame():
    return pd.DataFrame(panel())


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "panel.csv", index=False)
    frame.to_parquet(tmp_path / "panel.parquet", row_group_size=90)
    return tmp_path / "panel.parquet"


def cut(frame, rows=70):
    return [frame.iloc[start : start + rows] for start in range(0, len(frame), rows)]


def assert_as_in_memory(source, frame, *, y="y", x=X_NAMES, **options):
    given = {k: frame[v] if k in ("weights", "cluster") else v for k, v in options.items()}
    expected = fast_ols.fit(frame[x], frame[y], **given)
    assert_same_fit(fit_stream(source, y=y, x=x, **options), expected)


def reading(*sources):
    """A source that gives other data each time."""
    return iter(sources).__next__


@pytest.mark.parametrize("kind", REPEATABLE | ONE_SHOT)
def test_every_source(frame, path, kind):
    assert_as_in_memory((REPEATABLE | ONE_SHOT)[kind](path), frame, weights="w")


@pytest.mark.parametrize("kind", REPEATABLE)
def test_every_repeatable_source_clusters(frame, path, kind):
    assert_as_in_memory(REPEATABLE[kind](path), frame, cluster=["firm", "year"])


@pytest.mark.parametrize("kind", REPEATABLE)
def test_odd_names_are_names_and_x_defaults_to_the_rest(frame, tmp_path, kind):
    names = ["^a.*$", 'say "b"', ".c.d"]
    frame = frame[[*X_NAMES, "y", "firm"]].set_axis([*names, "y z", "firm"], axis=1)
    frame.to_parquet(tmp_path / "odd.parquet")
    source = REPEATABLE[kind](tmp_path / "odd.parquet")
    assert_as_in_memory(source, frame, y="y z", x=names[::-1])
    assert fit_stream(source, y="y z", cluster="firm").names == tuple(names)
    with pytest.raises(ValueError, match=r"lacks the column 'e'.*'firm'"):
        fit_stream(source, y="y z", x=["e"])


@pytest.mark.parametrize("kind", HARD)
def test_hard_data_keep_the_promise_and_pass_for_the_same_in_other_batches(rng, kind):
    X, y = hard_problem(kind, rng)
    frame = pd.DataFrame(X).assign(y=y, w=rng.integers(1, 4, len(y)) ** 2)
    source = reading(cut(frame, 1100), cut(frame[::-1], 170))
    robust = fit_stream(source, y="y", x=[0, 1, 2], weights="w", cov="HC0")
    expected = fast_ols.fit(X, y, weights=frame.w, cov="HC0")
    np.testing.assert_allclose(robust.stderr, expected.stderr, rtol=1e-7)
    assert_promise(fit_stream(cut(frame, 900), y="y", x=[0, 1, 2]), exact_fit(X, y))


@pytest.mark.parametrize("errors", [*ROBUST, {"cov": "HAC", "lags": 90}], ids=str)
@pytest.mark.parametrize("weight_type", ["analytic", "frequency"])
def test_robust_errors_across_batches(frame, errors, weight_type):
    frame.loc[140:215, "a"] = np.nan
    frame.loc[frame.firm == "firm 3", "w"] = 0
    source = [frame[:0], *cut(frame), frame[:0]]
    options = {"weights": "w", "weight_type": weight_type, "missing": "drop"}
    assert_as_in_memory(source, frame, y=["y", "z"], **options, **errors)


def test_penalties_in_one_read(frame):
    options, x = {"lasso": 300.0, "positive": True}, X_NAMES
    expected = LinearRegression(positive=True).fit(frame[x], frame.y).coef_
    total = sum(fast_ols.Accumulator().update(part[x], part.y) for part in cut(frame))
    np.testing.assert_allclose(total.fit(positive=True).coef, expected, atol=1e-9)
    expected = Lasso(300 / (2 * len(frame)), positive=True, tol=1e-12).fit(frame[x], frame.y).coef_
    for fit in (total.fit(**options), fit_stream(iter(cut(frame)), y="y", x=x, **options)):
        np.testing.assert_allclose(fit.coef, expected, atol=1e-9)


@pytest.mark.parametrize(("noise", "expected"), [(1e-13, 2), (1e-3, 1)])
def test_only_a_close_fit_is_read_again_for_its_residuals(rng, noise, expected):
    X, reads = rng.standard_normal((60, 3)), []
    frame = pd.DataFrame(X).assign(y=X @ [1, -2, 3] + noise * rng.standard_normal(60))
    fit = fit_stream(lambda: reads.append(1) or cut(frame, 7), y="y")
    assert_promise(fit, exact_fit(X, frame.y.to_numpy()))
    assert len(reads) == expected


def test_a_constant_column_passes_for_the_same_in_other_batches(frame):
    frame["one"] = 0.1
    source = reading(cut(frame), cut(frame, 333))
    assert_as_in_memory(source, frame, x=["a", "one"], intercept=False, weights="w", cov="HC1")


def test_labels_match_when_batches_type_them_differently(frame):
    batches = cut(frame)
    batches[1] = batches[1].astype({"year": float, "firm": "category"})
    batches[2] = pl.from_pandas(batches[2].astype({"year": np.uint16, "firm": "category"}))
    batches[3] = pa.Table.from_pandas(batches[3].iloc[:, ::-1])
    assert_as_in_memory(batches, frame, cluster=["firm", "year"])


@pytest.mark.parametrize(
    "types", [(int, str), (int, float, str), (str, object), ("M8[ns]", object)]
)
def test_labels_that_cannot_match_across_batches_are_refused(frame, types):
    frame["year"] = frame.year.astype("M8[ns]" if "M8[ns]" in types else int)
    batches = [
        part.assign(year=part.year.astype(kind))
        for part, kind in zip(cut(frame, 200), types, strict=False)
    ]
    with pytest.raises(TypeError, match=r"cluster holds \w+ in some batches and \w+ in others"):
        fit_stream(batches, y="y", x="a", cluster="year")


def test_duckdb_names_that_differ_in_case_or_not_at_all():
    query = "select i as a, i * i as {}, 3 * i * i as y from range(100) t(i)"
    relation = duckdb.connect().sql(query.format("A"))
    np.testing.assert_allclose(fit_stream(relation, y="y", x="A").coef, [3])
    np.testing.assert_allclose(fit_stream(relation, y="y").coef, [0, 3], atol=1e-9)
    with pytest.raises(ValueError, match="two columns named 'a'"):
        fit_stream(duckdb.connect().sql(query.format("a")), y="y", x="a")


@pytest.mark.parametrize("kind", ONE_SHOT)
def test_a_one_shot_source_is_refused_unread(frame, path, kind):
    source = ONE_SHOT[kind](path)
    with pytest.raises(ValueError, match="only once"):
        fit_stream(source, y="y", x=X_NAMES, cov="HC1")
    assert_as_in_memory(source, frame)


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        (lambda f: f[:0], {"cov": "HC1"}),
        (lambda f: f[1:], {"cov": "HC1"}),
        (lambda f: f.assign(y=f.y + 1e-4 * (f.index == 300)), {"cov": "HC1"}),
        (lambda f: f.assign(y=f.y.values[::-1]), {"cluster": "firm"}),
        (lambda f: f.assign(b=f.b + 1e-3), {"cov": "HC3"}),
        (lambda f: f.assign(firm=f.firm.values[::-1]), {"cluster": "firm"}),
        (lambda f: f[::-1], {"cov": "HAC", "lags": 2}),
    ],
)
def test_a_second_read_that_differs_raises(frame, change, errors):
    with pytest.raises(ValueError, match="changed between the two reads"):
        fit_stream(reading(cut(frame), cut(change(frame))), y="y", x=X_NAMES, **errors)


def test_an_exchange_of_two_neighbours_in_many_rows_raises(rng):
    frame = pd.DataFrame(rng.standard_normal((1_000_000, 2)), columns=["x", "y"])
    order = np.r_[:500_000, 500_001, 500_000, 500_002 : len(frame)]
    with pytest.raises(ValueError, match="changed between the two reads"):
        fit_stream(reading(frame, frame.iloc[order]), y="y", cov="HAC", lags=1)


@pytest.mark.parametrize(
    ("column", "value"), [("b", np.nan), ("y", np.inf), ("w", -1), ("firm", None)]
)
def test_errors_give_the_row_in_the_whole_stream(frame, column, value):
    frame.loc[433, column] = value
    with pytest.raises(ValueError, match=r"in row 433\b"):
        fit_stream(cut(frame), y="y", x=X_NAMES, weights="w", cluster="firm")


@pytest.mark.parametrize("row", [70_000, 299_999])
def test_an_error_in_an_overlapped_batch_is_raised_and_frees_the_connection(row):
    connection = duckdb.connect()
    source = connection.sql(f"select i as x, nullif(i, {row}) as y from range(300000) t(i)")
    with pytest.raises(ValueError, match=f"in row {row}") as kept:
        fit_stream(source, y="y", x="x")
    assert connection.sql("select 1").fetchall() == [(1,)], kept


@pytest.mark.parametrize("columns", [3, 60])
def test_a_generator_may_refill_one_buffer(rng, columns):
    values = rng.standard_normal((4, columns + 1, 25_000))

    def refilled():
        buffer = np.empty_like(values[0])
        for batch in values:
            buffer[::-1] = batch[::-1]
            yield pa.table({f"x{j}": column for j, column in enumerate(buffer)})

    whole = pd.DataFrame(np.hstack(values).T).add_prefix("x")
    assert_as_in_memory(refilled(), whole, y="x0", x=list(whole)[1:])


def test_a_list_of_wide_frames_is_not_copied(rng):
    batch = pd.DataFrame(rng.standard_normal((20_000, 60)))
    tracemalloc.start()
    fit_stream([batch, batch], y=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < batch.size


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
@pytest.mark.parametrize("source", [list, iter])
def test_an_enormous_batch_is_not_copied_and_can_be_interrupted(rng, source):
    endless = pd.DataFrame(np.broadcast_to(rng.random(60), (10**11, 60)), copy=False)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            fit_stream(source([endless]), y=0)
    finally:
        signal.signal(signal.SIGALRM, handler)


def test_a_cursor_tied_to_its_thread(frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("panel", connection)
        assert_as_in_memory(pd.read_sql("select * from panel", connection, chunksize=70), frame)


def test_only_the_columns_needed_are_read(frame, path):
    chunk = pq.read_metadata(path).row_group(0).column(list(frame).index("z"))
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    with pytest.raises(OSError, match="page header"):
        pq.read_table(path)
    for kind in ("polars", "dataset", "duckdb"):
        assert_as_in_memory(REPEATABLE[kind](path), frame, cluster="firm")


def test_a_dataset_keeps_its_options_and_its_filter(frame, path):
    dataset = ds.dataset(path)
    assert_as_in_memory(dataset.filter(ds.field("a") > 0), frame[frame.a > 0])
    assert dataset.format.default_fragment_scan_options.pre_buffer


def test_memory_does_not_grow_with_the_rows():
    batch = pl.DataFrame(panel(5000))

    def peak(batches):
        tracemalloc.start()
        fit_stream([batch] * batches, y="y", x=X_NAMES, cluster=["firm", "year"])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(60) < 1.5 * peak(6)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("big.parquet", {}, r"polars.scan_parquet\('big.parquet'\)"),
        (["a.csv", "b.csv"], {}, r"polars.scan_csv\(paths\)"),
        (3, {}, "source must be"),
        ([], {}, "no rows"),
        ([np.ones((3, 2))], {}, "Accumulator"),
        ([], {"x": []}, "at least one"),
        ([], {"x": ["a", "a"]}, "twice"),
        ([], {"weights": np.ones(3)}, "weights must be the name"),
        ([], {"cluster": ["a", "b", "c"]}, "at most 2"),
        ([], {"precision": "mixed"}, "mixed"),
        ([], {"progress": "yes"}, "progress"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_stream(source, y="y", **options)


@pytest.mark.parametrize(
    ("progress", "terminal", "delay", "is_shown"),
    [
        (True, False, 60, True),
        (False, True, 0, False),
        (None, False, 0, False),
        (None, True, 0, True),
        (None, True, 60, False),
    ],
)
def test_progress(frame, capsys, monkeypatch, progress, terminal, delay, is_shown):
    monkeypatch.setattr(progress_module, "_SECONDS_BEFORE_PROGRESS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    fit_stream(cut(frame), y="y", x=X_NAMES, cov="HC1", progress=progress)
    shown = capsys.readouterr().err
    assert ("600/600" in shown) if is_shown else shown == ""


def test_only_a_forced_bar_needs_tqdm(frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert_as_in_memory(frame, frame)
    with pytest.raises(ImportError, match="'stream' extra"):
        fit_stream(frame, y="y", x="a", progress=True)
