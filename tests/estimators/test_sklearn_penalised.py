import pickle

import numpy as np
import pytest
from exact import exact_fit
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, linear_model
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator

import fast_ols.sklearn as ours
from fast_ols import fit

TIGHT = {"tol": 1e-12, "max_iter": 100_000}
ALPHAS = [30, 0.01, 3, 300, 0.3, 1]
SPLITTERS = [
    None,
    KFold(3, shuffle=True, random_state=0),
    ShuffleSplit(3, random_state=0),
    TimeSeriesSplit(2),
    [([0, 0, 1, *range(5, 20)], [2, 3, -1])],
]


def problem(rng, n=61, p=6, targets=()):
    X = rng.normal(1, 1, (n, p))
    y = X[:, :3] @ rng.normal(size=(3, *targets)) + rng.normal(size=(n, *targets))
    return X, y, rng.uniform(0.5, 2, n)


def assert_alike(name, data, tolerance=1e-8, **parameters):
    """Fits both classes of this name, and compares all that they learn."""
    model = getattr(ours, name)(**parameters).fit(*data)
    theirs = getattr(linear_model, name)(**parameters).fit(*data)
    for attribute, expected in vars(theirs).items():
        if attribute.endswith("_"):
            found = getattr(model, attribute)
            assert np.shape(found) == np.shape(expected), attribute
            if attribute not in ("n_iter_", "dual_gap_"):
                assert_allclose(found, expected, tolerance, tolerance, err_msg=attribute)
    model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict(data[0]), theirs.predict(data[0]), tolerance, tolerance)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "RidgeCV", "LassoCV", "ElasticNetCV"])
def test_passes_scikit_learns_checks(name):
    check_estimator(getattr(ours, name)())


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("shape", [(61, 6), (20, 150)])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
@pytest.mark.parametrize("options", [{}, {"positive": True, "fit_intercept": False}])
def test_single_fits_match(rng, name, shape, targets, options):
    assert_alike(name, problem(rng, *shape, targets), alpha=0.1, **TIGHT, **options)


def test_partial_fit_and_sparse_x(rng):
    X, y, w = problem(rng)
    pieces = ours.Lasso(0.1).partial_fit(X[:9], y[:9], w[:9])
    pieces.partial_fit(sparse.csc_array(X[9:]), y[9:], w[9:])
    assert_allclose(pieces.coef_, ours.Lasso(0.1).fit(X, y, w).coef_)
    for shape in ((61, 6), (20, 150)):
        X, y, _ = problem(rng, *shape)
        X *= X > 1
        for kind in (ours.LassoCV, ours.RidgeCV):
            assert_allclose(kind().fit(sparse.csr_array(X), y).coef_, kind().fit(X, y).coef_)


@pytest.mark.parametrize("cv", SPLITTERS)
def test_lasso_and_elastic_net_choose_alike(rng, cv):
    data = problem(rng)
    assert_alike("LassoCV", data[:2], cv=cv, eps=0.01, **TIGHT)
    assert_alike("ElasticNetCV", data, cv=cv, l1_ratio=[0.2, 1], alphas=[0.1, 1, 0.01], **TIGHT)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_more_columns_than_rows_choose_alike(rng):
    assert_alike("ElasticNetCV", problem(rng, 20, 150), 1e-6, cv=2, alphas=[1, 0.3, 0.1], **TIGHT)


@pytest.mark.parametrize("cv", [3, *SPLITTERS[1:]])
@pytest.mark.parametrize(
    "scoring", [None, "neg_root_mean_squared_error", "neg_mean_absolute_error"]
)
def test_ridge_splits_choose_alike(rng, cv, scoring):
    assert_alike("RidgeCV", problem(rng, targets=(2,))[:2], alphas=ALPHAS, cv=cv, scoring=scoring)


@pytest.mark.parametrize("shape", [(300, 6), (20, 40), (20, 150)])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"store_cv_results": True, "fit_intercept": False, "alpha_per_target": True},
        {"store_cv_results": True, "scoring": "r2", "alpha_per_target": True},
    ],
)
def test_leave_one_out_chooses_alike(rng, shape, targets, options):
    if targets != (2,):
        options = options | {"alpha_per_target": False}
    assert_alike("RidgeCV", problem(rng, *shape, targets), 1e-7, alphas=ALPHAS, **options)


