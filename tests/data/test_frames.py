"""pandas, polars and pyarrow frames give the fit of the same numbers in an array."""

import datetime
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols._data import pandas_internals

BACKENDS = {
    "pyarrow": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "polars": lambda table: pl.from_arrow(table, rechunk=False),
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda table: table.to_pandas().convert_dtypes(),
}
NUMBER_TYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "float32", "float64", "bool",
]  # fmt: skip


@pytest.fixture(params=BACKENDS)
def convert(request):
    return BACKENDS[request.param]


def assert_same_fit(fit, expected):
    assert (fit.n_obs, fit.n_dropped) == (expected.n_obs, expected.n_dropped)
    assert_allclose(fit.coef, expected.coef, rtol=1e-9, atol=1e-13)
    assert_allclose(fit.stderr, expected.stderr, rtol=1e-9)


def in_uneven_chunks(rng, array):
    edges = [0, 0, *np.sort(rng.integers(len(array), size=4)), len(array)]
    return pa.chunked_array([array[a:b] for a, b in pairwise(edges)])


@pytest.mark.parametrize("null_share", [0, 0.02])
@pytest.mark.parametrize("n", [150, 20_000])
def test_mixed_nullable_chunked_and_sliced_columns(rng, convert, null_share, n):
    values, columns = [], {}
    for dtype in [*NUMBER_TYPES, "int16", "float64"]:
        top, least = (2, 0) if dtype == "bool" else (120, -100 * (dtype[0] != "u"))
        column, is_null = rng.integers(least, top, n).astype(dtype), rng.random(n) < null_share
        values.append(np.where(is_null, np.nan, column.astype(float))[3:-2])
        columns[f"{dtype} {len(values)}"] = in_uneven_chunks(rng, pa.array(column, mask=is_null))
    table, X = pa.table(columns).slice(3, n - 5), np.column_stack(values)
    *names, target, weight = table.column_names
    table = table.set_column(len(names) + 1, weight, pc.abs(table[weight]))
    frame, options = convert(table), {"missing": "drop", "cov": "HC3"}
    fit = fast_ols.fit(
        convert(table.select(names)), frame[target], weights=frame[weight], **options
    )
    expected = fast_ols.fit(X[:, :-2], X[:, -2], weights=np.abs(X[:, -1]), **options)
    assert_same_fit(fit, expected)
    assert fit.names == tuple(names)
    assert_allclose(fit.predict(frame), expected.predict(X[:, :-2]), atol=1e-9)
    assert_allclose(fit.interval(frame), expected.interval(X[:, :-2]), atol=1e-7)


NUMBERS = [1, 0, None, 4, 2, 9, 3]
DECIMALS = [None if value is None else Decimal(value).quantize(Decimal(".01")) for value in NUMBERS]
FLOATS = np.array(NUMBERS, dtype=float)


@pytest.mark.parametrize(
    "column",
    [
        pa.array(DECIMALS),
        pa.array(FLOATS.astype(np.float16)),
        pl.Series(DECIMALS),
        pl.Series(NUMBERS, dtype=pl.Int128),
        pl.Series(FLOATS),
        pd.Series(DECIMALS),
        pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal128(9, 2))),
        pd.Series(NUMBERS, dtype=object),
        pd.Series([1, 0.0, pd.NA, 4, 2, 9, 3]),
        pd.Series(FLOATS, dtype="Sparse[float]"),
        pd.Series(NUMBERS[::-1], dtype="Int8")[::-1],
        pd.array(NUMBERS, dtype="Float32"),
        pd.Index(FLOATS),
    ],
    ids=lambda column: f"{type(column).__module__.split('.')[0]}-{getattr(column, 'dtype', '')}",
)
def test_rarer_columns_of_numbers(rng, column):
    y = rng.normal(size=7)
    assert_same_fit(*(fast_ols.fit(x, y, missing="drop") for x in (column, FLOATS)))
    with pytest.raises(ValueError, match=r"missing value .* row 2"):
        fast_ols.fit(column, y)


