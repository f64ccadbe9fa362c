"""Hard data, small and at a million rows, because the two take different paths."""

import runpy
from dataclasses import replace

import numpy as np
import pytest
from exact import assert_promise
from hard_problems import DEPENDENT, INDEPENDENT
from problems import Problem, bits

import fast_ols

pytestmark = pytest.mark.core

MILLION = pytest.param(1_000_003, marks=pytest.mark.slow)
sizes = pytest.mark.parametrize("rows", [200, 20_011, MILLION])


def assert_same_bits_at_any_thread_count(problem, fit):
    assert bits(problem.fit(threads=1)) == bits(problem.fit(threads=7)) == bits(fit)


def assert_fitted_values(fit, problem, independent):
    exact = replace(problem, X=problem.X[:, independent]).exact()
    expected = (problem.X[:, independent] - exact.means[:-1]) @ exact.coef + exact.means[-1]
    assert fit.rank == len(exact.coef) + problem.intercept
    assert np.linalg.norm(fit.predict(problem.X) - expected) <= 1e-8 * np.linalg.norm(expected)
    assert np.linalg.norm(fit.coef) <= (1 + 1e-9) * np.linalg.norm(exact.coef)
    assert np.sqrt(fit.rss) == pytest.approx(exact.residual_norm, rel=5e-9)


@sizes
@pytest.mark.parametrize("make", INDEPENDENT)
def test_independent_columns(rng, make, rows):
    problem = make(rng, rows)
    assert_same_bits_at_any_thread_count(problem, problem.check(threads=2))


@sizes
@pytest.mark.parametrize("make", DEPENDENT)
@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
def test_dependent_columns(rng, make, rows):
    problem = make(rng, rows)
    fit = problem.fit(threads=2)
    assert fit.dependent == fit.names[-1:]
    assert_fitted_values(fit, problem, slice(-1))
    assert_same_bits_at_any_thread_count(problem, fit)


@pytest.fixture(scope="module")
def reference_cases(data_dir):
    path = data_dir.parent / "hard_cases.py"
    if not path.exists():
        pytest.skip("there is no hard_cases.py beside the folder FAST_OLS_DATA")
    return runpy.run_path(str(path))


@pytest.mark.parametrize("rows", [1, MILLION])
@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
def test_the_cases_kept_with_the_reference_data(reference_cases, rows):
    for name, make in reference_cases["CASES"].items():
        print(name)  # shown on failure
        case = make()
        problem = Problem(case["X"], case["y"], case["weights"], case["intercept"]).grown(rows)
        if name in reference_cases["MUST_RAISE"] or np.ma.is_masked(problem.X):
            with pytest.raises((ValueError, TypeError), match=r"infinity|missing|complex"):
                problem.fit()
        if np.ma.is_masked(problem.X):
            complete = ~problem.X.mask.any(axis=1)
            exact = replace(problem, X=problem.X.data[complete], y=problem.y[complete]).exact()
            assert_promise(problem.fit(missing="drop"), exact)
        elif name in reference_cases["RANK_DEFICIENT"]:
            check_deficient(problem)
        elif name not in reference_cases["MUST_RAISE"]:
            assert_same_bits_at_any_thread_count(problem, problem.check(threads=2))


def check_deficient(problem):
    """These cases have plain units, so numpy can tell the rank and the least norm."""
    with pytest.warns(fast_ols.RankWarning):
        fit = problem.fit(threads=2)
    w = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    table = np.c_[problem.X, problem.y]
    means = problem.intercept * np.average(table, axis=0, weights=w)
    table = (table - means) * np.sqrt(w)[:, None]
    coef, _, rank, _ = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-10)
    assert fit.rank == rank + problem.intercept
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-10, atol=1e-12)
    assert fit.intercept == pytest.approx(means[-1] - means[:-1] @ coef, rel=1e-10)
    assert_same_bits_at_any_thread_count(problem, fit)
