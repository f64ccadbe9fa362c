"""Errors, tests and predictions that the data do not determine are NaN, and the others are not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import AccuracyWarning, RankWarning, fit, fit_formula, fit_stream


def warned_once(terms, call, category=AccuracyWarning):
    with pytest.warns(category, match=terms) as caught:
        result = call()
    assert len(caught) == 1
    return result


@pytest.mark.parametrize("months", [12, 150])
@pytest.mark.parametrize("signal", [0, 1e7])
def test_scores_that_cancel_in_every_cluster(rng, months, signal):
    data = pd.DataFrame({"state": np.repeat([0, 1], months), "month": np.tile(range(months), 2)})
    data["x"] = 1e5 + rng.normal(size=len(data))
    data["y"] = signal * data.x + rng.normal(size=len(data))
    formula = "y ~ x + C(state) + C(month)"
    for rows in (data, [data[:7], data[7:]]):
        result = warned_once("'x'", lambda r=rows: fit_formula(formula, r, cluster="state"))
        assert np.isnan([result.stderr[0], result.p_values[0], result.wald_test("x").f_value]).all()
    means = warned_once("month", lambda: fit_formula("y ~ C(month)", data, cluster="month"))
    assert np.isnan([means.f_value, *means.stderr, *means.interval(data[:1])[0]]).all()
    assert np.isnan(pickle.loads(pickle.dumps(means)).covariance).all()


@pytest.mark.parametrize("options", [{"cov": "HC0"}, {"cov": "HC3"}, {"cov": "HAC", "lags": 2}])
@pytest.mark.parametrize("levels", [3, 200])
def test_a_level_of_one_row(rng, options, levels):
    data = pd.DataFrame({"g": np.r_[0, np.repeat(np.arange(1, levels), 20)]})
    data["y"] = 1e3 + rng.normal(size=len(data))
    result = warned_once(r"C\(g\)\[0\]", lambda: fit_formula("y ~ 0 + C(g)", data, **options))
    assert np.isnan(result.stderr).tolist() == [True] + [False] * (levels - 1)
    assert np.isnan(result.interval(data[:2])).tolist() == [[True, True], [False, False]]
    assert np.isnan(result.f_value) or options["cov"] != "HC3"
    assert np.isfinite(result.wald_test("C(g)[1]").f_value)


@pytest.mark.parametrize("n", [50, 50_000])
def test_only_leverage_corrections_lose_a_row_with_its_own_dummy(rng, n):
    X = np.column_stack([rng.normal(size=n), np.arange(n) == 7])
    y = rng.normal(size=n)
    assert np.isfinite(fit(X, y, cov="HC1").stderr).all()
    assert np.isnan(fit(X, y, cov="HC1").interval(X[7:8])).all()
    for cov in ("HC2", "HC3"):
        result = warned_once("'x1'", lambda c=cov: fit(X, y, cov=c))
        without = fit(np.delete(X[:, 0], 7), np.delete(y, 7), cov=cov)
        assert_allclose(result.stderr, [without.stderr[0], np.nan], 1e-8)


@pytest.mark.parametrize("quiet", [0, 1e-9])
@pytest.mark.parametrize("kind", ["HC1", "HC3", "cluster"])
def test_truly_quiet_groups_keep_their_errors(rng, quiet, kind):
    group, labels = np.arange(600) % 2, np.arange(600) // 20
    y = 3 + rng.normal(size=600) * np.where(group, 1, quiet)
    options = {"cluster": labels} if kind == "cluster" else {"cov": kind}
    result = fit(np.eye(2)[group], y, intercept=False, **options)
    assert_allclose(result.stderr[0], quiet / np.sqrt(300), rtol=0.4, atol=1e-20)


@pytest.mark.parametrize("options", [{"cov": "HC3"}, {"cluster": np.arange(9) // 4}])
def test_exact_fits_keep_their_errors(options):
    X = np.eye(3)[np.arange(9) // 4]
    assert_allclose(fit(X, X @ [0.1, 2, 3], intercept=False, **options).stderr, 0, atol=1e-14)


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a:b", "y ~ C(a, Sum) * b + t"])
@pytest.mark.parametrize("copies", [1, 30])
@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
def test_an_empty_cell_has_no_prediction(rng, formula, copies, collinear):
    data = pd.DataFrame({"a": list("ppq") * copies, "b": list("uvu") * copies, "t": 1.7e9})
    data["y"] = rng.normal(size=len(data))
    model = pickle.loads(pickle.dumps(fit_formula(formula, data, collinear=collinear)))
    assert np.isfinite(model.predict(data)).all()
    new = {"a": ["p", "q"], "b": ["v", "v"], "t": 1.7e9}
    predicted = warned_once("first: row 1", lambda: model.predict(new), RankWarning)
    assert_allclose(predicted, [data.y[1::3].mean(), np.nan])


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_arrays_predict_any_row_but_give_intervals_only_for_determined_ones(rng, dtype):
    X = (100 + rng.normal(size=(5000, 3))).astype(dtype)
    X[:, 2] = X[:, 0] / 3 + X[:, 1]
    result = fit(X, rng.normal(size=5000))
    assert np.isfinite(result.interval(X)).all()
    new = X[:2] + np.array([[0, 0, 0], [0, 0, 0.5]], dtype)
    assert np.isfinite(result.predict(new)).all()
    ends = warned_once("interval", lambda: result.interval(new), RankWarning)
    assert np.isnan(ends).tolist() == [[False, False], [True, True]]


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("ridge", [0, 2])
def test_counts_on_few_rows_give_the_fit_of_the_repeated_rows(ridge):
    X, y, counts = np.c_[np.eye(3), np.eye(3)], np.array([1.0, 2, 4]), [10, 20, 30]
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), ridge=ridge)
    whole = fit(X, y, weights=counts, weight_type="frequency", ridge=ridge)
    pieces = fast_ols.Accumulator(weight_type="frequency").update(X, y, counts).fit(ridge=ridge)
    for name in ("rank", "df_resid", "condition", "coef", *["intercept_stderr"] * (not ridge)):
        for result in (whole, pieces):
            assert_allclose(getattr(result, name), getattr(repeated, name), atol=1e-12)


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_missing_cluster_label_is_a_missing_value(rng, weights):
    data = pd.DataFrame(rng.uniform(1, 2, (40, 3)), columns=["x", "y", "w"])
    data = data.assign(g=np.arange(40.0) % 5, h=np.arange(40) % 7)
    data.loc[:2, "g"] = np.nan
    options = {"weights": weights, "cluster": ["g", "h"], "missing": "drop"}
    expected = fit_formula("y ~ x", data[3:], **options)
    streamed = fit_stream([data[:3], data[3:]], y="y", x="x", **options)
    for result in (fit_formula("y ~ x", data, **options), streamed):
        assert_allclose(result.covariance, expected.covariance)
        assert_array_equal([result.n_dropped, *result.n_clusters], [3, 5, 7])
