"""What a numpy user would write. None fits an intercept, which would only slow it."""

import numpy as np


def normal_equations(X, y, weights=None, ridge=0.0):
    """By the smaller of XᵀX and X·Xᵀ."""
    wide = X.shape[0] < X.shape[1]
    if wide and weights is not None:
        return normal_equations(*rooted(X, y, weights), ridge=ridge)
    left = X if weights is None else X * weights[:, None]
    gram = X @ X.T if wide else left.T @ X
    if ridge:
        gram.flat[:: len(gram) + 1] += ridge
    return X.T @ np.linalg.solve(gram, y) if wide else np.linalg.solve(gram, left.T @ y)


def rooted(X, y, weights):
    """The unweighted problem that has the same solution."""
    if weights is None:
        return X, y
    root = np.sqrt(weights)
    return X * root[:, None], (y.T * root).T


def lstsq(X, y, weights=None):
    return np.linalg.lstsq(*rooted(X, y, weights), rcond=None)[0]


def leverages(X, bread):
    return np.einsum("ij,ij->i", X @ bread, X)


def standard_errors(X, y, weights=None, cov=None, cluster=None, lags=None):
    """For one target, and without the small-sample factors of robust errors."""
    X, y = rooted(X, y, weights)
    bread, moments = np.linalg.inv(X.T @ X), X.T @ y
    coef = bread @ moments
    if cov is None and cluster is None:
        return np.sqrt(np.diag(bread) * (y @ y - coef @ moments) / (len(y) - len(coef)))
    residuals = y - X @ coef
    if cov in ("HC2", "HC3"):
        residuals /= (1 - leverages(X, bread)) ** (0.5 if cov == "HC2" else 1)
    if cluster is None:
        scores = X * residuals[:, None]
    else:
        from scipy.sparse import csc_array

        scores = csc_array((residuals, cluster, np.arange(len(y) + 1))) @ X
    meat = scores.T @ scores
    for lag in range(1, 1 + (lags or 0)):
        lagged = scores[lag:].T @ scores[:-lag]
        meat += (1 - lag / (lags + 1)) * (lagged + lagged.T)
    return np.sqrt(np.diag(bread @ meat @ bread))
