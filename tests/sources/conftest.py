"""The Dask cluster that this folder's tests share."""

import pytest


@pytest.fixture(scope="session")
def workers():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    # Without a dashboard the scheduler still serves HTTP, by default on every interface.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
