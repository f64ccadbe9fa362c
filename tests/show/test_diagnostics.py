"""Fit.diagnostics and Fit.influence."""

import pickle
from fractions import Fraction

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from statsmodels.stats import diagnostic, stattools

import fast_ols

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def problem(rng, n=250, p=3):
    X = rng.normal(2, 1, size=(n, p))
    return X, X.sum(axis=1) + 0.1 * X[:, 0] ** 2 + X[:, 0] * rng.standard_t(6, n)


def peer_tests(X, y, lags=None, intercept=True):
    peer = sm.OLS(y, sm.add_constant(X) if intercept else X).fit()
    reset = diagnostic.linear_reset(peer, use_f=True)
    return [
        diagnostic.het_breuschpagan(peer.resid, sm.add_constant(X))[:2],
        (stattools.durbin_watson(peer.resid), np.nan),
        tuple(diagnostic.acorr_breusch_godfrey(peer, lags))[:2],
        stattools.jarque_bera(peer.resid)[:2],
        (reset.fvalue, reset.pvalue),
    ]


def peer_influence(design, y):
    peer = sm.OLS(y, design).fit().get_influence()
    residuals = peer.resid_studentized_internal, peer.resid_studentized_external
    return np.column_stack([peer.hat_matrix_diag, *residuals, peer.cooks_distance[0]])


def results(table):
    return table[["statistic", "p_value"]]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p", "lags"), [(23, 1, None), (250, 3, None), (301, 9, 2)])
def test_both_agree_with_statsmodels(rng, kernel, n, p, lags, intercept):
    X, y = problem(rng, n, p)
    fit = fast_ols.fit(X, y, intercept=intercept)
    table = fit.diagnostics(X, y, lags=lags)
    assert_allclose(results(table), peer_tests(X, y, lags, intercept), rtol=1e-7)
    expected = peer_influence(sm.add_constant(X) if intercept else X, y)
    assert_allclose(fit.influence(X, y), expected, rtol=1e-8)


def test_many_rows_give_the_same_bits_on_any_threads(rng):
    X, y = problem(rng, 40_001)
    one, three = (fast_ols.fit(X, y, threads=threads) for threads in (1, 3))
    assert one.diagnostics(X, y).equals(three.diagnostics(X, y))
    assert one.influence(X, y).equals(three.influence(X, y))
    assert_allclose(results(one.diagnostics(X, y)), peer_tests(X, y), rtol=1e-6, atol=1e-300)


@pytest.mark.parametrize(("shift", "scale"), [(2.0**30, 1), (0, 2.0**600), (0, 2.0**-600)])
def test_origins_and_units_change_nothing(rng, shift, scale):
    X, y = (np.round(1024 * values) / 1024 for values in problem(rng))
    moved = (X + shift) * scale, (y + shift) * scale
    fit, other = fast_ols.fit(X, y), pickle.loads(pickle.dumps(fast_ols.fit(*moved)))
    assert_allclose(results(other.diagnostics(*moved)), results(fit.diagnostics(X, y)), rtol=1e-8)
    assert_allclose(other.influence(*moved), fit.influence(X, y), rtol=1e-8)


def test_a_column_of_ones_serves_as_the_intercept(rng):
    X, y = problem(rng)
    ones, y = sm.add_constant(X), y + 1e5
    table = fast_ols.fit(ones, y, intercept=False).diagnostics(ones, y)
    assert_allclose(results(table), results(fast_ols.fit(X, y).diagnostics(X, y)), rtol=1e-6)


def test_dropped_rows_are_nan_and_leave_no_gap(rng):
    X, y = problem(rng)
    X[[0, 100], 1] = y[[101, 249]] = np.nan
    data = pd.DataFrame(X, columns=list("abc"), index=rng.permutation(250) + 7).assign(y=y)
    fit, whole = fast_ols.fit_formula("y ~ .", data, missing="drop"), data.notna().all(axis=1)
    table = fit.influence(data)
    assert table.index.equals(data.index)
    assert table[~whole].isna().all(axis=None)
    assert_allclose(table[whole], peer_influence(sm.add_constant(X[whole]), y[whole]), rtol=1e-8)
    assert_allclose(results(fit.diagnostics(data)), peer_tests(X[whole], y[whole]), rtol=1e-7)
    assert fit.influence(pl.from_pandas(data)).null_count().row(0) == (4, 4, 4, 4)


def test_targets_share_their_dropped_rows(rng):
    X, y = problem(rng)
    Y = np.c_[y, y**2]
    Y[5, 1] = np.nan
    fit, (X1, y1) = fast_ols.fit(X, Y, missing="drop"), (np.delete(v, 5, 0) for v in (X, y))
    assert_allclose(results(fit.diagnostics(X, Y).query("target == 'y0'")), peer_tests(X1, y1))
    alone = fast_ols.fit(X1, y1**2).influence(X1, y1**2)
    assert_allclose(fit.influence(X, Y).studentised_y1.drop(5), alone.studentised)