@pytest.mark.parametrize("kind", ["units", "offset", "collinear", "lone", "square"])
def test_leave_one_out_is_exact_on_hard_columns(rng, kind):
    X, y, _ = problem(rng, 12, 11 if kind == "square" else 4)
    if kind == "units":
        X *= [1e-6, 1, 1e6, 1e9]
    X += 1e9 * (kind == "offset")
    if kind == "collinear":
        X[:, 3] = X[:, 0] + 1e-7 * X[:, 3]
    if kind == "lone":
        X[:, 3] = np.arange(12) == 4
    alphas = [1e-12, 1e-5, 1, 1e12]
    errors = ours.RidgeCV(alphas, store_cv_results=True).fit(X, y).cv_results_
    for row in (0, 4):
        others, shifted = np.arange(12) != row, X - X[row]
        for alpha, error in zip(alphas, errors[row], strict=True):
            refit = exact_fit(shifted[others], y[others], ridge=alpha)
            assert_allclose(error, (y[row] - refit.intercept) ** 2, 1e-7)


def test_groups_are_routed_to_the_splitter(rng):
    X, y, _ = problem(rng)
    groups = np.arange(61) % 4
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.LassoCV(cv=GroupKFold(2)).fit(X, y, groups=groups)
    for name, options in (("LassoCV", TIGHT), ("RidgeCV", {})):
        with config_context(enable_metadata_routing=True):
            model, theirs = (
                getattr(module, name)(cv=GroupKFold(2), **options).fit(X, y, groups=groups)
                for module in (ours, linear_model)
            )
        assert_allclose(model.alpha_, theirs.alpha_)


def test_splits_may_be_slices_and_must_fit_the_rows(rng):
    data = problem(rng)
    sliced = ours.LassoCV(cv=[(slice(40), slice(40, None))]).fit(*data)
    listed = ours.LassoCV(cv=[(range(40), range(40, 61))]).fit(*data)
    assert_allclose(sliced.mse_path_, listed.mse_path_)
    for test in ([61], [-62], np.ones(60, bool)):
        with pytest.raises(IndexError, match="61 rows"):
            ours.LassoCV(cv=[(range(40), test)]).fit(*data)


@pytest.mark.parametrize("cv", [None, 3])
def test_a_scorer_takes_one_weight_for_all_rows(rng, cv):
    X, y, _ = problem(rng)
    model = ours.RidgeCV(ALPHAS, cv=cv, scoring="neg_mean_absolute_error")
    expected = model.fit(X, y, np.full(len(y), 2.5)).best_score_
    assert model.fit(X, y, 2.5).best_score_ == pytest.approx(expected)


def test_an_alpha_that_overflows_is_named(rng):
    with pytest.raises(ValueError, match=r"alpha=1e\+308 times the total weight"):
        ours.Lasso(1e308).fit(*problem(rng))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sigma_of_a_close_fit_whose_terms_cancel(rng, method):
    X = rng.normal(size=(500, 2))
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    y = (X[:, 1] - X[:, 0]) * 1e8 + 1e-8 * rng.normal(size=500)
    sigma = getattr(ours.LinearRegression(), method)(X, y).result_.sigma
    assert_allclose(sigma, 1e-8, rtol=0.1)
    assert_allclose(sigma, fit(X, y).sigma, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Lasso", {"alpha": 1e-3}),
        ("ElasticNet", {"alpha": 1e-5}),
        ("LassoCV", {"alphas": 3, "eps": 0.1, "cv": 2}),
        ("LassoCV", {"alphas": 3, "eps": 0.1, "cv": SPLITTERS[1]}),
        ("ElasticNetCV", {"alphas": 3, "eps": 0.1, "cv": SPLITTERS[2], "positive": True}),
    ],
)
def test_a_lasso_of_many_sparse_columns(rng, name, parameters):
    X = sparse.random(1500, 600, 0.01, "csr", random_state=rng)
    y = X @ (np.arange(600) < 10) + 0.1 * rng.normal(size=1500)
    assert_alike(name, (X, y, rng.uniform(0.5, 2, 1500)), **parameters, **TIGHT)
