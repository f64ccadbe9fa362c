"""The reference that judges every other test, against the plainest way to compute it."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from exact import assert_promise, exact_fit, exact_least_norm, gram

import fast_ols


@pytest.mark.parametrize("rows", [1, 50, 2**14 + 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_gram_is_exact(rng, rows, weighted):
    decades = 300 if rows < 100 else 0
    a = rng.uniform(0.9, 1, rows) * 10.0 ** rng.uniform(-decades, decades, rows)
    b = rng.uniform(-1, -0.9, rows)
    w = rng.uniform(0.9, 1, rows) if weighted else np.ones(rows)
    products = gram([a, b, 0 * a], w if weighted else None)
    terms = zip(a, b, w, strict=True)
    assert products[0, 1] == sum(Fraction(x) * Fraction(y) * Fraction(z) for x, y, z in terms)
    assert products[0, 2] == 0


@pytest.mark.parametrize("p", [3, 20])
def test_references_agree_with_lstsq(rng, p):
    X, y = rng.standard_normal((60, p)), rng.standard_normal(60)
    exact = exact_fit(X, y, intercept=False)
    np.testing.assert_allclose(exact.coef, np.linalg.lstsq(X, y)[0], atol=1e-13)
    assert exact.condition == pytest.approx(np.linalg.cond(X / np.linalg.norm(X, axis=0)))
    coef, _ = exact_least_norm(X.T, y[:p], intercept=False)
    np.testing.assert_allclose(coef, np.linalg.lstsq(X.T, y[:p])[0], atol=1e-13)


@pytest.mark.parametrize("spoiled", ["coef", "intercept", "sigma", "stderr"])
def test_the_promise_notices_a_small_error(rng, spoiled):
    X = rng.standard_normal((60, 3))
    y = X.sum(axis=1) + 1 + rng.standard_normal(60)
    fit = fast_ols.fit(X, y)
    names = ["coef", "intercept", "sigma", "stderr", "df_resid"]
    fields = {name: getattr(fit, name) for name in names}
    assert_promise(SimpleNamespace(**fields), exact_fit(X, y))
    fields[spoiled] = fields[spoiled] * (1 + (1e-9 if spoiled in names[:2] else 1e-7))
    with pytest.raises(AssertionError):
        assert_promise(SimpleNamespace(**fields), exact_fit(X, y))
