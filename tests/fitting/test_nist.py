"""NIST's certified regressions, with default settings."""

import nist
import numpy as np
import pytest
from problems import Problem

from fast_ols import AccuracyWarning

pytestmark = pytest.mark.core

every_file = pytest.mark.parametrize("name", nist.NAMES)


def load(data_dir, name):
    data = nist.read(data_dir, name)
    return data, Problem(data.X, data.y, intercept=data.intercept)


def parameters(result, problem):
    return np.r_[result.intercept, result.coef] if problem.intercept else result.coef


def fit_of(problem, name):
    if name != "Filip":
        return problem.fit()
    with pytest.warns(AccuracyWarning, match="trust about 5 digits"):
        return problem.fit()


@every_file
def test_digits_of_the_exact_solution(data_dir, kernel, name):
    _, problem = load(data_dir, name)
    fit, exact = fit_of(problem, name), problem.exact()
    digits = nist.digits(parameters(fit, problem), parameters(exact, problem))
    assert digits >= (10 if name == "Filip" else 13.5)


@every_file
def test_certified_values(data_dir, name):
    """Rounding the data to float64 leaves 13 digits of these, and 7 for Filip."""
    data, problem = load(data_dir, name)
    fit, digits = fit_of(problem, name), 7 if name == "Filip" else 13
    assert nist.digits(parameters(fit, problem), data.parameters) >= digits
    assert nist.digits(fit.r2, data.r2) >= digits
    assert fit.sigma == pytest.approx(data.sigma, rel=1e-7, abs=1e-14 * np.abs(data.y).max())
    assert fit.df_resid == data.df_resid


@every_file
@pytest.mark.parametrize("in_runs", [False, True])
def test_rows_repeated_to_400_000(data_dir, name, in_runs):
    _, problem = load(data_dir, name)
    fit = fit_of(problem.grown(400_000, in_runs=in_runs), name)
    assert nist.digits(parameters(fit, problem), parameters(problem.exact(), problem)) >= 8.5
