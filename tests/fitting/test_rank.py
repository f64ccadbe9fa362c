"""Which columns count as dependent, and what they get."""

from dataclasses import replace

import numpy as np
import pytest
from exact import exact_fit
from problems import Problem, conditioned, plain

import fast_ols
from fast_ols import RankWarning

pytestmark = pytest.mark.core

sizes = pytest.mark.parametrize("rows", [60, 3000, 60_000])


def deficient_fit(problem, match=None, **options):
    with pytest.warns(RankWarning, match=match):
        return problem.fit(**options)


@sizes
@pytest.mark.parametrize("intercept", [True, False])
def test_the_three_ways_to_treat_a_dependent_column(rng, rows, intercept):
    base = rng.integers(-9, 10, (60, 3)).astype(float)
    X = np.c_[base[:, :2], 2 * base[:, 0] - 3 * base[:, 1], base[:, 2]]
    y = base.sum(axis=1) + rng.standard_normal(60)
    problem = Problem(X, y, intercept=intercept).grown(rows)
    reduced = replace(problem, X=base).check()

    shortest = deficient_fit(problem, "dependent on columns 0, 1: column 2.*least norm")
    expected = np.linalg.lstsq(X - intercept * X.mean(axis=0), y - intercept * y.mean())[0]
    np.testing.assert_allclose(shortest.coef, expected, rtol=1e-10)
    np.testing.assert_allclose(shortest.stderr, [np.nan] * 3 + [reduced.stderr[2]], rtol=1e-8)

    dropped = deficient_fit(problem, "column 2.*coefficient 0", collinear="drop")
    np.testing.assert_allclose(dropped.coef, np.insert(reduced.coef, 2, 0), rtol=1e-10)
    np.testing.assert_allclose(dropped.stderr, np.insert(reduced.stderr, 2, np.nan), rtol=1e-8)

    for fit in (shortest, dropped):
        assert (fit.rank, fit.df_resid, fit.dependent) == (reduced.rank, reduced.df_resid, ("x2",))
        assert fit.rss == pytest.approx(reduced.rss, rel=1e-8)
        np.testing.assert_allclose(fit.predict(X), reduced.predict(base), atol=1e-9)
    with pytest.raises(ValueError, match=r"column 2\. Remove columns"):
        problem.fit(collinear="raise")


@sizes
@pytest.mark.parametrize("level", [0, 0.1, -1e200, 1e-200])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_beside_the_intercept(rng, rows, level, weighted):
    X, y = plain(rng, 60, 2)
    problem = Problem(X, y, rng.uniform(0.1, 3, 60) if weighted else None).grown(rows)
    padded = replace(problem, X=np.insert(X, 0, level, axis=1))
    fit, reduced = deficient_fit(padded, "Constant: column 0.*intercept=False"), problem.fit()
    np.testing.assert_allclose(fit.coef, np.r_[0, reduced.coef], rtol=1e-10)
    assert fit.intercept == pytest.approx(reduced.intercept, rel=1e-10)
    assert fit.intercept_stderr == pytest.approx(reduced.intercept_stderr, rel=1e-8)


@sizes
def test_a_column_that_is_constant_but_for_rounding(rng, rows):
    X, y = plain(rng, 60, 2)
    one = np.sin(X[:, 0]) ** 2 + np.cos(X[:, 0]) ** 2
    assert np.ptp(one) > 0
    fit = deficient_fit(Problem(np.c_[X, one], y).grown(rows), "Constant: column 2")
    np.testing.assert_allclose(fit.coef, np.r_[exact_fit(X, y).coef, 0], rtol=1e-10)


@sizes
def test_only_zeros(rng, rows):
    y = rng.standard_normal(rows)
    fit = deficient_fit(Problem(np.zeros((rows, 2)), y, intercept=False), "All zero: columns 0, 1")
    assert (fit.rank, fit.coef.tolist()) == (0, [0, 0])
    assert fit.rss == pytest.approx(y @ y, rel=1e-10)


@sizes
def test_a_column_that_varies_only_in_weightless_rows(rng, rows):
    X, y = plain(rng, 60, 2)
    X[:, 1] = np.where(np.arange(60) < 20, 0.7, X[:, 1])
    fit = deficient_fit(Problem(X, y, 1.0 * (np.arange(60) < 20)).grown(rows), "Constant: column 1")
    np.testing.assert_allclose(fit.coef, np.r_[exact_fit(X[:20, 0], y[:20]).coef, 0], rtol=1e-10)


