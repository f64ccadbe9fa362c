"""The sweep's jobs for models with labels, instruments or penalties, beside numpy by hand."""

import numpy as np
import scipy.linalg
import scipy.sparse
from cases import columns_of, to_frame
from jobs import as_floats

import fast_ols

FOLDS = 5


def _skewed_codes(case):
    """Every level occurs, and the first ones far more often."""
    rng = np.random.default_rng(0)
    codes = (case.levels * rng.random(case.n) ** 2).astype(int)
    codes[: 2 * case.levels] = np.arange(2 * case.levels) // 2
    return rng.permutation(codes)


def _dummies(codes, levels):
    rows = np.arange(len(codes) + 1)
    return scipy.sparse.csr_array((np.ones(len(codes)), codes, rows), (len(codes), levels)).T


def _within(X, y, codes, levels):
    """The slopes beside one factor, from the level sums."""
    dummies, counts = _dummies(codes, levels), np.bincount(codes)
    sums = dummies @ X
    means = sums.T / counts
    return np.linalg.solve(X.T @ X - means @ sums, X.T @ y - means @ (dummies @ y))


def category(case):
    X, y, *_ = case.data()
    X, codes = as_floats(X), _skewed_codes(case)
    frame = to_frame("pandas", columns_of(X) | {"g": codes}).astype({"g": "category"})
    return lambda: fast_ols.fit(frame, y).coef, {"numpy": lambda: _within(X, y, codes, case.levels)}


def absorb(case):
    X, y, *_ = case.data()
    codes = _skewed_codes(case)
    return (
        lambda: fast_ols.fit(X, y, absorb=codes).coef,
        {"numpy": lambda: _within(as_floats(X), y, codes, case.levels)},
    )


def instruments(case):
    """The last two columns are the instruments of one more."""
    X, y, *_ = case.data()
    X = as_floats(X)
    endogenous = X[:, -1] + X[:, -2] + y / y.std()

    def by_hand():
        gram, with_endogenous = X.T @ X, X.T @ endogenous
        cross = np.column_stack([gram[:, :-2], with_endogenous])
        first_stage = np.linalg.solve(gram, cross)
        return np.linalg.solve(first_stage.T @ cross, first_stage.T @ (X.T @ y))

    return lambda: fast_ols.fit_iv(X[:, :-2], y, endogenous, X[:, -2:]).coef, {"numpy": by_hand}


def ridge_path(case):
    """numpy gets folds of neighbouring rows, which cost it no copy."""
    X, y, *_ = case.data()
    grid = case.n * np.geomspace(1, 1e-6, 50)

    def by_hand():
        parts = zip(np.array_split(as_floats(X), FOLDS), np.array_split(y, FOLDS), strict=True)
        sums = [(rows.T @ rows, rows.T @ target) for rows, target in parts]
        gram, moments = map(sum, zip(*sums, strict=True))
        errors = 0
        for held_gram, held_moments in [*sums, (0 * gram, 0 * moments)]:
            values, vectors = scipy.linalg.eigh(gram - held_gram)
            coef = vectors @ ((vectors.T @ (moments - held_moments)) / np.add.outer(grid, values)).T
            errors += np.sum(coef * (held_gram @ coef), axis=0) - 2 * held_moments @ coef
        return coef[:, np.argmin(errors)]

    return lambda: fast_ols.fit_path(X, y, ridge=grid, folds=FOLDS).best.coef, {"numpy": by_hand}


def groups(case):
    X, y, *_ = case.data()
    codes = np.random.default_rng(0).permutation(case.n) % case.levels

    def by_hand():
        floats = as_floats(X)
        parts = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        sums = [(rows.T @ rows, rows.T @ y[part]) for part in parts for rows in [floats[part]]]
        grams, moments = map(np.array, zip(*sums, strict=True))
        return np.linalg.solve(grams, moments[..., None])

    return lambda: fast_ols.fit_groups(X, y, codes).coef, {"numpy": by_hand}


def batch(case):
    X, y, *_ = case.data()
    count = case.n // case.batch
    stack = as_floats(X)[: count * case.batch].reshape(count, case.batch, case.p)
    targets = y[: count * case.batch].reshape(count, case.batch)

    def by_hand():
        turned = stack.transpose(0, 2, 1)
        return np.linalg.solve(turned @ stack, turned @ targets[..., None])

    return lambda: fast_ols.fit_batch(stack, targets).coef, {"numpy": by_hand}


def rolling(case):
    """`batch` is the window. numpy subtracts running sums."""
    X, y, *_ = case.data()

    def by_hand():
        floats = as_floats(X)
        sums = np.cumsum(floats[:, :, None] * np.column_stack([floats, y])[:, None], axis=0)
        windows = sums[case.batch :] - sums[: -case.batch]
        return np.linalg.solve(windows[..., :-1], windows[..., -1:])

    return lambda: fast_ols.fit_rolling(X, y, case.batch).coef, {"numpy": by_hand}


def influence(case):
    X, y, *_ = case.data()
    result = fast_ols.fit(X, y)
    inverse = result.covariance[1:, 1:] / result.sigma**2

    def by_hand():
        floats = as_floats(X)
        leverage = np.einsum("ij,ij->i", floats @ inverse, floats)
        standard = (y - floats @ result.coef) / (result.sigma * np.sqrt(1 - leverage))
        student = standard * np.sqrt((result.df_resid - 1) / (result.df_resid - standard**2))
        return leverage, standard, student, standard**2 * leverage / (1 - leverage) / result.rank

    return lambda: result.influence(X, y), {"numpy": by_hand}


JOBS = {
    job.__name__: job
    for job in (category, absorb, instruments, ridge_path, groups, batch, rolling, influence)
}
