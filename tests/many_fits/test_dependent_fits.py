"""A dependence in every fit: the lanes give what the solver of `fit` gives."""

import numpy as np
import pytest
from many import assert_as_fit, quietly
from problems import bits

from fast_ols import RankWarning, fit, fit_groups, fit_rolling

pytestmark = pytest.mark.core

# Enough for the search for relations.
N = 12_000


def dependent(rng, kind):
    a, b, c = rng.standard_normal((3, N))
    dummies = np.eye(4)[rng.integers(4, size=N)]
    rare = np.eye(5)[rng.choice(5, N, p=[0.01, 0.6, 0.36, 0.02, 0.01])]
    if kind == "broken":
        return np.c_[a, b, a + b + c * (np.arange(N) % 5000 == 4000)]
    if kind == "quiet":
        # One misfit is rounding beside loud rows, and a real difference beside quiet ones.
        loudness = np.where(np.arange(N) // 100 % 40 == 39, 1e-9, 1)
        return np.c_[a * loudness, b * loudness, (a + b) * loudness + 1e-15 * c]
    return {
        "twins": np.c_[a, b, a],
        "dummies": np.c_[a, dummies],
        "rare dummies": np.c_[rare, a],
        "two factors": np.c_[dummies, a, rare],
        "sums": np.c_[a, b, a + b, c, 0.3 * a - 7 * b + 2],
        "offset": np.c_[a + 1e3, b - 500, (a + 1e3) + (b - 500)],
        "units": np.c_[a, 1e-7 * b, a + 1e-7 * b, 1e9 * a],
        "float32": np.c_[a, b, a + b].astype(np.float32),
        "interactions": np.c_[a, dummies * a[:, None]],
    }[kind]


KINDS = [
    "twins", "dummies", "rare dummies", "two factors", "sums", "offset", "units", "float32",
    "interactions", "broken",
]  # fmt: skip
OPTIONS = [{}, {"intercept": False}, {"collinear": "drop"}]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("kind", KINDS)
def test_windows_and_groups_are_as_fit(rng, kind, options):
    X, Y, w = dependent(rng, kind), rng.standard_normal((N, 2)), rng.uniform(0.5, 2, N)
    Y += X[:, :1] / X[:, 0].std()
    windows = quietly(fit_rolling, X, Y, 60, weights=w, **options)
    groups = quietly(fit_groups, X, Y[:, 0], np.arange(N) % 200, **options)
    for i in [*rng.integers(60, N, 10), 4000, 4059, 4060]:
        rows = slice(i - 59, i + 1)
        assert_as_fit(windows, i, X[rows], Y[rows], weights=w[rows], **options)
        assert_as_fit(groups, i % 200, X[i % 200 :: 200], Y[i % 200 :: 200, 0], **options)


def test_a_quiet_stretch_breaks_a_dependence(rng, kernel):
    X, y = dependent(rng, "quiet"), rng.standard_normal(N)
    fits = quietly(fit_rolling, X, y, 50)
    assert (fits.rank[3949:4000] == 4).all()
    assert (fits.rank[4000:7900] == 3).all()
    assert_as_fit(fits, 3980, X[3931:3981], y[3931:3981])


def test_the_bits_do_not_depend_on_the_threads(rng, kernel):
    X, y = np.tile(dependent(rng, "rare dummies"), (6, 1)), rng.standard_normal(6 * N)
    for call, third in ((fit_rolling, 100), (fit_groups, rng.integers(700, size=6 * N))):
        one, five = (quietly(call, X, y, third, threads=count) for count in (1, 5))
        assert bits(one) == bits(five)


def test_r2_is_centred_when_dummies_hold_the_constant(rng, kernel):
    X, y = dependent(rng, "dummies")[:500], 50 + rng.standard_normal(500)
    fits = fit_rolling(X, y, 80, intercept=False)
    np.testing.assert_allclose(fits.r2[-1], fit(X[-80:, :-1], y[-80:]).r2, 1e-8)


def test_least_norm_is_claimed_where_it_holds(rng):
    X, y = dependent(rng, "twins")[:90], rng.standard_normal(90)
    with pytest.warns(RankWarning, match="slopes of least norm"):
        fits = fit_groups(X, y, np.arange(90) % 3)
    np.testing.assert_allclose(fits.coef[:, 0], fits.coef[:, 2])


@pytest.mark.parametrize("seed", range(20))
def test_a_dependence_across_extreme_units_keeps_the_fitted_values(seed):
    rng = np.random.default_rng(seed)
    base, y = rng.standard_normal((40, 3)), rng.standard_normal(40)
    units = 10.0 ** (rng.choice([-170, 0, 170], 5) + rng.integers(-9, 9, 5))
    X = np.c_[base, base @ [1, 2, 0], base[:, 2]] * units
    expected = fit(base, y).predict(base)
    assert quietly(fit_groups, X, y, [0] * 40).predict(X, [0] * 40) == pytest.approx(
        expected, abs=1e-12
    )
    windows = quietly(fit_rolling, X, y, None)
    assert X @ windows.coef[-1] + windows.intercept[-1] == pytest.approx(expected, abs=1e-12)
