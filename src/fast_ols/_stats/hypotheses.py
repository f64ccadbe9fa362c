"""Questions about a fit's coefficients, asked by name: contrasts, and tests of terms."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data import frames
from .._data.inputs import to_numbers
from .._errors import AccuracyWarning, RankWarning, listed, warn
from .._options import refuse_penalised
from .._types import Array, PerTarget
from .dependent_tests import Testers
from .distributions import t_critical, t_p_values, t_statistics
from .statistics import Statistics
from .terms import Terms, UnknownName
from .wald import WaldTest, f_test, read_matrix, read_restrictions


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


def _to_rows(fit: Statistics, terms: Terms, one: Any, *, whole_terms: bool) -> Array:
    if isinstance(one, str) and whole_terms:
        term = terms.find(one)
        return _unit_rows(fit, Testers(fit).independent(term) or term.parameters)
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


def why_no_test(fit: Statistics, restrictions: int, noun: str = "restriction") -> str:
    """The cause of an F that is NaN, in a fit that has standard errors."""
    robust = fit.estimate.covariance
    if robust is None:
        return "the target does not vary"
    if robust.is_clustered and restrictions > fit.df_tests:
        groups = f"{int(fit.df_tests) + 1:,} {'clusters' if robust.clusters else 'times'}"
        return f"{groups} are too few to test {restrictions:,} {noun}s at once"
    if robust.freedoms is not None:
        return f"too few fits determine the {noun}s"
    return f"some combination of the {noun}s has no positive robust variance"


def _freedom(fit: Statistics, involved: Any) -> float:
    """A test's degrees of freedom. In a mean of fits, the least of the involved coefficients'."""
    if np.ndim(fit.df_parameters) == 0:
        return fit.df_tests
    return float(fit.df_parameters[involved].min())


def _is_unexplained(fit: Statistics, f_values: Any, involved: Any) -> bool:
    """Whether a test is NaN although the errors are not, of which the fit would have warned."""
    return bool((np.isnan(f_values) & ~np.isnan(fit.stderr[involved]).any(axis=0)).any())


def wald_test(fit: Statistics, terms: Terms, restrictions: Any, values: Any) -> WaldTest:
    refuse_penalised(fit.estimate.options)
    matrix = _to_matrix(fit, terms, restrictions, whole_terms=True)
    rows, wanted = read_restrictions(matrix, values, fit.estimate.names, not fit.first_parameter)
    named, testers, whole = _as_named(restrictions) or [None], Testers(fit), None
    if all(isinstance(one, str) for one in named) and not wanted.any():
        whole = testers.of_terms([terms.find(str(one)) for one in named])
    fit, rows = (whole, rows) if whole else testers.of_combinations(rows) or (fit, rows)
    test, involved = fit.wald_test(rows[:, fit.first_parameter :], wanted), rows.any(axis=0)
    if (df := _freedom(fit, involved)) != test.df_resid:
        count = test.df_restrictions
        test = WaldTest(*f_test(np.asarray(test.f_value) * count, count, df), count, df)
    if _is_unexplained(fit, test.f_value, involved):
        shown = listed(np.flatnonzero(involved).tolist(), names=terms.parameter_names)
        cause = why_no_test(fit, test.df_restrictions)
        warn(f"The test of {shown} is NaN: {cause}.", AccuracyWarning)
    return test


def contrast(fit: Statistics, terms: Terms, factors: Any, alpha: float) -> Coefficient:
    """Each field has a column for each target, and a row for each combination if there are many."""
    refuse_penalised(fit.estimate.options)
    matrix = _to_matrix(fit, terms, factors, whole_terms=False)
    rows = read_matrix(matrix, "factors", len(fit.estimate.names), fit.estimate.options.intercept)
    if not rows.any(axis=1).all():
        raise ValueError("A contrast needs a factor other than zero.")
    fit, rows = Testers(fit).of_combinations(rows) or (fit, rows)
    estimates, errors = fit.combinations(rows)
    is_one = isinstance(factors, str | Mapping) or (
        np.ndim(factors) == 1 and (matrix is factors or frames.row_labels(factors) is not None)
    )
    chosen = 0 if is_one and len(estimates) == 1 else slice(None)
    df = np.array([[_freedom(fit, row != 0)] for row in rows])
    return _with_tests(estimates[chosen], errors[chosen], alpha, df[chosen])


def _type_two_test(fit: Statistics, own: list[int], above: list[int]) -> Array:
    """F for the part of a term's estimates that is uncorrelated with those of the terms above it.

    With classical errors, that is the term's gain in a model that lacks those terms.
    """
    rows, others = _unit_rows(fit, own), _unit_rows(fit, above)
    first = fit.first_parameter
    f_values = np.array(fit.wald_test(np.vstack([rows, others])[:, first:]).f_value)
    for t in np.flatnonzero(np.isfinite(f_values)) if above else ():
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
        f_values[t] = np.asarray(fit.wald_test(partial[:, first:]).f_value)[t]
    return f_values


def anova(fit: Statistics, terms: Terms) -> dict[str, Array]:
    """Columns of a table, each with a row for each term and a column for each target."""
    refuse_penalised(fit.estimate.options)
    listing, testers = list(terms.of_slopes.values()), Testers(fit)
    shape = 4, len(listing), fit.estimate.solution.targets
    df, df_resid, f_values, p_values = np.full(shape, np.nan)
    interactions = [term for term in listing if len(term.factors) > 1]
    dependent: list[str] = []
    void: dict[str, str] = {}
    for row, term in enumerate(listing):
        containing = [other for other in interactions if term.factors < other.factors]
        own = testers.independent(term)
        above = [place for other in containing for place in testers.independent(other)]
        df[row], df_resid[row] = len(own), fit.df_tests
        if not own or (tester := testers.of_terms([term, *containing])) is None:
            dependent.append(term.name)
            continue
        df_resid[row] = freedom = _freedom(fit, own + above)
        squares = _type_two_test(tester, own, above) * len(own)
        f_values[row], p_values[row] = f_test(squares, len(own), freedom)
        if _is_unexplained(tester, squares, own + above):
            void[term.name] = why_no_test(fit, len(own + above), "column")
    if dependent and fit.has_errors:
        warn(
            f"The tests of {listed(dependent)} are NaN, because their columns are dependent on "
            "those of other terms, or on absorbed effects. Remove the redundant terms.",
            RankWarning,
        )
    if void:
        cause = next(iter(void.values()))
        warn(f"The tests of {listed(list(void))} are NaN: {cause}.", AccuracyWarning)
    columns = {"df": df.astype(np.int64), "df_resid": df_resid}
    # Two stages do not minimise the sum of squares, so no term has a share of it.
    if fit.estimate.covariance is None and fit.estimate.instrumented is None:
        columns["sum_sq"] = f_values * df * np.square(fit.sigma)
    return columns | {"f_value": f_values, "p_value": p_values}
