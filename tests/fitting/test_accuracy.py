"""The accuracy promise on seeded problems, on both sides of every choice of precision."""

from dataclasses import replace

import numpy as np
import pytest
from exact import assert_promise, coef_error, exact_fit
from problems import Problem, bits, conditioned, plain, random_problem

import fast_ols

pytestmark = pytest.mark.core


def seeded(*key, count):
    for seed in range(count):
        print("seed", seed)  # shown on failure
        yield np.random.default_rng([*key, seed])


@pytest.mark.filterwarnings("ignore::fast_ols.AccuracyWarning")
@pytest.mark.parametrize("decade", range(12))
def test_any_condition_offset_unit_and_weight(decade, kernel):
    for rng in seeded(0, decade, count=12):
        p, rows = int(rng.integers(1, 7)), int(10 ** rng.uniform(1, 4.7))
        random_problem(rng, p, 10 ** (decade + rng.random()), rows).check()


# float64 is trusted up to a condition number of 100 to 300, by the columns and the kernel.
@pytest.mark.parametrize(("p", "count"), [(2, 80), (3, 50), (6, 30), (17, 10), (36, 5)])
def test_near_the_limit_of_float64(p, count, kernel):
    conditions = np.geomspace(30, 500, count)
    for rng, condition in zip(seeded(1, p, count=count), conditions, strict=True):
        random_problem(rng, p, condition, int(10 ** rng.uniform(3.3, 4.7))).check()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("count", [20, pytest.param(300, marks=pytest.mark.slow)])
def test_long_runs_of_equal_rows_near_the_limit_of_float64(intercept, count, kernel):
    """Equal terms round the same way, which is the worst case for a sum."""
    for rng in seeded(2, count=count):
        X, weakest = conditioned(rng, 4, 2, rng.uniform(60, 300))
        problem = Problem(X, X @ weakest + rng.normal(0, 0.002, 4), intercept=intercept)
        problem.grown(4096, in_runs=True).check()


# Up to 2048 cells are always summed in extended precision, and from 16,384 rows a sample plans
# the pass.
@pytest.mark.parametrize("rows", [512, 513, 16_383, 16_384])
@pytest.mark.parametrize("condition", [2, 150, 1e7])
def test_sizes_where_the_plan_changes(rng, rows, condition):
    X, weakest = conditioned(rng, rows, 3, condition)
    Problem(X + 50, X @ weakest + rng.standard_normal(rows)).check()


@pytest.mark.parametrize("p", [16, 17, 32, 33, 48, 49])
@pytest.mark.parametrize("condition", [3, 400, 1e8])
def test_widths_where_the_solver_changes(rng, p, condition):
    X, _ = conditioned(rng, 300, p, condition)
    Problem(X, X.sum(axis=1) + rng.standard_normal(300)).check()


@pytest.mark.parametrize("noise", [0, 1e-15, 1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2])
@pytest.mark.parametrize("rows", [50, 3000, 30_000])
@pytest.mark.parametrize("intercept", [True, False])
def test_close_fits_keep_their_rss(rng, noise, rows, intercept):
    X, y = plain(rng, rows, 4, noise)
    assert Problem(X, y - 3 * (not intercept), intercept=intercept).check().rss >= 0


@pytest.mark.parametrize("rows", [500, 30_000])
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (False, False)])
def test_rss_of_a_close_fit_whose_terms_cancel(rng, rows, weighted, intercept):
    a, b, noise = rng.standard_normal((3, 500))
    X, y = np.column_stack([a, a + 1e-7 * b]) + 3, b + 1e-8 * noise
    Problem(X, y, rng.uniform(0.5, 2, 500) if weighted else None, intercept).grown(rows).check()


@pytest.mark.parametrize("condition", [1, 100, 1e5])
def test_extended_precision_gives_every_digit(rng, condition, kernel):
    X, _ = conditioned(rng, 5000, 5, condition)
    problem = Problem(X + 10, X.sum(axis=1) + rng.standard_normal(5000))
    fit = problem.fit(precision="extended")
    np.testing.assert_allclose(fit.coef, problem.exact().coef, rtol=5e-16)


def test_small_problems_get_extended_precision(rng):
    problem = Problem(*plain(rng, 512, 3))
    assert bits(problem.fit()) == bits(problem.fit(precision="extended"))


