"""fit_groups and fit_batch: every row of the result is the fit of those rows."""

import numpy as np
import pytest
from many import MARKETS, assert_as_fit, assert_blank, assert_exact, market, quietly
from problems import bits, plain, random_problem

from fast_ols import AccuracyWarning, RankWarning, fit, fit_batch, fit_groups, fit_rolling

pytestmark = pytest.mark.core


def test_two_lines():
    fits = fit_groups([1, 1, 2, 2, 3, 3], [3, 0, 5, -1, 7, -2], list("bababa"))
    assert fits.keys.tolist() == ["a", "b"]
    np.testing.assert_allclose(fits.coef, [[-1], [2]])
    np.testing.assert_allclose(fits.intercept, [1, 1])
    np.testing.assert_allclose(fits.predict([10, 10, 10], ["b", "?", "a"]), [21, np.nan, -9])


@pytest.mark.parametrize("seed", range(12))
def test_any_options_give_each_groups_own_fit(seed, kernel):
    rng = np.random.default_rng(seed)
    p, k = rng.choice([1, 2, 5, 9]), rng.choice([1, 3])
    sizes = rng.choice([1, p, p + 1, p + 2, 30, 70, 600, 3100], 14)
    labels = np.repeat(rng.permutation(14) * 7 - 20, sizes)
    labels = rng.permutation(labels) if seed % 2 else labels
    X = rng.standard_normal((len(labels), p)).astype(rng.choice(["f8", "f4"]), order="CF"[seed % 2])
    Y = X @ rng.standard_normal((p, k)) + rng.standard_normal((len(X), k))
    X[labels == labels[0], -1] = 2
    X[labels == labels[-1], -1] = X[labels == labels[-1], 0]
    X[rng.integers(len(X), size=20), 0] = Y[rng.integers(len(X), size=20), 0] = np.nan
    w = rng.integers(0, 4, len(X)) if seed % 3 else None
    options = {
        "intercept": seed % 4 > 0,
        "weight_type": "frequency" if seed % 3 == 2 else "analytic",
        "ridge": 0.5 * (seed % 5 == 4),
        "collinear": rng.choice(["min_norm", "drop"]),
        "precision": rng.choice(["auto", "auto", "extended"]),
        "missing": "drop",
    }
    fits = quietly(fit_groups, X, Y, labels, weights=w, **options)
    assert fits.keys.tolist() == sorted(set(labels))
    counts = np.isfinite(X[:, 0] + Y[:, 0]) * (1 if w is None else w if seed % 3 == 2 else w > 0)
    for i, key in enumerate(fits.keys):
        rows = labels == key
        if counts[rows].sum() < p + options["intercept"]:
            assert_blank(fits, i, counts[rows].sum())
        else:
            weights = None if w is None else w[rows]
            assert_as_fit(fits, i, X[rows], Y[rows], weights=weights, **options)


@pytest.mark.parametrize("kind", MARKETS)
def test_market_data_keeps_the_promise(rng, kind, kernel):
    X, y = market(rng, kind, 400, 3)
    labels = np.repeat(np.arange(8), [5, 6, 9, 20, 40, 64, 100, 156])
    fits = quietly(fit_groups, X, y, labels)
    for i in range(8):
        assert_exact(fits, i, X[labels == i], y[labels == i])


@pytest.mark.parametrize("seed", range(40))
def test_the_promise_holds_on_both_sides_of_each_switch(seed):
    rng = np.random.default_rng(seed)
    p, intercept = int(rng.integers(1, 7)), seed % 3 > 0
    drawn = (random_problem(rng, p, 10 ** rng.uniform(0, rng.choice([4, 10])), 1) for _ in range(9))
    problems = [one for one in drawn if intercept or not one.intercept]
    if not problems:
        problems = [random_problem(np.random.default_rng(1), p, 1, 1)]
    weights = [np.ones(len(one.y)) if one.weights is None else one.weights for one in problems]
    X, y = (np.concatenate([getattr(one, name) for one in problems]) for name in "Xy")
    labels = np.repeat(range(len(problems)), list(map(len, weights)))
    fits = quietly(fit_groups, X, y, labels, weights=np.concatenate(weights), intercept=intercept)
    for i, one in enumerate(problems):
        assert_exact(fits, i, one.X, one.y, weights=weights[i], intercept=intercept)


@pytest.mark.parametrize("rows", [10, 300, 2000])
def test_r2_is_centred_when_dummies_hold_the_constant(rng, rows, kernel):
    X = np.column_stack([np.eye(3)[np.arange(4 * rows) % 3], rng.standard_normal(4 * rows)])
    y = 100 + rng.standard_normal(4 * rows)
    fits = fit_batch(X.reshape(4, rows, 4), y.reshape(4, rows), intercept=False)
    for i, part in enumerate(np.split(np.arange(4 * rows), 4)):
        assert_as_fit(fits, i, X[part], y[part], intercept=False)


