"""fit, predict and residuals on Dask collections."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from exact import assert_promise, exact_fit
from pieces import HARD, ROBUST, X_NAMES, assert_same_fit, hard_problem, panel

import fast_ols
from fast_ols import _core
from fast_ols.sklearn import LinearRegression


@pytest.fixture
def frame():
    return pd.DataFrame(panel())


@pytest.fixture
def arrays(frame):
    return frame[X_NAMES].to_numpy(), frame.y.to_numpy()


def never_computing():
    def refuse(*args, **kwargs):
        pytest.fail("the collection was computed")

    return dask.config.set(scheduler=refuse)


def unknown(array, chunks):
    lazy = da.from_array(array, chunks)
    return lazy[da.ones(len(array), dtype=bool, chunks=lazy.chunks[:1])]


def assert_as_in_memory(lazy, frame, *, y="y", **options):
    def fit(data):
        given = {k: data[v] if k in ("weights", "cluster") else v for k, v in options.items()}
        return fast_ols.fit(data[X_NAMES], data[y], **given)

    assert_same_fit(fit(lazy), fit(frame))


@pytest.mark.parametrize("kind", HARD)
def test_hard_data_keep_the_promise(rng, kind):
    X, y = hard_problem(kind, rng)
    assert_promise(fast_ols.fit(da.from_array(X, (90, 3)), da.from_array(y, 90)), exact_fit(X, y))


LAYOUTS = {
    "alike": lambda X, y: (da.from_array(X, (100, 3)), da.from_array(y, 100)),
    "different": lambda X, y: (da.from_array(X, (170, 3)), da.from_array(y, 45)),
    "columns": lambda X, y: (da.from_array(X, (170, 2)), da.from_array(y, 600)),
    "empty": lambda X, y: (da.from_array(X, ((0, 250, 0, 350, 0), 3)), da.from_array(y, 45)),
    "y in memory": lambda X, y: (da.from_array(X, (170, 3)), y.tolist()),
    "X in memory": lambda X, y: (X, da.from_array(y, 45)),
    "unknown": lambda X, y: (unknown(X, (100, 2)), unknown(y, 100)),
    "unknown, other sizes": lambda X, y: (unknown(X, (100, 3)), unknown(y, 110)),
    "unknown, other counts": lambda X, y: (unknown(X, (100, 3)), unknown(y, 45)),
    "unknown and in memory": lambda X, y: (unknown(X, (100, 3)), y),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_chunks(frame, arrays, layout):
    firm, year = frame.firm.to_numpy(), frame.year.to_numpy()
    assert_same_fit(fast_ols.fit(*LAYOUTS[layout](*arrays)), fast_ols.fit(*arrays))
    lazy = {"weights": frame.w, "cluster": [firm, da.from_array(year, 250)]}
    expected = fast_ols.fit(*arrays, weights=frame.w, cluster=[firm, year])
    assert_same_fit(fast_ols.fit(*LAYOUTS[layout](*arrays), **lazy), expected)


def test_tall_chunks_of_columns_are_never_joined_whole(arrays, monkeypatch):
    seen, accumulate = [], _core.accumulate
    monkeypatch.setattr(_core, "accumulate", lambda *a: seen.append(len(a[0])) or accumulate(*a))
    X, y = arrays
    with dask.config.set({"array.chunk-size": 2400}):
        assert_same_fit(fast_ols.fit(da.from_array(X, (600, 1)), y), fast_ols.fit(X, y))
        assert fast_ols.fit(unknown(X, (300, 1)), unknown(y, 300)).n_obs == 600
    assert max(seen[:-2]) <= 100


@pytest.mark.parametrize("errors", [{}, *ROBUST], ids=str)
def test_frames_with_empty_partitions_and_missing_values(frame, errors):
    frame.loc[60:130, "a"] = np.nan
    frame["row"] = frame.index
    lazy = dd.from_pandas(frame, npartitions=18)
    lazy, frame = (data[(data.row < 200) | (data.row > 300)] for data in (lazy, frame))
    assert_as_in_memory(lazy, frame, y=["y", "z"], weights="w", missing="drop", **errors)


def test_parquet_frames(frame, tmp_path):
    dd.from_pandas(frame, npartitions=12).to_parquet(tmp_path)
    lazy, again = dd.read_parquet(tmp_path), dd.read_parquet(tmp_path, columns=["y"])
    assert_as_in_memory(lazy, frame, cluster="firm")
    expected = fast_ols.fit(frame[X_NAMES], frame.y)
    for y in (again.y, lazy.y.repartition(npartitions=5), frame.y):
        assert_same_fit(fast_ols.fit(lazy[X_NAMES], y), expected)
    added = lazy.assign(fitted=expected.predict(lazy)).compute()
    np.testing.assert_array_equal(added.fitted, expected.predict(frame))


def test_partitions_of_other_rows_but_equal_length_are_not_paired(frame):
    whole = dd.from_pandas(frame, npartitions=1)
    X = whole.repartition(divisions=[0, 200, 300, 599])[X_NAMES]
    y = whole.repartition(divisions=[0, 100, 200, 599]).y
    assert_same_fit(fast_ols.fit(X, y), fast_ols.fit(frame[X_NAMES], frame.y))


def test_tasks_that_arguments_share_run_once(frame):
    """Otherwise a shuffle or a random sample would pair each X with another row's y."""
    calls = []

    def shuffled(part):
        calls.append(len(part))
        return part.sample(frac=1, random_state=len(calls), ignore_index=True)

    lazy = dd.from_pandas(frame, npartitions=3).map_partitions(shuffled, meta=frame[:0])
    assert_as_in_memory(lazy, frame)
    assert calls == [200] * 3
    values = lazy[[*X_NAMES, "y"]].to_dask_array(lengths=[200] * 3)
    fit = fast_ols.fit(values[:, :3], values[:, 3])
    np.testing.assert_allclose(fit.coef, fast_ols.fit(frame[X_NAMES], frame.y).coef)
    assert calls == [200] * 6