def test_analytic_weights_whiten_the_rows(rng):
    X, y = problem(rng)
    weights = rng.uniform(0.1, 9, 250) * (np.arange(250) != 8)
    fit, used = fast_ols.fit(X, y, weights=weights), weights > 0
    roots = np.sqrt(weights[used])
    design, target = sm.add_constant(X[used]) * roots[:, None], y[used] * roots
    table = fit.influence(X, y, weights=weights)
    assert_allclose(table[used], peer_influence(design, target), rtol=1e-8)
    assert table[~used].isna().all(axis=None)

    peer = sm.OLS(target, design).fit()
    lagged = sm.OLS(peer.resid, np.c_[design, np.r_[0, peer.resid[:-1]]]).fit()
    powers = roots[:, None] * (peer.fittedvalues / roots)[:, None] ** [2, 3]
    expected = [
        diagnostic.het_breuschpagan(peer.resid, sm.add_constant(X[used]))[0],
        stattools.durbin_watson(peer.resid),
        249 * (1 - lagged.ssr / peer.ssr),
        stattools.jarque_bera(peer.resid)[0],
        sm.OLS(target, np.c_[design, powers]).fit().compare_f_test(peer)[0],
    ]
    assert_allclose(fit.diagnostics(X, y, weights=weights, lags=1).statistic, expected, rtol=1e-7)


def test_frequency_weights_repeat_the_rows(rng):
    X, y = problem(rng, 60)
    data = pd.DataFrame(X, columns=list("abc")).assign(y=y, copies=rng.integers(1, 4, 60))
    long = data.loc[data.index.repeat(data.copies)]
    fit = fast_ols.fit_formula("y ~ .", data, weights="copies", weight_type="frequency")
    repeated = fast_ols.fit_formula("y ~ a + b + c", long)
    expected = repeated.influence(long).groupby(level=0).first()
    assert_allclose(fit.influence(data, weights="copies"), expected, rtol=1e-9)
    with pytest.warns(fast_ols.AccuracyWarning, match="no order"):
        table = fit.diagnostics(data, weights="copies").dropna(subset="statistic")
    assert_allclose(results(table), results(repeated.diagnostics(long)).loc[[0, 3, 4]], rtol=1e-8)


def exact_line(x, y):
    """The leverages and residuals of a line, as fractions."""
    x, y = (np.array([*map(Fraction, values)]) for values in (x, y))
    x, y = x - x.mean(), y - y.mean()
    return Fraction(1, len(x)) + x * x / (x @ x), y - x * (x @ y) / (x @ x)


@pytest.mark.parametrize("case", ["far x", "far y", "close fit"])
def test_cancelling_cases_against_exact_values(rng, case):
    x, noise = rng.normal(size=(2, 1500))
    x[700] += 1e8 * (case == "far x")
    y = x + noise * (1e-11 if case == "close fit" else 1)
    y[700] += 1e10 * (case == "far y")
    h, e = exact_line(x, y)
    rss, rows = e @ e, [0, 700]
    h, e = h[rows], e[rows]
    squares = e * e / (1 - h) * 1497 / (rss - e * e / (1 - h))
    table = fast_ols.fit(x, y).influence(x, y).loc[rows]
    assert_allclose(table.studentised**2, squares.astype(float), rtol=1e-7)
    cook = e * e * h / (1 - h) ** 2 * 1498 / rss / 2
    assert_allclose(table.cooks_distance, cook.astype(float), rtol=1e-7)


def test_a_row_alone_in_its_category_has_only_a_leverage(rng):
    X, y = problem(rng, 3000)
    X[:, 2] = np.arange(3000) == 2000
    with pytest.warns(fast_ols.AccuracyWarning, match="leverage is 1 in 1 row"):
        table = fast_ols.fit(X, y).influence(X, y)
    assert_array_equal(table.loc[2000], [1, np.nan, np.nan, np.nan])
    assert table.isna().sum(axis=None) == 3


def test_nothing_is_read_into_rounding(rng):
    X, y = problem(rng, 3000)
    exact = X @ [0.1, 0.7, 0.3] + 5
    fit = fast_ols.fit(X, exact)
    with pytest.warns(fast_ols.AccuracyWarning, match="exact"):
        assert fit.diagnostics(X, exact).statistic.isna().all()
    assert fit.influence(X, exact).studentised.isna().all()
    dummies = np.eye(4)[rng.integers(4, size=3000), 1:]
    with pytest.warns(fast_ols.AccuracyWarning, match="NaN: 'RESET'"):
        fast_ols.fit(dummies, y).diagnostics(dummies, y)


@pytest.mark.filterwarnings("ignore:X has rank")
def test_a_dependent_column_changes_nothing(rng):
    X, y = problem(rng)
    more = np.c_[X, X[:, 0] - X[:, 1]]
    fit = fast_ols.fit(more, y)
    assert_allclose(results(fit.diagnostics(more, y)), peer_tests(X, y), rtol=1e-7)
    assert_allclose(fit.influence(more, y), fast_ols.fit(X, y).influence(X, y), rtol=1e-8)


