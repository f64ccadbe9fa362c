"""fit_formula: its columns, its inputs and its errors."""

import subprocess
import sys
from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import fit_formula

BACKENDS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "duplicate index": lambda frame: frame.set_axis(np.arange(len(frame))[::-1] // 7),
    "multi-index": lambda frame: frame.set_index(["h", "k"], drop=False),
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.concat_tables(
        [(table := pa.Table.from_pandas(frame, preserve_index=False))[:31], table[31:]]
    ),
}


@pytest.fixture
def data(rng):
    n = 240
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 5, n),
            "k": rng.integers(1, 4, n),
            "g": rng.choice(["b", "c", "a"], n),
            "h": rng.choice(["v", "u"], n),
            "w": rng.uniform(0.5, 2, n),
            "firm": rng.integers(0, 20, n),
            "two words": rng.uniform(1, 2, n),
        }
    )
    return frame.assign(y=frame.x + frame.z**2 + (frame.g == "a") + rng.normal(size=n))


def assert_same(result, expected):
    assert result.names == expected.names
    assert result.n_obs == expected.n_obs
    assert_allclose(result.coef, expected.coef, rtol=1e-8, atol=1e-10)
    assert_allclose(result.intercept, expected.intercept, rtol=1e-8, atol=1e-10)
    assert_allclose(result.stderr, expected.stderr, rtol=1e-7)


@pytest.mark.parametrize(
    "predictors",
    [
        "x + z", "x - 1", "0 + g", "g * h", "g:h", "0 + g:h", "g:h:C(k)", "g * h * C(k)", "x:g",
        "x * g + z:h", "g / x", "(x + z + h)**2", "h + g:h + x:g:h", "C(k)", "I(x > 0) + {z**2}",
        "C(g, Treatment('b'))", "C(g, contr.sum) * x", "C(g, contr.helmert)", "C(k, contr.poly)",
        "C(g, Sum)", "C(g, contr.SAS)", "C(g, levels=['c', 'b', 'a'])", "C(g, [[1], [2], [4]])",
        "center(x) * scale(z)", "poly(x, 3):h", "poly(z, 2, raw=True)", "bs(x, df=5)",
        "bs(x, df=5, include_intercept=True)", "cr(z, df=4, constraints='center')",
        "np.log(z) + exp(x)", "`two words` + np.log(`two words`)", "Q('two words')", "C(k // 2)",
        "C(x > 0)", "I((k & 1) + (g == 'a'))", "standardize(np.log(z))", "C(g + h)",
    ],
)  # fmt: skip
def test_columns_are_formulaics(data, predictors):
    y, X = formulaic.model_matrix(f"y ~ {predictors}", data)
    new = data.iloc[5:12]
    new_X = X.model_spec.get_model_matrix(new)
    expected = fast_ols.fit(
        pd.DataFrame(X).drop(columns="Intercept", errors="ignore"),
        y.to_numpy()[:, 0],
        intercept="Intercept" in X,
    )
    for convert in (BACKENDS["pandas"], BACKENDS["polars"]):
        result = fit_formula(f"y ~ {predictors}", convert(data))
        assert_same(result, expected)
        assert_allclose(result.predict(convert(new)), expected.predict(pd.DataFrame(new_X)))


def test_agrees_with_statsmodels_on_diamonds(data_dir):
    diamonds = pd.read_csv(data_dir / "real" / "diamonds.csv")
    formula = "np.log(price) ~ np.log(carat) * cut + color + clarity"
    table = fit_formula(formula, diamonds, cov="HC1").to_frame().set_index("term")
    peer = smf.ols(formula, diamonds).fit(cov_type="HC1", use_t=True)
    assert_allclose(table.coef, peer.params[table.index], rtol=1e-8)
    assert_allclose(table.stderr, peer.bse[table.index], rtol=1e-7)


