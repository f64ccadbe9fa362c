import os
from pathlib import Path

import numpy as np
import pytest

import fast_ols
from fast_ols import _core


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("FAST_OLS_DATA"):
        pytest.skip("FAST_OLS_DATA does not name the folder of public reference data")
    return Path(os.environ["FAST_OLS_DATA"])


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(params=fast_ols.info()["available_kernels"])
def kernel(request):
    """Runs a test once on each kernel that this CPU has."""
    before = _core.kernel()
    _core.use_kernel(request.param)
    yield request.param
    _core.use_kernel(before)