def test_a_second_pass_that_differs_raises(arrays, rng):
    X, y = arrays
    noisy = da.from_array(y, 200).map_blocks(lambda part: part + rng.random(len(part)))
    with pytest.raises(ValueError, match="changed between the two reads"):
        fast_ols.fit(X, noisy, cov="HC1")


def test_tasks_use_one_thread_unless_told_otherwise(arrays, monkeypatch):
    threads, settings = [], _core.Settings
    monkeypatch.setattr(_core, "Settings", lambda *a: threads.append(a[-1]) or settings(*a))
    for given, expected in ((None, 1), (3, 3)):
        threads.clear()
        fast_ols.fit(*LAYOUTS["alike"](*arrays), threads=given)
        assert threads[0] == expected


def test_errors_place_the_row(frame):
    frame.loc[433, "b"] = np.nan
    with pytest.raises(ValueError, match="row 433, column 1"):
        fast_ols.fit(da.from_array(frame[X_NAMES].values, (100, 3)), frame.y)
    lazy = dd.from_pandas(frame, npartitions=6)
    with pytest.raises(ValueError, match=r"partition 4.*row 33, column 'b'"):
        fast_ols.fit(lazy[X_NAMES], lazy.y)
    with pytest.raises(ValueError, match="missing label in row 433"):
        fast_ols.fit(da.from_array(frame.a.values, 100), frame.y, cluster=frame.b)
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        fast_ols.fit(lazy[["a"]], frame.y[::-1])
    with pytest.raises(ValueError, match="X has 600 rows, but y has 599"):
        fast_ols.fit(lazy[["a"]], lazy.y[lazy.y != frame.y[7]])
    with pytest.raises(ValueError, match="X is empty"):
        fast_ols.fit(lazy[lazy.a > 99][["a"]], lazy[lazy.a > 99].y)


def test_what_is_not_supported_raises_and_computes_nothing(frame, arrays):
    X, y = LAYOUTS["alike"](*arrays)
    fit, lazy = fast_ols.fit(*arrays), dd.from_pandas(frame, npartitions=2)
    refused = [
        ("HAC", lambda: fast_ols.fit(X, y, cov="HAC", lags=1)),
        ("mixed", lambda: fast_ols.fit(X, y, precision="mixed")),
        ("599", lambda: fast_ols.fit(X, y[1:])),
        ("X has 2 rows", lambda: fast_ols.fit([X[:, 0], X[:, 1]], y)),
        ("axes", lambda: fast_ols.fit(X[..., None], y)),
        ("each row", lambda: fast_ols.fit(X, y, cluster="firm")),
        ("Delayed", lambda: fast_ols.fit(dask.delayed(arrays[0]), y)),
        ("2 columns", lambda: fit.predict(X[:, :2])),
        ("partitioned", lambda: fit.residuals(*LAYOUTS["unknown, other counts"](*arrays))),
        ("Dask", lambda: fit.interval(X)),
        ("Dask", lambda: fast_ols.Accumulator().update(X, y)),
        ("Dask", lambda: fast_ols.fit_stream(lazy, y="y")),
    ]
    for message, call in refused:
        with never_computing(), pytest.raises((TypeError, ValueError), match=message):
            call()


