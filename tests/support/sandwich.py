"""Every covariance of the coefficients, from its textbook formula in exact rational arithmetic."""

from fractions import Fraction

import numpy as np
from exact import root, solve

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "one-way", "two-way")
LAGS = 3

rational = np.frompyfunc(lambda value: Fraction(float(value)), 1, 1)


def draw_clusters(rng, n):
    """Two columns of labels. Some of their pairs have one row, and some have several."""
    return rng.integers(min(n // 3, 40), size=(n, 2))


def options_for(kind, clusters):
    """The arguments of `fit` that ask for this kind of covariance."""
    special = {
        "classical": {},
        "HAC": {"cov": "HAC", "lags": LAGS},
        "one-way": {"cluster": clusters[:, 0]},
        "two-way": {"cluster": clusters},
    }
    return special.get(kind, {"cov": kind})


def _shortened(values):
    """Rounds to 300 bits, or sums over rows would grow a denominator for each row."""

    def shorten(value):
        unit = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - 300)
        return round(value / unit) * unit

    return np.frompyfunc(shorten, 1, 1)(values)


class Sandwich:
    def __init__(self, X, y, clusters, weights=None, intercept=True):
        self.X = rational(np.column_stack([np.ones(len(y)), X])[:, 1 - intercept :])
        self.weights = rational(np.ones(len(y)) if weights is None else weights)
        weighted, y = self.X * self.weights[:, None], rational(y)
        self.n, size = self.X.shape
        self.df = self.n - size
        self.bread = _shortened(solve(weighted.T @ self.X, rational(np.eye(size))))
        self.pulls = weighted @ self.bread
        self.parameters = self.pulls.T @ y
        self.residuals = y - self.X @ self.parameters
        self.clusters = clusters

    def covariance(self, kind):
        if kind == "classical":
            return self.bread * (self.weights @ self.residuals**2 / self.df)
        scores = _shortened(self.pulls * self.residuals[:, None])
        if kind in ("HC2", "HC3"):
            room = (1 - (self.pulls * self.X).sum(axis=1)) ** (1 if kind == "HC2" else 2)
            return scores.T @ _shortened(scores / room[:, None])
        if kind == "HAC":
            lagged = sum(
                scores[lag:].T @ scores[:-lag] * (1 - Fraction(lag, LAGS + 1))
                for lag in range(1, LAGS + 1)
            )
            return scores.T @ scores + lagged + lagged.T
        if kind in ("HC0", "HC1"):
            return scores.T @ scores * (Fraction(self.n, self.df) if kind == "HC1" else 1)
        first, second = self.clusters.T
        total = self._clustered(scores, first)
        if kind == "two-way":
            total += self._clustered(scores, second)
            total -= self._clustered(scores, first * (second.max() + 1) + second)
        return total

    def _clustered(self, scores, labels):
        sums = np.array([scores[labels == label].sum(axis=0) for label in np.unique(labels)])
        return sums.T @ sums * Fraction(len(sums) * (self.n - 1), (len(sums) - 1) * self.df)

    def f_value(self, covariance, rows):
        """Of rows @ parameters = 0."""
        rows = rational(np.atleast_2d(rows))
        gaps = rows @ self.parameters
        return float(gaps @ solve(rows @ covariance @ rows.T, gaps)[:, 0] / len(rows))


def stderr_of(covariance):
    return np.array([root(value) if value >= 0 else np.nan for value in covariance.diagonal()])
