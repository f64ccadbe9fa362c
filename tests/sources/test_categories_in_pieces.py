"""Categorical columns in streams, on Dask and in accumulators give the fit of memory."""

import datetime as dt
import pickle
from decimal import Decimal
from itertools import permutations

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import scipy.sparse
from exact import assert_promise, exact_fit
from pieces import assert_same_fit, panel

import fast_ols
from fast_ols import Accumulator, fit_stream

X = ["grade", "a", "town", "b"]
GRADES = ["unused", "low", "mid", "high"]


@pytest.fixture
def frame():
    """Both base levels come only in the last rows."""
    frame = pd.DataFrame(panel())
    late = frame.index >= 560
    grade = np.where(late & (frame.a > 0), "low", np.where(frame.c > 0, "mid", "high"))
    town = np.where(late & (frame.year % 3 == 0), "Aston", "town " + (frame.year % 5).astype(str))
    return frame.assign(grade=pd.Categorical(grade, GRADES), town=pd.Categorical(town))


def cut(frame, rows=140):
    """Each batch knows only its own towns."""
    parts = (frame.iloc[start : start + rows] for start in range(0, len(frame), rows))
    return [part.assign(town=part.town.cat.remove_unused_categories()) for part in parts]


def to_polars(frame):
    return pl.from_pandas(frame).cast({"grade": pl.String}).cast({"grade": pl.Enum(GRADES)})


def to_arrow(frame):
    return pa.table(frame.assign(grade=frame.grade.cat.as_ordered()))


SOURCES = {
    "pandas": cut,
    "function": lambda frame: lambda: cut(frame, 77),
    "polars": lambda frame: pl.concat([to_polars(part).lazy() for part in cut(frame)]),
    "polars batches": lambda frame: [*map(to_polars, cut(frame))],
    "pyarrow": lambda frame: ds.dataset([*map(to_arrow, cut(frame))]),
}
OPTIONS = [
    {},
    {"intercept": False, "cov": "HC3"},
    {"cluster": "firm", "weights": "w", "missing": "drop"},
]


def with_gaps(frame, options):
    """One town is only in rows that are dropped, and another only in rows without weight."""
    if "missing" in options:
        frame.loc[frame.town == "town 1", "a"] = np.nan
        frame.loc[frame.town == "town 2", "w"] = 0
        frame.loc[130:290, "grade"] = None
    return frame


def in_memory(data, options):
    given = {k: data[v] if k in ("weights", "cluster") else v for k, v in options.items()}
    return fast_ols.fit(data[X], data.y, **given)


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_streams(frame, kind, options):
    frame = with_gaps(frame, options)
    fit, expected = (
        fit_stream(SOURCES[kind](frame), y="y", x=X, **options),
        in_memory(frame, options),
    )
    assert_same_fit(fit, expected)
    np.testing.assert_allclose(
        fit.predict(frame, errors="nan"), expected.predict(frame, errors="nan")
    )


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_dask_with_unknown_categories(frame, options):
    frame = with_gaps(frame, options)
    lazy = dd.from_pandas(frame.astype({"town": str}), 5).astype({"town": "category"})
    fit, expected = in_memory(lazy, options), in_memory(frame, options)
    assert_same_fit(fit, expected)
    if "missing" not in options:
        np.testing.assert_allclose(fit.predict(lazy).compute(), expected.predict(frame))


def test_lazy_predictions_match_levels_by_label(frame):
    fit = in_memory(frame, {})
    predicted = fit.predict(SOURCES["polars"](frame)).collect().to_series()
    np.testing.assert_allclose(predicted, fit.predict(frame))
    np.testing.assert_allclose(np.concatenate([*fit.predict(SOURCES["pyarrow"](frame))]), predicted)


def test_beside_absorbed_effects(frame):
    expected = fast_ols.fit(frame[X], frame.y, absorb=frame.firm, cluster=frame.firm)
    fit = fit_stream(cut(frame), y="y", x=X, absorb="firm", cluster="firm")
    assert fit.names == expected.names
    np.testing.assert_allclose([fit.coef, fit.stderr], [expected.coef, expected.stderr], rtol=1e-8)


def test_one_read_is_enough_and_keeps_the_promise(frame):
    dummies = pd.get_dummies(frame[X].astype({"grade": str}), dtype=float)
    fit = fit_stream(iter(cut(frame)), y="y", x=["b", "town"])
    towns = dummies.filter(like="town_town")
    assert_promise(fit, exact_fit(np.c_[frame.b, towns], frame.y.to_numpy()))


def test_a_duckdb_enum(frame):
    relation = duckdb.connect().from_df(frame)
    expected = fast_ols.fit(relation.to_arrow_table().select(X), frame.y)
    assert_same_fit(fit_stream(relation, y="y", x=X), expected)


