"""`fit` and every installed peer over the grid of shapes, for pytest-benchmark.

    pytest benchmarks [-k "300000x100"] [--benchmark-json speed.json]

Every library fits an intercept, except numpy's two routes. The JSON holds each call's share of the
machine's bandwidth and FMA peak, and is what plot_speed.py draws.
"""

from functools import lru_cache, partial

import machine
import numpy as np
import peers
import pytest
from cases import Case, columns_of
from targets import TARGETS, label
from timing import turn

import fast_ols

# After its calibration, a call is repeated for about this long.
SECONDS_EACH = 0.3
# These take seconds on the large cases, so they run twice and no more.
SLOW = ("lstsq", "scikit-learn", "statsmodels")


def estimator(package):
    def prepare(X, y):
        return partial(pytest.importorskip(f"{package}.linear_model").LinearRegression().fit, X, y)

    return prepare


def statsmodels(X, y):
    sm = pytest.importorskip("statsmodels.api")
    design = sm.add_constant(X)
    return lambda: sm.OLS(y, design).fit().params


def polars_ds(X, y):
    """Is handed a frame, whatever X's order."""
    pds, pl = pytest.importorskip("polars_ds"), pytest.importorskip("polars")
    columns = columns_of(X)
    frame = pl.DataFrame(columns | {"y": y})
    return partial(frame.select, pds.lin_reg(*columns, target="y", add_bias=True))


LIBRARIES = {
    "fast_ols": lambda X, y: lambda: fast_ols.fit(X, y).coef,
    "normal_equations": lambda X, y: lambda: np.linalg.solve(X.T @ X, X.T @ y),
    "lstsq": lambda X, y: partial(peers.lstsq, X, y),
    "scikit-learn": estimator("sklearn"),
    "scikit-learn-intelex": estimator("sklearnex"),
    "statsmodels": statsmodels,
    "polars-ds": polars_ds,
}

data_of = lru_cache(maxsize=1)(Case.data)


@pytest.mark.benchmark(min_rounds=2, max_time=SECONDS_EACH)
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "case", [*TARGETS["grid"], *TARGETS["small"]], ids=lambda c: f"{c.n}x{c.p}_{c.layout}"
)
def test_fit(benchmark, case, library):
    call = LIBRARIES[library](*data_of(case)[:2])
    benchmark.group, benchmark.name = label(case), library
    with turn():
        if library in SLOW and case in TARGETS["grid"]:
            benchmark.pedantic(call, rounds=2)
        else:
            benchmark(call)
    if benchmark.enabled:
        limits = machine.shares(case, benchmark.stats["min"])
        benchmark.extra_info.update(limits, library=library, case=str(case))