@sizes
def test_float32_years_and_their_squares_are_independent(rng, rows):
    year = np.resize(np.arange(2018, 2025, dtype="f4"), 56)
    Problem(np.c_[year, year**2], rng.standard_normal(56)).grown(rows).check()


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("seed", range(24))
def test_dependence_that_holds_only_to_rounding(seed, dtype):
    """In any units, row order and number of repeats, the rank and fitted values are the same."""
    rng = np.random.default_rng(seed)
    p, extra, decades = rng.integers(2, 7), rng.integers(1, 4), 6 if dtype == "f8" else 1.5
    base, _ = conditioned(rng, 80, p, 10 ** rng.uniform(0, decades / 2), discrete=seed % 3 == 0)
    intercept = seed % 4 > 0
    y = base.sum(axis=1) + rng.standard_normal(80)
    base = base + intercept * rng.standard_normal(p) * 10 ** rng.uniform(0, decades / 2)
    base = base.astype(dtype)
    mixing = rng.standard_normal((p, extra)) * (rng.random((p, extra)) < 0.5)
    mixing[0] = 0.7
    X = np.c_[base, (base @ mixing).astype(dtype)]
    weights = rng.uniform(0.1, 10, 80) if seed % 2 else None
    exact = exact_fit(base, y, weights=weights, intercept=intercept)
    fitted = base @ exact.coef + exact.intercept
    for rows, units in [(80, 0), (80, 40), (5000, 10), (40_000, 40)]:
        scaled, order = np.ldexp(X, rng.integers(-units, units + 1, p + extra)), rng.permutation(80)
        w = None if weights is None else weights[order]
        problem = Problem(scaled[order], y[order], w, intercept).grown(rows)
        for collinear in ("min_norm", "drop"):
            fit = deficient_fit(problem, collinear=collinear)
            assert fit.dependent == fit.names[p:]
            error = np.linalg.norm(fit.predict(scaled) - fitted) / np.linalg.norm(fitted)
            assert error < (1e-7 if dtype == "f8" else 1e-3)


@sizes
@pytest.mark.parametrize("unit", [1e-6, 1e-12, 1e-100])
def test_an_unrelated_column_in_tiny_units_stays_out_of_the_least_norm(rng, rows, unit):
    base, y = plain(rng, 60, 3)
    X = np.c_[base[:, 0] * unit, base[:, 1:], 0.1 * base[:, 1] + 0.7 * base[:, 2]]
    fit = deficient_fit(Problem(X, y).grown(rows), "on columns 1, 2: column 3")
    basic, null = np.r_[exact_fit(X[:, :3], y).coef, 0], np.array([0, 0.1, 0.7, -1])
    np.testing.assert_allclose(fit.coef, basic - null * (null @ basic) / (null @ null), rtol=1e-10)
    assert np.isnan(fit.stderr).tolist() == [False, True, True, True]


@pytest.mark.filterwarnings("ignore::fast_ols.AccuracyWarning")
@pytest.mark.parametrize("seed", [666, 716, 1005, *range(40)])
def test_least_norm_never_trades_the_fit_away(seed):
    """Ill-conditioned columns in any units, shuffled among combinations of themselves."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, 7))
    base, _ = conditioned(rng, 50, p, 10 ** rng.uniform(0, 7))
    y = base.sum(axis=1) + rng.standard_normal(50)
    base = base + rng.standard_normal(p) * 10 ** rng.uniform(0, 3)
    base = base * 10 ** (rng.uniform(-1, 1, p) * rng.choice([0, 3, 10]))
    extra = int(rng.integers(1, 4))
    mixing = rng.standard_normal((p, extra)) * (rng.random((p, extra)) < 0.5)
    mixing[0] += 1
    X = np.c_[base, base @ mixing][:, rng.permutation(p + extra)]
    fit = deficient_fit(Problem(X, y))
    assert np.square(fit.residuals(X, y)).sum() == pytest.approx(fit.rss, rel=1e-3)


@pytest.mark.parametrize("ratio", [1e3, 1e-9, 1e18, 1e-150])
def test_the_same_quantity_in_two_units(rng, ratio):
    X, y = plain(rng, 60, 2)
    fit = deficient_fit(Problem(np.c_[X, X[:, 0] * ratio], y))
    slope, other = exact_fit(X, y).coef
    expected = np.array([slope / (1 + ratio**2), other, slope * ratio / (1 + ratio**2)])
    np.testing.assert_allclose((fit.coef - expected) * [1, 1, ratio], 0, atol=1e-10)


@pytest.mark.parametrize(("p", "rank"), [(20, 7), (33, 32), (49, 47), (100, 50), (330, 97)])
def test_many_dependent_columns(rng, p, rank):
    X = rng.standard_normal((700, rank)) @ rng.standard_normal((rank, p))
    Y = rng.standard_normal((700, 2))
    fit = deficient_fit(Problem(X, Y, intercept=False))
    assert fit.rank == rank
    np.testing.assert_allclose(fit.coef, np.linalg.lstsq(X, Y)[0], atol=1e-11)


def test_two_full_sets_of_dummies(rng):
    X = np.c_[np.eye(40)[rng.integers(0, 40, 4000)], np.eye(12)[rng.integers(0, 12, 4000)]]
    y = X @ rng.standard_normal(52) + rng.standard_normal(4000)
    fit = deficient_fit(Problem(X.astype(bool), y))
    assert fit.dependent == ("x39", "x51")
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    np.testing.assert_allclose(fit.coef, expected, atol=1e-10)
    assert np.isnan(fit.intercept_stderr)


def test_one_row_in_a_million_can_make_a_column_independent(rng):
    x = np.resize(rng.standard_normal(1000), 10**6)
    X, y = np.c_[x, x], 2 * x + 1
    X[777_777, 1] += 1e-3
    y[777_777] += 5e-3
    np.testing.assert_allclose(fast_ols.fit(X, y).coef, [-3, 5], rtol=1e-9)


def test_the_warning_points_at_the_caller():
    with pytest.warns(RankWarning) as caught:
        fast_ols.fit(np.ones((5, 2)), np.arange(5.0))
    assert [warning.filename for warning in caught] == [__file__]