@pytest.mark.parametrize("method", ["diagnostics", "influence"])
def test_refusals(rng, method):
    X, y = problem(rng)
    holed = np.where(np.arange(250) == 9, np.nan, y)
    for options, rows, cause in [
        ({}, (X[:99], y[:99]), "used 250 rows, and these have 99"),
        ({}, (X[:0], y[:0]), "these have 0"),
        ({}, (X, y[::-1]), "residuals or weights differ"),
        ({}, (X, holed), "missing value .* in row 9"),
        ({"weights": np.full(250, 2)}, (X, y), "weights="),
        ({"ridge": 1}, (X, y), "ridge"),
    ]:
        with pytest.raises(ValueError, match=cause):
            getattr(fast_ols.fit(X, y, **options), method)(*rows)
    with pytest.raises(TypeError, match="needs y"):
        getattr(fast_ols.fit(X, y), method)(X)
    with pytest.raises(ValueError, match="room for 245"):
        fast_ols.fit(X, y).diagnostics(X, y, lags=10**12)


@pytest.mark.parametrize("terms", ["x + g + h", "0 + g + x:h", "x + C(g, Sum)"])
def test_categories_give_the_results_of_their_dummies(rng, terms):
    data = pd.DataFrame({"x": rng.normal(5, 1, 500), "g": rng.choice(list("abcde"), 500)})
    data = data.assign(h=rng.choice(list("uvw"), 500), y=rng.exponential(data.x), w=data.x)
    data.loc[7, "g"] = None
    fit = fast_ols.fit_formula(f"y ~ {terms}", data, weights="w", missing="drop")
    rows = data.dropna()
    X = formulaic.model_matrix(terms, rows).drop(columns="Intercept", errors="ignore").to_numpy()
    dense = fast_ols.fit(X, rows.y, weights=rows.w, intercept="Intercept" in fit)
    assert_allclose(
        fit.influence(data, weights="w").drop(7), dense.influence(X, rows.y, weights=rows.w)
    )
    expected = results(dense.diagnostics(X, rows.y, weights=rows.w))
    assert_allclose(results(fit.diagnostics(data, weights="w")), expected)


def test_a_sparse_matrix_gives_the_results_of_a_dense_one(rng):
    X, y = problem(rng, 400, 8)
    X[:, 1:] *= rng.random((400, 7)) < 0.3
    stored, dense = csr_array(X), fast_ols.fit(X, y)
    fit = fast_ols.fit(stored, y)
    assert_allclose(fit.influence(stored, y), dense.influence(X, y))
    assert_allclose(results(fit.diagnostics(stored, y)), results(dense.diagnostics(X, y)))


def test_rows_that_lack_a_cluster_are_nan(rng):
    X, y = problem(rng)
    data = pd.DataFrame({"x": X[:, 0], "y": y, "firm": np.r_[np.nan, np.arange(249) % 20]})
    table = fast_ols.fit_formula("y ~ x", data, cluster="firm", missing="drop").influence(data)
    assert table.loc[0].isna().all()
    assert_allclose(table[1:], peer_influence(sm.add_constant(X[1:, 0]), y[1:]))


@pytest.mark.parametrize("weights", [None, "w"])
def test_an_intercept_alone(rng, weights):
    data = pd.DataFrame({"y": rng.normal(size=200), "w": 3.0})
    fit = fast_ols.fit_formula("y ~ 1", data, weights=weights)
    with pytest.warns(fast_ols.AccuracyWarning, match="'Breusch-Pagan', 'RESET'"):
        table = fit.diagnostics(data, weights=weights)
    peer = sm.OLS(data.y, np.ones(200)).fit()
    assert table.statistic[2] == pytest.approx(diagnostic.acorr_breusch_godfrey(peer)[0])
    assert_allclose(fit.influence(data, weights=weights), peer_influence(np.ones(200), data.y))


def test_a_formula_finds_its_weights_in_the_data(rng):
    data = pd.DataFrame(rng.uniform(1, 2, (60, 3)), columns=["x", "y", "w"])
    data.loc[5, "w"] = np.nan
    fit = fast_ols.fit_formula("y ~ x", data, weights="w", missing="drop")
    assert fit.influence(data).equals(fit.influence(data, weights=data.w))
    assert fit.diagnostics(data).equals(fit.diagnostics(data, weights=data.w))
    assert fit.influence(data).leverage.isna().sum() == 1


@pytest.mark.parametrize("call", ["diagnostics", "influence", "plot"])
def test_lazy_rows_are_refused_with_a_remedy(rng, call):
    rows = pl.LazyFrame({"x": rng.random(20), "y": rng.random(20)})
    with pytest.raises(TypeError, match=f"{call} needs the rows in memory"):
        getattr(fast_ols.fit_formula("y ~ x", rows), call)(rows)