@pytest.mark.parametrize("backend", BACKENDS)
def test_dropped_and_weightless_rows_equal_deleted_rows(data, backend):
    formula = "y ~ center(np.log(z)) * g + bs(x, df=4) + C(k) + poly(`two words`, 2)"
    data = data.astype({"k": "Int64"})
    for row, column in enumerate(["y", "x", "g", "k", "w", "two words"]):
        data.loc[10 * row, column] = None
    data.loc[71, "z"] = -1
    data.loc[[0, 71], ["x", "g"]] = [99, "A"]
    data.loc[[5, 6], ["w", "x", "g"]] = [0, -99, "only weightless"]
    clean = data.dropna().query("w > 0 and z > 0")
    options = {"weights": "w", "cluster": "firm"}

    result = fit_formula(formula, BACKENDS[backend](data), missing="drop", **options)
    expected = fit_formula(formula, clean, **options)
    assert_same(result, expected)
    assert result.n_dropped == 7
    residuals = result.residuals(BACKENDS[backend](data.drop([5, 6])))
    assert_array_equal(np.flatnonzero(np.isnan(residuals)), [0, 8, 18, 28, 48, 69])
    assert_allclose(result.predict(BACKENDS[backend](clean)), expected.predict(clean))


@pytest.mark.parametrize("backend", ["duplicate index", "nullable", "objects", "polars", "pyarrow"])
@pytest.mark.parametrize(
    ("term", "column"),
    [("g", "g"), ("C(g):x", "g"), ("x", "x"), ("center(x)", "x"), ("I(x > 0)", "x"),
     ("C(x > 0)", "x"), ("I(g == 'a')", "g"), ("bs(x, df=3, degree=0)", "x")],
)  # fmt: skip
def test_a_missing_value_is_reported_by_position(data, backend, term, column):
    fitted = fit_formula(f"y ~ {term}", data)
    data.loc[[40, 50], column] = None
    holed = BACKENDS[backend](data)
    for call in (lambda: fit_formula(f"y ~ {term}", holed), lambda: fitted.predict(holed)):
        with pytest.raises(ValueError, match=r"X has a missing value .* row 40, .*\(2 rows"):
            call()
    predicted = fit_formula(f"y ~ {term}", holed, missing="drop").predict(holed)
    assert_array_equal(np.flatnonzero(np.isnan(predicted)), [40, 50])


@pytest.mark.parametrize("term", ["np.log(z)", "center(np.log(z))", "np.log(z):x", "np.log(z):g"])
def test_an_infinity_raises_even_when_dropping(data, term):
    data.loc[17, ["z", "x"]] = 0
    with pytest.raises(ValueError, match="infinity in row 17"):
        fit_formula(f"y ~ {term}", data, missing="drop")


def test_code_may_fill_missing_values_in(data):
    def filled(values):
        return values.where(values == values, 0)

    data.loc[3, "x"] = np.nan
    expected = fit_formula("y ~ x", data.fillna(0)).coef
    for term in ("I(x.fillna(0))", "np.where(np.isnan(x), 0, x)", "filled(x)"):
        assert_allclose(fit_formula(f"y ~ {term}", data).coef, expected)


def test_lags_see_the_rows_that_are_dropped(data):
    data.loc[9, "y"] = data.loc[20, "x"] = np.nan
    result = fit_formula("y ~ lag(x) + I(lag(z, 2) > 3)", data, missing="drop")
    X = np.c_[data.x.shift(), (data.z > 3).astype(float).shift(2)]
    expected = fast_ols.fit(X, data.y, missing="drop")
    assert result.n_dropped == expected.n_dropped == 4
    assert_allclose(result.coef, expected.coef)


def test_a_transform_that_makes_nan_learns_once(data):
    result = fit_formula("y ~ np.log(center(z))", data, missing="drop")
    assert result.n_obs == (data.z > data.z.mean()).sum()


def test_a_category_of_one_level_still_drops_its_nulls(data):
    data["g"] = ["a"] * 239 + [None]
    result = fit_formula("y ~ x + g", data, missing="drop")
    assert_same(result, fit_formula("y ~ x", data[:-1]))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "Int16"])
def test_integers_do_not_wrap_around(data, rng, dtype):
    data = data.assign(a=rng.integers(50, 127, 240), b=rng.integers(50, 127, 240))
    formula = "y ~ a:b + I(a - b) + np.log(a**11) + poly(b, 2, raw=True)"
    expected = fit_formula(formula, data.astype({"a": float, "b": float}))
    assert_same(fit_formula(formula, data.astype({"a": dtype, "b": dtype})), expected)


