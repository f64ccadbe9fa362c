"""Fit.diagnostics beside statsmodels, and Fit.influence beside one fit.

Sections: diagnostics, influence, others.
"""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from statsmodels.stats import diagnostic, stattools
from timing import in_turns, marked, print_row, print_title, race, run_sections, shown

import fast_ols


def problem(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    return X, X @ rng.standard_normal(columns) + rng.standard_normal(rows)


def peer_tests(peer):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return (
            diagnostic.het_breuschpagan(peer.resid, peer.model.exog),
            stattools.durbin_watson(peer.resid),
            diagnostic.acorr_breusch_godfrey(peer),
            stattools.jarque_bera(peer.resid),
            diagnostic.linear_reset(peer, use_f=True),
        )


def race_diagnostics(rows, columns, target=None):
    X, y = problem(rows, columns)
    fit, peer = fast_ols.fit(X, y), sm.OLS(y, sm.add_constant(X)).fit()
    peers = {"statsmodels": lambda: peer_tests(peer)}
    race(f"{rows:,} × {columns}", lambda: fit.diagnostics(X, y), peers, target)


def count_fits(job, X, y, most=None, **weights):
    fit = fast_ols.fit(X, y, **weights)
    times = in_turns(
        {
            "fit": lambda: fast_ols.fit(X, y, **weights),
            "influence": lambda: fit.influence(X, y, **weights),
            "diagnostics": lambda: fit.diagnostics(X, y, **weights),
        }
    )
    fits = times["influence"] / times["fit"]
    cells = {"job": job} | {name: shown(time) for name, time in times.items()}
    target = marked(f"{most}", fits > most) if most else ""
    print_row(cells | {"influence, in fits": f"{fits:.2f}", "at most": target})


def diagnostics():
    print_title("Five tests of the residuals, of a model that has been fitted")
    race_diagnostics(2_000_000, 20, target=20)


def influence():
    print_title("Influence")
    X, y = problem(2_000_000, 20)
    count_fits("2,000,000 × 20, C order", X, y, 4)
    X = np.asfortranarray(X)
    count_fits("the same, F order", X, y, 4)
    count_fits("the same, pandas", pd.DataFrame(X, copy=False), y, 4)
    count_fits("the same, polars", pl.DataFrame(X), y, 4)


def others():
    print_title("Other shapes")
    for rows, columns in [(500, 5), (100_003, 7)]:
        race_diagnostics(rows, columns)
    X, y = problem(700_001, 13)
    count_fits("700,001 × 13, offset and correlated", 50 + X.cumsum(axis=1), y)
    count_fits("the same, weighted", X, y, weights=1 + X[:, 0] ** 2)
    count_fits("1,000,000 × 3", *problem(1_000_000, 3))
    count_fits("50,000 × 200", *problem(50_000, 200))


if __name__ == "__main__":
    run_sections(diagnostics, influence, others)