def test_an_outlier_in_a_groups_first_row(rng):
    X, y = plain(rng, 300, 2)
    X[0, 0], y[100] = 1e10, -1e12
    weights = np.r_[np.ones(200), 1e-20, np.ones(99)]
    X[200] = 1e9
    fits = fit_groups(X, y, np.arange(300) // 100, weights=weights)
    for i in range(3):
        rows = slice(100 * i, 100 * i + 100)
        assert_exact(fits, i, X[rows], y[rows], weights=weights[rows])


@pytest.mark.parametrize("p", range(1, 7))
def test_short_groups_of_every_length(rng, p, kernel):
    labels = np.repeat(np.arange(80), [*range(1, 78), 511, 512, 300])
    X, y = plain(rng, len(labels), p)
    w = rng.integers(0, 9, len(y))
    X[::23] = np.nan
    fits = quietly(fit_groups, X + 100, y, labels, weights=w, missing="drop")
    for i in (0, *range(15, 80, 4), 77, 78):
        rows = labels == i
        if fits.n_obs[i] > p:
            assert_as_fit(fits, i, X[rows] + 100, y[rows], weights=w[rows], missing="drop")


@pytest.mark.parametrize(("p", "k"), [(30, 1), (129, 1), (2, 97)])
def test_wide_groups(rng, p, k):
    X, Y = rng.standard_normal((3, 200, p)), rng.standard_normal((3, 200, k))
    fits = fit_batch(X, Y)
    for i in range(3):
        assert_as_fit(fits, i, X[i], Y[i])


def test_the_bits_do_not_depend_on_the_threads(rng):
    X, y = plain(rng, 300_000, 3)
    labels = np.where(rng.random(len(y)) < 0.7, 0, rng.integers(1, 9000, len(y)))
    X[labels % 7 == 3, 2] = X[labels % 7 == 3, 1]
    one, two, seven = (quietly(fit_groups, X, y, labels, threads=count) for count in (1, 2, 7))
    assert bits(one) == bits(two) == bits(seven)
    assert_as_fit(one, 0, X[labels == 0], y[labels == 0])


@pytest.mark.parametrize(("p", "k"), [(1, 1), (3, 1), (4, 3), (14, 1), (15, 1)])
@pytest.mark.parametrize("count", [3, 300])
def test_shuffled_groups_equal_sorted_ones(rng, p, k, count, kernel):
    X, Y = 1e6 + rng.standard_normal((40_000, p)), rng.standard_normal((40_000, k))
    labels, w = rng.integers(count, size=len(X)), rng.integers(3, size=len(X))
    X[:50, 0] = np.nan
    one, seven = (fit_groups(X, Y, labels, weights=w, missing="drop", threads=t) for t in (1, 7))
    assert bits(one) == bits(seven)
    order = np.argsort(labels)
    expected = fit_groups(X[order], Y[order], labels[order], weights=w[order], missing="drop")
    for name in ("coef", "stderr", "r2", "n_obs"):
        np.testing.assert_allclose(getattr(one, name), getattr(expected, name), 1e-10, 1e-13)


@pytest.mark.parametrize("kind", MARKETS)
def test_shuffled_market_data_keeps_the_promise(rng, kind):
    X, y = market(rng, kind, 30_000, 3)
    X[:, 1] = np.where(np.arange(len(y)) % 11, X[0, 1], X[1, 1])  # whose roundings all agree
    labels = rng.integers(4, size=len(y))
    fits = quietly(fit_groups, X, y, labels)
    assert_exact(fits, 2, X[labels == 2], y[labels == 2])


def test_one_warning_counts_the_odd_groups(rng):
    X, y = plain(rng, 43, 2)
    labels = np.repeat(list("abcdef"), [10, 2, 10, 1, 10, 10])
    X[labels == "c", 1] = 0
    with pytest.warns(RankWarning, match=r"2 of 6 fits have fewer.*'b'.*1 of 6.*'c'") as caught:
        fits = fit_groups(X, y, labels)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert fits.rank.tolist() == [3, 0, 2, 0, 3, 3]
    with pytest.raises(ValueError, match="dependent or constant"):
        fit_groups(X, y, labels, collinear="raise")


def test_nearly_dependent_groups_warn_of_their_digits(rng):
    X, y = plain(rng, 60, 2)
    X[30:, 1] = X[30:, 0] + 1e-11 * X[30:, 1]
    with pytest.warns(AccuracyWarning, match=r"1 of 2 fits has .*group 1.*Trust about 3 digits"):
        fit_groups(X, y, np.arange(60) // 30)


def test_residuals_keep_their_digits_on_timestamps(rng):
    X, y = market(rng, "timestamps", 200, 2)
    labels = np.arange(200) % 3
    residuals = fit_groups(X, y, labels).residuals(X, y, labels)
    for rows in (labels == key for key in range(3)):
        expected = fit(X[rows], y[rows]).residuals(X[rows], y[rows])
        np.testing.assert_allclose(residuals[rows], expected, atol=1e-12)


@pytest.mark.parametrize(
    "view",
    [np.asarray, np.asfortranarray, lambda a: a[::-1, 1:], lambda a: a.astype(">f4")[:, ::2]],
)
def test_a_batch_in_any_layout(rng, view):
    shapes = (70, 24, 3), (70, 24), (70, 24)
    X, y, w = (view(rng.uniform(1, 2, shape)) for shape in shapes)
    fits = fit_batch(X, y, weights=w)
    assert fits.keys is None
    for i in (0, 1, 63, 64, 69):
        assert_as_fit(fits, i, X[i], y[i], weights=w[i])
    expected = np.einsum("bnp,bp->bn", X, fits.coef) + fits.intercept[:, None]
    np.testing.assert_allclose(fits.predict(X), expected)
    np.testing.assert_allclose(fits.residuals(X, y), y - expected, atol=1e-13)


def test_a_masked_batch_is_ragged(rng):
    X, y = rng.standard_normal((2, 9, 2)), np.ma.masked_array(rng.standard_normal((2, 9)))
    y[1, 5:] = np.ma.masked
    assert_as_fit(fit_batch(X, y, missing="drop"), 1, X[1, :5], y.data[1, :5])
    with pytest.raises(ValueError, match=r"y has a missing value .* problem 1, row 5"):
        fit_batch(X, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: fit_groups(X, y, [0] * 19), "groups has 19"),
        (lambda X, y: fit_groups(X, y, [0] * 19 + [None]), "missing label in row 19"),
        (lambda X, y: fit_groups(X, y, [0] * 10 + ["a"] * 10), "cannot be sorted"),
        (lambda X, y: fit_groups(X, y, "firm"), "not its name"),
        (lambda X, y: fit_groups(X, y, [0] * 20, weights=0 * y), "No rows are left"),
        (lambda X, y: fit_groups(X, y, [0] * 20, weights=-abs(y)), "negative value in row 0"),
        (lambda X, y: fit_groups(X, np.r_[y[:19], np.inf], [0] * 19 + [1]), "infinity in row 19"),
        (lambda X, y: fit_groups(X, np.r_[y[:19], np.nan], [0, 1] * 10), "missing value .* row 19"),
        (lambda X, y: fit_groups(X, y, [0, 1] * 10, weights=[1] * 19 + [-1]), "negative"),
        (lambda X, y: fit_batch(X, y), r"\(batch, n, p\)"),
        (lambda X, y: fit_batch(X.reshape(2, 10, 2), y), r"y has shape \(20,\)"),
        (lambda X, y: fit_batch(X.reshape(2, 10, 2), None), "y must be an array"),
        (lambda X, y: fit_batch(np.empty((0, 5, 2)), np.empty((0, 5))), "empty"),
    ],
)
def test_bad_input(rng, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*plain(rng, 20, 2))


