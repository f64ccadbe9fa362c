"""Accumulator: the fit of all the rows, however they were split or merged."""

import copy
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from exact import assert_promise, exact_fit
from pieces import HARD, X_NAMES, assert_same_fit, hard_problem, panel

import fast_ols
from fast_ols import Accumulator, _core


@pytest.fixture
def frame():
    return pd.DataFrame(panel())


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("batches", [2, 30, 600])
@pytest.mark.parametrize("weighted", [False, True])
def test_any_split_and_any_order_of_merging_keep_the_promise(rng, kind, batches, weighted):
    X, y = hard_problem(kind, rng, rows=600 if batches == 600 else 3000)
    weights = rng.integers(4, size=len(y)) ** 2 * 0.25 if weighted else None
    cuts = np.sort(rng.choice(len(y), batches - 1, replace=False))
    parts = [
        Accumulator().update(X[rows], y[rows], weights[rows] if weighted else None)
        for rows in np.split(np.arange(len(y)), cuts)
    ]
    in_order = sum(parts)
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))) + parts.pop(rng.integers(len(parts))))
    exact = exact_fit(X, y, weights=weights)
    assert_promise(in_order.fit(), exact)
    assert_promise(parts[0].fit(), exact)


def test_one_accumulator_gives_every_model_and_subset(rng):
    X, y = hard_problem("collinear", rng)
    X += 100
    total = Accumulator().update(X[:1000], y[:1000]).update(X[1000:], y[1000:])
    assert_promise(total.fit(columns=[2, 1]), exact_fit(X[:, [2, 1]], y))
    without = total.fit(columns=[0, 1], intercept=False)
    assert_promise(without, exact_fit(X[:, :2], y, intercept=False))
    np.testing.assert_allclose(total.fit(ridge=3).coef, exact_fit(X, y, ridge=3).coef, rtol=1e-10)
    assert total.fit(columns=["x2", -2]).names == ("x2", "x1")


@pytest.mark.parametrize("weight_type", ["analytic", "frequency"])
def test_fit_at_any_time_with_targets_weights_and_missing_values(frame, weight_type):
    frame.loc[::17, "b"] = np.nan
    options = {"weight_type": weight_type, "missing": "drop"}
    total = Accumulator(**options)
    for stop in range(200, 601, 200):
        batch, seen = frame.iloc[stop - 200 : stop], frame.iloc[:stop]
        total.update(batch[X_NAMES], batch[["y", "z"]], batch.w)
        expected = fast_ols.fit(seen[X_NAMES], seen[["y", "z"]], weights=seen.w, **options)
        assert_same_fit(total.fit(), expected)


@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
@pytest.mark.parametrize("rows", [3, 50])
def test_dependent_columns_are_found_as_fit_finds_them(rng, collinear, rows):
    X, y = rng.standard_normal((rows, 6)), rng.standard_normal(rows)
    X[:, 4] = X[:, 0] - X[:, 1]
    total = Accumulator().update(X[:2], y[:2]).update(X[2:], y[2:])
    with pytest.warns(fast_ols.RankWarning):
        ours, expected = total.fit(collinear=collinear), fast_ols.fit(X, y, collinear=collinear)
    assert ours.rank == expected.rank
    np.testing.assert_allclose(ours.coef, expected.coef, atol=1e-12)
    with pytest.raises(ValueError, match="rank"):
        total.fit(collinear="raise")


def test_rows_dropped_for_another_column_stay_dropped(frame):
    frame.loc[::5, "b"] = np.nan
    total = Accumulator(missing="drop").update(frame[X_NAMES], frame.y)
    subset, kept = total.fit(columns=["c", "a"]), frame.dropna()
    assert (subset.n_obs, subset.n_dropped) == (total.n_rows, total.n_dropped) == (480, 120)
    assert_promise(subset, exact_fit(kept[["c", "a"]], kept.y))
    np.testing.assert_array_equal(subset.predict(frame), subset.predict(frame[["c", "a"]].values))


@pytest.mark.parametrize("columns", [[], ["d"], [3], [-4], ["a", 0], [True, False], [1.0]])
def test_bad_columns_are_refused(frame, columns):
    with pytest.raises((TypeError, ValueError), match="columns"):
        Accumulator().update(frame[X_NAMES], frame.y).fit(columns=columns)


