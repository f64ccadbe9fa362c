"""Reads the linear regression files of NIST's Statistical Reference Datasets."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NAMES = (
    "Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley",
    "Wampler1", "Wampler2", "Wampler3", "Wampler4", "Wampler5",
)  # fmt: skip

_HEADER_LINES = 60


@dataclass
class Dataset:
    X: np.ndarray  # without a column of ones; powers are formed as x**k
    y: np.ndarray
    intercept: bool
    # The certified values:
    parameters: np.ndarray  # the intercept, if there is one, and then the slopes
    stderr: np.ndarray  # lines up with `parameters`
    sigma: float
    r2: float
    df_model: int
    model_ss: float
    model_mean_square: float
    f_statistic: float
    df_resid: int
    rss: float
    residual_mean_square: float


def read(data_dir, name):
    """The file `name` in the folder nist/ of `data_dir`."""
    lines = (Path(data_dir) / "nist" / f"{name}.dat").read_text().splitlines()
    header = "\n".join(lines[:_HEADER_LINES])

    def numbers_after(label):
        rows = re.findall(rf"^ *{label} +(-?\d.*)$", header, re.MULTILINE)
        return np.array([row.split() for row in rows], dtype=float)

    parameters, stderr = numbers_after(r"B\d+").T
    intercept = numbers_after("B0").size > 0
    table = np.loadtxt(lines[_HEADER_LINES:])
    y, X = table[:, 0], table[:, 1:]
    if X.shape[1] == 1:
        X = np.column_stack([X[:, 0] ** k for k in range(1, len(parameters) - intercept + 1)])
    df_model, *model = numbers_after("Regression")[0]
    df_resid, *residual = numbers_after("Residual")[0]
    sigma, r2 = numbers_after("Standard Deviation").item(), numbers_after("R-Squared").item()
    return Dataset(
        X, y, intercept, parameters, stderr, sigma, r2,
        int(df_model), *model, int(df_resid), *residual,
    )  # fmt: skip


def digits(values, reference):
    """NIST's log relative error of the worst value, from 0 to 15. It is absolute against a zero."""
    reference = np.asarray(reference, dtype=float)
    error = np.max(np.abs(values - reference) / np.where(reference == 0, 1, np.abs(reference)))
    return float(-np.log10(np.clip(error, 1e-15, 1))) + 0.0 if np.isfinite(error) else 0.0
