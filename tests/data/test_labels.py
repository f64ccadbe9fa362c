"""Cluster labels of every kind, in any order, give the clusters that integers give."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fast_ols
from fast_ols._data.labels import read_labels

CODES = np.array([0, 1, 1, 2, 0, 3, 2, 3, 1, 0, 3, 2])
OTHER = np.arange(12) // 2


def spread(*keys):
    return [keys[code] for code in CODES]


TEXT = spread("b", "", "ü", "a rather long label")
DAYS = spread(*(datetime.datetime(2020, 1, day) for day in (9, 2, 3, 1)))
DECIMALS = spread(*(Decimal(10**20 + j) for j in range(4)))
HUGE = spread(2**63 + 1, 2**63 + 2, -1, 2**63)

KINDS = {
    "list of integers": spread(5, -1, 2**40, 0),
    "list of huge integers": HUGE,
    "list of text": TEXT,
    "mixed list": spread(1, "1", 2.5, b"1"),
    "tuple": tuple(TEXT),
    "floats with both zeros": np.where(np.arange(12) == 4, -0.0, CODES * 0.5),
    "long doubles": CODES.astype(np.longdouble),
    "strided and swapped": np.repeat(CODES, 2).astype(">i4")[::2],
    "fixed-width text": np.array(TEXT),
    "objects": np.array(TEXT, dtype=object),
    "datetime64": np.array(DAYS, dtype="M8[D]"),
    "records": np.array([(f"{code}" * 9, 1) for code in CODES], dtype=[("a", "O"), ("b", "i1")]),
    "column": CODES[:, None],
    "unmasked": np.ma.array(CODES),
    "pandas text": pd.Series(TEXT, index=np.arange(12)[::-1]),
    "pandas objects": pd.Series(spread(1, "1", (1, 2), 2.5)),
    "pandas nullable": pd.Series(CODES + 2**60, dtype="Int64"),
    "pandas categorical": pd.Categorical(TEXT, categories=["unused", *sorted(set(TEXT))]),
    "pandas index": pd.Index(TEXT),
    "pandas zoned times": pd.Series(DAYS).dt.tz_localize("UTC"),
    "pandas periods": pd.Series(DAYS).dt.to_period("D"),
    "pandas intervals": pd.cut(pd.Series(CODES), 4),
    "pandas sparse": pd.Series(CODES, dtype="Sparse[int]"),
    "pandas arrow": pd.Series(TEXT, dtype=pd.ArrowDtype(pa.string())),
    "pandas arrow dictionary": pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(TEXT).dictionary_encode())
    ),
    "polars text": pl.concat([pl.Series(TEXT[:5]), pl.Series(TEXT[5:])]),
    "polars categorical": pl.Series(TEXT, dtype=pl.Categorical),
    "polars enum": pl.Series(TEXT, dtype=pl.Enum(sorted(set(TEXT)))),
    "polars dates": pl.Series(DAYS).dt.date(),
    "polars decimals": pl.Series(DECIMALS),
    "polars 128 bits": pl.Series(HUGE, dtype=pl.Int128),
    "polars binary": pl.Series(TEXT).cast(pl.Binary),
    "pyarrow text": pa.chunked_array([TEXT[:5], TEXT[5:]]),
    "pyarrow views": pa.array(TEXT, pa.string_view()),
    "pyarrow dates": pa.array(DAYS),
    "pyarrow decimals": pa.array(DECIMALS),
    "pyarrow dictionaries": pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (TEXT[:5], TEXT[5:7], TEXT[7:])]
    ),
    "pyarrow repeated values": pa.DictionaryArray.from_arrays(
        CODES + 4 * (np.arange(12) % 2), [*"abcd", *"abcd"]
    ),
}


@pytest.fixture
def data(rng):
    return rng.normal(size=(2, 12))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_label(data, kind):
    (labels,) = read_labels(KINDS[kind], "cluster")
    assert_array_equal(labels.codes, CODES)
    assert len(set(labels.keys.tolist())) == 4
    fit = fast_ols.fit(*data, cluster=KINDS[kind])
    assert fit.n_clusters == (4,)
    assert fit.stderr == fast_ols.fit(*data, cluster=CODES).stderr


@pytest.mark.parametrize(
    "pair",
    [
        [TEXT, OTHER.tolist()],
        (pl.Series(TEXT), OTHER),
        list(zip(TEXT, OTHER, strict=True)),
        np.column_stack([CODES, OTHER]),
        pd.MultiIndex.from_arrays([TEXT, OTHER]),
        pd.DataFrame({"a": TEXT, "b": OTHER}),
        pl.DataFrame({"a": TEXT, "b": OTHER}),
        pa.table({"a": TEXT, "b": OTHER}),
    ],
)
def test_every_way_to_give_two_columns(pair):
    assert_array_equal([labels.codes for labels in read_labels(pair, "cluster")], [CODES, OTHER])


@pytest.mark.parametrize(
    "labels",
    [
        spread("a", "b", None, "c"),
        spread("a", "b", np.nan, "c"),
        spread("a", "b", pd.NA, "c"),
        np.array(spread(1, 2, np.nan, 3)),
        np.array(spread(1, 2, "NaT", 3), dtype="M8[D]"),
        np.ma.masked_equal(CODES, 2),
        pd.Series(spread("a", "b", None, "c")),
        pd.Series(spread(1, 2, None, 3), dtype="Int64"),
        pd.Categorical(spread(1, 2, None, 3)),
        pl.Series(spread("a", "b", None, "c")),
        pl.Series(spread(1.0, 2.0, np.nan, 3.0)),
        pa.array(spread(1, 2, None, 3)),
        pa.DictionaryArray.from_arrays(CODES, ["a", "b", None, "c"]),
    ],
)
def test_a_missing_label_raises_or_is_marked(data, labels):
    with pytest.raises(ValueError, match="cluster has a missing label in row 3"):
        fast_ols.fit(*data, cluster=labels)
    (found,) = read_labels(labels, "cluster", missing="drop")
    assert_array_equal(found.lacking, CODES == 2)
    assert_array_equal(found.codes, np.array([0, 1, 0, 2])[CODES])
    assert len(found.keys) == 3


@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, pa.array])
def test_every_label_may_be_missing(hold):
    (found,) = read_labels(hold([None] * 3), "cluster", missing="drop")
    assert found.lacking.all()
    assert len(found.keys) == 0


def test_chunks_may_hold_more_labels_than_their_index_type():
    indices = pa.array(range(100), pa.int8())
    chunks = [pa.DictionaryArray.from_arrays(indices, np.arange(100) + shift) for shift in (0, 90)]
    assert_array_equal(read_labels(pa.chunked_array(chunks), "cluster")[0].keys, np.arange(190))


def test_labels_must_be_hashable(data):
    with pytest.raises(TypeError, match="cluster must hold labels"):
        fast_ols.fit(*data, cluster=pd.Series([[code] for code in CODES]))
