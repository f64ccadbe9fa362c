"""What a formula's fit remembers, and what it must not."""

import gc
import pickle
import tracemalloc
import weakref
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import stateful_transform
from numpy.testing import assert_allclose, assert_array_equal

from fast_ols import Fit, fit_formula
from fast_ols._formulas.design import FormulaDesign


def make_data(n=2000):
    rng = np.random.default_rng(5)
    x, g = rng.uniform(1, 4, n), rng.choice(["a", "b", "c"], n)
    return pd.DataFrame({"x": x, "g": g, "y": x**2 + rng.normal(size=n)})


def cube(values):
    return values**3


@stateful_transform
def above_least(values, _state=None):
    return values - _state.setdefault("least", float(values.min()))


def test_a_pickle_is_small_and_free_of_other_libraries():
    data, degree = make_data(), 2  # noqa: F841
    formula = "y ~ poly(np.log(x), degree) + cube(x) + bs(x, df=4) + center(x):C(g, Sum) + g"
    result = fit_formula(formula, data, ridge=1e-3)
    saved = pickle.dumps(result._estimate.design)
    assert len(saved) < 4000
    assert b"formulaic" not in saved
    assert b"pandas" not in saved
    assert_array_equal(
        pickle.loads(pickle.dumps(result)).predict(data[:3]), result.predict(data)[:3]
    )


def test_the_first_saved_form_still_works():
    def factor(text, **fields):
        plain = {"column": None, "constants": {}, "modules": {}, "unguarded": [], "states": []}
        return {"text": text, **plain, "as_floats": True, "levels": None, **fields}

    centred = factor("center(x)", variables=["x"], states=[{"ddof": 1, "center": 2, "scale": None}])
    plan = {
        "missing": "raise",
        "factors": {
            "y": factor("y", column="y", variables=["y"]),
            "center(x)": centred,
            "g": factor("g", column="g", variables=["g"], levels=["a", "b", "c"]),
        },
        "x": [[("center(x)", [0])], [("g", [1, 2])]],
        "x_names": ("center(x)", "g[T.b]", "g[T.c]"),
        "y": [[("y", [0])]],
        "y_names": ("y",),
    }
    design = FormulaDesign.__new__(FormulaDesign)
    design.__setstate__({"version": 1, "plan": plan})
    result = Fit(fit_formula("y ~ center(x) + g", make_data())._estimate._replace(design=design))
    assert_allclose(result.predict({"x": 5, "g": "c"}), result.intercept + result.coef @ [3, 0, 1])

    centred["states"] = [{"mean": 2}]
    with pytest.raises(ValueError, match="did not recognise what it learned"):
        result.predict({"x": 5, "g": "c"})
    with pytest.raises(ValueError, match="newer fast_ols"):
        design.__setstate__({"version": 3})


def test_the_data_are_let_go():
    data = make_data()
    reference = weakref.ref(data)
    result = fit_formula("y ~ center(np.log(x)) + C(g)", data)
    del data
    gc.collect()
    assert reference() is None
    assert result.n_obs == 2000


@pytest.mark.parametrize("term", ["z", "I(z)", "I(frame.z)", "I(parts['z'])", "I(model.z)"])
def test_the_callers_columns_are_used_and_not_kept(term):
    data = make_data()
    z = np.sqrt(data.x.to_numpy())
    frame, parts, model = data.assign(z=z), {"z": z}, SimpleNamespace(z=z)  # noqa: F841
    result = fit_formula(f"y ~ {term}", data)
    assert_allclose(result.coef, fit_formula("y ~ np.sqrt(x)", data).coef)
    assert len(pickle.dumps(result._estimate.design)) < 1000
    with pytest.raises(ValueError, match="lacks the column"):
        result.predict(data)


def test_the_callers_constants_are_remembered_as_they_were():
    data = make_data()
    knots, settings = [2.0, 3.0], SimpleNamespace(power=0.5, data=data)
    result = fit_formula("y ~ bs(x, knots=knots) + I(x**settings.power)", data)
    before = result.predict(data[:5])
    knots.append(3.5)
    settings.power = 2
    assert_array_equal(result.predict(data[:5]), before)
    assert len(pickle.dumps(result._estimate.design)) < 2000


def test_context_replaces_the_callers_variables():
    data, power = make_data(), 3
    result = fit_formula("y ~ I(x**power)", data, context={"power": power - 1})
    assert_allclose(result.coef, fit_formula("y ~ I(x**2)", data).coef)


def test_the_callers_stateful_transform():
    data = make_data()
    result = fit_formula("y ~ above_least(x)", data)
    assert_allclose(result.predict(data[:3]), fit_formula("y ~ x", data).predict(data[:3]))


def test_numbers_are_read_in_place(rng):
    data = pd.DataFrame(rng.normal(size=(200_000, 4)), columns=list("yabc"))
    fit_formula("y ~ a + b + c", data[:9])
    tracemalloc.start()
    fit_formula("y ~ a + b + c", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000
