import pickle
from fractions import Fraction

import dask.array as da
import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import as_fractions
from scipy import sparse

from fast_ols import fit, fit_formula, fit_path

matplotlib.use("Agg")
pytestmark = pytest.mark.filterwarnings("ignore:The held-out error is least")


def problem(rng, n, p, noise=1.0):
    X = rng.normal(size=(n, p)).cumsum(axis=1) + 100 * np.arange(p)
    return X, X[:, 0] - 2 * X[:, 2] + noise * rng.normal(size=n)


def assert_same_path(path, other, rtol=1e-9):
    for name in ("ridge", "lasso", "cv_error", "cv_stderr", "coef", "intercept"):
        expected = getattr(other, name)
        assert_allclose(getattr(path, name), expected, rtol, rtol * np.abs(expected).max())
    assert (path.best.n_obs, path.best_index) == (other.best.n_obs, other.best_index)


@pytest.mark.parametrize("shape", [(60, 5), (4000, 12), (24, 140)])
@pytest.mark.parametrize("targets", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"ridge": [1e4, 100, 1, 0.5, 1e-2, 1e-7]},
        {"lasso": [300, 0.1, 20], "intercept": False},
        {"lasso": [50, 2, 0], "ridge": [0, 3, 9]},
        {"ridge": [1, 100], "positive": True},
    ],
)
def test_a_path_equals_explicit_refits(rng, shape, targets, options):
    X, y = problem(rng, *shape)
    y = np.c_[y, rng.normal(size=len(y))] if targets else y
    w, labels = rng.uniform(0.2, 3, len(y)), rng.permutation(np.arange(len(y)) % 7 // 2)
    path = fit_path(X, y, weights=w, folds=labels, **options)
    shares = np.bincount(labels, w) / w.sum()
    for i, (ridge, lasso) in enumerate(zip(path.ridge, path.lasso, strict=True)):
        errors = []
        for fold, share in enumerate(shares):
            test, kept = labels == fold, 1 - share
            own = options | {"ridge": ridge * kept, "lasso": lasso * kept}
            residuals = fit(X[~test], y[~test], weights=w[~test], **own).residuals(X[test], y[test])
            errors.append(np.average(residuals**2, 0, w[test]))
        assert_allclose(path.cv_error[i], np.average(errors, 0, shares), 1e-8)
        assert_allclose(path.cv_stderr[i], np.std(errors, 0, ddof=1) / 2, 1e-6)
        whole = fit(X, y, weights=w, **options | {"ridge": ridge, "lasso": lasso})
        assert_allclose(path.coef[i], whole.coef, 1e-8, 1e-11)
        assert_array_equal(path.coef[i] == 0, whole.coef == 0)
        assert_allclose(path.intercept[i], whole.intercept, 1e-7, 1e-8)
    assert path.best_index == path.cv_error.reshape(len(path), -1).sum(axis=1).argmin()
    assert_allclose(path.best.coef, path.coef[path.best_index], 1e-9, 1e-12)


@pytest.mark.parametrize("n", [90, 3000])
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_the_error_of_a_close_fit_keeps_its_digits(rng, n, penalty):
    X, y = problem(rng, n, 3, noise=1e-9)
    labels, values = np.arange(n) % 3, np.geomspace(1e-6, 1e-12, 6)
    path = fit_path(X, y, folds=labels, **{penalty: values})
    for value, error in zip(values, path.cv_error, strict=True):
        squares = 0
        for test in (labels == fold for fold in range(3)):
            refit = fit(X[~test], y[~test], precision="extended", **{penalty: value * 2 / 3})
            # The rounding of the slopes is slight, but that of a float64 intercept would show.
            residuals = as_fractions(y) - as_fractions(X) @ as_fractions(refit.coef)
            squares += sum((residuals[test] - residuals[~test].sum() / Fraction(2 * n, 3)) ** 2)
        assert_allclose(error, float(squares / n), 1e-6)
        if n > 100:
            break


def test_a_small_training_set_beside_a_huge_fold_keeps_its_digits(rng):
    X, y = problem(rng, 60, 3)
    labels, w = np.arange(60) % 2, np.where(np.arange(60) % 2, 1e40, 1)
    light = fit(X[::2], y[::2]).residuals(X[1::2], y[1::2])
    assert_allclose(fit_path(X, y, weights=w, folds=labels).cv_error, np.mean(light**2), 1e-9)


@pytest.mark.parametrize("k", [2, 5, 10])
def test_counted_folds_are_safe_on_sorted_and_periodic_data(rng, k):
    rows = np.arange(4000)
    for group in (rows % 10, rows // 400):
        y = 10 * np.sin(group) + rng.normal(size=4000)
        path = fit_path(np.eye(10)[group][:, 1:], y, lasso="auto", folds=k)
        assert np.count_nonzero(path.best.coef) == 9
        assert path.cv_error.min() < 1.1


def test_counted_folds_are_balanced(rng):
    X, y = problem(rng, 9, 3)
    assert_same_path(fit_path(X, y, ridge=1, folds=9), fit_path(X, y, ridge=1, folds=np.arange(9)))


@pytest.mark.parametrize("folds", [4, "firm"])
def test_every_kind_of_data_gives_one_path(rng, folds):
    X, y = problem(rng, 3001, 3)
    y[5], names = np.nan, ["a", "b", "c"]
    firm = np.array(list("pqrs"))[np.arange(3001) // 800]
    frame = pd.DataFrame(X, columns=names).assign(y=y, w=rng.integers(3, size=3001), firm=firm)
    options = {"lasso": "auto", "missing": "drop"}

    def of_columns(X, y, frame):
        labels = frame[folds] if folds == "firm" else folds
        return fit_path(X, y, weights=frame.w, folds=labels, **options)

    path = of_columns(X, y, frame)
    lazy = dd.from_pandas(frame, npartitions=3)
    batches = (frame[first : first + 701] for first in range(0, 3001, 701))
    named = {"weights": "w", "folds": folds, **options}
    others = [
        of_columns(sparse.csr_array(X), y, frame),
        of_columns(lazy[names], lazy.y, lazy),
        fit_path(batches, y="y", x=names, **named),
        fit_path(pl.from_pandas(frame).lazy(), y="y", x=names, **named),
        fit_path("y ~ a + b + c", frame, **named),
        fit_path("y ~ a + b + c", lazy, **named),
    ]
    for other in others:
        assert_same_path(other, path)
    assert others[2].best.n_dropped == path.best.n_dropped
    assert_allclose(others[4].best.predict(frame), path.best.predict(X))
    chunked = fit_path(da.from_array(X[6:], (777, 3)), da.from_array(y[6:], 500), ridge="auto")
    assert_same_path(chunked, fit_path(X[6:], y[6:], ridge="auto"))


def test_categories(rng):
    level = np.sort(rng.integers(6, size=600))[::-1]
    frame = pd.DataFrame({"g": pd.Categorical(level), "x": rng.normal(size=600)})
    frame["y"] = level % 3 + frame.x + rng.normal(size=600)
    options = {"lasso": [100, 10, 1]}
    dummies = fit_path(np.c_[np.eye(6)[level][:, 1:], frame.x], frame.y, **options)
    batches = (frame[first : first + 150] for first in range(0, 600, 150))
    for path in (
        fit_path(frame[["g", "x"]], frame.y, **options),
        fit_path("y ~ g + x", frame, **options),
        fit_path(batches, y="y", **options),
    ):
        assert_same_path(path, dummies)
        assert path.names == fit_formula("y ~ g + x", frame).names
        assert_allclose(
            path.best.predict(frame[:3]),
            dummies.best.predict(np.c_[np.eye(6)[level[:3], 1:], frame.x[:3]]),
        )


def test_rows_without_a_label_are_missing(rng):
    X, y = problem(rng, 40, 3)
    labels = np.where(np.arange(40) < 4, np.nan, np.arange(40) % 3)
    path = fit_path(X, y, folds=labels, missing="drop")
    assert_same_path(path, fit_path(X[4:], y[4:], folds=labels[4:]))
    with pytest.raises(ValueError, match="folds has a missing label in row 0"):
        fit_path(X, y, folds=labels)


@pytest.mark.parametrize("shape", [(30_000, 20), (30, 200)])
def test_automatic_grids_at_any_thread_count(rng, shape):
    X, y = problem(rng, *shape)
    lasso, ridge = fit_path(X, y, lasso="auto"), fit_path(X, y, ridge="auto")
    assert (len(lasso), len(ridge)) == (100, 50)
    assert not lasso.coef[0].any()
    assert lasso.coef[1].any()
    assert np.abs(ridge.coef[0]).max() < 0.1 * np.abs(ridge.coef[-1]).max()
    assert_array_equal(fit_path(X, y, lasso="auto", threads=1).cv_error, lasso.cv_error)
    assert_array_equal(fit_path(X, y, ridge="auto", threads=1).cv_error, ridge.cv_error)


@pytest.mark.filterwarnings("error")
def test_only_an_end_that_could_go_further_warns(rng):
    X, y = problem(rng, 200, 3)
    with pytest.warns(UserWarning, match="smallest lasso"):
        fit_path(X, y, lasso=[500, 300])
    with pytest.warns(UserWarning, match="largest ridge"):
        fit_path(X, np.sin(np.arange(200) ** 2), ridge=[1, 2])
    assert fit_path(X, y, lasso=[500, 0]).best.stderr.shape == (3,)
    assert not fit_path(X, np.ones(200), lasso="auto").best.coef.any()


def test_a_path_is_saved_and_drawn(rng):
    X, y = problem(rng, 200, 14)
    path = pickle.loads(pickle.dumps(fit_path(X, y, lasso=[50, 5, 0])))
    assert not path.coef.flags.writeable
    assert "3 penalties" in repr(path)
    figure = path.plot()
    figure.canvas.draw()
    slopes, errors = figure.axes
    assert_array_equal(errors.lines[0].get_ydata(), path.cv_error[::-1])
    assert (len(slopes.lines), len(errors.collections)) == (15, 1)
    matplotlib.pyplot.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lasso": [1, -1]}, "lasso must be finite"),
        ({"ridge": [np.nan]}, "ridge must be finite"),
        ({"ridge": []}, "ridge has shape"),
        ({"lasso": "best"}, "lasso must be a number"),
        ({"lasso": [True]}, "lasso must be one number"),
        ({"lasso": [1, 2], "ridge": [1, 2, 3]}, "sequences pair up"),
        ({"folds": 1}, "folds must be at least 2"),
        ({"folds": 2.5}, "folds must be an integer"),
        ({"folds": 10**12}, "leave a fold empty"),
        ({"folds": ["a"] * 8}, "only one label"),
        ({"folds": [0, 1]}, "rows"),
        ({"folds": list("aabbccdd"), "weights": [1, 1, 0, 0, 1, 1, 1, 1]}, "left in fold 'b'"),
        ({"weights": [1, 1, 1, np.nan, 1, 1, 1, np.nan]}, r"row 3 \(2 rows"),
        ({"x": ["a"]}, "belong with a source"),
    ],
)
def test_bad_arguments_raise(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_path(*problem(rng, 8, 3), **options)


def test_long_data_keep_their_folds_when_summed_in_parts(rng):
    X, y = problem(rng, 600_001, 3)
    options = {"lasso": [1e4, 0], "folds": 7}
    assert_same_path(fit_path(X, y, precision="extended", **options), fit_path(X, y, **options))


def test_absorbed_effects_are_refused(rng):
    frame = pd.DataFrame(rng.integers(5, size=(30, 3)), columns=["y", "x", "g"])
    with pytest.raises(ValueError, match="no absorbed effects"):
        fit_path("y ~ x | g", frame, lasso="auto")


def test_a_lasso_path_of_many_sparse_columns_forms_no_large_sums(rng):
    # The sums of the folds would take over 100 GB.
    n, p, used = 20_000, 19_000, 20
    columns = np.r_[rng.integers(used, size=n), rng.integers(used, p, size=n)]
    X = sparse.csr_array((np.ones(2 * n), (np.tile(np.arange(n), 2), columns)), (n, p))
    y = columns[:n] + rng.normal(size=n)
    path = fit_path(X, y, lasso=[5000, 500], intercept=False)
    narrow = fit_path(X[:, :used].toarray(), y, lasso=path.lasso, intercept=False)
    assert not path.coef[:, used:].any()
    assert_allclose(path.coef[:, :used], narrow.coef)
    assert_allclose(path.cv_error, narrow.cv_error)


def test_bad_labels_are_called_folds_in_every_kind_of_data(rng):
    data = pd.DataFrame(rng.normal(size=(6, 2)), columns=["a", "y"])
    data["k"] = [0, 1, np.nan, 0, 1, 0]
    parts = dd.from_pandas(data, 2)
    for given, folds in [
        ((data[["a"]], data.y), data.k),
        ((parts[["a"]], parts.y), parts.k),
        (("y ~ a", data), "k"),
        (("y ~ a", parts), "k"),
        (([data], "y"), "k"),
    ]:
        with pytest.raises(ValueError, match="folds has a missing label"):
            fit_path(*given, lasso=1, folds=folds)
        with pytest.raises(ValueError, match=r"folds (has|names) 2 columns"):
            fit_path(*given, lasso=1, folds=[folds, folds], missing="drop")
