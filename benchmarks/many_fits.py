"""Groups, batches and rolling windows, with standard errors, against peers without them.

python benchmarks/many_fits.py [rolling] [dependent] [groups] [batch] [neutralise] [by_hand]
"""

import warnings

import numpy as np
import pandas as pd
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
    if kind == "dummies":
        X[:, 1:] = np.eye(p - 1)[rng.integers(p - 1, size=n)]
    if kind == "sum":
        X[:, -1] = X[:, 0] + X[:, 1]
    if kind == "regimes":
        X[: n // 2, -1], X[n // 2 :, -1] = X[: n // 2, 0], X[n // 2 :, 1]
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
    for kind in ("prices", "noise-free"):
        rolling_job(1_000_000, 5, 252, kind)
    rolling_job(1_000_000, 1, 252)
    rolling_job(100_000, 30, 252)
    rolling_job(1000, 3, 60)


def dependent():
    print_title("rolling, with a dependence in every window")
    for kind in ("dependent", "dummies", "sum", "regimes"):
        rolling_job(300_000, 5, 252, kind, target=5)
    rolling_job(150_000, 13, 252, "dummies", target=5)
    groups_job(1_000_000, 5, 10_000, kind="dummies")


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


def neutralise_job(days, firms, industries):
    """Takes the industries' means and one exposure out of a signal, on each day."""
    rng, n = np.random.default_rng(0), days * firms
    codes = rng.integers(industries, size=n)
    x, y = rng.standard_normal((2, n))
    day = np.arange(n) // firms
    X = pd.DataFrame({"x": x, "industry": pd.Categorical(codes)})

    def by_hand():
        cell = day * industries + codes
        counts = np.maximum(np.bincount(cell), 1)
        u, v = (column - (np.bincount(cell, column) / counts)[cell] for column in (x, y))
        return v - (np.bincount(day, u * v) / np.bincount(day, u * u))[day] * u

    race(
        f"{days:,} days of {firms:,} firms in {industries} industries",
        lambda: fast_ols.fit_groups(X, y, day).residuals(X, y, day),
        {"numpy, demeaning": by_hand},
        1,
    )


def neutralise():
    print_title("neutralising a signal")
    for shape in [(600, 3000, 50), (600, 3000, 11), (4000, 500, 11), (4000, 500, 30)]:
        neutralise_job(*shape)


def by_hand_job(n, p, window=None, count=None):
    """Against numpy's running or grouped sums, and its stacked solve."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n, p)), rng.standard_normal(n)
    labels = np.arange(n) * (count or 1) // n

    def solved():
        Z = np.column_stack([np.ones(n), X, y])
        if window:
            sums = np.cumsum(Z[:, :-1, None] * Z[:, None, :], axis=0)
            sums = sums[window:] - sums[:-window]
        else:
            parts = np.split(Z, np.flatnonzero(np.diff(labels)) + 1)
            sums = np.array([part[:, :-1].T @ part for part in parts])
        return np.linalg.solve(sums[..., :-1], sums[..., -1:])

    def ours():
        return fast_ols.fit_rolling(X, y, window) if window else fast_ols.fit_groups(X, y, labels)

    job = f"window {window}" if window else f"{count:,} groups"
    race(f"{n:,} × {p}, {job}", ours, {"numpy": solved}, 1)


def by_hand():
    print_title("against numpy by hand")
    for n, p in [(300_000, 1), (20_000, 20), (2000, 70), (700, 140)]:
        by_hand_job(n, p, window=400)
    for n, p, count in [(400_000, 10, 100), (100_000, 60, 100), (50_000, 140, 100)]:
        by_hand_job(n, p, count=count)


if __name__ == "__main__":
    warnings.simplefilter("ignore", fast_ols.RankWarning)
    run_sections(rolling, dependent, groups, batch, neutralise, by_hand)
