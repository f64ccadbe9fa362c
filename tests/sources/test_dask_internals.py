"""What _sources/dask_internals.py assumes about Dask. If one fails, Dask has changed."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from fast_ols._sources import dask_internals as internals


@pytest.fixture
def frame():
    return pd.DataFrame({"id": np.arange(80) % 13, "x": np.arange(80.0), "y": 1.0, "z": 2.0})


def shuffles(collection):
    return internals.join([collection], optimise=True).shuffles[0]


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
def test_every_method_of_shuffling_is_recognised(frame, method):
    lazy, other = dd.from_pandas(frame, 4), dd.from_pandas(frame[:40], 2)
    with dask.config.set({"dataframe.shuffle.method": method}):
        for reordered in (
            lazy.shuffle("id"),
            lazy.shuffle("id", max_branch=2),
            lazy.sort_values("id"),
            lazy.set_index("id"),
            lazy.merge(other, on="id", broadcast=False),
            lazy.merge(other, on="id", broadcast=True),
        ):
            assert shuffles(reordered)
            assert shuffles(reordered.values + 1)


def test_other_steps_and_persisted_shuffles_are_not(frame):
    lazy = dd.from_pandas(frame, 4)
    assert not shuffles(lazy[lazy.x > lazy.x.mean()].repartition(npartitions=2).cumsum())
    assert not shuffles(lazy.shuffle("id", shuffle_method="tasks").persist().values)


def test_the_steps_of_a_fused_task_keep_their_names(frame):
    lazy = dd.from_pandas(frame, 2).map_partitions(abs)
    arrays = [lazy[["x"]].values, lazy.y.values]
    assert not any(key[0] == lazy._name for key in arrays[0].dask)
    assert all(map(internals.comes_from_frame, arrays))
    run = internals.join(arrays, optimise=True)
    assert (lazy._name, 0) in run.tasks
    np.testing.assert_array_equal(np.vstack(dask.get(run.tasks, run.keys[0])), frame[["x"]])


def test_frames_that_are_optimised_together_read_only_their_columns(frame, tmp_path):
    frame.to_parquet(tmp_path / "rows.parquet")
    lazy = dd.read_parquet(tmp_path / "rows.parquet")
    run = internals.join([lazy[["x"]], lazy.y], optimise=True)
    parts = dask.get(run.tasks, list(run.tasks))
    assert {name for part in parts for name in pd.DataFrame(part)} == {"x", "y"}


def test_mapped_rows_stay_on_the_shuffle_of_their_frame(frame):
    lazy = dd.from_pandas(frame, 4).shuffle("id")
    meta = internals.without_rows(lazy)
    assert meta.dtypes.equals(frame.dtypes)
    mapped = internals.map_rows(lambda part: part.x, [lazy], meta.x)
    assert len(shuffles(lazy.assign(copy=mapped)[["y", "copy"]])) == 1
