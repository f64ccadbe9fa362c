"""No copy of the data, no abort when memory runs out, and no 32-bit sizes."""

import numpy as np
import pytest

import fast_ols

PRELUDE = """
import warnings, numpy as np, fast_ols
warnings.simplefilter("ignore", fast_ols.RankWarning)
rng = np.random.default_rng(0)
def megabytes(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1000
"""


def peak_megabytes(run_python, setup, calls):
    """How far the calls raise the peak. The setup must not leave a higher peak of its own."""
    measure = f"before = megabytes('VmRSS')\n{calls}\nprint(megabytes('VmHWM') - before)"
    return float(run_python(f"{PRELUDE}{setup}\n{measure}"))


@pytest.mark.linux
@pytest.mark.parametrize(("n", "p"), [(5_000_000, 2), (100_000, 100)])
def test_working_memory_is_under_16_mb(run_python, n, p):
    setup = f"""
X, y, w = rng.random(({n}, {p})), rng.random({n}), rng.random({n})
X32, X8 = rng.random(({p}, {n}), "f4").T, rng.integers(0, 100, ({n}, {p}), "i1")
swapped, half, holed = X.astype(X.dtype.newbyteorder()), X.astype("f2"), X.copy()
holed[::9, 0] = np.nan
masked = np.ma.array(X, mask=np.isnan(holed))
"""
    calls = """
for table in (X, X[::-1, ::-1], X32, X8, swapped, half):
    fast_ols.fit(table, y, threads=2).stderr
for table in (holed, masked):
    fast_ols.fit(table, y, missing="drop", threads=2)
fast_ols.fit(X, y, weights=w, precision="extended", threads=2)
"""
    assert peak_megabytes(run_python, setup, calls) < 16


@pytest.mark.linux
def test_robust_errors_take_under_16_mb(run_python):
    setup = "n = 500_000; X, y, g = rng.random((n, 20)), rng.random(n), rng.integers(9999, size=n)"
    calls = """
for options in {"cov": "HC3"}, {"cov": "HAC", "lags": 9}, {"cluster": g}:
    fast_ols.fit(X, y, threads=2, **options).stderr
"""
    assert peak_megabytes(run_python, setup, calls) < 16 + 2 + 2  # and the codes, and the sums


@pytest.mark.linux
def test_predictions_cost_only_their_result(run_python):
    setup = "X, y = rng.random((10**6, 20), 'f4'), rng.random(10**6); fit = fast_ols.fit(X, y)"
    assert 7 < peak_megabytes(run_python, setup, "fit.predict(X); fit.residuals(X, y)") < 8 + 16


@pytest.mark.linux
@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
def test_a_wide_table_costs_its_smaller_side(run_python, collinear):
    setup = "X, y = rng.random((200, 100_000), 'f4'), rng.random(200)"
    calls = f"""fit = fast_ols.fit(X, y, collinear={collinear!r}, threads=2)
assert np.allclose(fit.predict(X), y)"""
    assert peak_megabytes(run_python, setup, calls) < 60


@pytest.mark.linux
def test_many_targets_never_form_their_own_products(run_python):
    setup = "X, Y = rng.random((100, 3)), rng.random((100, 50_000))"
    assert peak_megabytes(run_python, setup, "fast_ols.fit(X, Y, threads=2)") < 40


@pytest.mark.linux
@pytest.mark.parametrize("shape", [(20_000, 15_000), (12_000, 13_000)])
def test_running_out_of_memory_is_a_memory_error(run_python, shape):
    code = f"""{PRELUDE}
import resource
X, y = np.broadcast_to(rng.random({shape[1]}), {shape}), rng.random({shape[0]})
resource.setrlimit(resource.RLIMIT_AS, [int(megabytes("VmSize") + 500) * 2**20] * 2)
try:
    fast_ols.fit(X, y, threads=2)
except MemoryError:
    print(fast_ols.fit([1, 2, 3], [2, 4, 6]).coef)
"""
    assert run_python(code) == "[2.]"


@pytest.mark.slow
@pytest.mark.parametrize("order", "CF")
def test_more_than_2_to_the_31_elements(rng, order):
    """Pages of zeros that are never written take no memory. The signal is in the last rows."""
    n, p = 2**28 + 1000, 8
    X, y = np.zeros((n, p), "i1", order), np.zeros(n, "i1")
    X[-100:] = rng.integers(-3, 4, (100, p))
    y[-100:] = X[-100:] @ np.arange(p) + rng.integers(-2, 3, 100)
    fit = fast_ols.fit(X, y, intercept=False)
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(X[-100:], y[-100:])[0], rtol=1e-10)
    assert fit.n_obs == n


@pytest.mark.slow
def test_more_than_2_to_the_31_rows():
    n = 2**31 + 10
    x, y = np.zeros(n, "i1"), np.zeros(n, "i1")
    x[-3:], y[-3:] = [1, 2, 3], [2, 4, 7]
    fit = fast_ols.fit(x, y, intercept=False)
    assert (fit.coef[0], fit.n_obs) == (pytest.approx(31 / 14, rel=1e-12), n)


@pytest.mark.linux
def test_diagnostics_and_influence_copy_no_x(run_python):
    setup = """
import narwhals, pandas, scipy.special
X, y = rng.random((300_000, 50)), rng.random(300_000)  # 120 MB
fit, frame = fast_ols.fit(X, y, threads=2), pandas.DataFrame(X, copy=False)
"""
    calls = "for rows in X, frame: fit.diagnostics(rows, y); fit.influence(rows, y)"
    assert peak_megabytes(run_python, setup, calls) < 10 + 20  # the result, and working memory
