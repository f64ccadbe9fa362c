"""Speed and memory of Accumulator, fit_stream and Dask, beside their targets.

python benchmarks/large_data.py [parquet] [update] [small_batches] [dask] [huge_file] [long_stream]
                                [--folder PATH]

Runs the sections named, or all. huge_file writes 5.5 GB to a temporary folder, and deletes it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import machine
import numpy as np
from jobs import linear_models
from timing import in_turns, marked, race, seconds, shown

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
    goal = marked(f"target at most {target}×", ratio > target)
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
    intelex = linear_models().get("scikit-learn-intelex")
    X, y = problem()
    batches = list(zip(np.split(X, ROWS // 50_000), np.split(y, ROWS // 50_000), strict=True))

    def ours():
        total = fast_ols.Accumulator()
        for batch in batches:
            total.update(*batch)
        return total.fit().coef

    def peer():
        model = intelex.IncrementalLinearRegression()
        for batch in batches:
            model.partial_fit(*batch)
        return model.coef_

    job = "update in 50,000-row batches, 2M × 20"
    if intelex:
        np.testing.assert_allclose(ours(), peer())
        race(job, ours, {"scikit-learn-intelex": peer}, target=3)
    times = in_turns({"ours": ours, "fit": lambda: fast_ols.fit(X, y)}, rounds=5)
    at_most(job, times["ours"], times["fit"], "one fit", 1.3)
    for columns in (3, 20, 100):
        print(f"update with one row of {columns} columns: {shown(one_row(columns))}")


def one_row(columns):
    X, y = problem(1, columns)
    total = fast_ols.Accumulator()
    return seconds(lambda: total.update(X, y))


def small_batches(folder):
    import pandas as pd
    import polars as pl

    for rows, columns in ((100, 20), (1000, 20), (2912, 84)):
        X, y = problem(70 * rows, columns)
        whole = pd.DataFrame(X).add_prefix("x").assign(y=y)
        frames = [whole[start : start + rows].copy() for start in range(0, len(y), rows)]
        for library, batches in (("pandas", frames), ("polars", [*map(pl.from_pandas, frames)])):
            job = f"70 {library} frames of {rows:,} × {columns}"
            ours = partial(fast_ols.fit_stream, batches, y="y", progress=False)
            race(job, ours, {"numpy": partial(by_hand, batches)}, rounds=2)


def by_hand(frames):
    gram = moments = 0
    for frame in frames:
        values = frame.to_numpy()
        X, y = values[:, :-1], values[:, -1]
        gram, moments = gram + X.T @ X, moments + X.T @ y
    return np.linalg.solve(gram, moments)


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
    print(fit.n_obs, duration, machine.megabytes("VmHWM"))


def show_peak(kind, argument, at_a_tenth=None):
    command = [sys.executable, __file__, "--peak", kind, str(argument)]
    rows, duration, peak = map(float, subprocess.check_output(command, timeout=600).split())
    goal = marked(f"target under {MEMORY_TARGET}", peak >= MEMORY_TARGET)
    growth = f", {peak / at_a_tenth:.2f}× that of a tenth of the rows" if at_a_tenth else ""
    print(
        f"{kind:<10}{rows:>15,.0f} rows{duration:7.1f} s   peak {peak:4.0f} MB ({goal}){growth}",
        flush=True,
    )
    return peak


def huge_file(folder):
    path, peaks = folder / "huge.parquet", dict.fromkeys(("polars", "pyarrow", "duckdb"))
    for rows in (3_250_000, 32_500_000):
        write_parquet(path, rows)
        print(f"A Parquet file of {path.stat().st_size / 1e9:.2f} GB:")
        peaks = {kind: show_peak(kind, path, earlier) for kind, earlier in peaks.items()}


def long_stream(folder):
    show_peak("generator", 1_000_000_000, show_peak("generator", 100_000_000))


def main():
    functions = (parquet, update, small_batches, dask, huge_file, long_stream)
    sections = {one.__name__: one for one in functions}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--folder", help="where to write temporary files")
    parser.add_argument("--peak", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peak:
        report_peak(*arguments.peak)
        return
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section is named {unknown.pop()}")
    for name in arguments.sections or sections:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            sections[name](Path(folder))


if __name__ == "__main__":
    main()
