"""Keys and times come back in the type that they came in, and missing ones are missing values."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fast_ols import fit_groups, fit_rolling

DAYS = [datetime.date(2024, month, 9) for month in (7, 1, 3)]
MOMENTS = [datetime.datetime(2024, month, 9, 23, 30) for month in (7, 1, 3)]
DECIMALS = [Decimal("2.50"), Decimal("-1.25"), Decimal("0.10")]
TEXT, NUMBERS, TRUTHS = ["c", "a", "b"], [7, 1, 3], [True, False, False]
ZONE = "America/New_York"

KEYS = [
    pd.Series(DAYS),
    pd.Series(MOMENTS, dtype="M8[s]"),
    pd.Series(MOMENTS).dt.tz_localize(ZONE),
    pd.Series(MOMENTS).dt.to_period("M"),
    pd.Series(NUMBERS, dtype="m8[s]"),
    pd.Series(pd.Categorical(TEXT, ["z", "c", "b", "a"], ordered=True)),
    pd.Series(pd.Categorical(NUMBERS)),
    pd.Series(DECIMALS),
    *(pd.Series(TEXT, dtype=dtype) for dtype in (object, "string", pd.ArrowDtype(pa.string()))),
    *(pd.Series(NUMBERS, dtype=dtype) for dtype in ("i1", "u8", "f4", "Int16", "int8[pyarrow]")),
    *(pd.Series(TRUTHS, dtype=dtype) for dtype in (bool, "boolean")),
    pd.Series(DAYS, dtype="date32[pyarrow]"),
    pl.Series(DAYS),
    pl.Series(MOMENTS, dtype=pl.Datetime("ms")).dt.replace_time_zone(ZONE),
    pl.Series([moment.time().replace(hour=moment.month) for moment in MOMENTS]),
    pl.Series(DECIMALS, dtype=pl.Decimal(9, 3)),
    pl.Series(TRUTHS),
    *(pl.Series(TEXT, dtype=dtype) for dtype in (pl.String, pl.Categorical, pl.Enum([*"cbza"]))),
    *(pl.Series(NUMBERS, dtype=dtype) for dtype in (pl.Int8, pl.UInt32, pl.Int128, pl.Float32)),
    pa.array(DAYS),
    pa.array(DAYS, pa.date64()),
    pa.array(MOMENTS, pa.timestamp("s", ZONE)),
    pa.array(DECIMALS, pa.decimal128(9, 3)),
    pa.array(TRUTHS),
    pa.array(NUMBERS, pa.uint8()),
    pa.array(TEXT, pa.large_string()),
    pa.array(TEXT).cast(pa.dictionary(pa.int8(), pa.string())),
]
PICKS = np.arange(18) % 3
X = np.arange(18.0) ** 2
Y = X * np.array([3, 1, 1])[PICKS]


def holder(keys, picks):
    """A library's name and a frame of these keys, in which a negative pick is a null."""
    if isinstance(keys, pd.Series):
        column = keys.reindex(picks).reset_index(drop=True)
        return "pandas", pd.DataFrame({"key": column})
    entries = [None if pick < 0 else int(pick) for pick in picks]
    if isinstance(keys, pl.Series):
        return "polars", pl.DataFrame({"key": keys.gather(pl.Series(entries))})
    return "pyarrow", pa.table({"key": keys.take(entries)})


def described(column):
    return (
        (column.type, column.to_pylist())
        if hasattr(column, "type")
        else (column.dtype, column.to_list())
    )


@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(described(keys)[0]))
def test_keys_keep_their_type_even_in_a_pickle(keys):
    library, data = holder(keys, PICKS)
    kind, labels = described(data["key"])
    groups, windows = fit_groups(X, Y, data), fit_rolling(X, Y, 3, groups=data)
    for restore in (lambda fits: fits, lambda fits: pickle.loads(pickle.dumps(fits))):
        table = restore(groups).to_frame(backend=library)
        assert described(table["key"]) == (kind, sorted(set(labels)))
        assert described(restore(windows).to_frame(backend=library)["key"]) == (kind, labels)
    assert_allclose(groups.predict(np.ones(len(groups)), groups.keys), groups.coef[:, 0])
    for other in ("pandas", "polars", "pyarrow"):
        assert len(groups.to_frame(backend=other)) == len(groups)


@pytest.mark.parametrize("keys", KEYS, ids=lambda keys: str(described(keys)[0]))
def test_rows_without_a_label_are_left_out(keys):
    picks = np.where(np.isin(np.arange(18), [0, 10]), -1, PICKS)
    (library, data), kept = holder(keys, picks), picks >= 0
    y = np.where(kept, Y, 1e6)
    groups = fit_groups(X, y, data, missing="drop")
    assert groups.n_obs.sum() == 16
    assert_allclose(groups.residuals(X, y, data), np.where(kept, 0, np.nan), atol=1e-10)
    windows = fit_rolling(X, y, 3, groups=data, missing="drop")
    expected = fit_rolling(X[kept], y[kept], 3, groups=holder(keys, picks[kept])[1])
    assert_allclose(windows.forecast[kept], expected.forecast)
    assert np.isnan(windows.coef[~kept]).all()
    assert windows.keys[0] is None
    assert pd.isna(described(windows.to_frame(backend=library)["key"])[1][10])


def test_a_pair_that_lacks_one_label_makes_no_group():
    first, second = ["a"] * 8 + ["b"] * 8 + ["c"] * 2, [1, 2] * 8 + [None] * 2
    fits = fit_groups(X, Y, [first, second], missing="drop")
    assert fits.keys.tolist() == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    with pytest.raises(ValueError, match="every row lacks a label"):
        fit_groups(X, Y, [None] * 18, missing="drop")


def test_keys_with_a_zone_index_the_data():
    day = holder(KEYS[2], PICKS)[1].key
    fits = fit_groups(X, Y, day)
    assert_allclose(day.map(pd.Series(fits.coef[:, 0], fits.keys)) * X, Y)


def test_numpy_days_join_onto_polars_dates():
    data = holder(pl.Series(DAYS), PICKS)[1].rename({"key": "group"})
    table = fit_groups(X, Y, data["group"].to_numpy()).to_frame(backend="polars")
    assert len(data.join(table, on="group")) == 18


def test_labels_are_found_among_the_columns():
    data = pd.DataFrame({"x": X, "key": np.array(TEXT)[PICKS]})
    fits = fit_groups(data[["x"]], Y, data.key)
    assert_allclose(fits.predict(data), Y, atol=1e-10)
    with pytest.raises(TypeError, match="give X 'key' too"):
        fits.predict(data[["x"]])
    data.loc[0, "x"] = data.loc[1, "key"] = None
    assert_array_equal(np.isnan(fits.predict(data, errors="nan")), np.arange(18) < 2)
    with pytest.raises(ValueError, match="missing label in row 1"):
        fits.predict(data)


@pytest.mark.parametrize("keys", [KEYS[j] for j in (2, 3, 14, 19, 20, 27, 31, 33)])
def test_times_keep_their_type(keys):
    library, data = holder(keys, [1] * 6 + [2] * 6 + [0] * 6)
    fits = pickle.loads(pickle.dumps(fit_rolling(X, Y, 5, times=data["key"])))
    assert described(fits.to_frame(backend=library)["time"]) == described(data["key"])
