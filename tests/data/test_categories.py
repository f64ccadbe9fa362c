"""Categorical and sparse columns: the same fit as dense dummies, and as exact arithmetic."""

import copy
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from exact import assert_promise, exact_fit
from numpy.testing import assert_allclose, assert_array_equal

import fast_ols
from fast_ols import _core, fit


@pytest.fixture
def data(rng):
    n = 300
    shop = np.minimum(rng.geometric(0.3, n), 12)
    frame = pd.DataFrame(
        {
            "price": 1e6 + rng.normal(size=n),
            "shop": pd.Categorical([f"s{code:02}" for code in shop]),
            "size": rng.normal(size=n),
            "day": pd.Categorical(rng.choice(["mon", "sat", "tue"], n)),
        }
    )
    return frame, frame.price + shop + rng.normal(size=n)


def dummies(frame, drop_first=True):
    parts = (pd.get_dummies(frame[[name]], drop_first=drop_first) for name in frame)
    return pd.concat(parts, axis=1).to_numpy(float)


def chunked(frame):
    """Each chunk has a dictionary of its own."""
    parts = [pa.Table.from_pandas(part, preserve_index=False) for part in (frame[:7], frame[7:])]
    return pa.concat_tables(
        pa.table({
            name: one.cast(pa.string()).dictionary_encode() if name in ("shop", "day") else one
            for name, one in zip(part.column_names, part.columns, strict=True)
        })
        for part in parts
    )  # fmt: skip


FORMS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "enum": lambda frame: pl.from_pandas(frame).cast({"day": pl.Enum(["mon", "no", "sat", "tue"])}),
    "pyarrow": chunked,
    "arrow-backed": lambda frame: chunked(frame).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("intercept", [True, False])
def test_a_frame_is_coded_and_named_as_a_formula_would(data, form, intercept):
    frame, y = data
    frame.loc[[3, 50], "day"] = None
    weights = (frame.shop != "s01").to_numpy(float)
    options = {"intercept": intercept, "missing": "drop", "weights": weights}
    ours = fit(FORMS[form](frame), y.to_numpy(), **options)
    theirs = fast_ols.fit_formula("y ~ price + shop + size + day", frame.assign(y=y), **options)
    assert (ours.names, ours.n_dropped, ours.n_obs) == (theirs.names, 2, theirs.n_obs)
    assert_allclose(ours.coef, theirs.coef, rtol=1e-8)
    known = frame[weights > 0]
    restored = pickle.loads(pickle.dumps(ours))
    assert_allclose(restored.predict(FORMS[form](known)), theirs.predict(known), rtol=1e-12)


def as_csr(frame, index=np.int32):
    matrix = scipy.sparse.csr_array(dummies(frame))
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    return matrix