def test_exp10(data):
    assert_allclose(fit_formula("I(10**x) ~ exp10(x)", data).coef, [1])


def test_decimals_are_numbers(data):
    exact = data.assign(z=[Decimal(f"{value:.2f}") for value in data.z])
    for frame in (exact, pa.table(exact), pl.from_arrow(pa.table(exact))):
        assert_same(fit_formula("y ~ z", frame), fit_formula("y ~ z", data.round({"z": 2})))


def test_declared_order_is_kept_and_unused_levels_are_not(data):
    order = ["unused", "c", "a", "b"]
    ordered = data.assign(g=pd.Categorical(data.g, order, ordered=True))
    enum = pl.from_pandas(data).cast({"g": pl.Enum(order)})
    for frame in (ordered, enum, pa.table(ordered), BACKENDS["arrow-backed"](ordered)):
        assert fit_formula("y ~ g", frame).names == ("g[T.a]", "g[T.b]")
    unordered = pl.from_pandas(data).cast({"g": pl.Categorical})
    assert fit_formula("y ~ g", unordered).names == ("g[T.b]", "g[T.c]")


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_an_unseen_category_raises(data, missing):
    result = fit_formula("y ~ g + C(k)", data, missing=missing)
    with pytest.raises(ValueError, match=r"'g' has the category 'new' in row 1.*'a', 'b', 'c'"):
        result.predict({"g": ["a", "new"], "k": [1, 2]})
    with pytest.raises(ValueError, match="category 7 in row 0"):
        result.interval({"g": "a", "k": 7})
    with pytest.raises(ValueError, match="category 'c'"):
        fit_formula("y ~ C(g, levels=['a', 'b'])", data, missing=missing)


def test_intercept(data):
    expected = fast_ols.fit(data[["x"]], data.y, intercept=False)
    assert_same(fit_formula("y ~ 0 + x", data), expected)
    assert_same(fit_formula("y ~ x", data, intercept=False), expected)
    assert fit_formula("y ~ g", data, intercept=False).names == ("g[a]", "g[b]", "g[c]")
    assert_allclose(fit_formula("y ~ 0 + g", data).r2, fit_formula("y ~ g", data).r2)
    shrunk = fit_formula("y ~ center(x)", data, ridge=1e9)
    assert_allclose(shrunk.intercept, data.y.mean())


@pytest.mark.parametrize("cov", [None, "HC1"])
def test_intercept_alone(data, cov):
    result = fit_formula("y ~ 1", data, cov=cov)
    assert result.coef.shape == (0,)
    assert_allclose([result.intercept, result.intercept_stderr], [data.y.mean(), data.y.sem()])
    assert_allclose(result.interval(data[:1])[0], result.intercept_conf_int())
    assert "Intercept" in str(result.summary())


def test_several_targets(data):
    result = fit_formula("y + np.log(z) ~ x + g", data)
    assert result.target_names == ("y", "np.log(z)")
    assert_allclose(result.coef[:, 1], fit_formula("np.log(z) ~ x + g", data).coef)
    observed = np.c_[data.y, np.log(data.z)]
    assert_allclose(result.residuals(data), observed - result.predict(data[["g", "x"]]))
    assert_allclose(result.residuals(data[["g", "x"]], observed), result.residuals(data))


@pytest.mark.parametrize("backend", ["pandas", "duplicate index", "polars", "pyarrow"])
def test_weights_and_clusters_by_name_or_value(data, backend):
    data["year"] = np.arange(240) % 30
    w, firm, year = (data[name].to_numpy() for name in ("w", "firm", "year"))
    frame = BACKENDS[backend](data)
    for names, arrays in [
        ("firm", firm), (["firm", "year"], [firm, year]), (("firm", year), [firm, year]),
        (list(data.g), data.g.to_numpy()),
    ]:  # fmt: skip
        expected = fast_ols.fit(data[["x"]], data.y, weights=w, cluster=arrays)
        assert_same(fit_formula("y ~ x", frame, weights="w", cluster=names), expected)
        assert_same(fit_formula("y ~ x", frame, weights=w, cluster=arrays), expected)


