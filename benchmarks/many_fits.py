"""Groups, batches and rolling windows, with standard errors, against peers without them.

python benchmarks/many_fits.py [rolling] [groups] [batch]
"""

import warnings

import numpy as np
import polars as pl
import polars_ds as pds
from timing import print_title, race, run_sections

import fast_ols


def table(n, p, kind="returns"):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((p, n)).T
    if kind == "prices":
        X = 1000 + np.cumsum(X + rng.standard_normal((n, 1)), axis=0)
    y = X @ np.linspace(1, 2, p) + (kind != "noise-free") * rng.standard_normal(n)
    if kind == "dependent":
        X[:, -1] = X[:, 0]
    names = [f"x{j}" for j in range(p)]
    return pl.DataFrame(dict(zip(names, X.T, strict=True)) | {"y": y}), names


def rolling_job(n, p, window, kind="returns", target=1):
    frame, names = table(n, p, kind)
    if window:
        theirs = pds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    else:
        theirs = pds.recursive_lin_reg(*names, target="y", start_with=p + 2, add_bias=True)
    X, y = frame.select(names), frame["y"]
    race(
        f"{n:,} × {p}, window {window}, {kind}",
        lambda: fast_ols.fit_rolling(X, y, window).stderr,
        {"polars-ds": lambda: frame.select(theirs)},
        target,
    )


def rolling():
    print_title("rolling")
    rolling_job(1_000_000, 5, 252, target=10)
    for window in (20, 10_000, None):
        rolling_job(1_000_000, 5, window)
    for kind in ("prices", "noise-free", "dependent"):
        rolling_job(1_000_000, 5, 252, kind)
    rolling_job(1_000_000, 1, 252)
    rolling_job(100_000, 30, 252)
    rolling_job(1000, 3, 60)


def groups_job(n, p, count, order="sorted", labels="integer", kind="returns", target=1):
    frame, names = table(n, p, kind)
    codes = np.arange(n) * count // n
    if order == "shuffled":
        codes = np.random.default_rng(1).permutation(codes)
    frame = frame.with_columns(g=codes)
    if labels == "string":
        frame = frame.with_columns(g="firm " + pl.col("g").cast(pl.String))
    fits = {"polars-ds": pds.lin_reg(*names, target="y", add_bias=True)}
    if p == 1:
        fits["polars-ds, simple"] = pds.simple_lin_reg("x0", target="y", add_bias=True)
    X, y, g = frame.select(names), frame["y"], frame["g"]
    race(
        f"{count:,} groups in {n:,} × {p}, {order}, {labels} labels, {kind}",
        lambda: fast_ols.fit_groups(X, y, g).stderr,
        {name: lambda one=one: frame.group_by("g").agg(one) for name, one in fits.items()},
        target,
    )


def groups():
    print_title("groups")
    groups_job(2_000_000, 5, 20_000, target=20)
    groups_job(2_000_000, 5, 20_000, "shuffled", target=10)
    groups_job(2_000_000, 5, 20_000, "shuffled", "string")
    for kind in ("prices", "noise-free", "dependent"):
        groups_job(2_000_000, 5, 20_000, kind=kind)
    for order in ("sorted", "shuffled"):
        groups_job(2_000_000, 1, 20_000, order)
        groups_job(1_000_000, 30, 5000, order)
        groups_job(2_000_000, 5, 10, order)
        groups_job(5_000_000, 2, 1_000_000, order)
    groups_job(1000, 3, 10)


def batch_job(count, n, p, target=1):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((count, n, p)), rng.standard_normal((count, n))
    race(
        f"{count:,} × {n:,} × {p}",
        lambda: fast_ols.fit_batch(X, y).stderr,
        {"normal equations": lambda: np.linalg.solve(X.mT @ X, X.mT @ y[..., None])},
        target,
    )


def batch():
    print_title("batch")
    batch_job(20_000, 100, 5, target=3)
    for shape in [(100_000, 100, 1), (3000, 200, 30), (1_000_000, 6, 2), (50, 20_000, 10)]:
        batch_job(*shape)
    batch_job(200, 500, 100)
    batch_job(40, 1000, 200)
    batch_job(10, 50, 3)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fast_ols.RankWarning)
    run_sections(rolling, groups, batch)
