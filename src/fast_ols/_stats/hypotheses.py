"""Questions about a fit's coefficients, asked by name: contrasts, and tests of terms."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data import frames
from .._data.inputs import to_numbers
from .._errors import RankWarning, listed, warn
from .._options import refuse_penalised
from .._types import Array, PerTarget
from .distributions import t_critical, t_p_values, t_statistics
from .estimate import Status
from .statistics import Statistics
from .terms import Term, Terms, UnknownName
from .wald import WaldTest, read_matrix


class Coefficient(NamedTuple):
    """The estimate of a coefficient, or of a combination of them, with its test against zero."""

    coef: PerTarget
    stderr: PerTarget
    t_value: PerTarget
    p_value: PerTarget
    conf_low: PerTarget
    conf_high: PerTarget


def _with_tests(estimates: Array, errors: Array, alpha: float, df: Any) -> Coefficient:
    t_values, margin = t_statistics(estimates, errors), t_critical(alpha, df) * errors
    p_values = t_p_values(t_values, df)
    return Coefficient(
        estimates, errors, t_values, p_values, estimates - margin, estimates + margin
    )


def coefficients(fit: Statistics, parameters: Any, alpha: float) -> Coefficient:
    """Those at these places. A penalised fit has NaN for all but the estimates."""
    estimates = fit.parameters[parameters]
    df = np.broadcast_to(fit.df_parameters, fit.parameters.shape)[parameters]
    if fit.estimate.options.penalised:
        return _with_tests(estimates, np.full_like(estimates, np.nan), alpha, df)
    return _with_tests(estimates, fit.stderr[parameters], alpha, df)


def _as_named(restrictions: Any) -> list[Any] | None:
    """Restrictions given by name, each as a name or a factor for each. None for a matrix."""
    if isinstance(restrictions, str | Mapping):
        restrictions = [restrictions]
    elif hasattr(frame := frames.wrap(restrictions, "restrictions"), "columns"):
        restrictions = [{str(k): v for k, v in row.items()} for row in frame.iter_rows(named=True)]
    elif getattr(frames.row_labels(restrictions), "inferred_type", None) == "string":
        restrictions = [restrictions.to_dict()]
    elif frame is not None:
        restrictions = frame.to_list()
    if not isinstance(restrictions, Collection) or getattr(restrictions, "ndim", 1) != 1:
        return None
    if not any(isinstance(one, str | Mapping) for one in restrictions):
        return None
    return [one if isinstance(one, Mapping) else str(one) for one in restrictions]


def _unit_rows(fit: Statistics, parameters: Collection[int]) -> Array:
    rows = np.zeros((len(parameters), len(fit.parameters)))
    rows[np.arange(len(parameters)), list(parameters)] = 1
    return rows


def _independent(fit: Statistics, term: Term) -> list[int]:
    """The term's parameters, but for those of columns that add nothing to earlier ones."""
    status = fit.estimate.solution.status()
    return [p for p in term.parameters if p == 0 or status[p - 1] <= Status.UNDETERMINED]


def _to_rows(fit: Statistics, terms: Terms, one: Any, *, whole_terms: bool) -> Array:
    if isinstance(one, str) and whole_terms:
        term = terms.find(one)
        return _unit_rows(fit, _independent(fit, term) or term.parameters)
    factors = {one: 1} if isinstance(one, str) else one
    row = np.zeros((1, len(fit.parameters)))
    places = [terms.find_one(str(name)) for name in factors]
    values = np.ma.filled(to_numbers([*factors.values()], "A factor") * 1.0, np.nan)
    np.add.at(row[0], places, values)
    return row


def _to_matrix(fit: Statistics, terms: Terms, given: Any, *, whole_terms: bool) -> Any:
    """Turns names into a matrix with a column for each fitted parameter. A matrix stays."""
    if (named := _as_named(given)) is None:
        return given
    try:
        rows = [_to_rows(fit, terms, one, whole_terms=whole_terms) for one in named]
    except UnknownName as error:
        if not any(isinstance(one, str) and set(one) & set("=+-") for one in named):
            raise
        raise UnknownName(f'{error} Write a - b as {{"a": 1, "b": -1}}.') from None
    return np.vstack(rows)[:, fit.first_parameter :]


