"""Seeded least-squares problems, and a check of `fit` on them against the exact solution."""

import warnings
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from exact import assert_promise, exact_fit

import fast_ols


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    intercept: bool = True
    repeats: int = 1  # of every row: a large problem with a small one's exact solution
    in_runs: bool = False  # whether a row's copies are neighbours

    def grown(self, rows, *, in_runs=False):
        return replace(self, repeats=-(-rows // len(self.y)), in_runs=in_runs)

    def repeated(self, values):
        if values is None or self.repeats == 1:
            return values
        if self.in_runs:
            return np.repeat(values, self.repeats, axis=0)
        return np.tile(values, (self.repeats, 1)[: values.ndim])

    def fit(self, **options):
        X, y, weights = map(self.repeated, (self.X, self.y, self.weights))
        return fast_ols.fit(X, y, weights=weights, intercept=self.intercept, **options)

    def exact(self, ridge=0):
        return exact_fit(
            self.X, self.y,
            weights=self.weights, intercept=self.intercept, ridge=ridge, repeats=self.repeats,
        )  # fmt: skip

    def check(self, *, stderr_tolerance=1e-8, **options):
        """Fits independent columns, and checks the promise, its warning included."""
        exact = self.exact(options.get("ridge", 0))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", fast_ols.AccuracyWarning)
            fit = self.fit(**options)
        if not 0.5e9 < exact.condition < 2e9:
            assert len(caught) == (exact.condition > 1e9)
        assert fit.rank == len(exact.coef) + self.intercept
        stderr_tolerance = None if options.get("ridge") else stderr_tolerance
        assert_promise(fit, exact, stderr_tolerance=stderr_tolerance)
        return fit


def bits(fit):
    """Everything that a fit computed, in a form that compares equal only bit for bit."""
    return [np.asarray(v).tobytes() for v in (fit.coef, fit.intercept, fit.sigma, fit.r2, fit.rank)]


def one_target(fit, t):
    """What `assert_promise` reads, for one of many targets."""
    fields = {name: getattr(fit, name)[..., t] for name in ("coef", "intercept", "sigma", "stderr")}
    return SimpleNamespace(**fields, df_resid=fit.df_resid)


def plain(rng, n, p, noise=0.5):
    X = rng.standard_normal((n, p))
    return X, 3 + X @ np.linspace(1, 2, p) + noise * rng.standard_normal(n)


def conditioned(rng, n, p, condition, *, discrete=False):
    """Columns of size about 1 with about this condition number, and its weakest direction.

    Discrete columns take few values, so that their rounding errors add up instead of cancelling.
    """
    if discrete:
        sources = rng.integers(0, 2, (n, p)).astype(float)
        sources[: p + 1] = np.eye(p + 1, p)
    else:
        sources = rng.standard_normal((n, p))
    spectra = [
        np.geomspace(1, 1 / condition, p),
        np.r_[np.ones(p - 1), 1 / condition],
        np.r_[1, np.full(p - 1, 1 / condition)],
    ]
    rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
    X = sources * spectra[rng.integers(3)] @ rotation
    scale = X.std(axis=0)
    return X / scale, rotation[-1] * scale


def random_target(rng, X, weakest):
    """A y that is noisy, close, exact, along the weakest direction, or orthogonal to X."""
    n, p = X.shape
    noise = rng.standard_normal(n)
    if rng.random() < 0.2:
        basis = np.linalg.qr(np.column_stack([np.ones(n), X]))[0]
        return noise - basis @ (basis.T @ noise)
    signal = X @ (weakest if rng.random() < 0.3 else rng.standard_normal(p))
    return signal + noise * signal.std() * rng.choice([0, 1, 1, 10 ** rng.uniform(-15, 0)])


def random_weights(rng, n, p):
    """None, mild, widely spread, or with zeros."""
    spread = 10 ** rng.uniform(-7, 7, n)
    spread[: 2 * p + 2] = 1e7
    some_zero = rng.integers(0, 3, n).astype(float)
    some_zero[: p + 2] = 1
    return [None, None, None, rng.uniform(0.5, 2, n), spread, some_zero][rng.integers(6)]


def random_problem(rng, p, condition, rows):
    """Independent columns with any offsets, units, weights and order, in about `rows` rows."""
    distinct = int(rng.choice([p + 3, 3 * p + 5, 10 * p + 200]))
    X, weakest = conditioned(rng, distinct, p, condition, discrete=rng.random() < 0.4)
    intercept = bool(rng.random() < 0.7)
    y = random_target(rng, X, weakest)
    if intercept and rng.random() < 0.6:
        # A larger offset would round away what sets the columns apart.
        X = X + rng.standard_normal(p) * 10 ** rng.uniform(-1, np.log10(1e12 / condition / p))
        y = y + rng.choice([0, 1, 1e6]) * y.std()
    if rng.random() < 0.5:
        X, y = X * 10 ** rng.uniform(-12, 12, p), y * 10 ** rng.uniform(-12, 12)
    X = np.asarray(X, order=rng.choice(["C", "F"]))
    problem = Problem(X, y, random_weights(rng, distinct, p), intercept)
    return problem.grown(rows, in_runs=rng.random() < 0.5)
