"""What a fit's summary and its table of coefficients say."""

from typing import Any

import numpy as np

from .._errors import counted, listed
from .._options import check_integer
from .._stats.statistics import Statistics
from .._stats.wald import INTERCEPT_NAME
from .report import Section, Summary

_MOST_TARGETS = 10
_FORMATS = {"t_value": ".4g", "p_value": ".3g"}


def _terms(fit: Statistics) -> list[str]:
    return [INTERCEPT_NAME, *fit.estimate.names][fit.first_parameter :]


def _statistics(fit: Statistics, alpha: float) -> dict[str, Any]:
    """Arrays with a row for each term and a column for each target."""
    columns = {"coef": fit.parameters}
    if not fit.estimate.options.ridge:
        low, high = np.moveaxis(fit.conf_int(alpha), -1, 0)
        columns |= {"stderr": fit.stderr, "t_value": fit.t_values, "p_value": fit.p_values}
        columns |= {"conf_low": low, "conf_high": high}
    return {name: values[fit.first_parameter :] for name, values in columns.items()}


def coefficient_columns(fit: Statistics, alpha: float) -> dict[str, Any]:
    terms = _terms(fit)
    columns: dict[str, Any] = {}
    if not fit.estimate.layout.vector_target:
        columns["target"] = np.repeat(
            np.array(fit.estimate.target_names, object), len(terms)
        ).tolist()
    columns["term"] = terms * len(fit.estimate.target_names)
    return columns | {name: part.flatten("F") for name, part in _statistics(fit, alpha).items()}


def summarise(fit: Statistics, alpha: float, target: Any, max_rows: int | None) -> Summary:
    targets = fit.estimate.layout.chosen_targets(fit.estimate.solution.targets, target)
    terms, statistics = _terms(fit), _statistics(fit, alpha)
    notes = _notes(fit)
    rows: list[int | None] = list(range(len(terms)))
    if max_rows is not None:
        check_integer("max_rows", max_rows, 1)
        if len(terms) > max_rows:
            rows[(max_rows + 1) // 2 : len(terms) - max_rows // 2] = [None]
            notes.append(f"{max_rows:,} of {len(terms):,} terms are shown. Pass max_rows=None.")
    if len(targets) > _MOST_TARGETS:
        notes.append(
            f"{_MOST_TARGETS} of {len(targets):,} targets are shown. Pass target= for another, "
            "or use to_frame()."
        )

    headings = ["", "coef"]
    if not fit.estimate.options.ridge:
        headings += ["stderr", "t", "p", f"{50 * alpha:.10g}%", f"{100 - 50 * alpha:.10g}%"]

    def cells(row: int | None, target: int) -> list[str]:
        if row is None:
            return ["..."] * len(headings)
        numbers = (_shown(v[row, target], _FORMATS.get(n, ".6g")) for n, v in statistics.items())
        return [terms[row], *numbers]

    sections = [
        Section(_title(fit, t), _facts(fit, t), headings, [cells(row, t) for row in rows])
        for t in targets[:_MOST_TARGETS]
    ]
    return Summary(sections, notes)


def _shown(value: float, form: str = ".6g") -> str:
    if np.isnan(value):
        return "NaN"
    return format(value + 0.0, f"#{form}").removesuffix(".") if value else "0"


def _count(value: float) -> str:
    return f"{int(value):,}" if value == int(value) else f"{value:,.6g}"


def _title(fit: Statistics, target: int) -> str:
    method = "Ridge regression" if fit.estimate.options.ridge else "Least squares"
    return f"{method}: {fit.estimate.target_names[target]}"


def _facts(fit: Statistics, target: int) -> list[tuple[str, str]]:
    def shown(values: Any, form: str = ".6g") -> str:
        return _shown(np.atleast_1d(values)[target], form)

    facts = [("Observations", _count(fit.n_obs))]
    if fit.estimate.options.ridge:
        # The penalty leaves no whole number of degrees of freedom to base the others on.
        ridge = f"{float(fit.estimate.options.ridge):.6g}"
        return [*facts, ("Ridge", ridge), ("R-squared", shown(fit.r2)), ("RSS", shown(fit.rss))]
    test = fit.overall_test
    return [
        *facts,
        ("Residual df", _count(fit.df_resid)),
        ("Residual SD", shown(fit.sigma)),
        ("R-squared", shown(fit.r2)),
        ("Adjusted R-squared", shown(fit.adj_r2)),
        (f"F({test.df_restrictions}, {test.df_resid:.15g})", shown(test.f_value)),
        ("p of F", shown(test.p_value, _FORMATS["p_value"])),
        ("Log-likelihood", shown(fit.log_likelihood, ".7g")),
        ("AIC", shown(fit.aic, ".7g")),
        ("BIC", shown(fit.bic, ".7g")),
    ]


def _describe_errors(fit: Statistics) -> str:
    options = fit.estimate.options
    if options.ridge:
        return "A ridge fit has no standard errors, tests or intervals."
    if not fit.has_errors:
        return "There are no standard errors: the fit has no residual degrees of freedom."
    if fit.n_clusters:
        counts = " and ".join(f"{count:,}" for count in fit.n_clusters)
        return f"Standard errors: clustered, with {counts} clusters."
    if options.cov == "HAC":
        return f"Standard errors: HAC (Newey-West), with {counted(options.lags or 0, 'lag')}."
    return f"Standard errors: {options.cov or 'classical'}."


def _notes(fit: Statistics) -> list[str]:
    notes = [_describe_errors(fit)]
    if dropped_rows := fit.estimate.solution.dropped:
        notes.append(f"Dropped for missing values: {counted(dropped_rows, 'row')}.")
    if fit.estimate.options.weight_type == "frequency":
        notes.append(f"Frequency weights, on {counted(fit.estimate.solution.rows, 'row')}.")
    if not fit.estimate.solution.holds_constant:
        notes.append("R-squared is uncentred: the model holds no constant.")
    if fit.dependent:
        dropped = fit.estimate.options.collinear == "drop"
        outcome = "Each gets the coefficient 0." if dropped else "The slopes have the least norm."
        notes.append(f"Dependent columns: {listed(fit.dependent)}. {outcome}")
    return notes