def test_frames_are_matched_by_name_and_arrays_by_position(frame):
    a, b, c = frame.iloc[:200], frame.iloc[200:400], frame.iloc[400:]
    total = Accumulator().update(a[X_NAMES].values, a.y.values).update(b[X_NAMES], b.y)
    total.update(c[["c", "a", "b"]], c.y)
    assert_same_fit(total.fit(), fast_ols.fit(frame[X_NAMES], frame.y))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: (f[["a", "b"]], f.y), "2 columns in the rows to add, but 3"),
        (lambda f: (f[[*X_NAMES, "w"]], f.y), "4 columns"),
        (lambda f: (f[["a", "b", "w"]], f.y), "'w' in the rows to add, but 'c'"),
        (lambda f: (f[X_NAMES], f.z), "'z' in the rows to add, but 'y'"),
        (lambda f: (f[X_NAMES], f[["y", "z"]]), "y has 2 columns"),
        (lambda f: (f[X_NAMES], f.y.where(f.index != 599)), "missing value.*row 599"),
        (lambda f: (f[X_NAMES], f.y, -f.w), "negative"),
        (lambda f: (f[X_NAMES], f.y[1:]), "600 rows"),
        (lambda f: (np.zeros((1, _core.LARGEST_SIDE + 1)), [1]), "at most"),
    ],
)
def test_a_refused_update_changes_nothing(frame, spoil, message):
    total = Accumulator().update(frame[X_NAMES], frame.y)
    before = total.__getstate__()
    with pytest.raises(ValueError, match=message):
        total.update(*spoil(frame))
    np.testing.assert_equal(total.__getstate__(), before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_an_interrupted_update_changes_nothing(rng):
    total = Accumulator().update(rng.random((9, 3)), rng.random(9))
    before = total.__getstate__()
    endless = np.broadcast_to(rng.random(3), (10**11, 3))
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            total.update(endless, endless[:, 0])
    finally:
        signal.signal(signal.SIGALRM, handler)
    np.testing.assert_equal(total.__getstate__(), before)
    assert total.update(endless[:1], [1]).n_rows == 10


def test_threads_share_one_accumulator(rng):
    X, y = rng.standard_normal((20_000, 30)), rng.standard_normal(20_000)
    total = Accumulator()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(total.update, np.split(X, 1000), np.split(y, 1000)))
    assert_same_fit(total.fit(), fast_ols.fit(X, y))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_another_threads_update_can_update(run_python):
    output = run_python("""
        import os, signal, threading, fast_ols
        from fast_ols._data.totals import Totals
        total = fast_ols.Accumulator().update([1, 2], [1, 2])
        add, inside, forked = Totals.__add__, threading.Event(), threading.Event()
        Totals.__add__ = lambda a, b: (inside.set(), forked.wait(), add(a, b))[-1]
        threading.Thread(target=total.update, args=([3], [3])).start()
        inside.wait()
        if os.fork() == 0:
            signal.alarm(10)
            Totals.__add__ = add
            os._exit(total.update([4, 5], [4, 5]).n_rows)
        forked.set()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert output == "4"


def test_sums_and_copies_leave_their_operands_alone(frame):
    a = Accumulator().update(frame[X_NAMES], frame.y)
    for other in (a + a, a + Accumulator(), Accumulator() + a, sum([a]), copy.copy(a)):
        other.update(frame[X_NAMES], frame.y)
    assert a.n_rows == 600
    alias = a
    a += a
    assert alias.n_rows == 1200


def test_what_cannot_be_done_says_why(frame):
    total = Accumulator().update(frame[X_NAMES], frame.y)
    for options in ({"cov": "HC1"}, {"cluster": frame.firm}):
        with pytest.raises(ValueError, match="fit_stream"):
            total.fit(**options)
    with pytest.raises(ValueError, match="weight_type"):
        total + Accumulator(weight_type="frequency")
    with pytest.raises(TypeError):
        total + 1
    with pytest.raises(ValueError, match="mixed"):
        Accumulator(precision="mixed")
    for empty in (Accumulator(), Accumulator().update(np.empty((0, 2)), [])):
        with pytest.raises(ValueError, match="has no rows"):
            empty.fit()


def test_a_ridge_fit_has_no_more_rank_than_rows(rng):
    X, y = rng.standard_normal((20, 30)), rng.standard_normal(20)
    assert Accumulator().update(X, y).fit(ridge=1).rank == fast_ols.fit(X, y, ridge=1).rank == 20


def test_a_sigma_that_cancels_in_the_sums_comes_with_a_warning(rng):
    X, noise = rng.normal(size=(2000, 2)), rng.normal(size=2000)
    assert Accumulator().update(X, X @ [1, 2]).fit().sigma < 1e-13
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    trend = (X[:, 1] - X[:, 0]) * 1e8
    rough = trend + 1e-4 * noise
    assert Accumulator().update(X, rough).fit().sigma == pytest.approx(1e-4, rel=0.1)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=trend + 1e-8 * noise)
    with pytest.warns(fast_ols.AccuracyWarning, match="sigma"):
        Accumulator().update(X, frame.y).fit()
    with pytest.warns(fast_ols.AccuracyWarning, match="sigma"):
        fast_ols.fit_stream(iter([frame]), y="y")
    assert fast_ols.fit_stream([frame], y="y").sigma == pytest.approx(1e-8, rel=0.1)