def wald_test(fit: Statistics, terms: Terms, restrictions: Any, values: Any) -> WaldTest:
    refuse_penalised(fit.estimate.options)
    return fit.wald_test(_to_matrix(fit, terms, restrictions, whole_terms=True), values)


def contrast(fit: Statistics, terms: Terms, factors: Any, alpha: float) -> Coefficient:
    """Each field has a column for each target, and a row for each combination if there are many."""
    refuse_penalised(fit.estimate.options)
    matrix = _to_matrix(fit, terms, factors, whole_terms=False)
    rows = read_matrix(matrix, "factors", len(fit.estimate.names), fit.estimate.options.intercept)
    if not rows.any(axis=1).all():
        raise ValueError("A contrast needs a factor other than zero.")
    estimates, errors = fit.combinations(rows)
    is_one = isinstance(factors, str | Mapping) or (
        np.ndim(factors) == 1 and (matrix is factors or frames.row_labels(factors) is not None)
    )
    chosen = 0 if is_one and len(estimates) == 1 else slice(None)
    return _with_tests(estimates[chosen], errors[chosen], alpha, fit.df_tests)


def _type_two_test(fit: Statistics, own: list[int], above: list[int]) -> tuple[Array, Array]:
    """Tests the part of a term's estimates that is uncorrelated with those of the terms above it.

    With classical errors, that is the term's gain in a model that lacks those terms.
    """
    rows, others = _unit_rows(fit, own), _unit_rows(fit, above)
    first = fit.first_parameter
    if not above:
        test = fit.wald_test(rows[:, first:])
        return np.asarray(test.f_value), np.asarray(test.p_value)
    results = np.full((2, fit.estimate.solution.targets), np.nan)
    is_testable = np.isfinite(fit.wald_test(np.vstack([rows, others])[:, first:]).f_value)
    for t in np.flatnonzero(is_testable):
        places = np.array([*above, *own])
        errors = fit.stderr[places, t]
        scaled = (
            fit.covariance[..., t][np.ix_(places - first, places - first)]
            / errors
            / errors[:, None]
        )
        count = len(above)
        shares = np.linalg.solve(scaled[:count, :count], scaled[:count, count:]).T
        partial = rows - (shares * errors[count:, None] / errors[:count]) @ others
        f_values, p_values, *_ = fit.wald_test(partial[:, first:])
        results[:, t] = np.asarray(f_values)[t], np.asarray(p_values)[t]
    return results[0], results[1]


def anova(fit: Statistics, terms: Terms) -> dict[str, Array]:
    """Columns of a table, each with a row for each term and a column for each target."""
    refuse_penalised(fit.estimate.options)
    listing = list(terms.of_slopes.values())
    independent = {term.name: _independent(fit, term) for term in listing}
    status = fit.estimate.solution.status()
    df, f_values, p_values = np.full((3, len(listing), fit.estimate.solution.targets), np.nan)
    interactions = [term for term in listing if len(term.factors) > 1]
    untested = []
    for row, term in enumerate(listing):
        own = independent[term.name]
        containing = (other for other in interactions if term.factors < other.factors)
        above = [place for other in containing for place in independent[other.name]]
        df[row] = len(own)
        if not own or any(status[place - 1] != Status.DETERMINED for place in own + above):
            untested.append(term.name)
        else:
            f_values[row], p_values[row] = _type_two_test(fit, own, above)
    if untested and fit.has_errors:
        warn(
            f"The tests of {listed(untested)} are NaN, because their columns are dependent. Remove "
            'the redundant terms, or fit with collinear="drop" to test the columns that remain.',
            RankWarning,
        )
    columns = {"df": df.astype(np.int64), "df_resid": np.full_like(df, fit.df_tests)}
    if fit.estimate.covariance is None:
        columns["sum_sq"] = f_values * df * np.square(fit.sigma)
    return columns | {"f_value": f_values, "p_value": p_values}