@pytest.mark.parametrize("options", [{"lasso": 9}, {"positive": True}, {"lasso": 4, "ridge": 2}])
def test_a_lasso_or_a_constraint_in_each_fit(rng, options):
    X = rng.standard_normal((900, 4))
    y = X @ [1, -1, 0.05, 0] + rng.standard_normal(900)
    groups = fit_groups(X, y, np.arange(900) % 30, **options)
    assert (groups.coef == 0).any()
    cases = [
        (groups, 7, slice(7, None, 30), None),
        (fit_batch(X.reshape(30, 30, 4), y.reshape(30, 30), **options), 1, slice(30, 60), None),
        (fit_rolling(X[:99], y[:99], 30, **options), 98, slice(69, 99), None),
        (fit_rolling(X, y, None, **options), 899, slice(None), None),
        (fit_rolling(X[:99], y[:99], 50, halflife=20, **options), 98, slice(49, 99), 20),
    ]
    for fits, i, rows, halflife in cases:
        weights = halflife and 0.5 ** (np.arange(50)[::-1] / halflife)
        one = fit(X[rows], y[rows], weights=weights, **options)
        for name in ("coef", "intercept", "rss", "rank"):
            np.testing.assert_allclose(getattr(fits, name)[i], getattr(one, name), 1e-9)
    with pytest.raises(ValueError, match="no standard errors"):
        groups.conf_int()
