"""The rounding of sums, measured on the worst cases against what the error model assumes."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exact import gram

from fast_ols import _core

pytestmark = pytest.mark.core

P = 131
# Few enough columns to be summed as dot products, and not from strips.
NARROW = 127
# Long enough to fill every level of the sums: runs, slabs and chunks.
ROWS = 4 * 6144


@pytest.fixture(params=[False, True], ids=["plain", "paired"])
def pairing(request):
    """Runs a test with and without paired rows, whichever suits this CPU."""
    before = _core.has_separate_adders()
    _core.assume_separate_adders(request.param)
    yield
    _core.assume_separate_adders(before)


def equal_rows(rng):
    """Every addition of a sum rounds the same way."""
    return rng.uniform(1, 2, (1, P + 1)) * rng.choice([-1, 1], P + 1)


def two_rows(rng):
    return rng.uniform(1, 2, (2, P + 1))


def dummies(rng):
    return (rng.integers(P + 1, size=(192, 1)) == np.arange(P + 1)) - rng.uniform(0, 0.02, P + 1)


def a_huge_row_in_each_panel(rng):
    """The other rows' products are about a roundoff of its own, in either width."""
    rows = np.tile(rng.uniform(1, 2, P + 1), (192, 1))
    rows[::96] *= 2.0 ** rng.choice([11, 12, 13, 25, 26, 27], P + 1)
    return rows


def one_huge_row_in_all(rng):
    """The first. Each level of the sums then rounds the same way at every addition."""
    rows = np.tile(rng.uniform(1, 2, P + 1), (6144, 1))
    rows[0] *= 2.0 ** rng.choice([*range(8, 15), *range(22, 31)], P + 1)
    return rows


def scales_that_change(rng):
    """Each column is large in other panels than its neighbours."""
    scales = 10 ** rng.uniform(-6, 6, (4, P + 1))
    return np.repeat(scales, 48, axis=0) * rng.uniform(1, 2, (192, P + 1))


def rows_that_follow_the_signs(rng):
    """They undo the signs that keep the products of paired rows from adding up."""
    rows = np.tile(rng.uniform(1, 2, P + 1), (96, 1))
    rows[1::3] *= [[(-1) ** (i & i >> 1).bit_count()] for i in range(32)]
    return rows


CASES = [
    equal_rows, two_rows, dummies, a_huge_row_in_each_panel, one_huge_row_in_all,
    scales_that_change, rows_that_follow_the_signs,
]  # fmt: skip


@cache
def worst_case(case, weighted):
    """The rows, their weights, and the exact sums of [1, X, y] as two float64 parts."""
    rng = np.random.default_rng(14)
    rows = case(rng)
    weights = rng.uniform(0.5, 2, len(rows)) if weighted else None
    repeats = ROWS // len(rows) // (8 if weighted else 1)
    exact = gram([np.ones(len(rows)), *rows.T], weights) * repeats
    high = exact.astype(float)
    low = (exact - np.frompyfunc(Fraction, 1, 1)(high)).astype(float)
    return rows, weights, repeats, high, low


def share_of_assumed_noise(case, precision, weighted=False, p=P):
    rows, weights, repeats, high, low = worst_case(case, weighted)
    table = np.tile(rows, (repeats, 1))
    weights = np.tile(weights, repeats) if weighted else None
    sums = _core.cross_products(table[:, :p], table[:, p], weights, precision, 1)
    high, low = high[: p + 2, : p + 2], low[: p + 2, : p + 2]
    norms = np.sqrt(np.diag(high))
    errors = np.triu((sums[..., 0] - high) + (sums[..., 1] - low)) / np.outer(norms, norms)
    return np.abs(errors).max() / _core.assumed_noise(precision, p)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_rounded_sums(kernel, pairing, case, precision):
    assert 0 < share_of_assumed_noise(case, getattr(_core.Precision, precision)) <= 1


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("p", [NARROW, P])
def test_extended_sums(kernel, case, p):
    assert share_of_assumed_noise(case, _core.Precision.extended, p=p) <= 1


@pytest.mark.parametrize("p", [NARROW, P])
def test_extended_sums_carry_what_weighting_rounds(kernel, p):
    assert share_of_assumed_noise(dummies, _core.Precision.extended, weighted=True, p=p) <= 1


@pytest.mark.parametrize(
    ("n", "p", "targets"),
    [(1, 128, 1), (95, 142, 1), (97, 143, 2), (700, 144, 30), (1700, 190, 3), (6200, 129, 96)],
)
def test_every_edge_of_the_strips(rng, kernel, pairing, n, p, targets):
    """Small integers add up exactly in every precision, so any slip shows."""
    table = rng.integers(-3, 4, (n, p + targets)).astype(float)
    table[:, 5] = 0
    whole = np.c_[np.ones(n), table]
    products = whole.T @ whole
    expected = np.vstack([np.triu(products)[: p + 1], np.diag(products)])
    expected[-1, : p + 1] = 0
    for precision, order, threads in [
        ("float32", "C", 1),
        ("float64", "F", 2),
        ("extended", "C", 7),
    ]:
        held = np.asarray(table, order=order)
        sums = _core.cross_products(
            held[:, :p], held[:, p:], None, getattr(_core.Precision, precision), threads
        )
        np.testing.assert_array_equal(sums.sum(axis=-1), expected)


@pytest.mark.parametrize("precision", ["float32", "float64", "extended"])
def test_the_bits_are_the_same_however_threads_share_the_strips(rng, pairing, precision):
    X, y, weights = rng.standard_normal((5300, 170)), rng.standard_normal(5300), rng.random(5300)
    one, *others = (
        _core.cross_products(X, y, weights, getattr(_core.Precision, precision), threads).tobytes()
        for threads in (1, 2, 3, 9)
    )
    assert others == [one] * 3
