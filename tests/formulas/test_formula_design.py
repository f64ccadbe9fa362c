"""What a formula's design tells about its terms, and which new rows it takes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fast_ols import fit_formula
from fast_ols._formulas.design import FormulaDesign, Levels
from fast_ols._formulas.names import find_name


@pytest.fixture
def data(rng):
    columns = {name: rng.normal(size=90) for name in "xy"}
    return pd.DataFrame(columns).assign(g=list("abc") * 30, year=np.repeat([1, 2, 3], 30))


def test_terms_and_levels(data):
    formula = "y ~ C(year, Treatment(2)) + poly(x, 2) + np.exp(x):g + C(g, Sum)"
    design = fit_formula(formula, data)._estimate.design
    year = "C(year, Treatment(2))"
    assert design.terms == {
        year: (0, 1), "poly(x, 2)": (2, 3), "C(g, Sum)": (4, 5), "np.exp(x):g": (6, 7, 8),
    }  # fmt: skip
    assert design.levels(year) == Levels(year, (1, 2, 3), (0, None, 1), 2)
    assert design.levels("np.exp(x):g") == Levels("g", ("a", "b", "c"), (6, 7, 8), None)
    assert design.levels("C(g, Sum)") is design.levels("poly(x, 2)") is None
    assert design.columns_needed(with_target=True) == ("year", "x", "g", "y")
    first_form = FormulaDesign({key: design.plan[key] for key in ("factors", "x")})
    assert first_form.terms == design.terms


def test_names_match_however_they_are_spaced():
    names = ["I(x ** 2)", "C(g, Treatment('b'))[T.a b]", "C(g, Treatment('b'))[T.ab]", "x:a b[T.1]"]
    assert find_name("I(x**2)", names) == names[0]
    assert find_name('C(g,Treatment( "b" ))[T.a b]', names) == names[1]
    assert find_name("a b[T.1] : x", names) == names[3]
    assert find_name("I(x**3)", names) is find_name("C(g, Treatment('b'))[T.a  b]", names) is None


def test_the_plan_is_plain_data(data):
    def kinds(value):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        is_container = type(value) in (dict, list, tuple)
        return set().union(*map(kinds, parts)) if is_container else {type(value)}

    formula = "y ~ bs(x, df=4) + I(x > x.median()) + center(year):C(g, Helmert) + x.rank()"
    found = kinds(fit_formula(formula, data)._estimate.design.plan)
    assert found <= {str, int, float, bool, type(None), np.float64, np.ndarray}


def version_1(text, **fields):
    """A plan of the first format, with the one term `text`."""
    factor = {
        "text": text, "column": None, "variables": ["x"], "constants": {}, "modules": {},
        "unguarded": [], "as_floats": True, "states": [], "levels": None, **fields,
    }  # fmt: skip
    plan = {"factors": {text: factor}, "x": [[(text, [0])]], "x_names": (text,), "y": []}
    return FormulaDesign(plan | {"missing": "drop"})


@pytest.mark.parametrize(
    ("design", "expected", "is_across_rows"),
    [
        (version_1("I(x ^ 2)", as_floats=False), [3, 0, 4], False),
        (version_1("I((x > 1) + (x > 2))", unguarded=["x"]), [0, 1, 1], False),
        (version_1("I(lag(x) > 1)"), [np.nan, 0, 1], True),
        (version_1("I(x - x.mean())"), [-2, -1, 3], True),
    ],
)
def test_a_version_1_term_keeps_its_meaning(data, design, expected, is_across_rows):
    fitted = fit_formula("y ~ 0 + x", data, missing="drop")
    old = type(fitted)(fitted._estimate._replace(design=design))
    assert_allclose(old.predict({"x": [1, 2, 6]}), fitted.coef * expected)
    assert bool(design.terms_across_rows(with_target=False)) == is_across_rows


def test_records_and_rows_that_cannot_be_predicted(data):
    result = fit_formula("y ~ bs(x, df=4) + g + C(year)", data)
    good = {"x": 0.1, "g": "b", "year": 2}
    records = [good, good | {"g": "new"}, good | {"year": 7}, good | {"x": 99}, {"g": "a"}]
    predicted = result.predict(records, errors="nan")
    assert_array_equal(np.isnan(predicted), [False, True, True, True, True])
    assert_allclose(predicted[0], result.predict(good))
    with pytest.raises(ValueError, match=r"row 1 has 99.0, beyond the spline's bounds"):
        result.predict([good, good | {"x": 99}])


def test_too_many_columns_are_refused_at_once(rng):
    n = 30_000
    data = pd.DataFrame({name: rng.permutation(n) % 9000 for name in "abc"}).assign(y=1.0)
    for formula in ("y ~ C(a) + C(b) + C(c)", "y ~ C(a, Sum):C(b, Sum)"):
        with pytest.raises(ValueError, match=r"makes [\d,]+ columns, and a fit of these rows"):
            fit_formula(formula, data)
    with pytest.raises(ValueError, match="columns, and a fit of these rows"):
        fit_formula("y ~ C(a):C(b):C(c)", data[:500])
