"""Bad input raises at once, with its place and a remedy."""

import numpy as np
import pytest
import scipy.sparse
from problems import bits, plain

import fast_ols

pytestmark = pytest.mark.core

ONES = np.ones


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (ONES((5, 2)), ONES(4), "X has 5 rows, but y has 4"),
        (ONES((5, 2)), ONES((1, 5)), "X has 5 rows, but y has 1"),
        (ONES((5, 2, 2)), ONES(5), r"X has shape \(5, 2, 2\)"),
        (ONES((5, 2)), ONES((5, 1, 1)), r"y has shape \(5, 1, 1\)"),
        (3.0, ONES(5), r"X has shape \(\)"),
        (ONES((0, 2)), ONES(0), "X is empty"),
        (ONES((5, 0)), ONES(5), "X is empty"),
        (ONES((5, 2)), ONES((5, 0)), "y is empty"),
        ([], [], "X is empty"),
        ([[1, 2], [3]], [1, 2], "X is ragged"),
        (np.broadcast_to(1.0, (30_000, 30_000)), ONES(30_000), "at most 20,000"),
    ],
)
def test_wrong_shapes(X, y, message):
    with pytest.raises(ValueError, match=message):
        fast_ols.fit(X, y)


@pytest.mark.parametrize(
    ("value", "remedy"),
    [
        (ONES(3) * 1j, "real and imaginary"),
        (["1", "2", "3"], "astype"),
        (np.array([b"1", b"2", b"3"]), "astype"),
        (np.array([1, "2", 3], dtype=object), "found str"),
        (np.arange(3).astype("M8[D]"), "timedelta64"),
        (np.arange(3).astype("m8[s]"), "timedelta64"),
        (np.zeros(3, "f8,f8"), "structured_to_unstructured"),
        (scipy.sparse.csr_array(np.eye(3) * 1j), "toarray"),
        ({1, 2, 3}, "not set"),
    ],
)
@pytest.mark.parametrize("argument", ["X", "y", "weights"])
def test_what_is_not_real_numbers(argument, value, remedy):
    arguments = {"X": np.arange(3.0), "y": np.arange(3.0), argument: value}
    with pytest.raises(TypeError, match=f"^{argument} .*{remedy}"):
        fast_ols.fit(**arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("intercept", "no"), ("ridge", -1), ("ridge", np.nan), ("ridge", np.inf), ("ridge", [1]),
        ("threads", 0), ("threads", 1.5), ("threads", True), ("missing", "skip"),
        ("collinear", None), ("precision", "double"), ("weight_type", "counts"),
    ],
)  # fmt: skip
def test_wrong_options(rng, name, value):
    with pytest.raises((TypeError, ValueError), match=f"^{name} must be"):
        fast_ols.fit(*plain(rng, 10, 2), **{name: value})


# Extended, float64, sampled first, float32 products, a shared triangle, and more columns than rows.
SHAPES = [(10, 2), (3001, 1), (40_001, 5), (700, 90), (400, 330), (6, 500)]


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize(
    ("value", "words"),
    [(np.nan, "a missing value"), (np.inf, "an infinity"), (-np.inf, "an infinity")],
)
def test_nan_and_infinity_are_located(rng, n, p, value, words):
    X, y = plain(rng, n, p)
    data = {"X": X, "y": y, "weights": ONES(n)}
    for argument, array in data.items():
        for row in (0, n // 2, n - 1):
            spoiled = array.copy()
            spoiled.reshape(n, -1)[row, -1] = value
            place = f"row {row}, column {p - 1}" if argument == "X" else f"row {row}"
            with pytest.raises(ValueError, match=rf"^{argument} has {words}.* in {place}\b"):
                fast_ols.fit(**{"X": X, "y": y, argument: spoiled}, precision="mixed")


@pytest.mark.parametrize(("n", "p"), SHAPES)
@pytest.mark.parametrize("hidden_by", ["nothing", "nan", "zero weight"])
def test_infinities_always_raise(rng, n, p, hidden_by):
    X, y = plain(rng, n, p)
    X[3, 0], weights = np.inf, ONES(n)
    if hidden_by == "nan":
        y[3] = np.nan
    weights[3] = hidden_by != "zero weight"
    with pytest.raises(ValueError, match="X has an infinity in row 3"):
        fast_ols.fit(X, y, weights=weights, missing="drop")


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_bad_weights(rng, n, p):
    X, y = plain(rng, n, p)
    for value in (-1, -1e-320):
        with pytest.raises(ValueError, match=f"negative value in row {n - 1}"):
            fast_ols.fit(X, y, weights=np.r_[ONES(n - 1), value], missing="drop")
    with pytest.raises(ValueError, match="every row has zero weight"):
        fast_ols.fit(X, y, weights=np.zeros(n))
    with pytest.raises(ValueError, match="but weights has 1"):
        fast_ols.fit(X, y, weights=[1.0])
    with pytest.raises(ValueError, match="weights has 2 columns"):
        fast_ols.fit(X, y, weights=ONES((n, 2)))


def test_the_message_counts_the_incomplete_rows_and_nothing_lingers(rng):
    X, y = plain(rng, 300_000, 4)
    before, spoiled = bits(fast_ols.fit(X, y)), X.copy()
    spoiled[1000::1000, 2:] = np.nan
    with pytest.raises(ValueError, match=r'row 1000, column 2 \(299 rows .* missing="drop"'):
        fast_ols.fit(spoiled, y)
    assert bits(fast_ols.fit(X, y)) == before


def test_new_rows_are_checked(rng):
    fit = fast_ols.fit(*plain(rng, 20, 3))
    with pytest.raises(ValueError, match="X has 2 columns, but the fit has 3"):
        fit.predict(ONES((4, 2)))
    with pytest.raises(ValueError, match=r"shape \(1, 3\)"):
        fit.predict(ONES(3))
    with pytest.raises(ValueError, match="y has 2 columns, but the fit has 1"):
        fit.residuals(ONES((4, 3)), ONES((4, 2)))
    with pytest.raises(ValueError, match=r"missing value .* row 1, column 2"):
        fit.predict([[1, 2, 3], [1, 2, np.nan]])
    with pytest.raises(ValueError, match="y has an infinity in row 0"):
        fit.residuals(ONES((1, 3)), [np.inf])
