"""Standard errors, tests and intervals, against certified values and statsmodels' conventions."""

import nist
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sandwich import COVARIANCES, LAGS, Sandwich, draw_clusters, options_for, rational, stderr_of
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fast_ols


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def with_covariance(peer, kind, clusters):
    """A statsmodels result with this kind of covariance."""
    special = {
        "HAC": ("HAC", {"maxlags": LAGS}),
        "one-way": ("cluster", {"groups": clusters[:, 0]}),
        "two-way": ("cluster", {"groups": clusters}),
    }
    cov_type, cov_kwds = special.get(kind, (kind, {}))
    if kind == "classical":
        return peer
    return peer.get_robustcov_results(cov_type, use_t=True, **cov_kwds)


def assert_same_table(fit, peer, tolerance):
    first = len(fit.coef) + 1 - len(peer.params)
    for ours, theirs in [
        (np.r_[fit.intercept_stderr, fit.stderr], peer.bse),
        (np.r_[fit.intercept_t_value, fit.t_values], peer.tvalues),
        (np.vstack([fit.intercept_conf_int(0.1), fit.conf_int(0.1)]), peer.conf_int(0.1)),
    ]:
        assert_allclose(ours[first:], theirs, tolerance)
    p_values = np.r_[fit.intercept_p_value, fit.p_values][first:]
    assert_allclose(p_values, peer.pvalues, tolerance, atol=1e-30)
    assert_allclose(
        [fit.sigma**2, fit.r2, fit.adj_r2, fit.log_likelihood, fit.aic, fit.bic],
        [peer.scale, peer.rsquared, peer.rsquared_adj, peer.llf, peer.aic, peer.bic],
        tolerance,
    )


@pytest.mark.filterwarnings("ignore::fast_ols.AccuracyWarning")
@pytest.mark.parametrize("name", nist.NAMES)
def test_nist_certified_errors(data_dir, name):
    data = nist.read(data_dir, name)
    fit = fast_ols.fit(data.X, data.y, intercept=data.intercept)
    least = 7 if name == "Filip" else 12
    stderr = np.r_[fit.intercept_stderr, fit.stderr][1 - data.intercept :]
    assert nist.digits(stderr, data.stderr) >= least
    assert nist.digits(fit.sigma, data.sigma) >= least
    assert nist.digits(fit.r2, data.r2) >= least
    if data.sigma > 0:
        assert nist.digits(fit.f_value, data.f_statistic) >= least


@pytest.mark.parametrize(
    ("cov", "by", "published"),
    [
        (None, None, ["0.028359", "0.028583"]),
        ("HC1", None, ["0.0284", "0.0284"]),
        (None, "firm", ["0.067013", "0.050596"]),
        (None, "year", ["0.0234", "0.033389"]),
        (None, ["firm", "year"], ["0.065064", "0.053558"]),
    ],
)
def test_petersens_figures(data_dir, cov, by, published):
    data = pd.read_csv(data_dir / "real" / "petersen.csv")
    fit = fast_ols.fit(data.x, data.y, cov=cov, cluster=by and data[by])
    assert f"{fit.intercept:.6f} {fit.coef[0]:.6f}" == "0.029680 1.034833"
    for value, figure in zip([fit.intercept_stderr, *fit.stderr], published, strict=True):
        assert f"{value:.{len(figure) - 2}f}" == figure


def diamonds(folder):
    data = pd.read_csv(folder / "diamonds.csv")
    X = pd.get_dummies(data[["cut", "color", "clarity"]], drop_first=True)
    return X.assign(carat=np.log(data.carat)), np.log(data.price), data[["depth", "table"]]


def housing(folder):
    data = pd.read_csv(folder / "california_housing.csv")
    X = pd.get_dummies(data.drop(columns="median_house_value"), drop_first=True)
    return X, data.median_house_value, data[["longitude", "housing_median_age"]]


def wages(folder):
    data = pd.read_csv(folder / "cps_wages_2015.csv")
    return data.loc[:, "sex":"exp4"], data.lwage, data[["occ", "ind"]]


@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
@pytest.mark.parametrize("load", [diamonds, housing, wages])
def test_real_data_match_statsmodels(data_dir, load):
    X, y, labels = load(data_dir / "real")
    clusters = np.column_stack([pd.factorize(column)[0] for _, column in labels.items()])
    dependent = ("ad", "ne") if load is wages else ()
    reduced, complete = X.drop(columns=list(dependent)), X.notna().all(axis=1).to_numpy()
    design = with_ones(reduced[complete].to_numpy(float))
    classical = sm.OLS(y[complete].to_numpy(), design).fit(method="qr")
    for kind in COVARIANCES:
        print(kind)  # shown on failure
        options = {"missing": "drop", "collinear": "drop", **options_for(kind, clusters)}
        peer = with_covariance(classical, kind, clusters[complete])
        assert_same_table(fast_ols.fit(reduced, y, **options), peer, 1e-7)
        whole = fast_ols.fit(X, y, **options)
        assert whole.dependent == dependent
        assert_allclose(whole.stderr[whole.coef != 0], peer.bse[1:], 1e-7)
        if kind != "two-way":
            assert_allclose(whole.f_value, peer.fvalue, 1e-7)


