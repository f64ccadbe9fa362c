"""Dask arguments pair up after a merge, a sort or a shuffle, or the call is refused."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fast_ols

ROWS = 600


def tables():
    rng = np.random.default_rng(0)
    left = pd.DataFrame({"id": rng.permutation(ROWS), "x": rng.normal(size=ROWS)})
    left = left.assign(y=2 * left.x, g=left.id % 20, unused=1.0)
    return left, pd.DataFrame({"id": range(ROWS), "z": rng.normal(size=ROWS), "spare": 2.0})


def whole():
    return dd.from_pandas(pd.merge(*tables()), 3)


def merged():
    left, right = tables()
    return dd.from_pandas(left, 3).merge(dd.from_pandas(right, 2), on="id")


REORDERED = {
    "merge": merged,
    "merge and filter": lambda: (lambda f: f[f.z > -1].assign(k=f.x[f.z > -1]))(merged()),
    "sort": lambda: whole().sort_values("g").reset_index(drop=True),
    "shuffle": lambda: whole().shuffle("g").reset_index(drop=True),
    "index with ties": lambda: whole().set_index("g"),
}


@pytest.fixture(params=["threads", pytest.param("cluster", marks=pytest.mark.slow)])
def scheduler(request):
    if request.param == "threads":
        yield
        return
    client = request.getfixturevalue("workers")
    with dask.config.set(scheduler=client), client.as_current():
        yield


@pytest.fixture(scope="module")
def model():
    frame = pd.merge(*tables())
    return fast_ols.fit(frame[["x", "z"]], frame.y)


def assert_zero(values):
    np.testing.assert_allclose(values, 0, atol=1e-12)


@pytest.mark.parametrize("kind", ["merge", "sort"])
def test_one_frame_is_fitted_and_predicted_on_each_scheduler(scheduler, model, kind):
    lazy = REORDERED[kind]()
    assert_zero(fast_ols.fit(lazy[["x"]], lazy.y.repartition(npartitions=2)).coef - 2)
    assert_zero(lazy.assign(p=model.predict(lazy))[["y", "p"]].compute().eval("y - p"))
    with pytest.raises(ValueError, match=r"persist\(\)"):
        fast_ols.fit(lazy[["x"]].values, lazy.y.values)
    kept = lazy.persist()
    assert_zero(fast_ols.fit(kept[["x"]].values, kept.y.compute().to_numpy()).coef - 2)


@pytest.mark.parametrize("kind", REORDERED)
def test_predictions_stay_with_their_rows(model, kind):
    lazy = REORDERED[kind]()
    assert_zero((lazy.y - model.predict(lazy)).compute())
    both = lazy.assign(p=model.predict(lazy[["x", "z"]]), r=model.residuals(lazy, lazy.y + lazy.z))
    both = both[both.z > 0][["y", "z", "p", "r"]].compute()
    assert_zero([both.y - both.p, both.z - both.r])


@pytest.mark.parametrize("kind", REORDERED)
def test_arguments_from_other_runs_are_refused(model, kind):
    lazy = REORDERED[kind]()
    X = lazy[["x", "z"]]
    for call in (
        lambda: fast_ols.fit(X, lazy.y.values),
        lambda: fast_ols.fit(X, lazy.y, weights=np.ones(ROWS)),
        lambda: fast_ols.fit(X, lazy.y, cluster=lazy.id.values),
        lambda: model.residuals(X.values, lazy.y.values),
    ):
        with pytest.raises(ValueError, match=r"may not pair up.*persist\(\)"):
            call()


def test_frames_that_were_sorted_apart_pair_up_by_an_index_without_repeats():
    left, _ = tables()
    one, other = dd.from_pandas(left, 3), dd.from_pandas(left[::-1], 2, sort=False)
    assert_zero(fast_ols.fit(one.set_index("id")[["x"]], other.set_index("id").y).coef - 2)
    with pytest.raises(ValueError, match=r"repeats labels.*persist\(\)"):
        fast_ols.fit(one.set_index("g")[["x"]], other.set_index("g").y)


def test_a_random_step_that_separate_arguments_share_runs_once():
    seeds = iter(range(100))

    def sampled(part):
        return part.sample(frac=1, random_state=next(seeds), ignore_index=True)

    lazy = whole().map_partitions(sampled, meta=whole())
    for X, y in [
        (lazy[["x"]].values, lazy.y.values),
        (lazy[["x"]], lazy.y.values),
        (lazy[["x"]], lazy.y.repartition(npartitions=2)),
    ]:
        assert_zero(fast_ols.fit(X, y).coef - 2)
