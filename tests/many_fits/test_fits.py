"""`Fits`: its fields, labels from frames, tables and plots."""

import datetime
import pickle

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import plain

from fast_ols import fit, fit_batch, fit_groups, fit_rolling

mpl.use("Agg")


@pytest.fixture
def panel(rng):
    X, y = plain(rng, 120, 2)
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(120) // 3 * 2, "D")
    columns = {
        "a": X[:, 0],
        "b": X[:, 1],
        "y": y,
        "z": -y,
        "day": days,
        "half": np.arange(120) // 60,
    }
    return pd.DataFrame(columns | {"firm": ["m", "_$x^$", "k"] * 40}, index=np.arange(120)[::-1])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.mark.parametrize("target", ["y", ["y", "z"]])
def test_the_fields_are_those_of_fit(panel, target):
    fits = fit_groups(panel[["a", "b"]], panel[target], panel.firm)
    rows = panel[panel.firm == "k"]
    one = fit(rows[["a", "b"]], rows[target])
    assert (fits.names, fits.target_names, len(fits)) == (one.names, one.target_names, 3)
    for name in ("t_values", "p_values", "intercept_t_value", "intercept_p_value"):
        np.testing.assert_allclose(getattr(fits, name)[1], getattr(one, name), 1e-8)
    np.testing.assert_allclose(fits.conf_int(0.1)[1], one.conf_int(0.1))
    np.testing.assert_allclose(fits.intercept_conf_int()[1], one.intercept_conf_int())
    assert 0.5 < fits.condition[1] / one.condition < 2


def test_fits_are_immutable_even_after_pickling(panel):
    fresh = fit_rolling(panel.a, panel.y, 10, groups=panel.firm)
    for fits in (fresh, pickle.loads(pickle.dumps(fresh))):
        for name in ("coef", "stderr", "forecast", "keys", "n_obs", "sigma", "p_values"):
            assert not getattr(fits, name).flags.writeable
        with pytest.raises(AttributeError, match="immutable"):
            fits.coef = 1


@pytest.mark.parametrize("options", [{"ridge": 1}, {"halflife": 5}])
def test_ridge_and_decay_refuse_standard_errors(panel, options):
    fits = fit_rolling(panel.a, panel.y, 10, **options)
    for name in ("stderr", "t_values", "p_values", "intercept_stderr"):
        with pytest.raises(ValueError, match="no standard errors"):
            getattr(fits, name)
    assert "a_stderr" not in fits.to_frame()
    assert len(fits.plot().axes) == 2


LABELS = {
    "text": ["b", "c", "a"],
    "integers": [2**62 + 1, 2**62 + 2, -(2**62)],
    "dates": [datetime.date(2021, 1, 1), datetime.date(2022, 1, 1), datetime.date(1960, 1, 1)],
}
HOLDERS = [
    list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array,
    lambda labels: pa.array(labels).dictionary_encode(),
]  # fmt: skip


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("hold", HOLDERS)
def test_labels_of_any_kind_are_sorted_and_found_again(kind, hold):
    x, labels = np.arange(12.0), LABELS[kind] * 4
    fits = fit_groups(x, x * ([2, 3, 1] * 4), hold(labels))
    np.testing.assert_allclose(fits.coef[:, 0], [1, 2, 3])
    for other in HOLDERS:
        np.testing.assert_allclose(fits.predict([1, 1], other(labels[1:3])), [3, 1])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_several_label_columns_and_frames_match_by_name(panel, convert):
    def take(*names):
        return convert(panel[list(names)].reset_index(drop=True))

    fits = fit_groups(take("a", "b"), panel.y.values, take("half", "firm"))
    assert fits.keys.tolist() == sorted(set(zip(panel.half, panel.firm, strict=True)))
    assert fits.keys.dtype.names == ("half", "firm")
    rows = ((panel.half == 1) & (panel.firm == "k")).values
    expected = fit(panel[rows][["a", "b"]], panel.y[rows]).predict(panel[rows])
    np.testing.assert_allclose(fits.predict(take("b", "a"), take("firm", "half"))[rows], expected)
    assert np.isnan(fits.predict([[1, 1]], [np.array([2]), np.array(["k"])]))