@pytest.mark.parametrize("form", [lambda frame: frame, as_csr], ids=["codes", "csr"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_promise_holds_with_rare_levels(data, rng, kernel, form, weighted):
    frame, y = data
    weights = 4.0 ** rng.integers(-6, 7, len(y)) if weighted else None
    result = fit(form(frame), y.to_numpy(), weights=weights)
    assert_promise(result, exact_fit(dummies(frame), y.to_numpy(), weights=weights))


def coded(codes, levels, *numbers, base=True, contrasts=None):
    """A block, and the dense columns that it stands for."""
    slots = np.arange(levels, dtype=np.int32) - base
    dense = np.eye(levels)[codes][:, base:]
    dense = dense if contrasts is None else dense @ contrasts
    factors = [(codes, slots, levels - base if contrasts is None else contrasts)]
    for number in numbers:
        factors.append((number,))
        dense = np.hstack([dense * column[:, None] for column in number.reshape(len(codes), -1).T])
    return _core.CodedColumns(factors), dense


def fit_blocks(pairs, y, **options):
    from fast_ols._api.driver import estimate_rows
    from fast_ols._data.batch import Batch
    from fast_ols._data.inputs import Columns, Data, read_columns
    from fast_ols._options import Options
    from fast_ols._sources.source import InMemory

    dense = np.hstack([pair[1] for pair in pairs])
    x = Columns([pair[0] for pair in pairs], *dense.shape, False)
    assert_array_equal(_core.to_floats(copy.deepcopy(x.blocks)), dense)
    batch = Batch(Data(x, read_columns(y, "y")))
    return fast_ols.Fit(estimate_rows(InMemory(batch), Options(**options))), dense


@pytest.mark.parametrize("share", [0.3, 0.995])
@pytest.mark.parametrize("noise", [1, 0])
def test_offset_numbers_in_interactions(rng, kernel, share, noise):
    n = 2000
    g = np.where(rng.random(n) < share, 1, rng.choice([0, 2, 3], n))
    g[:12] = np.arange(12) % 4
    t, pair = 2.0**30 + rng.integers(1000, size=n), rng.integers(9, size=(n, 2)) / 4
    h = rng.integers(3, size=n)
    helmert = np.array([[-1.0, -1], [1, -1], [0, 2]])
    pairs = [
        coded(g, 4),
        coded(g, 4, t, base=False),
        coded(h, 3, base=False, contrasts=helmert),
        coded(h, 3, pair),
    ]
    y = (t - 2.0**30) * g + h + noise * rng.normal(size=n)
    result, dense = fit_blocks(pairs, y)
    assert_promise(result, exact_fit(dense, y))


def test_nested_factors_have_the_rank_of_dense_dummies(rng):
    town = rng.integers(40, size=5000)
    frame = pd.DataFrame({"region": town // 8, "town": town}).astype("category")
    y, weights = rng.normal(size=5000), rng.random(5000)
    with pytest.warns(fast_ols.RankWarning):
        ours, theirs = (fit(X, y, weights=weights) for X in (frame, dummies(frame)))
    assert ours.rank == theirs.rank == 40
    assert_allclose(ours.coef, theirs.coef, atol=1e-12)


@pytest.mark.parametrize("form", ["csr", "int64", "csc", "coo", "repeats", "pandas", "scaled"])
def test_sparse_matrices_equal_their_dense_values(rng, form):
    X = rng.normal(size=(3000, 30)) * (rng.random((3000, 30)) < 0.1)
    X[:, 4], X[:, 9] = 1e9 + rng.normal(size=3000), rng.normal(size=3000)
    X[::100, 2] = np.nan
    X[:, 5] *= 1e200 if form == "scaled" else 1
    Y = rng.normal(size=(3000, 3))
    matrix = scipy.sparse.csr_array(X)
    if form == "int64":
        matrix.indices, matrix.indptr = matrix.indices.astype(int), matrix.indptr.astype(int)
    elif form == "repeats":
        parts = matrix.data.repeat(2) / 2, matrix.indices.repeat(2), 2 * matrix.indptr
        matrix = scipy.sparse.csr_array(parts, X.shape)
    elif form == "pandas":
        matrix = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    elif form in ("csc", "coo"):
        matrix = matrix.asformat(form)
    ours, theirs = (fit(one, Y, missing="drop", precision="extended") for one in (matrix, X))
    assert ours.n_dropped == 30
    assert_allclose(ours.coef, theirs.coef, rtol=1e-11)
    assert_allclose(ours.residuals(matrix, Y), theirs.residuals(X, Y), atol=1e-12)
    with pytest.raises(ValueError, match=r"missing value .* row 0, column '?2'? \(30 rows"):
        fit(matrix, Y)


def test_broken_indices_are_refused():
    matrix = scipy.sparse.csr_array(np.eye(9)[:, :3])
    matrix.indices[1] = 3
    with pytest.raises(ValueError, match="indices are not valid"):
        fit(matrix, np.arange(9))


def test_every_thread_count_gives_the_same_bits(rng):
    n = 60_000
    frame = pd.DataFrame({"a": rng.integers(40, size=n), "b": rng.integers(9, size=n)})
    frame = frame.astype("category").assign(x=rng.normal(size=n))
    y, weights = rng.normal(size=n), rng.random(n)
    first, *others = (fit(frame, y, weights=weights, threads=count) for count in (1, 2, 5))
    for other in others:
        assert_array_equal(other.coef, first.coef)


def test_new_rows_are_matched_by_label(data):
    frame, y = data
    result, row = fit(frame, y), frame.iloc[[5]]
    expected = result.predict(frame)[5:6]
    plain = row.astype({"shop": str, "day": str})
    (record,) = plain.to_dict("records")
    for form in (plain, pl.from_pandas(plain), pa.table(plain), record, [record], dict(plain)):
        assert_allclose(result.predict(form), expected, rtol=1e-15)
    records = [record, record | {"day": "sun"}, record | {"size": None}, record | {"shop": None}]
    for form in (records, pd.DataFrame(records), pl.DataFrame(records)):
        assert_allclose(result.predict(form, errors="nan"), [*expected, np.nan, np.nan, np.nan])
    with pytest.raises(ValueError, match="'day' has the category 'sun' in row 1"):
        result.predict(records[:2])
    with pytest.raises(ValueError, match=r"missing value .* row 1, column 'shop'"):
        result.predict(records[::3])


def test_a_category_of_one_level_still_drops_its_nulls(data):
    frame, y = data
    frame = frame[["size"]].assign(g=pd.Categorical([None] + ["a"] * 299))
    result = fit(frame, y, missing="drop")
    assert (result.names, result.n_dropped) == (("size",), 1)
    assert np.isnan(result.predict(frame)).tolist() == [True] + [False] * 299
    with pytest.raises(ValueError, match="row 0, column 'g'"):
        fit(frame, y)


def test_text_and_categorical_targets_are_refused(data):
    frame, y = data
    with pytest.raises(TypeError, match=r"'shop'.*categorical type"):
        fit(frame.astype({"shop": str}), y)
    with pytest.raises(TypeError, match="must be numbers"):
        fit(frame[["size"]], frame.day)


def test_too_many_levels_are_refused_in_little_memory():
    frame = pd.DataFrame({"id": pd.Categorical(np.arange(30_000))})
    tracemalloc.start()
    with pytest.raises(ValueError, match="at most 20,000"), warnings.catch_warnings():
        fit(frame, np.zeros(30_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
