"""The mean of many fits, as Fama and MacBeth take it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from many import quietly
from numpy.testing import assert_allclose
from problems import plain

from fast_ols import fit, fit_groups, fit_rolling


@pytest.fixture
def uneven(rng):
    """Group 3 is short, and groups 5 and 6 do not determine the second slope."""
    X, y = plain(rng, 400, 2)
    groups = np.arange(400) // 10
    X[50:70, 1], y[31:40] = 0, np.nan
    return quietly(fit_groups, X, y, groups, missing="drop")


@pytest.mark.parametrize("lags", [None, 0, 3, 30])
def test_each_coefficient_is_averaged_over_the_fits_that_determine_it(uneven, lags):
    mean = uneven.mean(lags=lags)
    for j, left_out in enumerate([[3], [3, 5, 6]]):
        path = np.delete(uneven.coef[:, j], left_out)
        count = len(path)
        own = fit(np.ones(count), path, intercept=False, cov="HAC", lags=lags or 0)
        assert_allclose(mean.coef[j], path.mean())
        assert_allclose(mean.stderr[j], own.stderr[0] * np.sqrt(count / (count - 1)))
        if not lags:
            plain_mean = fit(np.ones(count), path, intercept=False)
            assert_allclose(mean.stderr[j], path.std(ddof=1) / np.sqrt(count))
            assert_allclose(mean.p_values[j], plain_mean.p_values[0])
            assert_allclose(mean.conf_int()[j], plain_mean.conf_int()[0])


def test_the_covariance_is_that_of_the_means(rng):
    X, Y = rng.standard_normal((2, 400, 2))
    fits = fit_groups(X, Y, np.arange(400) // 10)
    paths = np.column_stack([fits.intercept[:, 1], fits.coef[:, :, 1]])
    assert_allclose(fits.mean().covariance[..., 1], np.cov(paths.T) / 40)


def test_overlapping_windows_need_lags(rng):
    X, y = plain(rng, 200, 1)
    fits = fit_rolling(X, y, 20)
    with pytest.raises(ValueError, match="overlap, so their mean needs lags="):
        fits.mean()
    with pytest.raises(ValueError, match="less than the number of fits, 181"):
        fits.mean(lags=181)
    assert_allclose(fits.mean(lags=20).coef, np.nanmean(fits.coef, axis=0))
    with pytest.raises(ValueError, match="not one series of fits"):
        fit_rolling(X, y, 20, groups=np.arange(200) % 2).mean(lags=20)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_lags_follow_the_order_of_a_categorical(rng, library):
    names = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]
    (X, y), numbers = plain(rng, 160, 2), rng.permutation(160) % 8
    labels = np.array(names)[numbers].tolist()
    months = pd.Series(pd.Categorical(labels, names, ordered=True))
    if library == "pyarrow":
        months = pa.chunked_array([pa.array(months)])
    elif library == "polars":
        months = pl.Series(labels, dtype=pl.Enum(names))
    years = np.arange(160) % 2
    for named, numbered in (months, numbers), ([years, months], [years, numbers]):
        found, wanted = (fit_groups(X, y, groups).mean(lags=2) for groups in (named, numbered))
        assert_allclose(found.stderr, wanted.stderr)
