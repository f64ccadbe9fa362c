"""Checks one row of a `Fits` against a fresh fit, or against the exact solution."""

import warnings
from types import SimpleNamespace

import numpy as np
from exact import assert_promise, exact_fit

import fast_ols


def quietly(call, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fast_ols.RankWarning)
        warnings.simplefilter("ignore", fast_ols.AccuracyWarning)
        return call(*arguments, **options)


def assert_blank(fits, i, n_obs):
    assert (fits.n_obs[i], fits.rank[i]) == (n_obs, 0)
    for name in ("coef", "intercept", "r2", "sigma", "rss"):
        assert np.isnan(getattr(fits, name)[i]).all()


def assert_as_fit(fits, i, X, y, *, decays=False, **options):
    """For data of moderate conditioning, dependent columns included."""
    fit = quietly(fast_ols.fit, X, y, **options)
    assert (fits.n_obs[i], fits.rank[i], fits.df_resid[i]) == (fit.n_obs, fit.rank, fit.df_resid)
    names = ["coef", "intercept", "r2", "rss", *["adj_r2", "sigma"] * (not decays)]
    if not decays and not options.get("ridge"):
        names += ["stderr", "intercept_stderr"]
    for name in names:
        np.testing.assert_allclose(
            getattr(fits, name)[i], getattr(fit, name), 1e-7, 1e-9, err_msg=f"{name}[{i}]"
        )


def assert_exact(fits, i, X, y, *, decays=False, **options):
    """For independent columns."""
    errors = not decays and not options.get("ridge")
    names = ["coef", "intercept", "sigma", "df_resid", *["stderr"] * errors]
    row = SimpleNamespace(**{name: getattr(fits, name)[i] for name in names})
    if decays:
        row.sigma = np.sqrt(fits.rss[i] / row.df_resid) if row.df_resid else np.nan
    exact = exact_fit(X, y, **options)
    assert fits.rank[i] == len(exact.coef) + options.get("intercept", True)
    assert_promise(row, exact, stderr_tolerance=1e-8 if errors else None, from_moments=True)


def market(rng, kind, n, p):
    """Columns as they come from a market, and a y that depends on them."""
    X = 0.01 * rng.standard_normal((n, p))
    if kind == "prices":
        X = 5000 * np.exp(np.cumsum(0.1 * X + 0.003 * rng.standard_normal((n, 1)), axis=0))
    elif kind == "timestamps":
        X[:, 0] = 1.8e9 + np.cumsum(rng.integers(1, 60, n))
    elif kind == "units":
        X *= 10.0 ** rng.integers(-170, 170, p)
    elif kind == "twins":
        X[:, -1] = X[:, 0] + 1e-7 * X[:, -1]
    spread = np.abs(X - X[0]).max(axis=0)
    return X, 1 + (X - X[0]) / spread @ np.arange(1, p + 1) + 0.01 * rng.standard_normal(n)


MARKETS = ["returns", "prices", "timestamps", "units", "twins"]
