"""Speed and memory of Accumulator, fit_stream and Dask, beside their targets.

python benchmarks/large_data.py [parquet] [update] [dask] [memory] [--huge] [--folder PATH]

--huge adds a Parquet file of over 5 GB and a stream of a billion rows.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import in_turns, race, seconds, shown

import fast_ols

ROWS, COLUMNS = 2_000_000, 20
NAMES = [f"x{j}" for j in range(COLUMNS)]
MEMORY_TARGET = 1000  # MB


def problem(rows=ROWS, columns=COLUMNS):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X @ np.ones(columns) + rng.standard_normal(rows)


def write_parquet(path, rows):
    """One file, of the same random row group again and again."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    X, y = problem(125_000)
    group = pa.table([*X.T, y], [*NAMES, "y"])
    with pq.ParquetWriter(path, group.schema, compression="none", use_dictionary=False) as writer:
        for _ in range(rows // len(group)):
            writer.write_table(group)


def at_most(job, ours, baseline, name, target):
    ratio = ours / baseline
    goal = f"target at most {target}×{', MISSED' * (ratio > target)}"
    print(
        f"{job:<46}{shown(ours):>11}{shown(baseline):>12}  {ratio:6.2f}× as long as {name} ({goal})"
    )


def parquet(folder):
    import polars as pl
    import polars_ds

    X, y = problem()
    path = folder / "speed.parquet"
    pl.DataFrame(X, NAMES).with_columns(y=y).write_parquet(path)
    scan = pl.scan_parquet(path)
    peer = scan.select(polars_ds.lin_reg(*NAMES, target="y", add_bias=True))
    times = in_turns(
        {
            "ours": lambda: fast_ols.fit_stream(scan, y="y", x=NAMES, progress=False),
            "read_parquet": lambda: pl.read_parquet(path),
            "collect_batches": lambda: sum(map(len, scan.collect_batches())),
            "polars-ds": peer.collect,
        }
    )
    for name in ("read_parquet", "collect_batches"):
        at_most("Parquet through polars, 2M × 21", times["ours"], times[name], name, 1.25)
    print(f"  polars-ds takes {shown(times['polars-ds'])}")


def update(folder):
    from sklearnex.linear_model import IncrementalLinearRegression

    X, y = problem()
    batches = list(zip(np.split(X, ROWS // 50_000), np.split(y, ROWS // 50_000), strict=True))

    def ours():
        total = fast_ols.Accumulator()
        for batch in batches:
            total.update(*batch)
        return total.fit().coef

    def peer():
        model = IncrementalLinearRegression()
        for batch in batches:
            model.partial_fit(*batch)
        return model.coef_

    np.testing.assert_allclose(ours(), peer())
    job = "update in 50,000-row batches, 2M × 20"
    race(job, ours, {"scikit-learn-intelex": peer}, target=3)
    times = in_turns({"ours": ours, "fit": lambda: fast_ols.fit(X, y)}, rounds=5)
    at_most(job, times["ours"], times["fit"], "one fit", 1.3)
    for columns in (3, 20, 100):
        print(f"update with one row of {columns} columns: {shown(one_row(columns))}")


def one_row(columns):
    X, y = problem(1, columns)
    total = fast_ols.Accumulator()
    return seconds(lambda: total.update(X, y))


def dask(folder):
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(scheduler_kwargs=scheduler, **options) as cluster, Client(cluster) as client:
        rng = da.random.default_rng(0)
        X = rng.standard_normal((ROWS, COLUMNS), chunks=(ROWS // 8, COLUMNS))
        X, y = client.persist([X, X.sum(axis=1) + rng.standard_normal(ROWS, chunks=ROWS // 8)])
        wait([X, y])

        def ours():
            return fast_ols.fit(X, y, intercept=False).coef

        def peer():
            return da.linalg.lstsq(X, y)[0].compute()

        np.testing.assert_allclose(ours(), peer())
        job = f"Dask, 2M × 20 in 8 chunks on {len(cluster.workers)} workers"
        race(job, ours, {"dask.array.linalg.lstsq": peer}, target=5)


def generated(rows):
    """Fresh batches of three predictors, each a shifted copy of one random batch."""
    import pyarrow as pa

    X, y = problem(1_000_000, 3)
    a, b, c = np.ascontiguousarray(X.T)
    for shift in range(rows // len(y)):
        yield pa.table({"x0": a + shift, "x1": b, "x2": c, "y": y + shift})


def open_source(kind, argument):
    if kind == "polars":
        import polars

        return polars.scan_parquet(argument)
    if kind == "pyarrow":
        import pyarrow.dataset

        return pyarrow.dataset.dataset(argument)
    if kind == "duckdb":
        import duckdb

        return duckdb.read_parquet(argument)
    return generated(int(argument))


def report_peak(kind, argument):
    """Runs in a process of its own. Linux only: getrusage would count the parent's peak too."""
    source, start = open_source(kind, argument), time.perf_counter()
    fit = fast_ols.fit_stream(source, y="y", progress=False)
    duration = time.perf_counter() - start
    np.testing.assert_allclose(fit.coef, 1, atol=0.02)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    goal = f"target under {MEMORY_TARGET}{', MISSED' * (peak >= MEMORY_TARGET)}"
    print(f"{kind:<10}{fit.n_obs:>15,} rows{duration:7.1f} s   peak {peak:4.0f} MB ({goal})")


def peaks(folder, file_rows, stream_rows):
    def measure(kind, argument):
        subprocess.run([sys.executable, __file__, "--peak", kind, str(argument)], check=True)

    path = folder / "memory.parquet"
    write_parquet(path, file_rows)
    print(f"A Parquet file of {path.stat().st_size / 1e9:.2f} GB, and a generator:", flush=True)
    for kind in ("polars", "pyarrow", "duckdb"):
        measure(kind, path)
    path.unlink()
    measure("generator", stream_rows)


def memory(folder):
    """A tenth of the rows of --huge."""
    peaks(folder, 3_250_000, 100_000_000)


def huge(folder):
    peaks(folder, 32_500_000, 1_000_000_000)


def main():
    jobs = {job.__name__: job for job in (parquet, update, dask, memory)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"some of {', '.join(jobs)}; by default all")
    parser.add_argument("--huge", action="store_true")
    parser.add_argument("--folder", help="where to write temporary files")
    parser.add_argument("--peak", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peak:
        report_peak(*arguments.peak)
        return
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for job in [jobs[name] for name in arguments.jobs or jobs] + [huge] * arguments.huge:
            job(Path(folder))


if __name__ == "__main__":
    main()
