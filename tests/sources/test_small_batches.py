"""Small batches are joined before they are summed, which changes no row and no message."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pieces import X_NAMES, assert_same_fit, panel

import fast_ols
from fast_ols import _core, fit_stream

LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "table": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
}


def cut(frame, rows=30):
    return [frame.iloc[start : start + rows] for start in range(0, len(frame), rows)]


@pytest.mark.parametrize("library", LIBRARIES)
def test_many_small_batches_are_summed_at_once(library, monkeypatch):
    frame, calls, accumulate = pd.DataFrame(panel()), [], _core.accumulate
    monkeypatch.setattr(_core, "accumulate", lambda *a: calls.append(1) or accumulate(*a))
    fit = fit_stream([*map(LIBRARIES[library], cut(frame))], y="y", x=X_NAMES, weights="w")
    assert len(calls) == 1
    assert_same_fit(fit, fast_ols.fit(frame[X_NAMES], frame.y, weights=frame.w))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("errors", [{"cov": "HAC", "lags": 3}, {"cluster": "firm"}], ids=str)
def test_batches_of_other_types_and_orders_keep_their_values(library, errors):
    frame = pd.DataFrame(panel())
    frame.loc[100, "a"] = np.nan
    parts = cut(frame)
    parts[2] = parts[2].astype({"c": float})
    parts[3] = parts[3].astype({"a": "Float64", "c": "Int8"})
    parts[7] = parts[7].iloc[:, ::-1]
    parts = [*map(LIBRARIES[library], parts)]
    given = {key: frame[value] if key == "cluster" else value for key, value in errors.items()}
    expected = fast_ols.fit(frame[X_NAMES], frame.y, missing="drop", **given)
    assert_same_fit(fit_stream(parts, y="y", x=X_NAMES, missing="drop", **errors), expected)
    with pytest.raises(ValueError, match="row 100, column 'a'"):
        fit_stream(parts, y="y", x=X_NAMES)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_later_batch_with_other_columns_is_refused(library):
    first, later = cut(pd.DataFrame(panel())[["a", "b", "y"]], 300)
    for changed, message in [
        (later.assign(new=1.0), "'new' in this batch"),
        (later.rename(columns={"b": "new"}), "lacks the column 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_stream([*map(LIBRARIES[library], (first, changed))], y="y")