@pytest.mark.parametrize("order", ["C", "F"])
def test_views_of_a_pandas_block(rng, order):
    X, y = np.array(rng.normal(size=(400, 6)), order=order), rng.normal(size=200)
    frame = pd.DataFrame(X, copy=False)
    for columns in (slice(None), slice(None, None, -2), [0, 1, 3, 2]):
        fit = fast_ols.fit(frame.iloc[::-2, columns], y)
        assert_same_fit(fit, fast_ols.fit(X[::-2, columns], y))


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["a", "b", "c"]),
        pa.array(["1", "2", "3"]),
        pa.array([datetime.date(2020, 1, day) for day in (1, 2, 4)]),
        pa.array([1, 2, 4], pa.timestamp("ms", "UTC")),
        pa.array([1, 2, 4], pa.duration("ms")),
        pa.array([[1], [2], [4]]),
    ],
    ids=lambda column: str(column.type),
)
def test_text_and_dates_raise_by_name(convert, column):
    with pytest.raises(TypeError, match=r"column 'bad'.*fit_formula"):
        fast_ols.fit(convert(pa.table({"x": [1, 2, 3], "bad": column})), [1, 2, 3])


def test_codes_are_never_read_as_numbers():
    frame = pd.DataFrame({"month": pd.period_range("2020-01", periods=3, freq="M")})
    frame["level"] = pd.Categorical([10, 20, 50])
    for convert in (pd.DataFrame, pa.table):
        with pytest.raises(TypeError, match="column 'month'"):
            fast_ols.fit(convert(frame[["month"]]), [1, 2, 3])
        coded = fast_ols.fit(convert(frame[["level"]]), [1, 2, 3])
        assert coded.names == ("level[T.20]", "level[T.50]")


def test_names_appear_in_errors_and_warnings(convert):
    def fit(column):
        return fast_ols.fit(convert(pa.table({"a": [1, 2, 4, 3], "b": column})), [1, 2, 3, 5])

    with pytest.raises(ValueError, match="row 2, column 'b'"):
        fit([1, 5, None, 2])
    with pytest.raises(ValueError, match="row 0, column 'b'"):
        fit([None] * 4)
    with pytest.warns(fast_ols.RankWarning, match="column 'a': column 'b'"):
        fit([2, 4, 8, 6])


def test_new_rows_are_matched_by_name(rng, convert):
    a, b, u, v = rng.normal(size=(4, 20))
    fit = fast_ols.fit(pd.DataFrame({"a": a, "b": b}), pl.DataFrame({"u": u, "v": v}))
    new, X = convert(pa.table({"v": v, "b": b, "note": ["-"] * 20, "a": a, "u": u})), np.c_[a, b]
    assert fit.target_names == ("u", "v")
    assert_array_equal(fit.predict(new), fit.predict(X))
    assert_array_equal(fit.residuals(new, new), fit.residuals(X, np.c_[u, v]))
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        fit.predict(convert(pa.table({"a": a, "c": b})))


def test_a_series_of_another_name_is_not_the_fits_column(rng):
    frame = pd.DataFrame(rng.normal(size=(9, 2)), columns=["a", "b"])
    fit = fast_ols.fit(frame.a, frame.b)
    assert_array_equal(fit.predict(frame), fit.predict(frame.a.rename(None)))
    with pytest.raises(ValueError, match="named 'b', but the fit's column is 'a'"):
        fit.predict(frame.b)


@pytest.mark.parametrize("argument", ["y", "weights", "cluster"])
def test_disagreeing_indexes_raise(rng, argument):
    data = pd.DataFrame(rng.integers(1, 5, (20, 4)), columns=["X", "y", "weights", "cluster"])
    given = dict(data.items()) | {argument: data[argument][::-1]}
    with pytest.raises(ValueError, match=f"indexes of X and {argument} differ"):
        fast_ols.fit(**given)


