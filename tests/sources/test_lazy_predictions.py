"""predict and residuals on a polars LazyFrame, and on the other streams."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from pieces import X_NAMES, panel

import fast_ols


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(panel())


def cut(frame):
    return [frame[:0], frame[:250], frame[250:]]


def lazily(frame):
    return pl.concat([pl.from_pandas(part).lazy() for part in cut(frame)])


STREAMS = {
    "list": cut,
    "generator": lambda frame: iter(cut(frame)),
    "function": lambda frame: lambda: cut(frame),
    "dataset": lambda frame: ds.dataset(pa.table(frame)),
    "reader": lambda frame: pa.table(frame).to_reader(250),
    "duckdb": lambda frame: duckdb.connect().from_df(frame),
}


def assert_equal(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-9, strict=True)


@pytest.mark.parametrize("kind", STREAMS)
def test_a_stream_gives_an_array_for_each_batch(frame, kind):
    fit = fast_ols.fit(frame[["c", "a"]], frame[["z", "y"]])
    assert_equal(np.vstack(list(fit.predict(STREAMS[kind](frame)))), fit.predict(frame))
    assert_equal(np.vstack(list(fit.residuals(STREAMS[kind](frame)))), fit.residuals(frame, frame))


def test_batches_are_read_one_at_a_time_and_keep_their_lengths(frame):
    fit, batches = fast_ols.fit(frame[X_NAMES], frame.y), iter(cut(frame))
    predictions = fit.predict(batches)
    assert [next(predictions).shape for _ in range(2)] == [(0,), (250,)]
    assert len(next(batches)) == 350


def test_a_lazy_frame_gives_a_lazy_frame(frame):
    fit, reads = fast_ols.fit(frame[["c", "a"]], frame.y), []
    lazy = lazily(frame).map_batches(lambda part: reads.append(1) or part, streamable=True)
    predicted, residuals = fit.predict(lazy), fit.residuals(lazy, "z")
    assert not reads
    expected = fit.predict(frame)
    for engine in ("in-memory", "streaming"):
        assert_equal(predicted.collect(engine=engine)["predicted"].to_numpy(), expected)
    assert_equal(residuals.collect()["residual"].to_numpy(), frame.z.to_numpy() - expected)
    assert_equal(predicted.slice(300, 5).collect()["predicted"].to_numpy(), expected[300:305])
    assert predicted.filter(pl.col("predicted") > 1e9).collect().is_empty()
    assert fit.predict(lazy.head(0)).collect().shape == (0, 1)
    with pytest.raises(ValueError, match="lacks the column 'c'"):
        fit.predict(lazy.drop("c"))


def test_a_fit_of_arrays_takes_the_columns_in_order(frame):
    X, y = frame[X_NAMES].to_numpy(), frame[["y", "z"]].to_numpy()
    fit = fast_ols.fit(X, y)
    assert_equal(fit.predict(lazily(frame[X_NAMES])).collect().to_numpy(), fit.predict(X))
    residuals = fit.residuals(lazily(frame[["y", *X_NAMES, "z"]]), ["y", "z"]).collect()
    assert residuals.columns == ["y0", "y1"]
    assert_equal(residuals.to_numpy(), fit.residuals(X, y))


def test_y_from_another_read_is_refused(frame):
    fit, lazy = fast_ols.fit(frame[X_NAMES], frame.y), lazily(frame)
    for y in (lazy.select("y"), frame.y):
        with pytest.raises(TypeError, match="y must be the name"):
            fit.residuals(lazy, y)


COLLECTED = {
    "polars": (lazily, lambda result: result.collect().to_series().to_numpy()),
    "batches": (cut, lambda result: np.concatenate(list(result))),
    "dask": (lambda frame: dd.from_pandas(frame, 2), lambda result: result.compute().to_numpy()),
}


@pytest.mark.parametrize("kind", COLLECTED)
@pytest.mark.parametrize("formula", [None, "y ~ a + firm"])
def test_rows_that_cannot_be_predicted_raise_or_give_nan(frame, kind, formula):
    source, collect = COLLECTED[kind]
    fit = fast_ols.fit_formula(formula, frame) if formula else fast_ols.fit(frame[["a"]], frame.y)
    new, expected = frame.copy(), fit.predict(frame)
    new.loc[433, "a"] = expected[433] = np.nan
    with pytest.raises(ValueError, match="row 133" if kind == "dask" else "row 433"):
        collect(fit.predict(source(new)))
    if formula:
        new.loc[7, "firm"], expected[7] = "unseen", np.nan
    assert_equal(collect(fit.predict(source(new), errors="nan")), expected)


@pytest.mark.parametrize("kind", COLLECTED)
def test_absorbed_effects_are_found_in_the_source(frame, kind):
    source, collect = COLLECTED[kind]
    fit = fast_ols.fit(frame[["a"]], frame.y, absorb=frame[["firm", "year"]])
    expected = fit.predict(frame, absorb=frame[["firm", "year"]])
    assert_equal(collect(fit.predict(source(frame))), expected)
    renamed = source(frame.rename(columns={"firm": "company"}))
    assert_equal(collect(fit.predict(renamed, absorb=["company", "year"])), expected)
    if kind == "dask":
        residuals = fit.residuals(renamed, renamed.y, absorb=[renamed.company, renamed.year])
        assert_equal(collect(residuals), frame.y.to_numpy() - expected)
    else:
        with pytest.raises(TypeError, match="absorb must be the name"):
            fit.predict(renamed, absorb=frame[["firm", "year"]])


def test_terms_of_neighbouring_rows_are_right_or_refused(frame):
    fit = fast_ols.fit_formula("y ~ lag(a) + b", frame, missing="drop")
    expected = fit.residuals(frame)
    streamed = fit.residuals(lazily(frame)).slice(250).collect(engine="streaming")
    assert_equal(streamed.to_series().to_numpy(), expected[250:])
    assert_equal(fit.residuals(dd.from_pandas(frame, 1)).compute().to_numpy(), expected)
    for pieces in (cut(frame), dd.from_pandas(frame, 2)):
        with pytest.raises(ValueError, match=r"'lag\(a\)' needs other rows"):
            fit.predict(pieces)
