"""What _formulas/formulaic_internals.py assumes of formulaic. A new release may break it."""

import re
from pathlib import Path

import formulaic
import numpy as np
import pytest
from formulaic.transforms import TRANSFORMS
from numpy.testing import assert_allclose

from fast_ols._formulas import formulaic_internals as fence
from fast_ols._formulas.formulaic_internals import BUILT_IN, Transform
from fast_ols._formulas.names import respaced

X = np.array([1.0, 4, 2, 8, 5, 7, 3])


def test_no_other_module_imports_it():
    package = Path(fence.__file__).parents[1]
    pattern = re.compile(r"^\s*(from|import) formulaic\b|__formulaic_", re.MULTILINE)
    found = [path for path in package.rglob("*.py") if pattern.search(path.read_text("utf-8"))]
    assert found == [Path(fence.__file__)]


def test_terms_come_by_degree_and_the_intercept_is_one_of_them():
    assert fence.expand("a:b + c") == ([("c",), ("a", "b")], True)
    assert fence.expand("0 + a") == fence.expand("a - 1") == ([("a",)], False)


def test_an_error_gives_its_reason_first():
    with pytest.raises(ValueError, match=r"^Missing operator between `a` and `b`\.$"):
        fence.expand("a b")


@pytest.mark.parametrize("code", ['C(g,Treatment("b"))', "np.log(`a b`+`z`)", "I(x**2/(1+z))"])
def test_code_is_spelled_as_it_spells_it(code):
    assert respaced(code) == str(formulaic.Formula(code)[1].factors[0].expr)


def test_which_transforms_learn():
    found = {name for name, function in TRANSFORMS.items() if fence.is_stateful(function)}
    assert found == {"Q", "bs", "cc", "center", "cr", "cs", "poly", "scale", "standardize"}


@pytest.mark.parametrize(
    ("name", "options", "keys"),
    [
        ("center", {}, {"ddof", "center", "scale"}),
        ("poly", {"degree": 2}, {"alpha", "norms2"}),
        ("bs", {"df": 4}, {"lower_bound", "upper_bound", "knots"}),
        ("cr", {"df": 3}, {"lower_bound", "upper_bound", "knots", "constraints", "cyclic"}),
    ],
)
def test_a_state_is_filled_once_and_then_followed(name, options, keys):
    transform, state = Transform(BUILT_IN[name], (), options), {}

    def matrix(values):
        result, _ = fence.unwrap(transform(values, state))
        return np.column_stack([*result.values()]) if isinstance(result, dict) else result

    whole = matrix(X)
    assert state.keys() == keys
    assert_allclose(matrix(X[1:3]), whole[1:3])
    assert fence.bounds(state) == ((1, 8) if "knots" in keys else None)


def test_a_spline_refuses_values_beyond_its_bounds_with_a_value_error():
    for name, options in (("bs", {}), ("cr", {"extrapolation": "raise"})):
        transform, state = Transform(BUILT_IN[name], (), {"df": 4, **options}), {}
        transform(X, state)
        with pytest.raises(ValueError, match="beyond"):
            transform(X + 1, state)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("center", (), {}), ("scale", (), {}), ("scale", (False,), {"ddof": 2}),
        ("scale", (), {"center": 3, "scale": 2}), ("standardize", (), {}),
        ("standardize", (), {"rescale": False}),
    ],
)  # fmt: skip
def test_moments_give_the_state_that_rows_do(name, args, options):
    transform, state = Transform(BUILT_IN[name], args, options), {}
    transform(X, state)
    assert transform.needs_only_moments
    found = transform.state_from_moments(7, X.mean(), 7 * X.var())
    assert found.keys() == state.keys()
    assert_allclose(transform(X, found), transform(X, state))


def test_results_carry_notes():
    basis = BUILT_IN["bs"](X, df=4, include_intercept=True)
    plain, notes = fence.unwrap(basis)
    assert (list(plain), notes.redundant) == ([0, 1, 2, 3], 0)
    assert fence.unwrap(fence.rewrap({}, basis)) == ({}, notes)
    assert fence.unwrap(BUILT_IN["poly"](X, 2))[1].column_names == ("1", "2")
    _, notes = fence.unwrap(BUILT_IN["hashed"](X, 3))
    assert (notes.is_categorical, notes.has_encoder) == (True, True)


def test_contrasts_give_names_and_codings():
    levels = ["a", "b", "c"]
    assert fence.code_levels("g", None, levels, True) == (["g[T.b]", "g[T.c]"], [1, 2])
    assert fence.code_levels("g", BUILT_IN["Treatment"]("b"), levels, True)[1] == [0, 2]
    names, coding = fence.code_levels("g", BUILT_IN["Sum"], levels, True)
    assert (names, coding.tolist()) == (["g[S.a]", "g[S.b]"], [[1, 0], [0, 1], [-1, -1]])
