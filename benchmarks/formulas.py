"""Formulas, summaries and plots against statsmodels and plain matplotlib.

Usage: python benchmarks/formulas.py [small] [real] [large] [terms] [streams] [summary] [plot]
The real files are read from the folder that FAST_OLS_DATA names.
"""

import os
from functools import partial
from pathlib import Path

import jobs
import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from cases import Case
from timing import race, run_sections

import fast_ols

REAL_FORMULAS = {
    "petersen": "y ~ x + C(year)",
    "cps_wages_2015": "lwage ~ sex + exp1 + exp2 + C(occ2) + C(ind2)",
    "california_housing": "median_house_value ~ median_income + total_bedrooms + ocean_proximity",
    "diamonds": "np.log(price) ~ np.log(carat) + cut + color + clarity",
}


def make_frame(rows, columns=10):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{j}": rng.normal(size=rows) for j in range(columns)})
    frame["y"] = frame.sum(axis=1) + rng.normal(size=rows)
    return frame.assign(g=pd.Series(list("abcdefgh")).take(rng.integers(0, 8, rows)).array)


def race_formula(job, formula, frame, ours=None, rounds=3):
    """Both sides give standard errors, and drop rows with missing values."""
    ours = frame if ours is None else ours
    race(
        job,
        lambda: fast_ols.fit_formula(formula, ours, missing="drop").stderr,
        {"statsmodels": lambda: smf.ols(formula, frame).fit().bse},
        rounds=rounds,
    )


def small():
    frame = make_frame(100)
    for formula in ("y ~ x0", "y ~ x0 * g + np.exp(x1)", "y ~ bs(x0, df=5) + center(x1)"):
        race_formula(f"100 rows, {formula}", formula, frame)
    formula = "y ~ x0 * g + np.exp(x1)"
    ours, peer = fast_ols.fit_formula(formula, frame), smf.ols(formula, frame).fit()
    race(
        "100 rows, predict",
        lambda: ours.predict(frame),
        {"statsmodels": lambda: peer.predict(frame)},
    )


def real():
    if not os.environ.get("FAST_OLS_DATA"):
        print("The real files are skipped: FAST_OLS_DATA is not set.")
        return
    for name, formula in REAL_FORMULAS.items():
        frame = pd.read_csv(Path(os.environ["FAST_OLS_DATA"]) / "real" / f"{name}.csv")
        race_formula(f"{name}, {len(frame):,} rows", formula, frame)


def large():
    frame = make_frame(2_000_000)
    numeric = "y ~ " + " + ".join(f"x{j}" for j in range(10))
    race_formula("2M rows, 10 numbers", numeric, frame, rounds=1)
    mixed = "y ~ x0 + center(x1) + np.exp(x2) + g"
    race_formula("2M rows, transforms and text", mixed, frame, rounds=1)
    race_formula("2M rows, the same from polars", mixed, frame, pl.from_pandas(frame), rounds=1)


def terms():
    """Code that is tried on rearranged rows, to see which rows it reads."""
    for rows in (100, 2_000_000):
        frame = make_frame(rows, 3).assign(k=np.arange(rows) % 9)
        for term in ("x0.fillna(0) + I(k**2)", "x0.shift(1)", "I(x0 - x0.mean()) + C(k)"):
            race_formula(f"{rows:,} rows, {term}", f"y ~ {term}", frame, rounds=1)


def streams():
    frame = make_frame(2_000_000).astype({"g": "category"})
    batches = [frame[start : start + 100_000] for start in range(0, len(frame), 100_000)]
    numbers = " + ".join(f"x{j}" for j in range(1, 10))
    for term in ("x0", "x0 + g", "center(x0) + g"):
        formula = f"y ~ {term} + {numbers}"
        race(
            f"2M rows in 20 batches, {term} and 9 numbers",
            partial(fast_ols.fit_formula, formula, batches),
            {"in memory": partial(fast_ols.fit_formula, formula, frame)},
        )


def race_summary(columns):
    frame = make_frame(5000, columns)
    X, y = frame.drop(columns=["y", "g"]), frame.y
    with_ones = sm.add_constant(X)
    race(
        f"fit and print a summary, 5,000 × {columns}",
        lambda: str(fast_ols.fit(X, y).summary(max_rows=None)),
        {"statsmodels": lambda: str(sm.OLS(y, with_ones).fit().summary())},
    )
    ours, peer = fast_ols.fit(X, y), sm.OLS(y, with_ones).fit()
    race(
        f"print it again, 5,000 × {columns}",
        lambda: str(ours.summary(max_rows=None)),
        {"statsmodels": lambda: str(peer.summary())},
    )


def summary():
    race_summary(5)
    race_summary(200)


def plot():
    for columns in (1, 4):
        race(f"plot 10M × {columns} to PNG", *jobs.plot(Case(10_000_000, columns)), rounds=1)


if __name__ == "__main__":
    run_sections(small, real, large, terms, streams, summary, plot)
