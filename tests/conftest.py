import os
import subprocess
import sys
import textwrap
from pathlib import Path

# BLAS threads spin after each small call, which slows the tests several times over on busy cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest

import fast_ols
from fast_ols import _core

pytest.register_assert_rewrite("exact", "problems")


def pytest_addoption(parser):
    parser.addoption(
        "--core-files",
        action="store_true",
        help="collect only files with core tests, since the others import optional packages",
    )


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--core-files") and collection_path.match("test_*.py"):
        return b"pytest.mark.core" not in collection_path.read_bytes() or None
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip(f"{item.name} needs Linux's /proc or CPU affinity")
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip(f"{item.name} needs fork, alarms, resource limits or file modes")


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


@pytest.fixture
def run_python():
    """Runs code in a new interpreter with these environment variables, and returns its output."""

    def run(code, **variables):
        unset = ("OMP_NUM_THREADS", "FAST_OLS_KERNEL")
        inherited = {name: value for name, value in os.environ.items() if name not in unset}
        result = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env=inherited | variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run
