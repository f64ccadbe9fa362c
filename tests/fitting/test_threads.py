"""The same bits at every thread count, and good manners towards the rest of the process."""

import os
import pickle
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import bits, conditioned, plain

import fast_ols
from fast_ols._cgroups import cpu_quota


@pytest.mark.core
@pytest.mark.parametrize(
    ("n", "p", "targets"),
    [
        (300_001, 1, 1),
        (100_003, 3, 2),
        (30_001, 20, 1),
        (3001, 100, 1),
        (2100, 330, 2),
        (3001, 4, 300),
    ],
)
@pytest.mark.parametrize("precision", ["auto", "extended", "mixed"])
def test_the_same_bits_at_any_thread_count(rng, n, p, targets, precision):
    X, weights = rng.normal(5, 1, (n, p)), rng.uniform(0, 2, n) if p % 2 else None
    Y = X @ rng.standard_normal((p, targets)) + 1e-6 * rng.standard_normal((n, targets))
    results = []
    for threads in (1, 2, 7, 7):
        fit = fast_ols.fit(X, Y, weights=weights, precision=precision, threads=threads)
        results.append([*bits(fit), fit.stderr.tobytes(), fit.predict(X).tobytes()])
    assert all(result == results[0] for result in results)


@pytest.mark.core
def test_concurrent_callers(rng):
    problems = [plain(rng, 40_000, p) for p in (1, 3, 8, 20)]
    problems.append((conditioned(rng, 40_000, 4, 1e6)[0], problems[0][1]))
    problems.append((problems[1][0], np.r_[problems[1][1][1:], np.nan]))

    def outcome(problem):
        try:
            return bits(fast_ols.fit(*problem, threads=3))
        except ValueError as error:
            return str(error)

    expected = [outcome(problem) for problem in problems]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(outcome, problems * 8)) == expected * 8


@pytest.mark.core
def test_one_fit_shared_between_threads(rng):
    X, y = plain(rng, 20_000, 6)
    shared, own = fast_ols.fit(X, y), fast_ols.fit(X, y)

    def read(fit):
        return fit.stderr.tolist(), fit.condition, fit.predict(X).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [shared] * 8)) == [read(own)] * 8


@pytest.mark.posix
def test_a_fit_after_a_fork_in_the_middle_of_another(run_python):
    output = run_python("""
        import os, signal, threading, numpy as np, fast_ols
        X = np.random.default_rng(0).standard_normal((100_000, 9))
        fit = lambda: fast_ols.fit(X[:, 1:], X[:, 0], threads=4).coef.tolist()
        expected, done = fit(), threading.Event()
        def keep_fitting():
            while not done.is_set():
                fit()
        threading.Thread(target=keep_fitting).start()
        codes = set()
        for _ in range(15):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(fit() != expected)
            codes.add(os.waitpid(child, 0)[1])
        done.set()
        print(codes)
    """)
    assert output == "{0}"


@pytest.mark.parametrize(
    ("shape", "threads"),
    [((10**13, 1), 1), ((10**12, 20), 3), ((10**10, 400), 3), ((3000, 10**6), 1)],
)
def test_ctrl_c_ends_a_fit_that_would_take_hours(run_python, shape, threads):
    """The signal comes from a Python thread, which can only run if the GIL is released."""
    output = run_python(f"""
        import signal, threading, numpy as np, fast_ols
        signal.signal(signal.SIGINT, signal.default_int_handler)
        n, p = {shape}
        X, y = np.broadcast_to(np.arange(1.0, p + 1), (n, p)), np.broadcast_to(1.0, n)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            fast_ols.fit(X, y, threads={threads})
        except KeyboardInterrupt:
            print(fast_ols.fit([1, 2, 3], [2, 4, 6]).coef)
    """)
    assert output == "[2.]"


def test_exit_while_a_daemon_thread_is_fitting(run_python):
    output = run_python("""
        import threading, time, numpy as np, fast_ols
        X = np.random.default_rng(0).standard_normal((100_000, 9))
        def keep_fitting():
            while True:
                fast_ols.fit(X[:, 1:], X[:, 0], threads=3)
        threading.Thread(target=keep_fitting, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """)
    assert output == "done"


def usable_cpus():
    return min(filter(None, [len(os.sched_getaffinity(0)), cpu_quota()]))


# Prints the default, and how many threads a large fit then uses.
COUNT_THREADS = """
import os, numpy as np, fast_ols
def report(**options):
    X = np.random.default_rng(0).standard_normal((200_000, 9))
    before = set(os.listdir("/proc/self/task"))
    fast_ols.fit(X[:, 1:], X[:, 0], **options)
    print(fast_ols.info()["threads"], 1 + len(set(os.listdir("/proc/self/task")) - before))
"""


@pytest.mark.linux
def test_the_default_follows_affinity(run_python):
    code = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); report(); report(threads=3)"
    assert run_python(COUNT_THREADS + code).splitlines() == ["1 1", "1 3"]


@pytest.mark.linux
@pytest.mark.parametrize(
    ("setting", "limit"),
    [("1,4", 1), ("9999", None), ("0", None), ("x", None)],
)
def test_the_default_follows_omp_num_threads(run_python, setting, limit):
    default, used = map(
        int, run_python(COUNT_THREADS + "report()", OMP_NUM_THREADS=setting).split()
    )
    assert default == (limit or usable_cpus())
    assert min(default, 2) <= used <= default


@pytest.mark.linux
@pytest.mark.parametrize("imported_first", ["threadpoolctl", "fast_ols"])
def test_threadpoolctl_limits_the_default(run_python, imported_first):
    code = f"""import {imported_first}{COUNT_THREADS}
import threadpoolctl
with threadpoolctl.threadpool_limits(1):
    report()
print(*[p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "fast_ols"])
"""
    assert run_python(code).splitlines() == ["1 1", str(usable_cpus())]


def test_threadpool_limits_leaves_no_limit_behind(run_python):
    output = run_python("""
        import threadpoolctl, fast_ols
        from fast_ols import _core
        threads = lambda: fast_ols.info()["threads"]
        before = threads()
        with threadpoolctl.threadpool_limits(1):
            with threadpoolctl.threadpool_limits(9999):
                print(threads() == before)
            print(threads() == 1)
        print(threads() == before)
        # A default that was low when the block began must be free to rise after it.
        _core.set_cpu_quota(1)
        with threadpoolctl.threadpool_limits(2):
            print(threads() == 1)
        _core.set_cpu_quota(before)
        print(threads() == before)
    """)
    assert output.split() == ["True"] * 5


@pytest.mark.core
def test_one_accumulator_shared_between_threads(rng):
    X, y = plain(rng, 9600, 5)
    shared = fast_ols.Accumulator().update(X[:100], y[:100])

    def add_and_read(start):
        shared.update(X[start : start + 100], y[start : start + 100])
        return pickle.loads(pickle.dumps(shared)).fit().n_obs, shared.fit().n_obs

    with ThreadPoolExecutor(6) as pool:
        seen = np.array(list(pool.map(add_and_read, range(100, len(y), 100))))
    assert (seen % 100 == 0).all()
    assert shared.n_rows == len(y)
    np.testing.assert_allclose(shared.fit().coef, fast_ols.fit(X, y).coef, rtol=1e-10)


@pytest.mark.core
@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_the_gil_stays_off(run_python):
    code = "import sys, fast_ols; fast_ols.fit([1, 2, 4], [2, 4, 7]); print(sys._is_gil_enabled())"
    assert run_python(code) == "False"
