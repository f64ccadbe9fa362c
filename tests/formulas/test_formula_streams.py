"""fit_formula on streams and Dask frames gives what it gives in memory."""

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

from fast_ols import fit_formula


def make_rows(n=300):
    """Sorted, so that levels first appear late, and the base level last."""
    rng = np.random.default_rng(8)
    data = pd.DataFrame({"x": np.sort(rng.normal(size=n)), "z": rng.uniform(1, 3, n)})
    data["g"] = np.repeat(["d", "b", "c", "a"], n // 4)
    data["k"] = rng.integers(1, 4, n)
    data["firm"] = rng.integers(0, 25, n)
    data["w"] = rng.integers(0, 4, n) * 1.0
    data["y"] = data.x + data.z**2 + rng.normal(size=n)
    data.loc[[3, 200], "z"] = np.nan
    data.loc[3, ["x", "g"]] = [99, "only where z is missing"]
    data.loc[[50, 299], "g"] = None
    return data


DATA = make_rows()
BATCHES = [DATA[:1], DATA[1:1], DATA[1:90], DATA[90:230], DATA[230:]]
SOURCES = {
    "frames": lambda: BATCHES,
    "function": lambda: lambda: (pl.from_pandas(batch) for batch in BATCHES),
    "polars": lambda: pl.from_pandas(DATA).lazy(),
    "dataset": lambda: ds.dataset(pa.table(DATA).to_batches(70)),
    "duckdb": lambda: duckdb.connect().from_df(DATA),
    "dask": lambda: dd.from_pandas(DATA, 4),
}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def assert_as_in_memory(formula, source, data=DATA, **options):
    result = fit_formula(formula, source, missing="drop", **options)
    expected = fit_formula(formula, data, missing="drop", **options)
    assert (result.names, result.n_obs) == (expected.names, expected.n_obs)
    assert_allclose(result.coef, expected.coef, rtol=1e-9, atol=1e-11)
    assert_allclose(result.intercept, expected.intercept, rtol=1e-9, atol=1e-11)
    assert_allclose(result.stderr, expected.stderr, rtol=1e-8)
    new = data[100:120]
    assert_allclose(result.predict(new), expected.predict(new), rtol=1e-9)


@pytest.mark.parametrize("source", SOURCES)
def test_every_source(source):
    formula = "y ~ bs(x, df=4) + center(z) * g + C(k, Sum)"
    assert_as_in_memory(formula, SOURCES[source](), weights="w", cluster="firm")
    assert_as_in_memory("y ~ .", SOURCES[source](), weights="w", cluster="firm")


@pytest.mark.parametrize(
    "predictors",
    [
        "poly(x, 3) + z", "scale(x) + standardize(z)", "scale(x, center=False) + z",
        "scale(z, center=2, ddof=0)", "I(center(x) * z)", "center(x) + center(z)",
        "center(x) + np.log(center(z))", "scale(I(center(x)**2)) + z", "C(center(x) > 0) + z",
        "cr(x, df=4, constraints='center') + z", "g:x + z", "I(g == 'a') + z.fillna(0)",
        "pd.cut(z, [1, 1.5, 2, 3])", "C(k // 2)",
    ],
)  # fmt: skip
def test_levels_and_transforms_are_those_of_all_the_rows(predictors):
    assert_as_in_memory(f"y ~ {predictors}", BATCHES, context={"pd": pd})


def test_ranked_levels_are_merged_in_their_order():
    order = ["c", "d", "a", "b"]
    data = DATA.assign(g=pd.Categorical(DATA.g.where(DATA.g.isin(order)), order, ordered=True))
    assert_as_in_memory("y ~ g", [data[:100], data[100:]], data)
    parts = [
        part.assign(g=part.g.cat.remove_unused_categories()) for part in (data[:200], data[200:])
    ]
    parts[1]["g"] = parts[1].g.cat.set_categories(["d", "c", "a"])
    with pytest.raises(ValueError, match="order the levels of 'g' differently"):
        fit_formula("y ~ g", parts, missing="drop")


def test_a_blank_batch_is_missing_values():
    texts = (b"x,g,y\n,,4\n,,9\n", b"x,g,y\n1,a,1\n2,b,3\n4,a,5\n3,b,1\n5,b,2\n")
    batches = [pl.read_csv(text) for text in texts]
    for formula in ("y ~ x + g", "y ~ np.log(x) + g.str.upper()", "y ~ poly(x, 2)"):
        for order in (1, -1):
            assert_as_in_memory(formula, batches[::order], batches[1])


def test_a_source_that_is_read_once():
    assert_as_in_memory("y ~ x + np.log(z) + C(k, levels=[3, 2, 1])", iter(BATCHES))
    for term in ("g", "center(x)"):
        with pytest.raises(ValueError, match="can be read only once"):
            fit_formula(f"y ~ {term}", iter(BATCHES))


def test_plain_numbers_take_one_pass():
    read = []

    def source():
        for batch in BATCHES:
            read.append(len(batch))
            yield batch

    fit_formula("y ~ x + np.exp(z)", source, missing="drop")
    assert len(DATA) <= sum(read) < len(DATA) + 10


@pytest.mark.parametrize("source", ["frames", "dask"])
@pytest.mark.parametrize(
    "term", ["lag(x)", "I(x - x.mean())", "x.rank()", "x.ffill()", "k.cumsum()"]
)
def test_terms_that_need_other_rows_are_refused(source, term):
    with pytest.raises(ValueError, match="depends on other rows"):
        fit_formula(f"y ~ {term}", SOURCES[source]())


def test_predictions_across_partitions_are_right_or_refused():
    lazy = SOURCES["dask"]()
    result = fit_formula("y ~ I(x - x.mean())", DATA)
    assert_allclose(result.predict(lazy).compute(), result.predict(DATA))
    with pytest.raises(ValueError, match=r"lag\(x\)"):
        fit_formula("y ~ lag(x)", DATA, missing="drop").predict(lazy)


def test_refusals():
    z = DATA.z.to_numpy()
    with pytest.raises(TypeError, match="weights must be the name of a column"):
        fit_formula("y ~ x", BATCHES, weights=z)
    with pytest.raises(ValueError, match="lacks the column 'other'"):
        fit_formula("y ~ other", BATCHES, context={"other": z})
    with pytest.raises(TypeError, match="numbers in some batches"):
        fit_formula("y ~ g", [DATA[:9], DATA[9:].assign(g=1)])
    with pytest.raises(ValueError, match="options come from the rows at hand"):
        fit_formula("y ~ bs(x, knots=np.quantile(x, [0.5]))", BATCHES)
    with pytest.raises(ValueError, match="no rows"):
        fit_formula("y ~ x", [DATA[:0]])


@pytest.mark.parametrize("gap", [0, 150])
def test_a_column_may_be_integers_in_one_batch_and_floats_in_another(gap):
    data = DATA.assign(k=DATA.k.mask(DATA.index == gap))
    batches = [
        part if part.k.hasnans else part.astype({"k": int}) for part in (data[:150], data[150:])
    ]
    result, whole = (fit_formula("y ~ k.astype(str)", d, missing="drop") for d in (batches, data))
    assert_allclose(result.predict(DATA), whole.predict(DATA))
    assert len(result.names) == len(whole.names)
    with pytest.raises(ValueError, match="other rows"):
        fit_formula("y ~ k.ffill()", batches, missing="drop")


@pytest.mark.parametrize("formula", ["y ~ x + C(firm)", "y ~ x + np.log(firm + 1)", "y ~ x | firm"])
def test_a_formula_may_name_the_index(formula):
    whole = fit_formula(formula, DATA, cluster="firm")
    indexed = DATA.set_index("firm")
    lazy = dd.from_pandas(indexed, 3, sort=False)
    for data in (indexed, DATA.set_index(["firm", "k"]), lazy):
        result = fit_formula(formula, data, cluster="firm")
        assert_allclose([result.coef, result.stderr], [whole.coef, whole.stderr])
        assert_allclose(np.asarray(result.predict(data)), whole.predict(DATA))
    for data in (indexed, lazy):
        assert fit_formula("y ~ .", data[["x", "y"]]).names == ("x",)


def test_an_index_of_dates_is_absorbed_though_a_variable_has_its_name():
    day = pd.Timestamp("2024")
    data = DATA.assign(day=day + pd.to_timedelta(DATA.firm, "D"))
    for formula in ("y ~ x | day", "y ~ x + C(day)"):
        found, whole = fit_formula(formula, data.set_index("day")), fit_formula(formula, data)
        assert_allclose(found.predict(data.set_index("day")), whole.predict(data))


def test_a_list_of_clusters_or_groups_may_name_the_index():
    panel = DATA.set_index(["firm", "k"])
    for options in ({"cluster": ["firm", "k"]}, {"groups": "k"}, {"groups": ["k"]}):
        found, whole = (fit_formula("y ~ x", data, **options) for data in (panel, DATA))
        assert_allclose(found.stderr, whole.stderr)