def test_disagreeing_indexes_raise_among_clusters_and_in_intervals(rng):
    x, y, first, second = (pd.Series(column) for column in rng.integers(1, 5, (4, 20)))
    with pytest.raises(ValueError, match="indexes"):
        fast_ols.fit(x.to_numpy(), y.to_numpy(), cluster=[first, second[::-1]])
    with pytest.raises(ValueError, match="indexes of X and weights differ"):
        fast_ols.fit(x, y).interval(x, "prediction", weights=first[::-1])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), "'a'"),
        (pd.DataFrame(np.eye(2), columns=[1, "1"]), "same name"),
        (pa.table([[1, 2], [3, 4]], names=["a", "a"]), "'a'"),
        (pd.DataFrame(index=[0, 1]), "empty"),
        (pl.LazyFrame({"a": [1, 2]}), "Collect it first"),
    ],
)
def test_unusable_frames_raise(frame, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fast_ols.fit(frame, [1, 2])


def test_no_rows_predict_nothing(convert):
    frame = convert(pa.table({"a": [1, 2, 4], "b": [True, False, True]}))
    assert fast_ols.fit(frame, [1, 2, 3]).predict(frame[:0]).shape == (0,)


def test_columns_are_read_where_they_lie(rng, convert):
    """Two readings would not share memory if each made a copy."""
    n = 64
    buffers = {"f": rng.normal(size=n), "i": rng.integers(99, size=n, dtype=np.int32)}
    valid = pa.py_buffer(np.packbits(np.arange(n) != 9, bitorder="little"))
    arrays = {
        name: pa.Array.from_buffers(pa.from_numpy_dtype(v.dtype), n, [valid, pa.py_buffer(v)])
        for name, v in buffers.items()
    }
    frame = convert(pa.table({name: in_uneven_chunks(rng, a) for name, a in arrays.items()}))
    first, second = (fast_ols._data.inputs.read_columns(frame, "X").blocks for _ in range(2))
    for pieces, again in zip(first, second, strict=True):
        for one, other in zip(pieces, again, strict=True):
            assert np.shares_memory(*(p[0] if isinstance(p, tuple) else p for p in (one, other)))


def test_polars_needs_neither_pyarrow_nor_pandas():
    code = """
import sys
sys.modules["pyarrow"] = sys.modules["pandas"] = None
import fast_ols, polars as pl
data = pl.DataFrame({"x": [1, 2, None, 4, 6, 7], "b": [True, False] * 3, "g": list("aabbcc")})
data = data.with_columns(d=(pl.col("x") ** 2).cast(pl.Decimal(9, 2)), y=3 * pl.col("x"))
fit = fast_ols.fit(data["x", "b", "d"], data["y"], cluster=data["g"], missing="drop")
print(round(fit.coef[0]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=60).strip() == b"3"


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([0.5, 1, None, 2]).astype(pd.SparseDtype(float, np.nan)),
        pd.Series([Decimal("0.5"), True, pd.NA, Fraction(2)], dtype=object),
        pd.Series([0.5, np.int8(1), None, Decimal(2)], dtype=object),
        pl.Series([0.5, 1, None, Decimal(2)], dtype=pl.Object),
        *(
            pa.chunked_array([pa.array([Decimal("0.5"), Decimal(1), None, Decimal(2)], kind(5, 2))])
            for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
        ),
    ],
)
def test_numbers_as_users_hold_them(column):
    result = fast_ols.fit(column, [2, 3, 99, 5], missing="drop")
    np.testing.assert_allclose([*result.coef, result.intercept, result.n_dropped], [2, 1, 1])


def test_a_sparse_column_of_integers_keeps_its_gaps():
    x = pd.Series([1, 2, np.nan, 4]).astype(pd.SparseDtype(int, np.nan))
    np.testing.assert_allclose(fast_ols.fit(x, [2, 4, 100, 8], missing="drop").coef, [2])


def test_an_extension_type_is_not_read_as_its_storage():
    table = pa.table(pd.DataFrame({"month": pd.period_range("2020-01", periods=4, freq="M")}))
    frame = pl.from_arrow(table)
    for X in [table] + [frame] * (frame.dtypes != [pl.Int64]):
        with pytest.raises(TypeError, match=r"'month'.*must be numbers"):
            fast_ols.fit(X, [1, 2, 3, 5])


def test_a_stored_index_is_no_predictor():
    frame = pd.DataFrame({"x": [1.0, 2, 4]}, pd.Index([9, 3, 5], name="id"))
    for table in (pa.table(frame), pa.table(frame.rename_axis(None))):
        assert fast_ols.fit(table, [2, 4, 8]).names == ("x",)


def test_frames_keep_their_values_where_pandas_internals_expects():
    frame = pd.DataFrame({"a": [1.0, 2], "t": ["u", "v"], "b": [3, 4], "c": [5.0, 6]})
    runs = list(pandas_internals.numeric_runs(frame, [3, 1, 0, 2]))
    assert [np.ravel(run).tolist() for run in runs] == [[5, 6], [1], [1, 2], [3, 4]]
    assert np.shares_memory(runs[0], frame.c.to_numpy())
    values, mask = pandas_internals.masked_piece(pd.array([7, None]))
    assert (values[0], mask.tolist()) == (7, [False, True])
