"""Paths and cross-validation, against a plain fit and against scikit-learn.

Name sections on the command line to run only those. The ones that race scikit-learn on large data
take about a minute each, nearly all of it scikit-learn's.
"""

import warnings
from functools import partial

import numpy as np
from sklearn import linear_model
from timing import in_turns, marked, print_row, print_title, race, run_sections, shown

import fast_ols
import fast_ols.sklearn

TALL, BROAD, SMALL, WIDE = (1_000_000, 50), (100_000, 500), (1000, 10), (200, 5000)
RIDGES = np.geomspace(1e-2, 1e5, 50)


def problem(shape, order="C", correlation=0.9):
    """Neighbouring columns are correlated, and ten to a fifth of them have an effect."""
    n, p = shape
    rng = np.random.default_rng(0)
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    coef = np.zeros(p)
    chosen = rng.choice(p, min(p // 2, max(10, min(n, p) // 5)), replace=False)
    coef[chosen] = rng.standard_normal(len(chosen))
    return np.asarray(X.T, order=order), coef @ X + 3 * rng.standard_normal(n)


def label(shape):
    return "{:,} × {:,}".format(*shape)


def in_plain_fits(shape, most):
    for order in "CF":
        X, y = problem(shape, order)
        paths = {
            name: partial(fast_ols.fit_path, X, y, **{name: "auto"}) for name in ("lasso", "ridge")
        }
        times = in_turns({"fit": partial(fast_ols.fit, X, y), **paths})
        for name in paths:
            ratio = times[name] / times["fit"]
            print_row(
                {
                    "job": f"fit_path, {name}, {label(shape)}, {order} order",
                    "fit_path": shown(times[name]),
                    "fit": shown(times["fit"]),
                    "plain fits": f"{ratio:.2f}",
                    "at most": marked(str(most), ratio > most),
                }
            )


def versus(name, shape, target, **parameters):
    X, y = problem(shape)
    ours, theirs = (
        getattr(module, name)(**parameters) for module in (fast_ols.sklearn, linear_model)
    )
    job = f"{name}{', 5 folds' * ('cv' in parameters)}, {label(shape)}"
    race(job, partial(ours.fit, X, y), {"scikit-learn": partial(theirs.fit, X, y)}, target)


def paths_tall():
    in_plain_fits(TALL, 2)


def paths_broad():
    in_plain_fits(BROAD, 4)


def lasso():
    versus("Lasso", TALL, 8, alpha=0.01, precompute=True)
    versus("Lasso", BROAD, 2.5, alpha=0.01, precompute=True)


def lasso_cv():
    versus("LassoCV", TALL, 50)
    versus("LassoCV", BROAD, 25)


def ridge_cv():
    versus("RidgeCV", TALL, 30, alphas=RIDGES)
    versus("RidgeCV", BROAD, 25, alphas=RIDGES)


def every_estimator(shape, target):
    print_title(label(shape))
    for name in ("Lasso", "ElasticNet"):
        versus(name, shape, target, alpha=0.1)
    versus("RidgeCV", shape, target, alphas=RIDGES)
    versus("RidgeCV", shape, target, alphas=RIDGES, cv=5)
    versus("LassoCV", shape, target)


def small():
    every_estimator(SMALL, 1)


def wide():
    every_estimator(WIDE, 0.5)


if __name__ == "__main__":
    # Those of scikit-learn's convergence, and of the end of a grid.
    warnings.simplefilter("ignore", UserWarning)
    run_sections(paths_tall, paths_broad, lasso, lasso_cv, ridge_cv, small, wide)
