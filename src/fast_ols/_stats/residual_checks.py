"""A second look at the rows of a fit: tests of its residuals, and each row's influence."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data import frames
from .._data.batch import Batch
from .._data.inputs import Data, check_aligned, check_width, read_columns
from .._errors import AccuracyWarning, counted, lacking_columns, listed, warn
from .._options import check_integer
from .._types import Array
from .prediction import read_rows
from .statistics import Statistics

TESTS = ("Breusch-Pagan", "Durbin-Watson", "Breusch-Godfrey", "Jarque-Bera", "RESET")
# As statsmodels chooses them: this many lags, but no more than one for every few rows.
_DEFAULT_LAGS = 10
_ROWS_PER_LAG = 5


class Influence(NamedTuple):
    leverage: Array
    standardised: Array
    studentised: Array
    cooks_distance: Array


class OtherRows(ValueError):
    """The rows are not those of the fit."""


def obstacle(fit: Statistics) -> str | None:
    """What rules these checks out for a fit, if anything."""
    options = fit.estimate.options
    if options.penalised:
        return f"a {options.penalty_name} fit"
    if fit.estimate.covariance and fit.estimate.covariance.label:
        return "a mean of fits"
    if fit.estimate.absorbed is not None:
        return "a fit with absorbed effects. Write them as categories, such as C(firm)"
    if fit.estimate.instrumented is not None:
        return "a fit with instruments. See iv_tests()"
    if not fit.has_errors:
        return "a fit without residual degrees of freedom"
    return None


def refuse_unsupported(fit: Statistics, caller: str) -> None:
    if reason := obstacle(fit):
        raise ValueError(f"{caller} is not supported for {reason}.")


def read_fitted_rows(fit: Statistics, X: Any, y: Any, weights: Any, caller: str) -> Data:
    if y is None and fit.estimate.design is None:
        raise TypeError(f"{caller} needs y as well as X. Only a formula's fit finds y in the data.")
    data = read_rows(fit.estimate, X, y, with_target=True)
    if weights is None and (design := fit.estimate.design) is not None:
        weights = design.plan.get("weights")
        weights = weights if weights in _column_names(X) else None
    if isinstance(weights, str):
        if weights not in (names := _column_names(X)):
            raise lacking_columns("X", [weights], names)
        weights = X[weights]
    if weights is not None:
        columns = read_columns(weights, "weights")
        data = data._replace(weights=columns)
        check_aligned(data.named())
        check_width(columns, "weights", 1)
    # The fit also left out the rows that lack a cluster.
    clusters: Any = fit.estimate.covariance and fit.estimate.covariance.cluster_names
    if fit.estimate.solution.dropped and clusters and set(clusters) <= set(_column_names(X)):
        return Batch.of(data, "drop", cluster=[X[name] for name in clusters]).data
    return data


def _column_names(X: Any) -> list[str]:
    return list(X if isinstance(X, dict) else getattr(frames.wrap(X, "X"), "columns", ()))


@contextmanager
def _reading(fit: Statistics, data: Data, caller: str) -> Iterator[None]:
    try:
        with data.explaining():
            yield
    except _core.OtherRows as error:
        found, fitted = error.args[0], fit.estimate.solution.rows
        cause = "their residuals or weights differ from the fit's"
        if found != fitted:
            cause = f"the fit used {counted(fitted, 'row')}, and these have {found:,} to use"
        raise OtherRows(
            f"{caller} needs the rows that were fitted, but {cause}. Pass the same data, and the "
            "same weights= if there were any. A row that lacked a label needs the weight 0."
        ) from None


def influence(fit: Statistics, data: Data, target: int) -> tuple[Influence, int]:
    """Also the number of rows of leverage 1, which have no other measure."""
    solution, settings = fit.estimate.solution, fit.estimate.options.settings
    with _reading(fit, data, "influence"):
        values, exact = _core.influence(solution, *data.blocks, target, settings)
    return Influence(*values.T), exact


def influence_columns(fit: Statistics, data: Data) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for t, target in enumerate(fit.estimate.target_names):
        measures, exact = influence(fit, data, t)
        suffix = "" if fit.estimate.layout.vector_target else f"_{target}"
        columns.setdefault("leverage", measures.leverage)
        for name, values in zip(Influence._fields[1:], measures[1:], strict=True):
            columns[name + suffix] = values
    if exact:
        warn(
            f"The leverage is 1 in {counted(exact, 'row')}, as for the only row of a category. "
            "The fit passes through such a row, so its other measures are NaN.",
            AccuracyWarning,
        )
    return columns


def residual_tests(fit: Statistics, data: Data, lags: int | None) -> dict[str, Array]:
    """Columns of a table, each with a row for each of `TESTS` and a column for each target."""
    from scipy.special import chdtrc, fdtrc

    solution, settings = fit.estimate.solution, fit.estimate.options.settings
    most = min(solution.rows - fit.rank - 1, _core.LARGEST_SIDE - solution.features)
    if lags is None:
        lags = max(1, min(_DEFAULT_LAGS, solution.rows // _ROWS_PER_LAG, most))
    else:
        check_integer("lags", lags, 1)
        if lags > most:
            raise ValueError(f"lags is {lags:,}, but this fit has room for {max(most, 0):,}.")
    with _reading(fit, data, "diagnostics"):
        results = [
            _core.test_residuals(solution, *data.blocks, t, int(lags), settings)
            for t in range(solution.targets)
        ]
    statistics, df, df_resid = np.stack(results, axis=-1)
    p_values = np.where(np.isnan(df_resid), chdtrc(df, statistics), fdtrc(df, df_resid, statistics))
    if lacking := [
        name for name, row in zip(TESTS, statistics, strict=True) if np.isnan(row).any()
    ]:
        warn(f"These tests are NaN: {listed(lacking)}. {_why_nan(fit, lacking)}", AccuracyWarning)
    return {"statistic": statistics, "df": df, "df_resid": df_resid, "p_value": p_values}


def _why_nan(fit: Statistics, lacking: list[str]) -> str:
    if len(lacking) == len(TESTS):
        return "The fit is exact, so its residuals are only rounding."
    causes = []
    if fit.estimate.options.weight_type == "frequency":
        causes.append("Rows with frequency weights have no order.")
        lacking = [name for name in lacking if name not in TESTS[1:3]]
    if lacking:
        causes.append("The columns that a test adds explain nothing new, or leave no rows spare.")
    return " ".join(causes)