def test_collections_are_refused_where_another_library_would_compute_them(frame, arrays):
    X, y = arrays
    lazy = dd.from_pandas(frame, npartitions=2)
    array, column = da.from_array(X, 100), da.from_array(y, 100)
    model, formula = LinearRegression().fit(X, y), fast_ols.fit_formula("y ~ a", frame)
    refused = [
        ("X is", lambda: LinearRegression().fit(array, y)),
        ("X is", lambda: LinearRegression().partial_fit(lazy[X_NAMES], y)),
        ("X holds", lambda: LinearRegression().fit([column, column], [1, 2])),
        ("y is", lambda: LinearRegression().fit(X, lazy.y)),
        ("sample_weight is", lambda: LinearRegression().fit(X, y, column)),
        ("X is", lambda: model.predict(array)),
        ("'a' is", lambda: fast_ols.fit_formula("y ~ a", {"y": y, "a": column})),
        ("'y' is", lambda: fast_ols.fit_formula("y ~ a", {"y": lazy.y, "a": lazy.a})),
        ("'a' is", lambda: formula.predict({"a": column})),
        ("'own' is", lambda: fast_ols.fit_formula("y ~ own", frame, context={"own": column})),
        ("'own' is", lambda: fast_ols.fit_formula("y ~ abs(own)", frame, context={"own": lazy.a})),
        ("weights is", lambda: fast_ols.fit_formula("y ~ a", frame, weights=column)),
        ("cluster is", lambda: fast_ols.fit_formula("y ~ a", frame, cluster=lazy.firm)),
        ("X holds", lambda: fast_ols.fit([column, column], [1, 2])),
        ("X holds", lambda: fast_ols.fit([[1, 2], (3, column.sum())], [1, 2])),
        ("y holds", lambda: fast_ols.fit([1, 2], [1, column.sum()])),
    ]
    for message, call in refused:
        with never_computing(), pytest.raises(TypeError, match=f"{message} a Dask collection"):
            call()


@pytest.mark.parametrize("layout", list(LAYOUTS)[:7])
def test_arrays_are_predicted_lazily(arrays, layout):
    X, y = LAYOUTS[layout](*arrays)
    fit, several = fast_ols.fit(*arrays), fast_ols.fit(arrays[0], np.c_[arrays[1], -arrays[1]])
    with never_computing():
        residuals, predicted = fit.residuals(X, y), several.predict(X)
    np.testing.assert_array_equal(residuals.compute(), fit.residuals(*arrays), strict=True)
    np.testing.assert_array_equal(predicted, several.predict(arrays[0]), strict=True)
    assert type(predicted) is type(X)


def test_frames_are_predicted_lazily_by_name(frame):
    lazy = dd.from_pandas(frame.set_axis(frame.index * 3), npartitions=4)
    fit = fast_ols.fit(frame[["c", "a"]], frame[["y", "z"]])
    formula = fast_ols.fit_formula("y ~ a + C(firm)", frame)
    with never_computing():
        predicted, residuals = fit.predict(lazy), formula.residuals(lazy)
        with pytest.raises(ValueError, match="lacks the column 'c'"):
            fit.predict(lazy[["a", "b"]])
    expected = pd.DataFrame(fit.predict(frame), frame.index * 3, ["y", "z"])
    pd.testing.assert_frame_equal(predicted.compute(), expected)
    np.testing.assert_allclose(residuals.compute(), formula.residuals(frame), atol=1e-12)


@pytest.mark.slow
def test_a_cluster_of_processes(workers, frame, arrays):
    with dask.config.set(scheduler=workers), workers.as_current():
        lazy = dd.from_pandas(frame, npartitions=20).persist()
        assert_as_in_memory(lazy, frame, weights="w", cluster=["firm", "year"])
        assert_as_in_memory(lazy.shuffle("firm", ignore_index=True), frame, cov="HC3")
        X, y = LAYOUTS["columns"](*arrays)
        fit = fast_ols.fit(X, y)
        np.testing.assert_array_equal(fit.predict(X).compute(), fit.predict(arrays[0]))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_worker_killed_during_a_fit_changes_no_bit(workers, arrays, tmp_path):
    X, y = da.from_array(arrays[0], (15, 3)), da.from_array(arrays[1], 15)
    marker, tests = tmp_path / "killed", os.getpid()

    def die_once(block, block_id=None):
        if block_id == (25, 0) and os.getpid() != tests and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    with dask.config.set(scheduler=workers), workers.as_current():
        expected = fast_ols.fit(X, y, cov="HC1")
        fit = fast_ols.fit(X.map_blocks(die_once, meta=X._meta), y, cov="HC1")
    assert marker.exists()
    np.testing.assert_array_equal(fit.coef, expected.coef)
    np.testing.assert_array_equal(fit.stderr, expected.stderr)
