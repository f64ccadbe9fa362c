"""Every kernel against plain numpy, over dtypes, layouts and sizes around each tile and block.

The data are small integers, so numpy's own cross-products are exact.
"""

import numpy as np
import pytest
from exact import assert_promise, exact_fit
from problems import bits, one_target

import fast_ols

pytestmark = pytest.mark.core


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)})


def integers(rng, n, p, targets=1, *, top=9):
    X = rng.integers(0, top + 1, (n, p)).astype(float)
    X[: p + 1] = top * np.eye(p + 1, p)
    return X, rng.integers(0, 10, (n, targets)) + X[:, -1:]


def assert_matches_numpy(fit, X, Y, weights=None, rtol=1e-9):
    A = np.c_[np.ones(len(X)), X]
    weighted = A.T * (1 if weights is None else weights)
    expected = np.linalg.solve(weighted @ A, weighted @ Y)
    np.testing.assert_allclose(np.vstack([fit.intercept, fit.coef]), expected, rtol=rtol, atol=1e-8)
    np.testing.assert_allclose(fit.rss, weighted[0] @ (Y - A @ expected) ** 2, rtol=1e-8)
    assert fit.n_obs == np.count_nonzero(weighted[0])


def check_every_path(rng, n, p, targets=1, precisions=("auto", "extended")):
    X, Y = integers(rng, n, p, targets)
    weights = rng.integers(1, 4, n).astype(float)
    for order in "CF":
        X, Y = np.asarray(X, order=order), np.asarray(Y, order=order)
        for precision in precisions:
            for w in (None, weights):
                fit = fast_ols.fit(X, Y, weights=w, precision=precision)
                assert_matches_numpy(fit, X, Y, w)
        expected = X @ fit.coef + fit.intercept
        np.testing.assert_allclose(fit.predict(X), expected, rtol=0, atol=1e-10)
        np.testing.assert_allclose(fit.residuals(X, Y), Y - expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("p", [1, 2, 3, 4, 10, 11])
def test_row_counts(rng, kernel, p):
    edges = around(16, 24, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096, 8192)
    for n in [*range(p + 2, 15), *range(2050, 2064), *edges, 16_385]:
        check_every_path(rng, n, p)


def test_every_narrow_width(rng, kernel):
    for p in range(1, 51):
        check_every_path(rng, 1100 + p, p)


@pytest.mark.parametrize("p", around(64, 80, 96, 120, 128))
def test_wider_tables(rng, kernel, p):
    check_every_path(rng, 515 + p, p, precisions=("auto", "extended", "mixed"))


@pytest.mark.parametrize(
    ("n", "p", "precision"),
    [
        (1023, 239, "auto"), (1024, 240, "mixed"), (1025, 256, "auto"), (700, 319, "extended"),
        (1281, 320, "mixed"), (1025, 321, "auto"), (1025, 322, "extended"), (2049, 359, "mixed"),
        (1024, 360, "auto"), (1023, 385, "auto"),
        pytest.param(16_500, 330, "mixed", marks=pytest.mark.slow),
        pytest.param(33_001, 321, "auto", marks=pytest.mark.slow),
        pytest.param(2100, 513, "auto", marks=pytest.mark.slow),
    ],
)  # fmt: skip
def test_widths_where_threads_share_one_triangle(rng, kernel, n, p, precision):
    X, Y = integers(rng, n, p, 1 + p % 3)
    X = np.asarray(X, order="CF"[p % 2])
    one, two, seven = (fast_ols.fit(X, Y, precision=precision, threads=t) for t in (1, 2, 7))
    assert_matches_numpy(one, X, Y)
    assert bits(one) == bits(two) == bits(seven)


@pytest.mark.parametrize("p", [1, 3, 14])
def test_target_counts(rng, kernel, p):
    for targets in [*range(2, 18), *around(24, 96, 120), 193]:
        check_every_path(rng, 530, p, targets)


@pytest.mark.parametrize(("n", "p", "targets"), [(63, 1, 256), (1100, 7, 289), (130, 40, 4200)])
def test_targets_along_the_lanes(rng, kernel, n, p, targets):
    X, Y, w = rng.standard_normal((n, p)), 1e6 + rng.standard_normal((n, targets)), rng.random(n)
    for held, weights in ((Y, None), (np.asfortranarray(Y), w), (Y.astype("i4")[::-1], w)):
        fit = fast_ols.fit(X, held, weights=weights)
        for t in (0, 31, 32, targets - 1):
            assert_promise(one_target(fit, t), exact_fit(X, held[:, t], weights=weights))
    Y = np.ma.masked_array(Y)
    Y[n - 1, 200] = np.ma.masked
    with pytest.raises(ValueError, match=f"row {n - 1}, column 200"):
        fast_ols.fit(X, Y)


def test_many_targets_of_a_wide_table(rng, kernel):
    X, Y = integers(rng, 1030, 325, 125)
    assert_matches_numpy(fast_ols.fit(X, Y), X, Y)


def unaligned(array):
    record = np.zeros(len(array), [("flag", "u1"), ("values", array.dtype, array.shape[1:])])
    record["values"] = array
    return record["values"]


def spaced(array):
    """Every other row and column of a table whose other cells would ruin a fit."""
    index = (slice(None, None, 2),) * array.ndim
    larger = np.full([2 * side for side in array.shape], 99, array.dtype)
    larger[index] = array
    return larger[index]


def inside(array, order):
    larger = np.asarray(np.pad(array, 1, constant_values=99), order=order)
    return larger[(slice(1, -1),) * array.ndim]


INTEGERS = ["i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1"]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "inside C": lambda array: inside(array, "C"),
    "inside F": lambda array: inside(array, "F"),
    "spaced": spaced,
    "reversed rows": lambda array: array[::-1].copy()[::-1],
    "reversed F": lambda array: np.flip(np.flip(array).copy(order="F")),
    "unaligned": unaligned,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "masked nowhere": np.ma.array,
}


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "g", "?", *INTEGERS])
def test_dtypes_and_layouts(rng, kernel, dtype):
    for n, p in [(21, 2), (1101, 1), (1102, 3), (531, 9), (301, 21)]:
        X, Y = integers(rng, n, p, top=1 if dtype == "?" else 9)
        if np.dtype(dtype).kind in "if":
            X -= 4
        weights = rng.integers(1, 4, n)
        X, Y, weights = (array.astype(dtype).astype(float) for array in (X, Y % 7, weights))
        for name, arrange in LAYOUTS.items():
            print(n, p, name)  # shown on failure
            x, y, w = (arrange(array.astype(dtype)) for array in (X, Y, weights))
            assert_matches_numpy(fast_ols.fit(x, y), X, Y)
            fit = fast_ols.fit(x, y, weights=w)
            assert_matches_numpy(fit, X, Y, weights)
            np.testing.assert_allclose(fit.residuals(x, y), fit.residuals(X, Y), atol=1e-12)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("order", "CF")