@pytest.mark.parametrize("p", [1, 47, 129])
def test_every_covariance_of_narrow_and_wide_tables(rng, p):
    X, y, clusters = rng.normal(3, 1, (2100, p)), rng.normal(size=2100), draw_clusters(rng, 2100)
    classical = sm.OLS(y, with_ones(X)).fit()
    for kind in COVARIANCES:
        fit = fast_ols.fit(X, y, **options_for(kind, clusters))
        expected = with_covariance(classical, kind, clusters).bse
        assert_allclose(np.r_[fit.intercept_stderr, fit.stderr], expected, 1e-8, err_msg=kind)


@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize("intercept", [True, False])
def test_conventions_match_statsmodels(rng, kind, intercept):
    X, w, clusters = rng.normal(1, 1, (300, 3)), rng.uniform(1, 9, 300), draw_clusters(rng, 300)
    y = X @ [0.2, 0, -0.1] + rng.normal(size=300)
    design = with_ones(X)[:, 1 - intercept :]
    fit = fast_ols.fit(X, y, weights=w, intercept=intercept, **options_for(kind, clusters))
    peer = with_covariance(sm.WLS(y, design, w).fit(method="qr"), kind, clusters)
    assert_same_table(fit, peer, 1e-9)
    assert_allclose(fit.covariance, peer.cov_params(), 1e-9)
    assert_allclose([fit.f_value, fit.f_p_value], [peer.fvalue, peer.f_pvalue], 1e-9)

    rows, values = rng.normal(size=(2, design.shape[1])), [0.1, -0.2]
    test = peer.f_test((rows, values))
    assert_allclose(fit.wald_test(rows, values), [test.fvalue, test.pvalue, 2, test.df_denom])

    # statsmodels keeps n - rank degrees of freedom in its intervals for clustered fits.
    new = peer.get_prediction(design, weights=w)
    new.dist_args = (test.df_denom,)
    assert_allclose(fit.interval(X, alpha=0.2), new.conf_int(alpha=0.2), 1e-9)
    assert_allclose(fit.interval(X, "prediction", weights=w), new.conf_int(obs=True), 1e-9)


@pytest.mark.parametrize("kind", ["classical", "HC3", "one-way"])
def test_intervals_keep_their_digits_on_powers_of_years(rng, kind):
    X, y = rng.uniform(2000, 2025, (60, 1)) ** [1, 2, 3], rng.normal(size=60)
    clusters, new = draw_clusters(rng, 60), np.array([[2010.0], [2040.0]]) ** [1, 2, 3]
    fit, rows = fast_ols.fit(X, y, **options_for(kind, clusters)), rational(with_ones(new))
    critical = np.diff(fit.conf_int()[0]) / 2 / fit.stderr[0]
    expected = stderr_of(rows @ Sandwich(X, y, clusters).covariance(kind) @ rows.T)
    assert_allclose(np.diff(fit.interval(new))[:, 0] / 2, critical * expected, 1e-9)


def test_intervals_of_many_missing_or_no_rows(rng):
    X = rng.normal(size=(200_000, 2))
    fit = fast_ols.fit(X[:50], rng.normal(size=50), missing="drop", cov="HC1")
    X[-2, 0] = np.nan
    ends = fit.interval(X)
    assert np.flatnonzero(np.isnan(ends).any(axis=1)).tolist() == [len(X) - 2]
    assert_allclose(ends[-9:], fit.interval(X[-9:]))
    assert fit.interval(X[:0], "prediction").shape == (0, 2)


@pytest.mark.parametrize("intercept", [True, False])
def test_variance_inflation_factors(rng, intercept):
    X = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 3)) + 1
    fit, design = fast_ols.fit(X, X[::-1, 0], intercept=intercept), with_ones(X)[:, 1 - intercept :]
    peers = [sm.OLS(X[:, j], np.delete(design, j + intercept, 1)).fit() for j in range(3)]
    assert_allclose(fit.vif, [1 / (1 - peer.rsquared) for peer in peers])
    if intercept:
        assert_allclose(fit.vif[0], variance_inflation_factor(design, 1))
    with pytest.warns(fast_ols.RankWarning):
        doubled = fast_ols.fit(X[:, [0, 1, 2, 2]], X[::-1, 0], intercept=intercept)
    assert_allclose(doubled.vif, [*fit.vif[:2], np.inf, np.inf])


