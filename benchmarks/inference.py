"""Standard errors, DataFrames and the scikit-learn estimators, at 2M × 20 and on small data.

Run every section, or name some: python benchmarks/inference.py overhead robust
"""

from functools import cache, partial

import numpy as np
import pandas as pd
import peers
import polars as pl
import pyarrow as pa
import statsmodels.api as sm
from cases import FRAMES, columns_of, to_frame
from sklearn import linear_model
from sklearn.preprocessing import OneHotEncoder
from timing import race, run_sections

import fast_ols
from fast_ols.sklearn import LinearRegression, Ridge

ROWS, COLUMNS, CLUSTERS, LAGS = 2_000_000, 20, 10_000, 10
WITHIN_15_PERCENT = 1 / 1.15


@cache
def problem(n=ROWS, p=COLUMNS):
    """X in F order, y, the labels of firms and of years, and X after a column of ones."""
    rng = np.random.default_rng(0)
    design = rng.standard_normal((1 + p, n)).T
    design[:, 0] = 1
    y = design.sum(axis=1) + rng.standard_normal(n) * (1 + np.abs(design[:, 1]))
    firms, years = rng.integers(min(CLUSTERS, n // 5), size=n), rng.integers(50, size=n)
    return design[:, 1:], y, firms, years, design


def frames_of(X):
    return {library: to_frame(library, columns_of(X)) for library in FRAMES}


def stderr(X, y, **options):
    return lambda: fast_ols.fit(X, y, **options).stderr


def statsmodels(design, y, cov_type="nonrobust", **cov_kwds):
    return {"statsmodels": lambda: sm.OLS(y, design).fit(cov_type=cov_type, cov_kwds=cov_kwds).bse}


def overhead():
    X, y, *_ = problem()
    frames = frames_of(X)
    jobs = {
        "fit and stderr": stderr(X, y),
        **{f"{name} frame": lambda f=frame: fast_ols.fit(f, y) for name, frame in frames.items()},
        "LinearRegression": lambda: LinearRegression().fit(X, y),
        "LinearRegression, pandas frame": lambda: LinearRegression().fit(frames["pandas"], y),
        "Ridge": lambda: Ridge().fit(X, y),
    }
    for job, call in jobs.items():
        race(job, call, {"fit on an array": lambda: fast_ols.fit(X, y)}, WITHIN_15_PERCENT)


def robust():
    X, y, firms, _, design = problem()
    by_hand = partial(peers.standard_errors, design, y, cov="HC0")
    np.testing.assert_allclose(stderr(X, y, cov="HC0")(), by_hand()[1:])
    race("HC1", stderr(X, y, cov="HC1"), {"numpy sandwich": by_hand}, 3)
    race("HC3", stderr(X, y, cov="HC3"), statsmodels(design, y, "HC3"), 50)
    peer = statsmodels(design, y, "cluster", groups=firms)
    race(f"{CLUSTERS:,} clusters", stderr(X, y, cluster=firms), peer, 50)


def in_fits():
    """What each covariance costs, as a multiple of the plain fit."""
    X, y, firms, years, _ = problem()
    panel = [np.arange(ROWS) // 200, np.arange(ROWS) % 200]
    for job, options, most in [
        ("HC1", {"cov": "HC1"}, 2.5),
        (f"{CLUSTERS:,} clusters", {"cluster": firms}, 2.5),
        (f"HAC, {LAGS} lags", {"cov": "HAC", "lags": LAGS}, 5),
        ("two-way, four rows to a pair", {"cluster": [firms, years]}, 8),
        ("two-way, a panel", {"cluster": panel}, 8),
    ]:
        race(job, stderr(X, y, **options), {"fit": lambda: fast_ols.fit(X, y)}, 1 / most)


def wide():
    for p, target in [(400, 1.8), (1000, 1.5)]:
        design = np.random.default_rng(0).standard_normal((30_000_000 // p, 1 + p))
        for j in range(2, 1 + p):
            design[:, j] = 0.9 * design[:, j - 1] + 0.19**0.5 * design[:, j]
        design += np.arange(1 + p) % 7
        design[:, 0] = 1
        y = design[:, 1] + np.random.default_rng(1).standard_normal(len(design))
        for order in "CF":
            design = np.asarray(design, order=order)
            by_hand = {"numpy sandwich": partial(peers.standard_errors, design, y, cov="HC0")}
            race(
                f"HC1, p = {p:,}, {order}", stderr(design[:, 1:], y, cov="HC1"), by_hand, target, 2
            )


def serial_and_two_way():
    X, y, firms, years, design = problem()
    peer = statsmodels(design, y, "HAC", maxlags=LAGS)
    race(f"HAC, {LAGS} lags", stderr(X, y, cov="HAC", lags=LAGS), peer)
    both = np.column_stack([firms, years])
    peer = statsmodels(design, y, "cluster", groups=both)
    race("two-way clusters", stderr(X, y, cluster=both), peer)


def labels():
    X, y, firms, *_ = problem()
    text = np.array([f"firm {code}" for code in range(CLUSTERS)], dtype=object)[firms]
    kinds = {
        "numpy objects": text,
        "pandas strings": pd.Series(text),
        "pandas categorical": pd.Categorical(text),
        "polars strings": pl.Series(text.tolist()),
        "pyarrow strings": pa.array(text),
    }
    integers = {"integer labels": stderr(X, y, cluster=firms)}
    for kind, column in kinds.items():
        race(f"clusters as {kind}", stderr(X, y, cluster=column), integers, rounds=2)


def small():
    X, y, firms, _, design = problem(100, 5)
    race("100 × 5, stderr", stderr(X, y), statsmodels(design, y))
    race("100 × 5, HC3", stderr(X, y, cov="HC3"), statsmodels(design, y, "HC3"))
    peer = statsmodels(design, y, "cluster", groups=firms)
    race("100 × 5, clusters", stderr(X, y, cluster=firms), peer)
    frames = frames_of(X)
    peer = statsmodels(sm.add_constant(frames["pandas"]), pd.Series(y))
    for name, frame in frames.items():
        race(f"100 × 5, {name} frame, stderr", stderr(frame, y), peer)
    race_estimators("100 × 5, LinearRegression", LinearRegression(), X, y)


def race_estimators(job, ours, X, y):
    theirs = getattr(linear_model, type(ours).__name__)()
    race(job, lambda: ours.fit(X, y), {"scikit-learn": lambda: theirs.fit(X, y)}, rounds=2)


def estimators():
    X, y, *_ = problem()
    race_estimators("LinearRegression", LinearRegression(), X, y)
    race_estimators("Ridge", Ridge(), X, y)
    rng = np.random.default_rng(0)
    for n, variables, levels in [(200_000, 5, 10), (50_000, 5, 100), (500, 100, 1000)]:
        X = OneHotEncoder().fit_transform(rng.integers(levels, size=(n, variables)))
        race_estimators(f"Ridge, one-hot {n:,} × {X.shape[1]:,}", Ridge(), X, y[:n])


if __name__ == "__main__":
    run_sections(overhead, robust, in_fits, wide, serial_and_two_way, labels, small, estimators)
