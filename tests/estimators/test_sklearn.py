import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exact import coef_error, exact_fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import fast_ols
from fast_ols.sklearn import LinearRegression, Ridge

both = pytest.mark.parametrize("kind", [LinearRegression, Ridge])
dependent = pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")


def assert_same_model(ours, theirs, tolerance=1e-9):
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=tolerance, atol=tolerance)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@both
@dependent
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learns_checks(kind):
    check_estimator(kind())
    check_dataframe_column_names_consistency(kind.__name__, kind())


@both
@dependent
@pytest.mark.parametrize("shape", [(60, 4), (8, 20), (20, 300)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
def test_attributes_match_scikit_learns(rng, kind, shape, targets, intercept):
    n = shape[0]
    X, y, w = rng.normal(1, 1, shape), rng.normal(size=(n, *targets)), rng.uniform(1, 3, n)
    ours = kind(fit_intercept=intercept).fit(X, y, w)
    theirs = getattr(linear_model, kind.__name__)(fit_intercept=intercept).fit(X, y, w)
    # LinearRegression has no tol in scikit-learn 1.6.
    assert ours.get_params() == {"tol": 1e-6} | theirs.get_params()
    assert_same_model(ours, theirs)
    assert all(hasattr(ours, name) for name in vars(theirs) if name.endswith("_"))
    assert ours.predict(X).shape == theirs.predict(X).shape
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    if kind is LinearRegression:
        assert ours.rank_ == theirs.rank_
        assert_allclose(ours.singular_, theirs.singular_, atol=1e-10)


@dependent
@pytest.mark.parametrize("scale", [1, 1e170, 1e-170])
@pytest.mark.parametrize(("gap", "multiple"), [(1e-7, 0), (1e-3, 2)])
def test_singular_values_of_dependent_or_nearly_dependent_columns(rng, scale, gap, multiple):
    a, b, c = rng.normal(size=(3, 200))
    X = np.column_stack([a, multiple * a, a + gap * b, np.ones(200), c])
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    found = LinearRegression().fit(X * scale, c).singular_ / scale
    assert_allclose(found, [*expected[:3], 0, 0], rtol=1e-6)


@pytest.mark.parametrize("shape", [(50, 3), (10, 200)])
def test_an_alpha_for_each_target(rng, shape):
    X, Y, alpha = rng.normal(size=shape), rng.normal(size=(shape[0], 3)), np.array([5, 0.1, 5])
    ours, theirs = Ridge(alpha).fit(X, Y), linear_model.Ridge(alpha).fit(X, Y)
    assert_same_model(ours, theirs)
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("alpha", [-1, [1, 2], [np.nan]])
def test_bad_alphas_raise(rng, alpha):
    model = Ridge(alpha)
    with pytest.raises(ValueError, match="alpha"):
        model.fit(rng.normal(size=(9, 2)), rng.normal(size=9))
    assert not hasattr(model, "n_features_in_")


@both
def test_they_are_scikit_learns_classes_too(kind):
    X = np.arange(20.0)[:, None]
    y = np.r_[500, 2 * X[1:, 0]]
    assert isinstance(kind(), getattr(linear_model, kind.__name__))
    assert kind().fit(X, y).intercept_.shape == ()
    robust = linear_model.RANSACRegressor(LinearRegression(), random_state=0).fit(X, y)
    assert_allclose(robust.estimator_.coef_, [2])


@pytest.mark.parametrize("solver", ["svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"])
def test_every_solver_name_is_accepted(rng, solver):
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    assert_array_equal(Ridge(solver=solver).fit(X, y).coef_, Ridge().fit(X, y).coef_)
    options = {"fit_intercept": False, "positive": solver == "lbfgs"}
    model = Ridge(solver=solver, tol=1e-10, random_state=0, **options).fit(sparse.csr_array(X), y)
    assert model.solver_ == ("cholesky" if solver == "svd" else solver)
    assert_allclose(model.predict(X), Ridge(**options).fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize("kind", [LinearRegression, Ridge, fast_ols.sklearn.Lasso])
def test_sparse_x_past_the_limit_goes_to_scikit_learn(kind):
    X, y = sparse.eye_array(20_001, format="csr"), np.arange(20_001.0)
    model = kind().fit(X, y)
    assert_same_model(model, getattr(linear_model, kind.__name__)().fit(X, y))
    assert model.solver_ in ("lsqr", "sparse_cg", "coordinate_descent")
    assert model.result_ is None


def test_a_large_tol_discards_what_scikit_learn_does(rng):
    X, y = rng.normal(size=(50, 3)) * [1, 1, 1e-3], rng.normal(size=50)
    assert LinearRegression(tol=1e-5).fit(X, y).solver_ == "cholesky"
    ours, theirs = (
        m.LinearRegression().set_params(tol=0.1) for m in (fast_ols.sklearn, linear_model)
    )
    assert_same_model(ours.fit(X, y), theirs.fit(X, y))
    assert_array_equal(ours.singular_, theirs.singular_)


@both
@pytest.mark.parametrize("targets", [(), (2,)])
def test_positive(rng, kind, targets):
    X, y, w = rng.normal(size=(60, 8)), rng.normal(size=(60, *targets)), rng.uniform(1, 2, 60)
    theirs = getattr(linear_model, kind.__name__)(positive=True, tol=1e-12)
    assert_same_model(kind(positive=True).fit(X, y, w), theirs.fit(X, y, w), 1e-6)


@both
@pytest.mark.parametrize(
    "held",
    [
        lambda a: pd.DataFrame(a).astype("category"),
        lambda a: pd.DataFrame(a).astype(str),
        lambda a: pd.DataFrame(a).astype("Int64"),
        lambda a: pd.DataFrame(a, index=np.arange(len(a)) + a.size),
        lambda a: pl.DataFrame(a).cast(pl.Decimal(9, 2)),
        lambda a: a.astype(str).astype(object),
        lambda a: np.ma.array(a),
        lambda a: a.tolist(),
    ],
)
def test_input_that_scikit_learn_takes(rng, kind, held):
    X, Y = rng.integers(5, size=(30, 3)), rng.integers(9, size=(30, 2))
    model, plain = kind().fit(held(X), held(Y)), kind().fit(X, Y)
    assert_same_model(model, plain)
    assert_allclose(model.predict(held(X)), plain.predict(X))


@dependent
def test_wide_sparse_float32_has_the_rank_of_dense(rng):
    X = sparse.random(120, 6000, density=0.05, random_state=1).toarray()
    X[-1] = 0.3 * X[0] + 0.7 * X[1]
    X, y = X.astype("f4"), rng.normal(size=120)
    dense, ours = (LinearRegression().fit(form, y) for form in (X, sparse.csr_array(X)))
    assert ours.rank_ == dense.rank_ == 118
    assert_same_model(ours, dense, 1e-6)


@dependent
def test_grid_search_in_processes_over_a_one_hot_pipeline(rng):
    data = pd.DataFrame({"g": rng.integers(40, size=600), "x": rng.normal(size=600)})
    y = data.g % 5 + data.x + rng.normal(size=600)
    encode = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
    assert sparse.issparse(encode.fit_transform(data))
    ours, theirs = (
        GridSearchCV(
            make_pipeline(encode, model), {"ridge__alpha": [0.01, 1, 100]}, n_jobs=jobs, cv=3
        ).fit(data, y)
        for model, jobs in [(Ridge(), 2), (linear_model.Ridge(tol=1e-12), None)]
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(data), theirs.predict(data), atol=1e-8)


@both
@dependent
@pytest.mark.parametrize("shape", [(20_000, 30), (60, 300), (40, 14_000)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("awkward", [True, False])
def test_sparse_equals_dense(rng, kind, shape, intercept, awkward):
    n = shape[0]
    X = rng.normal(size=shape) * (rng.random(shape) < 0.05)
    if awkward:
        X[:, 0], X[1] = rng.normal(1e5, 1e3, n), 0
        X[3] = X[2]
    Y, w = rng.normal(size=(n, 2)), rng.integers(0, 4, n) + (np.arange(n) < 4)
    dense = kind(fit_intercept=intercept).fit(X, Y, w)
    ours = kind(fit_intercept=intercept).fit(sparse.coo_array(X), pl.DataFrame(Y), pd.Series(w))
    assert_same_model(ours, dense, 1e-8)
    assert getattr(ours, "rank_", None) == getattr(dense, "rank_", None)
    assert_allclose(ours.predict(sparse.csc_matrix(X)), dense.predict(X), atol=1e-7)


@dependent
@pytest.mark.parametrize("scale", [1e170, 1e-170, 0])
def test_very_wide_sparse_at_any_scale(rng, scale):
    X, y = sparse.random(30, 30_000, 0.01, "csr", random_state=rng), rng.normal(size=30)
    expected = y if scale else np.full(30, y.mean())
    assert_allclose(LinearRegression().fit(X * scale, y).predict(X * scale), expected)


@pytest.mark.parametrize(("n", "p"), [(200_000, 100), (50, 400_000)])
@pytest.mark.parametrize("alpha", [1, 1e-9])
def test_sparse_is_never_dense_as_a_whole(rng, n, p, alpha):
    X, y = sparse.random(n, p, 0.005, "csr", random_state=rng), rng.normal(size=n)
    X = X[np.arange(n) // 2]
    assert peak_bytes(lambda: Ridge(alpha).fit(X, y)) < 8 * n * p / 5


def test_a_sparse_pandas_frame_keeps_its_names(rng):
    X = pd.get_dummies(rng.choice(list("abcd"), 50), sparse=True, dtype=int)
    y = rng.normal(size=50)
    model = Ridge().fit(X, y)
    assert list(model.feature_names_in_) == list("abcd")
    assert_same_model(model, Ridge().fit(X.to_numpy(), y))


@pytest.mark.parametrize("width", [3, 300, 60_000])
def test_bad_values_beside_sparse_x_raise(rng, width):
    X, y = sparse.random(10, width, 0.5, "csr", random_state=rng), np.arange(10.0)
    with pytest.raises(ValueError, match=r"y has a missing value .* row 4"):
        Ridge().fit(X, np.ma.masked_equal(y, 4))
    with pytest.raises(ValueError, match="negative value in row 0"):
        Ridge().fit(X, y, y - 1)
    with pytest.raises(ValueError, match="zero weight"):
        Ridge().fit(X, y, 0)
    with pytest.raises(ValueError, match="infinity"):
        Ridge().fit(X * np.inf, y)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_read_in_place(rng, frame):
    n = 200_000
    X, y = frame({"a": rng.normal(size=n), "b": rng.integers(9, size=n)}), rng.normal(size=n)
    model = LinearRegression().fit(X, y)
    assert peak_bytes(lambda: model.fit(X, y)) < n
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_array_equal(model.result_.stderr, fast_ols.fit(X, y).stderr)
    assert_array_equal(model.predict(X), fast_ols.fit(X, y).predict(X))


def test_masked_cells_raise_and_reordered_rows_warn(rng):
    X, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    with pytest.raises(ValueError, match="masked"):
        Ridge().fit(np.ma.masked_greater(X, 0.5), y)
    with pytest.warns(UserWarning, match="same labels in different orders"):
        Ridge().fit(pd.DataFrame(X), pd.Series(y)[::-1])


@both
@dependent
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_partial_fit_is_the_exact_fit_of_all_rows(rng, kind, start):
    t = 1e6 + np.sort(rng.random(300))
    X, y, w = np.column_stack([t, t**2]), rng.normal(size=300), rng.uniform(1, 2, 300)
    model = getattr(kind(), start)(X[:1], y[:1], w[:1])
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[1:90], y[1:90], w[1:90])
    model.partial_fit(sparse.csr_array(X[90:]), y[90:], w[90:])
    assert coef_error(model.coef_, exact_fit(X, y, weights=w, ridge=int(kind is Ridge))) < 1e-10
    assert model.fit(X[:50], y[:50]).result_.n_obs == 50


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_refused_call_changes_nothing(rng, method):
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    model = Ridge().partial_fit(X, y)
    before = pickle.dumps(model)
    for bad in (X * np.nan, np.full((20, 3), np.inf)):
        with pytest.raises(ValueError, match="X has"):
            getattr(model, method)(bad, y)
    assert pickle.dumps(model) == before


def test_partial_fit_never_forgets_a_wide_fit_silently(rng):
    X, y = rng.normal(size=(5, 200)), rng.normal(size=5)
    with pytest.raises(ValueError, match="Pass the first rows to partial_fit"):
        Ridge().fit(X, y).partial_fit(X, y)


def test_predict_follows_edited_coefficients(rng):
    X = rng.normal(size=(20, 2))
    model = LinearRegression(n_jobs=1).fit(X, rng.normal(size=20))
    model.coef_[0] = 7
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)
    unfitted = LinearRegression()
    unfitted.coef_, unfitted.intercept_ = np.array([1, 2]), 3
    assert_allclose(unfitted.predict(X), X @ [1, 2] + 3)


def test_the_module_loads_on_first_use_and_names_its_extra():
    code = "import sys; sys.modules['sklearn'] = None; import fast_ols; fast_ols.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "the 'sklearn' extra" in run.stderr


@pytest.mark.parametrize("scale", [1, 1e-170, 1e170])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_thin_sparse_matrices_equal_dense_ones(rng, scale, offset, dtype):
    n = 20_000
    dummies = np.eye(40)[rng.integers(40, size=n)]
    X = np.column_stack([dummies, offset + 1e3 * rng.standard_normal(n)]).astype(dtype)
    Y = scale * (1e6 + dummies @ rng.standard_normal((40, 2)) + rng.standard_normal((n, 2)))
    weights = rng.random(n) * (rng.random(n) > 0.1)
    with pytest.warns(fast_ols.RankWarning):
        ours, dense = (LinearRegression().fit(x, Y, weights) for x in (sparse.csr_array(X), X))
    assert ours.rank_ == dense.rank_ == 40
    np.testing.assert_allclose(ours.coef_, dense.coef_, 1e-10)
    for name in ("sigma", "log_likelihood", "n_obs"):
        np.testing.assert_allclose(getattr(ours.result_, name), getattr(dense.result_, name), 1e-12)
