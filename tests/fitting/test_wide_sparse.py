import numpy as np
import pandas as pd
import pytest
from exact import exact_least_norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fast_ols import fit

pytestmark = pytest.mark.filterwarnings("ignore::fast_ols.RankWarning")


def words(rng, n, p, each=12):
    """A few columns are in most rows, and most in none. Entries repeat, and are in no order."""
    columns = (p ** rng.random(n * each)).astype(int)
    return sparse.csr_array((rng.random(n * each), columns, np.arange(n + 1) * each), (n, p))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0, 0.5])
def test_thin_and_offset_columns_are_exact(rng, intercept, ridge):
    X, y, w = words(rng, 24, 700).toarray(), rng.normal(size=24), 4.0 ** rng.integers(-3, 9, 24)
    X[:, 5] += 1e4
    result = fit(sparse.csr_array(X), y, weights=w, intercept=intercept, ridge=ridge)
    coef, level = exact_least_norm(X, y, weights=w, intercept=intercept, ridge=ridge)
    assert_allclose(result.coef, coef, 0, 1e-10 * np.abs(coef).max())
    assert_allclose(result.intercept, level, 1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scale", [1, 1e-150])
def test_equal_empty_and_missing_rows_give_the_dense_fit(rng, intercept, scale):
    X = sparse.vstack([words(rng, 40, 1200), sparse.csr_array((1, 1200))], "csr")
    X = X[np.r_[:41, 3, 3, 7, 40]] * scale
    Y, w = rng.normal(size=(45, 2)), rng.uniform(1, 3, 45)
    X.data[0], w[5] = np.nan, 0
    options = {"weights": w, "intercept": intercept, "missing": "drop"}
    ours, dense = fit(X, Y, **options), fit(X.toarray(), Y, **options)
    assert_allclose(ours.coef * scale, dense.coef * scale, 0, 1e-10)
    for name in ("intercept", "rank", "n_obs", "n_dropped", "rss", "r2", "sigma"):
        assert_allclose(getattr(ours, name), getattr(dense, name), 1e-9, err_msg=name)
    assert_array_equal(ours.coef, fit(X, Y, threads=1, **options).coef)


@pytest.mark.parametrize("options", [{"ridge": 1.0}, {"lasso": 0.3}, {"ridge": 9.0, "lasso": 1e-3}])
def test_entries_that_repeat_and_categories_beside_numbers(rng, options):
    X, y = words(rng, 60, 900), rng.normal(size=60)
    assert_allclose(fit(X, y, **options).coef, fit(X.toarray(), y, **options).coef, 0, 1e-11)
    frame = pd.DataFrame({name: pd.Categorical(rng.permutation(60)) for name in "abc"})
    frame.insert(1, "x", rng.normal(100, 1, 60))
    dense = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    assert_allclose(fit(frame, y, **options).rss, fit(dense, y, **options).rss, 1e-9)


@pytest.mark.parametrize("collinear", ["min_norm", "drop"])
def test_a_row_that_is_the_sum_of_others(rng, collinear):
    X, y = words(rng, 30, 2000).toarray().round(1) * 10, rng.normal(size=30)
    X[-1] = X[0] + X[1] - X[2]
    ours, dense = (fit(form, y, collinear=collinear) for form in (sparse.csr_array(X), X))
    assert ours.rank == dense.rank == 29
    assert_allclose(ours.coef, dense.coef, 0, 1e-10)
