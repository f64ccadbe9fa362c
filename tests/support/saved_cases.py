"""What tests/saved/ holds. After raising the format version, run this file to add its folder."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fast_ols
from fast_ols import _saved
from fast_ols.sklearn import LassoCV, Ridge

FOLDER = Path(__file__).parents[1] / "saved"


def table():
    """No random numbers, whose streams may change. Old files were made of this: never edit it."""
    i = np.arange(60)
    a, b, noise = (i * 7 % 11 - 5) / 4, 1e6 + i * i % 17, (i * 13 % 23 - 11) / 8
    columns = {"a": a, "b": b, "c": np.float32(i % 4), "tiny": 1e-200 * (i % 9), "twice": 2 * a}
    columns |= {"y": 2 * a - b + noise * a + i % 6 + i % 5, "z": a + noise, "w": 1 + i % 3}
    labels = {"firm": [f"firm {j % 6}" for j in i], "year": 2000 + i % 5}
    return pd.DataFrame(columns | labels | {"gappy": np.where(i % 20, i % 7, np.nan)})


DATA = table()
X, Y = DATA[["a", "b", "c"]], DATA[["y", "z"]]
AWKWARD = DATA[["a", "b", "c", "tiny", "gappy"]]
WIDE = np.abs(np.arange(3)[:, None] * 50 - np.arange(200)) % 13


def accumulator():
    total = fast_ols.Accumulator(weight_type="frequency", missing="drop", precision="extended")
    return total.update(AWKWARD, Y, DATA.w)


def estimator():
    return Ridge(alpha=2).partial_fit(X, Y)


def dependent():
    with warnings.catch_warnings(action="ignore", category=fast_ols.RankWarning):
        return fast_ols.fit(DATA[["a", "c", "twice"]], DATA.y, intercept=False)


def wide():
    with warnings.catch_warnings(action="ignore", category=fast_ols.RankWarning):
        return fast_ols.fit(WIDE, [1, 4, 2])


def formula():
    text = "y ~ poly(a, 2) + np.log1p(c) + C(firm, Sum) + center(b)"
    return fast_ols.fit_formula(text, DATA, weights="w", cov="HC3")


# How to make each Fit, and rows that it can predict.
FITS = {
    "plain": (lambda: fast_ols.fit(X.values, DATA.y.values), X.values),
    "weighted": (lambda: fast_ols.fit(AWKWARD, Y, weights=DATA.w, missing="drop"), DATA),
    "ridge": (lambda: fast_ols.fit(X, DATA.y, ridge=2), DATA),
    "dependent": (dependent, DATA),
    "wide": (wide, WIDE + 1),
    "clustered": (lambda: fast_ols.fit(X, DATA.y, cluster=DATA[["firm", "year"]]), DATA),
    "hac": (lambda: fast_ols.fit(X, Y, cov="HAC", lags=3), DATA),
    "formula": (formula, DATA),
}
MANY = {
    "groups": lambda: fast_ols.fit_groups(X, Y, DATA[["firm"]], weights=DATA.w),
    "batch": lambda: fast_ols.fit_batch(X.values.reshape(3, 20, 3), DATA.y.values.reshape(3, 20)),
    "rolling": lambda: fast_ols.fit_rolling(
        X.values[:, :2], DATA.y.values, 30, times=np.arange(60), groups=DATA.year.values
    ),
}
CODED = DATA.astype({"firm": "category"})
# What version 1 could not make.
FITS_SINCE_2 = {
    "categories": (lambda: fast_ols.fit(CODED[["a", "firm"]], DATA.y, cov="HC1"), CODED),
    "absorbed": (
        lambda: fast_ols.fit_formula("y ~ a + b | firm + year", DATA, cluster="firm"),
        DATA,
    ),
    "instrumented": (lambda: fast_ols.fit_formula("y ~ b + [a ~ z + c]", DATA), DATA),
    "lasso": (lambda: fast_ols.fit(X, DATA.y, lasso=40), DATA),
    "mean": (lambda: fast_ols.fit_groups(X, DATA.y, DATA.year).mean(), DATA),
}
OTHERS_SINCE_2 = {
    "path": lambda: fast_ols.fit_path(X, DATA.y, lasso=[40, 4, 0], folds=DATA.year),
    "fits_formula": lambda: fast_ols.fit_formula("y ~ a + firm", DATA, groups="year"),
    "accumulator_categories": lambda: fast_ols.Accumulator().update(CODED[["a", "firm"]], Y),
    "estimator_cv": lambda: LassoCV(alphas=[1, 0.1], cv=3).fit(X, DATA.y),
}
PICKLED = {"accumulator": accumulator, "estimator": estimator, **OTHERS_SINCE_2}
PICKLED |= {f"fit_{name}": make for name, (make, _) in (FITS | FITS_SINCE_2).items()}
PICKLED |= {f"fits_{name}": make for name, make in MANY.items()}

if __name__ == "__main__":
    folder = FOLDER / f"version{_saved.VERSION}"
    folder.mkdir(parents=True)
    accumulator().save(folder / "accumulator.npz")
    for name, make in PICKLED.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), protocol=4))