def test_labels_that_numpy_would_merge():
    x, labels = np.arange(8.0), pl.Series(["a", "a\0"] * 4)
    y = x * ([1, 2] * 4)
    np.testing.assert_allclose(fit_groups(x, y, labels).residuals(x, y, labels), 0, atol=1e-12)


def test_bins_as_labels(panel):
    fits = fit_groups(panel.a, panel.y, pd.cut(panel.b, [-9, 0, 9]))
    assert fits.to_frame(backend="pyarrow")["b"].to_pylist() == ["(-9, 0]", "(0, 9]"]


def test_a_batch_of_frames_needs_one_order_of_columns(panel):
    with pytest.raises(ValueError, match="differ in their columns"):
        fit_batch([panel[["a", "b"]], panel[["b", "a"]]], [panel.y, panel.y])


def test_labels_of_another_kind_are_refused(panel):
    fits = fit_groups(panel.a, panel.y, panel.half)
    with pytest.raises(TypeError, match="holds text, but the fits' keys are numbers"):
        fits.predict([1.0], ["0"])
    with pytest.raises(TypeError, match="groups="):
        fits.predict([1.0])
    assert np.isnan(fits.predict([1, 1], [1.0, 0.5])).tolist() == [False, True]


@pytest.mark.parametrize("argument", ["groups", "times"])
def test_indexes_must_agree(panel, argument):
    with pytest.raises(ValueError, match=f"indexes of X and {argument} differ"):
        fit_rolling(panel.a, panel.y, 5, **{argument: panel.half.reset_index(drop=True)})


@pytest.mark.parametrize("window", ["7D", pd.Timedelta(hours=150)])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("hold", [pd.Series, pd.DatetimeIndex, pl.from_pandas, pa.array, list])
def test_windows_of_time_agree_with_pandas(panel, window, zone, hold):
    days = panel.day.dt.tz_localize(zone)
    expected = pd.Series(1, days).rolling(window).sum()
    assert fit_rolling(panel.a, panel.y, window, times=hold(days)).n_obs.tolist() == list(expected)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_the_table_has_a_row_for_each_fit_and_target(panel, backend):
    X = panel[["a", "b"]].rename(columns={"b": "rank"})
    days = panel.day.values.astype("M8[D]")
    fits = fit_rolling(X, panel[["y", "z"]], "30D", times=days, groups=panel.firm)
    table = fits.to_frame(backend=backend)
    assert np.asarray(table["firm"]).tolist() == panel.firm.repeat(2).tolist()
    assert (np.asarray(table["time"])[::2] == days).all()
    np.testing.assert_array_equal(table["rank"], fits.rank.repeat(2))
    np.testing.assert_array_equal(np.asarray(table["rank_"])[1::2], fits.coef[:, 1, 1])
    np.testing.assert_array_equal(np.asarray(table["a_p"])[::2], fits.p_values[:, 0, 0])


def test_a_rolling_table_keeps_the_pandas_index(panel):
    assert fit_rolling(panel.a, panel.y, 9).to_frame().index.equals(panel.index)


def test_a_path_and_its_band_are_drawn(panel):
    fits = fit_rolling(panel[["a", "b"]], panel.y, 20, groups=panel.firm)
    (axes,) = fits.plot("b", group="k").axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), fits.coef[2::3, 1])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == np.nanmax(fits.conf_int()[2::3, 1])
    figure = fits.plot()
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["_$x^$", "k", "m"]


def test_groups_and_batches_are_drawn(panel, rng):
    figure = fit_groups(panel.a, panel.y, panel.firm).plot()
    figure.canvas.draw()
    assert [tick.get_text() for tick in figure.axes[-1].get_xticklabels()] == ["_$x^$", "k", "m"]
    assert len(fit_batch(rng.random((4, 30, 20)), rng.random((4, 30))).plot().axes) == 12


def test_a_long_path_keeps_its_extremes(rng):
    fits = fit_rolling(*plain(rng, 100_000, 1), 10)
    drawn = fits.plot("x0").axes[0].lines[0].get_ydata()
    assert len(drawn) <= 4000
    assert np.nanmax(drawn) == np.nanmax(fits.coef)
