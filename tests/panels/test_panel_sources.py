"""Absorbed effects through frames, streams and Dask, and on public data."""

import pickle
from concurrent.futures import Future
from functools import partial

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dask.local import get_async
from dummies import assert_same_fit, draw_panel
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.datasets import grunfeld

import fast_ols

X_NAMES, FACTORS = ["a", "b"], ["firm", "year"]


@pytest.fixture
def frame(rng):
    X, y, factors = draw_panel(rng, 1500, (120, 8))
    firm, year = factors.T
    firm[:3] = [500, 501, 502]
    columns = {"a": X[:, 0] + 1e8, "b": X[:, 1], "y": y, "w": rng.random(1500) + 0.1}
    return pd.DataFrame(columns | {"firm": [f"firm {i}" for i in firm], "year": 2000 + year})


def in_memory(frame, **options):
    given = {name: frame[options.pop(name)] for name in ("weights", "cluster") if name in options}
    return fast_ols.fit(frame[X_NAMES], frame["y"], absorb=frame[FACTORS], **given, **options)


def assert_same_effects(one, other):
    assert_same_fit(one, other)
    assert (one.n_singletons, one.n_dropped) == (other.n_singletons, other.n_dropped)
    for ours, theirs in zip(one.effects.values(), other.effects.values(), strict=True):
        assert_array_equal(ours.levels, theirs.levels)
        assert_allclose(ours.values, theirs.values, atol=1e-9)


def test_grunfeld():
    data = grunfeld.load_pandas().data.query("firm != 'American Steel'")
    for options, stderr in [
        ({}, 0.0259782118),
        ({"cov": "HC1"}, 0.0723707032),
        ({"cluster": data["firm"]}, 0.0632812941),
        ({"cluster": data[FACTORS]}, 0.0604129026),
    ]:
        fit = fast_ols.fit(data["capital"], data["invest"], absorb=data[FACTORS], **options)
        assert_allclose([*fit.coef, *fit.stderr], [0.4138018346, stderr], rtol=0, atol=1e-10)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_labels_of_any_type(frame, convert):
    expected = in_memory(frame)
    typed = frame.astype({"firm": "category"}).assign(
        year=pd.to_datetime(frame["year"].astype(str))
    )
    fit = fast_ols.fit(frame[X_NAMES], frame["y"], absorb=convert(typed[FACTORS]))
    assert_same_fit(fit, expected)
    assert list(fit.effects) == FACTORS
    # Factors are matched by name, and labels by value.
    new = typed.assign(firm=frame["firm"], year=typed["year"].dt.date)[FACTORS[::-1]]
    assert_allclose(fit.predict(frame, absorb=new), expected.predict(frame, absorb=frame[FACTORS]))


def test_an_interaction(frame):
    region = frame["firm"].str[-1]
    absorb = {"firm": frame["firm"], "region:year": [region, frame["year"]]}
    fit = fast_ols.fit(frame[X_NAMES], frame["y"], absorb=absorb)
    joined = [frame["firm"], region + frame["year"].astype(str)]
    expected = fast_ols.fit(frame[X_NAMES], frame["y"], absorb=joined)
    assert_same_fit(fit, expected)
    assert fit.effects["region:year"].levels[0].item() == ("0", 2000)
    assert_allclose(fit.predict(frame, absorb=absorb), expected.predict(frame, absorb=joined))
    later = absorb | {"region:year": [region, frame["year"] + 50]}
    assert np.isnan(fit.predict(frame, absorb=later)).all()


def test_a_categorical_predictor(frame, rng):
    X = frame[["b"]].assign(g=pd.Categorical(rng.choice(list("pqr"), len(frame))))
    fit = fast_ols.fit(X, frame["y"], absorb=frame[FACTORS], cov="HC1")
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    assert_same_fit(fit, fast_ols.fit(dummies, frame["y"], absorb=frame[FACTORS], cov="HC1"))


@pytest.mark.parametrize(
    "options",
    [{}, {"cluster": "firm", "weights": "w"}, {"cluster": FACTORS}, {"precision": "extended"}],
)
def test_a_stream_whose_reads_differ_in_order(frame, rng, options):
    frame.loc[10, "a"] = frame.loc[20, "firm"] = None

    def batches():
        shuffled, step = frame.iloc[rng.permutation(len(frame))], int(rng.integers(100, 400))
        return (shuffled[first : first + step] for first in range(0, len(frame), step))

    options = options | {"missing": "drop"}
    fit = fast_ols.fit_stream(batches, y="y", x=X_NAMES, absorb=FACTORS, **options)
    assert_same_effects(fit, in_memory(frame, **options))


def test_a_stream_with_an_explained_column(frame):
    frame["b"] = np.sqrt(frame["year"]) + np.sqrt(pd.factorize(frame["firm"])[0])
    with pytest.warns(fast_ols.RankWarning, match="'firm', 'year': column 'b'"):
        fit = fast_ols.fit_stream([frame[:700], frame[700:]], y="y", x=X_NAMES, absorb=FACTORS)
    assert fit.coef[1] == 0


def test_streams_that_cannot_serve(frame):
    with pytest.raises(ValueError, match="only once"):
        fast_ols.fit_stream(iter([frame]), y="y", x=X_NAMES, absorb=FACTORS)
    reads = iter([frame, *[frame.assign(year=frame["year"] + 1)] * 3])
    with pytest.raises(ValueError, match="changed between"):
        fast_ols.fit_stream(lambda: [next(reads)], y="y", x=X_NAMES, absorb=FACTORS)
    with pytest.raises(TypeError, match="numbers in some batches and text in others"):
        fast_ols.fit_stream([frame, frame.astype({"year": str})], y="y", x=X_NAMES, absorb=FACTORS)


def test_an_empty_cell_cannot_be_predicted(frame, rng):
    frame["g"], frame["h"] = rng.choice(list("pq"), (2, len(frame)))
    seen = (frame["g"] == "q") | (frame["h"] == "q")
    with pytest.warns(fast_ols.RankWarning):
        fit = fast_ols.fit_formula("y ~ a + g * h | year", frame[seen])
    assert_array_equal(np.isfinite(fit.predict(frame, errors="nan")), seen)


def test_dask(frame):
    fit = in_memory(dd.from_pandas(frame, npartitions=5), cluster="firm", weights="w")
    assert_same_effects(fit, in_memory(frame, cluster="firm", weights="w"))


@pytest.mark.parametrize("precision", ["auto", "extended"])
def test_tasks_and_their_sums_pass_between_processes(frame, rng, precision):
    def compute(graph, keys, **_):
        def run(call, *arguments):
            call, arguments = pickle.loads(cloudpickle.dumps((call, arguments)))
            future = Future()
            future.set_result(call(*arguments))
            return future

        coding = {"dumps": cloudpickle.dumps, "loads": pickle.loads}
        return get_async(run, 1, graph, keys, **coding)

    frame["z"], frame["v"] = frame["b"].to_numpy() + rng.normal(size=(2, len(frame)))
    fit = partial(fast_ols.fit_formula, "y ~ a + [b ~ z + v] | firm + year", cluster="firm")
    with dask.config.set(scheduler=compute):
        found = fit(dd.from_pandas(frame, npartitions=2), precision=precision)
    expected = fit(frame)
    assert_same_effects(found, expected)
    assert_allclose(found.iv_tests()[2].statistic, expected.iv_tests()[2].statistic)
