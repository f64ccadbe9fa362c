"""What the tests of accumulators, streams and Dask share."""

import numpy as np

ROBUST = [
    {"cov": "HC0"},
    {"cov": "HC1"},
    {"cov": "HC2"},
    {"cov": "HC3"},
    {"cluster": "firm"},
    {"cluster": "year"},
    {"cluster": ["firm", "year"]},
]
X_NAMES = ["a", "b", "c"]


def panel(rows=600, seed=1):
    """Columns whose clusters are spread over all the rows."""
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.standard_normal((4, rows))
    firm, year = rng.integers(40, size=rows), rng.integers(2000, 2025, size=rows)
    return {
        "a": a,
        "b": 1e6 + b,
        "c": np.round(5 * c).astype(np.int32),
        "y": 1 + 2 * a - b + noise * (1 + abs(a)) + np.sin(firm) + np.cos(year),
        "z": a + noise,
        "w": rng.integers(4, size=rows).astype(float),
        "firm": np.char.add("firm ", firm.astype(str)),
        "year": year,
    }


def hard_problem(kind, rng, rows=3000):
    X = rng.standard_normal((rows, 3))
    if kind == "collinear":
        X[:, 2] = X[:, 0] + 1e-8 * X[:, 2]
    elif kind == "offset":
        X += [1.7e9, -1e12, 0]
    elif kind == "sorted powers":
        X = np.linspace(2000, 2025, rows)[:, None] ** [1, 2, 3]
    elif kind == "units":
        X *= [1e-150, 1, 1e150]
    elif kind == "outlier":
        X[0] = 1e7
    elif kind == "steps":
        X[:, 0] = np.arange(rows) // (rows // 4)
    y = (X - X.mean(axis=0)) / X.std(axis=0) @ [1, -2, 3]
    return X, y + rng.standard_normal(rows) * (1e-7 if kind == "close" else 1)


HARD = ["plain", "collinear", "offset", "sorted powers", "units", "outlier", "steps", "close"]


def assert_same_fit(ours, expected):
    for name in ("names", "target_names", "n_obs", "n_dropped", "rank", "n_clusters"):
        assert getattr(ours, name) == getattr(expected, name), name
    for name in ("coef", "intercept", "stderr", "intercept_stderr", "rss", "r2", "f_value", "aic"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(expected, name), rtol=1e-8, err_msg=name, strict=True
        )