@pytest.mark.parametrize("p", [2, 6, 40])
@pytest.mark.parametrize("condition", [1, 1e3, 1e8])
def test_condition_number(rng, p, condition):
    X, _ = conditioned(rng, 200, p, condition)
    problem = Problem(X * np.geomspace(1e-6, 1e6, p), X[:, 0], rng.uniform(0.5, 2, 200))
    assert problem.fit().condition == pytest.approx(problem.exact().condition, rel=0.05)


@pytest.mark.parametrize(("gap", "digits"), [(1e-10, 4), (1e-12, 2)])
def test_a_warning_gives_the_digits_left(rng, gap, digits):
    a, b, noise = rng.standard_normal((3, 300))
    X, y = np.column_stack([a, a + gap * b]), a + noise
    with pytest.warns(fast_ols.AccuracyWarning, match=f"about {digits} digits"):
        fit = fast_ols.fit(X, y)
    assert coef_error(fit.coef, exact_fit(X, y)) < 10.0**-digits


def test_with_no_digit_left_it_raises(rng):
    """Two columns are just independent, and a common factor takes κ past 1e14."""
    X = rng.standard_normal((500, 1)) + 0.1 * rng.standard_normal((500, 100))
    X[:, 1] = X[:, 0] + 8e-14 * rng.standard_normal(500)
    with pytest.raises(ValueError, match="no digit of the coefficients is sure"):
        fast_ols.fit(X, X[:, 2])


@pytest.mark.parametrize("rows", [100, 30_000])
def test_rescaling_and_permuting_leave_the_fitted_values(rows):
    for rng in seeded(3, rows, count=12):
        X, _ = conditioned(rng, rows, 4, 10 ** rng.uniform(0, 5))
        y = X.sum(axis=1) + rng.standard_normal(rows)
        scales, order = 10 ** rng.uniform(-30, 30, 4), rng.permutation(rows)
        fit, other = fast_ols.fit(X, y), fast_ols.fit((X * scales)[order], y[order])
        assert other.rank == fit.rank == 5
        np.testing.assert_allclose(other.predict(X * scales), fit.predict(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize("rows", [40, 20_000])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("x_scales", "y_scale"),
    [
        (1e170, 1), (1e-170, 1), (1, 1e170), (1, 1e-170), (1e170, 1e170), (1e-170, 1e-170),
        ([1e170, 1, 1e-170], 1), (1e300, 1e300), (1e-300, 1e-300), (1e59, 1e-59), (1e-61, 1e61),
    ],
)  # fmt: skip
def test_squares_that_overflow_or_underflow(rng, rows, intercept, x_scales, y_scale):
    X, y = plain(rng, 40, 3)
    problem = Problem((X + 2) * x_scales, y * y_scale, intercept=intercept).grown(rows)
    fit = problem.check()
    ordinary = replace(problem, X=X + 2, y=y).fit()
    assert fit.r2 == pytest.approx(ordinary.r2, rel=1e-9)
    np.testing.assert_allclose(fit.predict(problem.X) / y_scale, ordinary.predict(X + 2), 1e-9)


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_an_extreme_column_that_is_mostly_zero(rng, scale):
    X, y = plain(rng, 20_000, 3)
    X[:, 1] = 0
    X[[4321, 15_001], 1] = scale, -2 * scale
    Problem(X, y).check()


def test_subnormal_data(rng):
    X = rng.integers(-1000, 1000, (50, 2)).astype(float)
    y = X @ [2, -3] + rng.integers(-50, 50, 50)
    fit = fast_ols.fit(X * 5e-324, y * 5e-324)
    np.testing.assert_allclose(fit.coef, exact_fit(X, y).coef, rtol=1e-14)


def test_values_whose_differences_overflow(rng):
    X = rng.uniform(-1, 1, (3000, 2))
    y = X @ [0.5, 0.25] + rng.uniform(-0.1, 0.1, 3000)
    fit = fast_ols.fit(np.ldexp(X, 1024), np.ldexp(y, 1024))
    np.testing.assert_allclose(fit.coef, exact_fit(X, y).coef, rtol=1e-10)


def test_large_integers_count_as_rounded_to_float64(rng):
    X = 2**62 + rng.integers(0, 2**30, (100, 2))
    y = rng.standard_normal(100)
    assert_promise(fast_ols.fit(X, y), exact_fit(X.astype(float), y))


@pytest.mark.parametrize("seed", range(8))
def test_wide_tables_that_keep_float64_products_and_refine(seed):
    rng = np.random.default_rng(seed)
    random_problem(rng, 64, np.geomspace(80, 700, 8)[seed], rows=seed % 2 * 40_000 + 1).check()
