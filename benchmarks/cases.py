"""A benchmark case: its data, its options, and a one-line name from which both can be rebuilt."""

from dataclasses import dataclass, fields
from functools import cache, partial
from itertools import pairwise

import numpy as np

FRAMES = ("pandas", "polars", "pyarrow")
# Kinds of data on which the plain normal equations are wrong, and so are no peer.
HARD = ("ill", "poor", "close_neighbours", "dependent", "one_hot")


@dataclass(frozen=True)
class Case:
    n: int
    p: int
    job: str = "fit"
    k: int = 1
    dtype: str = "float64"
    layout: str = "C"
    kind: str = "plain"
    weighted: bool = False
    intercept: bool = True
    ridge: float = 0.0
    precision: str = "auto"
    cov: str = ""
    lags: int = 0
    clusters: int = 0
    batch: int = 0
    levels: int = 0

    def changes(self):
        return {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}

    def __str__(self):
        return " ".join(f"{name}={value}" for name, value in self.changes().items())

    @classmethod
    def parse(cls, text):
        readers = {f.name: "True".__eq__ if f.type is bool else f.type for f in fields(cls)}
        pairs = (word.split("=") for word in text.split())
        return cls(**{name: readers[name](value) for name, value in pairs})

    def options(self):
        """Those of fast_ols.fit, except for the arrays."""
        names = ("intercept", "ridge", "precision", "cov", "lags")
        given = {name: value for name, value in self.changes().items() if name in names}
        return given | ({"missing": "drop"} if self.kind == "holes" else {})

    def data(self):
        """X, y, and the weights and cluster labels or None."""
        rng = np.random.default_rng(0)
        values = KINDS[self.kind](rng, self.n, self.p)
        if np.dtype(self.dtype).kind != "f" and self.kind not in ("dummies", "one_hot"):
            values = values > 0 if self.dtype == "bool" else values * 20
        values = values.astype(self.dtype, copy=False)
        targets = (self.k,) if self.k > 1 else ()
        y = values @ _noise(rng, self.p, *targets)
        if self.kind != "noise_free":
            y += _noise(rng, self.n, *targets) * np.sqrt(self.p)
        weights = rng.uniform(0.5, 2, self.n) if self.weighted else None
        if self.dtype == "float32":
            y, weights = y.astype("f4"), weights if weights is None else weights.astype("f4")
        cluster = rng.integers(self.clusters, size=self.n) if self.clusters else None
        return LAYOUTS[self.layout](values), y, weights, cluster


def _noise(rng, *shape):
    """Of mean 0 and variance 1. Uniform, because normal numbers take longer to draw."""
    return rng.uniform(-np.sqrt(3), np.sqrt(3), shape)


def _neighbours(rng, n, p, correlation=0.9):
    """Offset columns, each correlated with the last."""
    columns = _noise(rng, p, n)
    for last, column in pairwise(columns):
        column *= np.sqrt(1 - correlation**2)
        column += correlation * last
    return np.add(columns.T, rng.uniform(0, 100, p), order="C")


def _ill(rng, n, p, condition=1e6):
    rotation = np.linalg.qr(_noise(rng, p, p))[0]
    return _noise(rng, n, p) @ (np.geomspace(1, 1 / condition, p)[:, None] * rotation)


def _dependent(rng, n, p):
    X = _noise(rng, n, p)
    X[:, -1] = X[:, 0] + X[:, (p - 1) // 2]
    return X


def _holes(rng, n, p):
    """One row in twenty has a NaN."""
    X = _noise(rng, n, p)
    rows = rng.integers(n, size=n // 20 + 1)
    X[rows, rng.integers(p, size=len(rows))] = np.nan
    return X


def _indicators(rng, n, p, levels):
    return (rng.permutation(n)[:, None] % levels == np.arange(p)).astype(float)


KINDS = {
    "plain": _noise,
    "noise_free": _noise,
    "offset": lambda rng, n, p: _noise(rng, n, p) + rng.uniform(0, 100, p),
    "correlated": lambda rng, n, p: _noise(rng, n, p) + _noise(rng, n, 1),
    "trending": lambda rng, n, p: _noise(rng, n, p).cumsum(axis=0),
    "neighbours": _neighbours,
    "close_neighbours": partial(_neighbours, correlation=0.999),
    "ill": _ill,
    "poor": partial(_ill, condition=3e4),
    "dependent": _dependent,
    "holes": _holes,
    "dummies": lambda rng, n, p: _indicators(rng, n, p, p + 1),
    "one_hot": lambda rng, n, p: _indicators(rng, n, p, p),
}


@cache
def names(p):
    return [f"x{j}" for j in range(p)]


def to_frame(library, columns):
    module = __import__(library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


def columns_of(X):
    return dict(zip(names(X.shape[1]), map(np.ascontiguousarray, X.T), strict=True))


def _sparse(X):
    from scipy.sparse import csr_matrix

    return csr_matrix(X)


LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "alternate_rows": lambda X: np.repeat(X, 2, axis=0)[::2],
    "alternate_columns": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "alternate_rows_F": lambda X: np.repeat(X.T, 2, axis=1).T[::2],
    "sliced": lambda X: np.column_stack([X, X[:, 0]])[:, :-1],
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "list": np.ndarray.tolist,
    "sparse": _sparse,
    **{name: lambda X, name=name: to_frame(name, columns_of(X)) for name in FRAMES},
}
