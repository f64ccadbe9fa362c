"""This machine's measured limits: memory bandwidth, and the peak rate of multiply-adds."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from timing import in_turns

import fast_ols
from fast_ols import _core

# About 20 ms, which dwarfs the start of a thread.
SPIN_STEPS = 10_000_000


@cache
def bandwidth():
    """Bytes a second: the best of numpy's threaded reads of 640 MB."""
    rows = np.ones((8, 10_000_000))
    whole, halves = rows.ravel(), rows.reshape(2, -1)
    reads = {
        "square": lambda: whole @ whole,
        "dot": lambda: halves[0] @ halves[1],
        "matrix by vector": lambda: rows.reshape(-1, 10_000) @ whole[:10_000],
    }
    return rows.nbytes / min(in_turns(reads, rounds=1).values())


@cache
def peak():
    """float64 operations a second, with every thread multiplying and adding in registers."""
    steps = [SPIN_STEPS] * fast_ols.info()["threads"]
    with ThreadPoolExecutor(len(steps)) as pool:

        def spin():
            return sum(pool.map(_core.spin, steps))

        return spin() / in_turns({"spin": spin}, rounds=2)["spin"]


def shares(case, duration):
    """How much of each limit a fit used, counting one read and one triangle of products."""
    short, long = sorted([case.n, case.p])
    size = case.n * (case.p * np.dtype(case.dtype).itemsize + 8 * (case.k + case.weighted))
    operations = long * short * (short + 1) + 2 * case.n * case.p * case.k
    return {
        "bandwidth": f"{size / duration / bandwidth():.0%}",
        "FMA peak": f"{operations / duration / peak():.0%}",
    }


def megabytes(field):
    """This process's VmRSS, or its peak, VmHWM. Linux only."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def describe():
    info = fast_ols.info()
    return (
        f"{info['kernel']} kernel, {info['threads']} threads, numpy {np.__version__}: "
        f"{bandwidth() / 1e9:.0f} GB/s and {peak() / 1e9:.0f} GFLOP/s"
    )


if __name__ == "__main__":
    print(describe())