@pytest.fixture
def named(rng):
    return fast_ols.fit(pd.DataFrame(rng.normal(size=(30, 3)), columns=[*"abc"]), rng.random(30))


@pytest.mark.parametrize(
    ("given", "matrix"),
    [
        ("b", [0, 1, 0]),
        (["c", "Intercept"], [[0, 0, 0, 1], [1, 0, 0, 0]]),
        (pd.Index(["c", "a"]), [[0, 0, 1], [1, 0, 0]]),
        (np.array(["c", "a"]), [[0, 0, 1], [1, 0, 0]]),
        ({"b": 1, "a": -2}, [-2, 1, 0]),
        ([{"b": 1, "a": -2}, "c"], [[-2, 1, 0], [0, 0, 1]]),
        (pd.Series({"c": 1, "b": 2, "a": 3}), [3, 2, 1]),
        (pd.Series([1, 2, 3]), [1, 2, 3]),
        (pl.DataFrame({"c": [1, 0], "a": [1, 2]}), [[1, 0, 1], [2, 0, 0]]),
    ],
)
def test_restrictions_by_name(named, given, matrix):
    assert named.wald_test(given, 0.1) == named.wald_test(matrix, 0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.wald_test("a = b"), "no column 'a = b'"),
        (lambda fit: fit.wald_test([1, 0]), "needs a column for each"),
        (lambda fit: fit.wald_test(["a", "a"]), "linearly dependent"),
        (lambda fit: fit.wald_test([0, 0, 0]), "linearly dependent"),
        (lambda fit: fit.wald_test([1, np.nan, 0]), "finite"),
        (lambda fit: fit.wald_test("a", [1, 2]), "values has shape"),
        (lambda fit: fit.conf_int(95), "alpha must lie"),
        (lambda fit: fit.interval(np.eye(3), "mean"), "kind must be"),
        (lambda fit: fit.interval(np.eye(3), weights=0), "positive"),
        (lambda fit: fit.interval(np.eye(3), weights=[1, 2]), "weights has 2"),
    ],
)
def test_bad_arguments_raise(named, call, message):
    with pytest.raises(ValueError, match=message):
        call(named)


STATISTICS = (
    "stderr", "t_values", "p_values", "intercept_stderr", "covariance", "f_value", "f_p_value",
    "log_likelihood", "aic", "bic", "vif",
)  # fmt: skip


@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
@pytest.mark.parametrize("cov", [None, "HC3"])
@pytest.mark.parametrize("p", [3, 9])
def test_no_degrees_of_freedom_give_nan(rng, cov, p):
    X = rng.normal(size=(4, p))
    fit = fast_ols.fit(X, rng.normal(size=4), cov=cov)
    for name in (*STATISTICS, "sigma", "adj_r2"):
        assert np.isnan(getattr(fit, name)).all(), name
    for value in (fit.conf_int(), fit.interval(X, "prediction"), fit.wald_test("x0").p_value):
        assert np.isnan(value).all()


@pytest.mark.parametrize("cov", [None, "HC1"])
def test_fits_with_nothing_left_to_explain(cov):
    x = np.arange(8.0)
    exact, flat = fast_ols.fit(x, 2 * x + 1, cov=cov), fast_ols.fit(x, 0 * x + 3, cov=cov)
    assert exact.stderr[0] < 1e-14
    assert exact.p_values[0] < 1e-80
    assert exact.f_p_value < 1e-80
    assert_allclose(exact.interval([10], "prediction"), [[21, 21]])
    assert np.isnan([flat.t_values[0], flat.f_value]).all()


@pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")
@pytest.mark.parametrize("cov", [None, "HC2"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_fit_with_no_independent_column(rng, cov, intercept):
    y = rng.normal(size=20)
    fit = fast_ols.fit(np.zeros(20), y, cov=cov, intercept=intercept)
    assert np.isnan([fit.stderr[0], fit.f_value]).all()
    assert_allclose(fit.intercept_stderr, y.std(ddof=1) / np.sqrt(20) if intercept else np.nan)
    assert_allclose(fit.interval([0]).mean(), y.mean() * intercept)


def test_ridge_refuses_all_inference(rng):
    fit = fast_ols.fit(rng.normal(size=9), rng.normal(size=9), ridge=1)
    for name in STATISTICS:
        with pytest.raises(ValueError, match="ridge fit has no standard errors"):
            getattr(fit, name)
    for call in (fit.conf_int, lambda: fit.wald_test("x0"), lambda: fit.interval([1])):
        with pytest.raises(ValueError, match="ridge fit has no standard errors"):
            call()


@pytest.mark.parametrize("name", ["stderr", "t_values", "p_values", "covariance", "vif"])
def test_results_are_read_only(named, name):
    with pytest.raises(ValueError, match="read-only"):
        getattr(named, name)[0] = 0