def test_integers_over_their_whole_range(rng, kernel, dtype, order):
    limits = np.iinfo(dtype)
    X = rng.integers(limits.min, limits.max, (700, 9), dtype, endpoint=True).copy(order)
    X[0], X[1] = limits.min, limits.max
    y = rng.standard_normal(700)
    expected = fast_ols.fit(X.astype(float), y).coef
    np.testing.assert_allclose(fast_ols.fit(X, y).coef, expected, rtol=1e-10)


def test_every_finite_float16(kernel):
    values = np.arange(2**16, dtype="u2").view("f2")
    values = values[np.isfinite(values)]
    identity = fast_ols.fit([-1, 0, 1], [-1, 0, 1])
    np.testing.assert_array_equal(identity.predict(values), values)


def test_booleans_whose_bytes_are_not_one(rng, kernel):
    X, y = rng.integers(0, 3, (900, 5), "u1"), rng.standard_normal(900)
    assert bits(fast_ols.fit(X.view(bool), y)) == bits(fast_ols.fit(X != 0, y))


def test_broadcast_arrays(rng, kernel):
    X, Y = integers(rng, 900, 3)
    fit = fast_ols.fit(X, np.broadcast_to(Y, (900, 4)), weights=np.broadcast_to(2.0, 900))
    assert_matches_numpy(fit, X, np.tile(Y, 4), np.full(900, 2))
    with pytest.warns(fast_ols.RankWarning):
        fit = fast_ols.fit(np.broadcast_to(X[:, :1], (900, 2)), Y)
    np.testing.assert_allclose(fit.coef[0], fast_ols.fit(X[:, 0], Y).coef[0] / 2, rtol=1e-10)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_a_read_only_file_that_ends_with_a_page(rng, kernel, tmp_path, dtype, order):
    """A write would fault, and so may a vector load that runs past the last row."""
    for p in (1, 2, 3, 5, 8, 11):
        X, Y = integers(rng, 1501, p)
        cells = X.astype(dtype).tobytes(order)
        padding = -len(cells) % 2**16
        (tmp_path / str(p)).write_bytes(bytes(padding) + cells)
        mapped = np.memmap(tmp_path / str(p), dtype, "r", padding, X.shape, order)
        assert_matches_numpy(fast_ols.fit(mapped, Y), X, Y)
