"""Correct digits on NIST's files, and against the condition number: docs/accuracy.md's figures.

    FAST_OLS_DATA=folder python benchmarks/accuracy.py [--plot docs/accuracy.png]

The folder holds NIST's linear regression files as nist/Norris.dat and so on.
"""

import argparse
import os
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fast_ols

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import nist
from exact import coef_error, exact_fit


def parameters(coef, level, intercept):
    return np.r_[level, coef] if intercept else coef


def with_ones(solver):
    return lambda X, y, intercept: solver(np.c_[np.ones(len(X)), X] if intercept else X, y)


def ours(X, y, intercept, **options):
    fit = fast_ols.fit(X, y, intercept=intercept, **options)
    return parameters(fit.coef, fit.intercept, intercept)


def exactly(X, y, intercept):
    fit = exact_fit(X, y, intercept=intercept)
    return parameters(fit.coef, fit.intercept, intercept)


def scikit_learn(X, y, intercept):
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    return parameters(model.coef_, model.intercept_, intercept)


@with_ones
def normal_equations(A, y):
    try:
        return np.linalg.solve(A.T @ A, A.T @ y)
    except np.linalg.LinAlgError:
        return np.full(A.shape[1], np.nan)


lstsq = with_ones(lambda A, y: np.linalg.lstsq(A, y, rcond=None)[0])

SOLVERS = {
    "exact": exactly,
    "fast_ols": ours,
    "`lstsq`": lstsq,
    "normal equations": normal_equations,
    "scikit-learn": scikit_learn,
    "statsmodels": with_ones(lambda A, y: sm.OLS(y, A).fit().params),
    "statsmodels QR": with_ones(lambda A, y: sm.OLS(y, A).fit(method="qr").params),
}


def print_table(title, columns, rows):
    print(f"\n{title}\n\n| file | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, digits in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in digits)} |")


def print_nist_tables(folder):
    certified, exact = {}, {}
    for name in nist.NAMES:
        data = nist.read(folder, name)
        found = [solver(data.X, data.y, data.intercept) for solver in SOLVERS.values()]
        certified[name] = [nist.digits(values, data.parameters) for values in found]
        repeats = -(-400_000 // len(data.y))
        grown = np.tile(data.X, (repeats, 1)), np.tile(data.y, repeats), data.intercept
        compared = [found[1], ours(*grown), found[2], lstsq(*grown)]
        exact[name] = [nist.digits(values, found[0]) for values in compared]
    print_table("Against the certified values", SOLVERS, certified)
    columns = ["fast_ols", "fast_ols, 400,000 rows", "`lstsq`", "`lstsq`, 400,000 rows"]
    print_table("Against the exact solution of the float64 inputs", columns, exact)


def digits_by_condition(solvers, *, n=5000, p=8, trials=5):
    """Condition numbers, and each solver's fewest correct digits in a few trials at each."""
    rng = np.random.default_rng(0)
    conditions = np.geomspace(1, 1e13, 40)
    digits = np.empty((len(conditions), trials, len(solvers)))
    for i, trial in np.ndindex(digits.shape[:2]):
        left, right = (np.linalg.qr(rng.standard_normal((rows, p)))[0] for rows in (n, p))
        X = left * np.geomspace(1, 1 / conditions[i], p) @ right
        signal = X @ rng.standard_normal(p)
        y = signal + 0.01 * signal.std() * rng.standard_normal(n)
        exact = exact_fit(X, y, intercept=False)
        errors = [coef_error(solver(X, y, False), exact) for solver in solvers]
        digits[i, trial] = -np.log10(np.clip(np.nan_to_num(errors, nan=1), 1e-16, 1))
    return conditions, digits.min(axis=1)


def plot(path):
    lines = {
        "fast_ols": (ours, "#0072b2"),
        "np.linalg.lstsq": (lstsq, "#e69f00"),
        "np.linalg.solve(X.T @ X, X.T @ y)": (normal_equations, "#cc79a7"),
    }
    conditions, digits = digits_by_condition([solver for solver, _ in lines.values()])
    figure, axes = plt.subplots(figsize=(7.2, 4.4), layout="constrained")
    for (label, (_, colour)), values in zip(lines.items(), digits.T, strict=True):
        axes.semilogx(conditions, values, ".-", color=colour, label=label, clip_on=False)
    beyond = np.array([1e9, 1e13])
    promise = [10, 10, *-np.log10(10 * beyond * 2.0**-53)]
    axes.semilogx([1, 1e9, *beyond], promise, "--", color="0.4", lw=1, label="fast_ols's promise")
    axes.set(xlabel="condition number κ", ylabel="correct digits", xlim=(1, 1e13), ylim=(0, 16))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower left", frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot", type=Path, help="where to save the plot of digits against κ")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if folder := os.environ.get("FAST_OLS_DATA"):
        print_nist_tables(folder)
    else:
        print("FAST_OLS_DATA is not set, so the NIST tables are left out.")
    if arguments.plot:
        plot(arguments.plot)


if __name__ == "__main__":
    main()