def test_other_forms_of_data(data):
    expected = fit_formula("y ~ x + g", data)
    subset = data[["y", "x", "g"]]
    for form in (subset.to_dict("list"), subset.to_records(index=False), pa.record_batch(subset)):
        assert_same(fit_formula("y ~ .", form), expected)
    assert expected.predict(data[:0]).shape == (0,)
    assert fit_formula("y ~ bs(x, df=4)", data).predict(data[:0]).shape == (0,)


def test_columns_may_share_the_names_of_functions(data):
    renamed = data.rename(columns={"x": "C", "z": "log"})
    result = fit_formula("y ~ C + log(log) + C(g)", renamed)
    assert_allclose(result.coef, fit_formula("y ~ x + log(z) + C(g)", data).coef)


@pytest.mark.parametrize(
    ("formula", "options", "error", "message"),
    [
        ("x + z", {}, ValueError, "each side of a ~"),
        ("y | z ~ x", {}, ValueError, "each side of a ~"),
        ("y ~ (x", {}, ValueError, "cannot be read"),
        ("y ~ 0", {}, ValueError, "no predictors"),
        ("y ~ 2:x", {}, ValueError, "bare constant"),
        ("y ~ id", {}, ValueError, "'id', which is neither a column"),
        ("y ~ np.log(zz)", {}, ValueError, "'zz', which is neither a column"),
        ("y ~ nothing(x)", {}, ValueError, "calls 'nothing'"),
        ("y ~ np.log(g)", {}, ValueError, r"'np.log\(g\)' failed"),
        ("y ~ I(x.mean())", {}, ValueError, "a value for each row"),
        ("y ~ I(x.sort_values())", {}, ValueError, "indexes"),
        ("y ~ day", {}, TypeError, "'day' has type datetime64"),
        ("y ~ dirty", {}, TypeError, "'dirty' has type object"),
        ("y ~ C(g, Treatment('q'))", {}, ValueError, "do not suit its levels"),
        ("g ~ x", {}, TypeError, "target 'g'"),
        ("y ~ x", {"weights": "ww"}, ValueError, "lacks the column 'ww'"),
        ("y ~ g", {"weights": "x"}, ValueError, "negative"),
        ("y ~ g", {"weights": np.zeros(240)}, ValueError, "No rows are left"),
        ("y ~ center(x)", {"weights": np.zeros(240)}, ValueError, "zero weight"),
        ("y ~ g", {"weights": np.ones(3)}, ValueError, "240 rows, but weights has 3"),
        ("y ~ x", {"weights": pd.Series(1.0, range(1, 241))}, ValueError, "indexes"),
        ("y ~ x", {"cluster": pd.Series(range(240), range(1, 241))}, ValueError, "indexes"),
        ("y ~ x", {"cluster": ["g", "hh"]}, ValueError, "lacks the column 'hh'"),
        ("y ~ g", {"missing": "skip"}, ValueError, "missing must be"),
        (None, {}, TypeError, "must be text"),
    ],
)
def test_refusals(data, formula, options, error, message):
    data["day"] = pd.date_range("2020-01-01", periods=240)
    data["dirty"] = [1.5] * 239 + ["n/a"]
    with pytest.raises(error, match=message):
        fit_formula(formula, data, **options)


def test_refusals_of_new_data(data):
    result = fit_formula("y ~ x + g", data)
    with pytest.raises(TypeError, match="frame, or a dict"):
        result.predict(np.ones((2, 3)))
    with pytest.raises(ValueError, match="lacks the column 'g'"):
        result.predict(data[["x"]])
    with pytest.raises(TypeError, match="'x' held numbers"):
        result.predict({"x": ["1"], "g": ["a"]})
    with pytest.raises(ValueError, match="two columns named 'x'"):
        result.predict(data[["x", "x", "g"]])


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("formulaic", "fit_formula('y ~ x', {})", "formula"),
        ("matplotlib", "fit([1, 2, 3], [1, 3, 2]).plot([1], [1])", "plot"),
    ],
)
def test_a_missing_extra_is_named(module, call, extra):
    code = f"import sys; sys.modules[{module!r}] = None; import fast_ols; fast_ols.{call}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert f"from the {extra!r} extra" in run.stderr