@pytest.mark.parametrize("blank", [None, np.nan])
@pytest.mark.parametrize("place", [0, 2])
def test_a_blank_batch_need_not_be_categorical(frame, blank, place):
    batches = cut(frame)
    batches[place] = batches[place].assign(town=blank)
    frame.loc[batches[place].index, "town"] = None
    options = {"missing": "drop", "cov": "HC1"}
    assert_same_fit(fit_stream(batches, y="y", x=X, **options), in_memory(frame, options))


def test_a_single_level_has_no_column(frame):
    frame = frame.assign(town=pd.Categorical(np.where(frame.index % 9, "only", None)))
    options = {"missing": "drop", "cov": "HC1"}
    assert_same_fit(fit_stream(cut(frame), y="y", x=X, **options), in_memory(frame, options))


def test_bad_categories_are_refused_by_name(frame):
    first, later, *_ = cut(frame)
    for town, message in [
        (later.year, "'town', holds numbers in the rows to add, but categories of text"),
        (later.year.astype("category"), "categories of numbers in the rows to add"),
    ]:
        with pytest.raises(TypeError, match=message):
            fit_stream([first, later.assign(town=town)], y="y", x=X)
    frame.loc[433, "town"] = None
    with pytest.raises(ValueError, match="row 433, column 'town'"):
        fit_stream(cut(frame), y="y", x=X)


def test_a_second_read_with_other_levels_raises(frame):
    reads = iter([cut(frame), cut(frame.assign(town=frame.town.cat.rename_categories(str.upper)))])
    with pytest.raises(ValueError, match="changed between the two reads"):
        fit_stream(reads.__next__, y="y", x=X, cov="HC1")


def test_accumulators_merge_by_level_and_pick_whole_columns(frame):
    parts = [Accumulator().update(part[X[::way]], part.y) for part in cut(frame) for way in (1, -1)]
    total, twice = pickle.loads(pickle.dumps(sum(parts))), pd.concat([frame, frame])
    assert_same_fit(total.fit(), fast_ols.fit(twice[X], twice.y))
    for columns in (["town", "a"], ["b"]):
        expected = fast_ols.fit(twice[columns], twice.y, intercept=False)
        assert_same_fit(total.fit(columns=columns, intercept=False), expected)


def test_partial_declared_orders_combine_in_any_order(rng):
    def part(*levels):
        column = pd.Categorical(levels * 3, levels, ordered=True)
        return Accumulator().update(pd.DataFrame({"g": column}), rng.random(len(column)))

    for parts in permutations([part("lo"), part("hi"), part("lo", "mid"), part("mid", "hi")]):
        assert sum(parts).fit().names == ("g[T.mid]", "g[T.hi]")
    assert (part("b", "a") + part("a", "b")).fit().names == ("g[T.b]",)


DAYS = pd.date_range("2024-03-30", periods=3)
LABELS = [
    ["b", "é\0", "a"],
    [3, -1, 2**70],
    [0.1, np.inf, 2.0],
    [b"x", b"\xff", b""],
    [("a", 1), ("a", 2), ("b", 0)],
    [Decimal("1.10"), Decimal(2), Decimal(0)],
    [dt.time(1), dt.time(2, 30), dt.time(0, 0, 0, 1)],
    DAYS.date,
    DAYS + pd.Timedelta(1),
    DAYS.tz_localize("Europe/London"),
    DAYS - DAYS[1],
    pd.period_range("2024", periods=3, freq="Q"),
    pd.interval_range(0.0, 1.5, 3),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: type(labels[0]).__name__)
def test_saved_levels_still_match(rng, tmp_path, labels):
    levels = pd.Index(labels, tupleize_cols=False)
    data, y = pd.DataFrame({"g": pd.Categorical.from_codes([2, 1, 0] * 4, levels)}), rng.random(12)
    Accumulator().update(data[:2], y[:2]).save(tmp_path / "saved")
    total = Accumulator.load(tmp_path / "saved").update(data[2:], y[2:])
    assert_same_fit(total.fit(), fast_ols.fit(data, y))


def test_a_level_that_cannot_be_saved_leaves_no_file(tmp_path):
    data = pd.DataFrame({"g": pd.Categorical([frozenset([1]), frozenset([2])])})
    with pytest.raises(TypeError, match="frozenset, which a file cannot hold"):
        Accumulator().update(data, [1, 2]).save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array"])
def test_sparse_batches(rng, form):
    dense = rng.standard_normal((300, 12)) * (rng.random((300, 12)) < 0.2)
    y, weights, total = rng.standard_normal(300), rng.random(300), Accumulator()
    for rows in (slice(0), slice(100), slice(100, 200)):
        total.update(getattr(scipy.sparse, form)(dense[rows]), y[rows], weights[rows])
    total.update(dense[200:], y[200:], weights[200:])
    assert_same_fit(total.fit(), fast_ols.fit(dense, y, weights=weights))
