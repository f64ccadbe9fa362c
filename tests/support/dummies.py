"""Fits with a dummy for every level, and with instruments, in exact rational arithmetic."""

from fractions import Fraction

import numpy as np
from exact import root, solve
from sandwich import rational


def draw_panel(rng, n=90, sizes=(14, 5), width=2):
    """X, y and factors in which no level is a singleton."""
    factors = np.column_stack([rng.permutation(np.arange(n) % size) for size in sizes])
    effects = sum(rng.normal(size=size)[f] for size, f in zip(sizes, factors.T, strict=True))
    X = rng.normal(size=(n, width)) + effects[:, None]
    return X, X.sum(axis=1) + effects + rng.normal(size=n), factors


def less_effects(columns, factors, weights):
    """The residuals of columns of Fractions on all the dummies, and the dummies' rank."""
    dummies = np.column_stack([f[:, None] == np.unique(f) for f in factors.T])
    count = dummies.shape[1]
    sums = np.array([weights[rows] @ np.c_[dummies * 1, columns][rows] for rows in dummies.T])
    for j in range(count):
        if sums[j, j]:
            row = sums[j] / sums[j, j]
            others = np.flatnonzero(sums[:, j])
            sums[others] -= np.outer(sums[others, j], row)
            sums[j] = row
    effects = sums[:, count:]
    fitted = np.array([effects[levels].sum(axis=0) for levels in dummies])
    return columns - fitted, np.count_nonzero(sums.diagonal())


class Exactly:
    """The fit of y on X with absorbed factors, by default only a constant, and maybe instruments.

    `instruments` are all the exogenous columns. Covariances are those of the slopes.
    """

    def __init__(self, X, y, factors=None, weights=None, instruments=None):
        self.n, p = X.shape
        self.weights = w = rational(np.ones(self.n) if weights is None else weights)
        columns = rational(np.column_stack([y, X, *([] if instruments is None else [instruments])]))
        factors = np.zeros((self.n, 1)) if factors is None else factors
        left, self.absorbed = less_effects(columns, factors, w)
        self.y, self.X, self.Z = left[:, 0], left[:, 1 : 1 + p], left[:, 1 + p :]
        self.projected = self.X if instruments is None else self.project(self.Z, self.X)
        weighted = self.projected * w[:, None]
        self.bread = solve(weighted.T @ self.projected, rational(np.eye(p)))
        self.exact_coef = self.bread @ (weighted.T @ self.y)
        self.residuals = self.y - self.X @ self.exact_coef
        self.scores = (weighted * self.residuals[:, None]) @ self.bread
        self.coef, self.rank = self.exact_coef.astype(float), p + self.absorbed
        self.rss = w @ self.residuals**2
        means = w @ columns / w.sum()
        self.intercept = float(means[0] - means[1 : 1 + p] @ self.exact_coef)
        self.r2 = float(1 - self.rss / (w @ (columns[:, 0] - means[0]) ** 2))
        self.within_r2 = float(1 - self.rss / (w @ self.y**2))

    def project(self, onto, columns):
        weighted = onto * self.weights[:, None]
        return onto @ solve(weighted.T @ onto, weighted.T @ columns)

    def stderr(self, cov=None, clusters=(), nested=0, smaller_g=True, lags=0):
        """`nested` parameters are left out of the clustered factor."""
        n, scores, df = self.n, self.scores, self.n - self.rank
        if len(clusters):
            terms = [(1, labels) for labels in clusters]
            if len(clusters) == 2:
                terms.append((-1, clusters[0] * (clusters[1].max() + 1) + clusters[1]))
            variances, fewest = 0, min(len(np.unique(labels)) for labels in clusters)
            for sign, labels in terms:
                sums = np.array([scores[labels == one].sum(axis=0) for one in np.unique(labels)])
                g = fewest if smaller_g else len(sums)
                factor = Fraction(sign * g * (n - 1), (g - 1) * int(df + nested))
                variances += (sums**2).sum(axis=0) * factor
        elif cov is None:
            variances = self.bread.diagonal() * self.rss / df
        else:
            variances = (scores**2).sum(axis=0) * (Fraction(n, int(df)) if cov == "HC1" else 1)
            for lag in range(1, lags + 1):
                lagged = (scores[lag:] * scores[:-lag]).sum(axis=0)
                variances += 2 * lagged * (1 - Fraction(lag, lags + 1))
        return np.array([root(value) if value >= 0 else np.nan for value in variances])

    def assert_coef(self, coef):
        """The promise, with the norms of the columns less their effects."""
        norms = np.array([root(value) for value in self.weights @ self.X**2])
        size = max(np.hypot.reduce(norms * self.coef), root(self.weights @ self.y**2))
        assert np.hypot.reduce(norms * (coef - self.coef)) <= 1e-10 * size


def assert_same_fit(one, other, rtol=1e-9):
    for name in ("coef", "stderr", "intercept", "rss", "r2", "within_r2", "f_value"):
        np.testing.assert_allclose(
            getattr(one, name), getattr(other, name), rtol=rtol, err_msg=name
        )
    for name in ("n_obs", "rank", "df_resid", "n_clusters"):
        assert getattr(one, name) == getattr(other, name), name
