"""What a fit's summary says."""

from typing import Any

import numpy as np

from .. import _core
from .._errors import counted, listed
from .._options import check_integer
from .._stats.estimate import Status
from .._stats.hypotheses import coefficients, why_no_test
from .._stats.statistics import Statistics
from .._stats.terms import Term, Terms
from . import model_notes, wording
from .report import Section, Summary
from .wording import number

_MOST_TARGETS = 10
_T_DIGITS = 4
_CRITERION_DIGITS = 7


def summarise(
    fit: Statistics, terms: Terms, alpha: float, target: Any, max_rows: int | None
) -> Summary:
    targets = fit.estimate.layout.chosen_targets(fit.estimate.solution.targets, target)
    table = [np.asarray(part) for part in coefficients(fit, slice(None), alpha)]
    rows, omissions = _choose_rows(fit, terms, max_rows)
    notes = [*_notes_on_errors(fit, terms, targets), *_notes_on_data(fit), *omissions]
    if len(targets) > _MOST_TARGETS:
        notes.append(
            f"{_MOST_TARGETS} of {len(targets):,} targets are shown. Pass target= for another, "
            "or use to_frame()."
        )
    headings = ["", "coef"]
    if not fit.estimate.options.penalised:
        headings += ["stderr", "t", "p", f"{50 * alpha:.10g}%", f"{100 - 50 * alpha:.10g}%"]

    def cells(row: int | str, target: int) -> list[str]:
        if isinstance(row, str):
            return [row, *[""] * (len(headings) - 1)]
        coef, stderr, t, p, low, high = (part[row, target] for part in table)
        shown = number(coef), number(stderr), number(t, _T_DIGITS), wording.p_value(p)
        return [terms.parameter_names[row], *shown, number(low), number(high)][: len(headings)]

    def body(target: int) -> list[list[str]]:
        names, *columns = zip(*(cells(row, target) for row in rows), strict=True)
        return [
            list(row) for row in zip(names, *map(wording.on_decimal_point, columns), strict=True)
        ]

    def tests(target: int) -> list[list[str]]:
        if (instrumented := fit.estimate.instrumented) is None:
            return []
        return model_notes.instrument_tests(
            instrumented, target, robust=fit.estimate.options.robust
        )

    sections = [
        Section(_title(fit, t), _facts(fit, t), headings, body(t), tests(t))
        for t in targets[:_MOST_TARGETS]
    ]
    return Summary(sections, notes)


def _choose_rows(
    fit: Statistics, terms: Terms, max_rows: int | None
) -> tuple[list[int | str], list[str]]:
    """Parameters, or text that stands for several; and notes on what is left out."""
    rows: list[int | str] = list(range(fit.first_parameter, len(terms.parameter_names)))
    if max_rows is None:
        return rows, []
    check_integer("max_rows", max_rows, 1)
    notes = []
    folded = [
        term
        for term in terms.of_slopes.values()
        if len(term.parameters) > wording.MOST_COLUMNS_OF_A_TERM
    ]
    for term in reversed(folded):
        first = term.parameters[0] - fit.first_parameter
        rows[first : first + len(term.parameters)] = [_folded_line(terms, term)]
    if folded:
        notes.append(f"Folded: {listed([term.name for term in folded])}. Pass max_rows=None.")
    if (total := len(rows)) > max_rows:
        rows[(max_rows + 1) // 2 : total - max_rows // 2] = ["..."]
        notes.append(f"{max_rows:,} of {total:,} terms are shown. Pass max_rows=None.")
    return rows, notes


def _folded_line(terms: Terms, term: Term) -> str:
    levels = terms.levels(term)
    size = (
        counted(len(levels.levels), "level") if levels else counted(len(term.parameters), "column")
    )
    return f"{term.name} ({size})"


def _title(fit: Statistics, target: int) -> str:
    options = fit.estimate.options
    method = f"{options.penalty_name} regression" if options.penalised else "least squares"
    if fit.estimate.instrumented is not None:
        method = "two-stage least squares"
    if wording.is_mean(fit):
        method = "mean of fits"
    return f"{method.capitalize()}: {fit.estimate.target_names[target]}"


def _facts(fit: Statistics, target: int) -> list[tuple[str, str]]:
    def shown(values: Any, digits: int = 6) -> str:
        return number(np.atleast_1d(values)[target], digits)

    options = fit.estimate.options
    facts = [("Observations", wording.count(fit.n_obs))]
    if options.penalised:
        # A penalised fit has no whole number of degrees of freedom, which the other facts need.
        penalties = {"Ridge": options.ridge, "Lasso": options.lasso}
        facts += [(name, f"{float(value):.6g}") for name, value in penalties.items() if value]
        if options.selects:
            facts.append(("Non-zero slopes", f"{np.count_nonzero(fit.parameters[1:, target]):,}"))
        return [*facts, ("R-squared", shown(fit.r2)), ("RSS", shown(fit.rss))]
    test, absorbed = fit.overall_test, fit.estimate.absorbed
    overall = [
        (f"F({test.df_restrictions}, {test.df_resid:.15g})", shown(test.f_value)),
        ("p of F", wording.p_value(np.atleast_1d(test.p_value)[target])),
    ]
    if wording.is_mean(fit):
        return [("Fits", wording.count(fit.n_obs)), *overall]
    facts += [
        ("Residual df", wording.count(fit.df_resid)),
        ("Residual SD", shown(fit.sigma)),
        ("R-squared", shown(fit.r2)),
        ("Adjusted R-squared", shown(fit.adj_r2)),
        *([("Within R-squared", shown(absorbed.within_r2))] if absorbed else []),
        *overall,
    ]
    if fit.estimate.instrumented is not None:
        return facts  # Two stages maximise no likelihood.
    return [
        *facts,
        ("Log-likelihood", shown(fit.log_likelihood, _CRITERION_DIGITS)),
        ("AIC", shown(fit.aic, _CRITERION_DIGITS)),
        ("BIC", shown(fit.bic, _CRITERION_DIGITS)),
    ]


def _notes_on_errors(fit: Statistics, terms: Terms, targets: range) -> list[str]:
    options = fit.estimate.options
    if options.penalised:
        held = " Its slopes may not be negative." if options.positive else ""
        return [f"A {options.penalty_name} fit has no standard errors, tests or intervals.{held}"]
    if not fit.has_errors:
        return ["There are no standard errors: the fit has no residual degrees of freedom."]
    counts = " and ".join(f"{count:,}" for count in fit.n_clusters)
    extent = f", with {counts} clusters" if counts else ""
    notes = [f"Standard errors: {wording.kind_of_errors(fit)}{extent}."]

    solution = fit.estimate.solution
    determined = np.r_[solution.intercept_determined, solution.status() == Status.DETERMINED]
    lacking = np.isnan(fit.stderr[:, targets]).any(axis=1)
    untested = np.isnan(fit.t_values[:, targets]).any(axis=1)
    unknowable = "the robust variance is zero by construction"
    if len(fit.n_clusters) == 2:
        unknowable = "the two-way variance is negative, or zero by construction"
    elif wording.is_mean(fit):
        unknowable = "fewer than two fits determine the coefficient"
    elif options.cov in ("HC2", "HC3"):
        unknowable = "the estimate rests on a row of leverage 1"
    causes = {
        "the data do not determine the coefficient": lacking & ~determined,
        unknowable: lacking & determined,
        "the estimate and its error are both zero": untested & ~lacking,
    }
    for cause, chosen in causes.items():
        if places := [int(p) for p in np.flatnonzero(chosen) if p >= fit.first_parameter]:
            notes.append(
                f"Tests are NaN for {listed(places, names=terms.parameter_names)}: {cause}."
            )
    if np.isnan(np.atleast_1d(fit.overall_test.f_value)[targets]).any():
        slopes = fit.overall_test.df_restrictions
        cause = "there is no slope to test"
        if slopes or (wording.is_mean(fit) and fit.estimate.names):
            cause = why_no_test(fit, slopes, "slope")
        notes.append(f"F is NaN: {cause}.")
    return notes


def _notes_on_data(fit: Statistics) -> list[str]:
    solution, options = fit.estimate.solution, fit.estimate.options
    notes = []
    if fit.estimate.instrumented is not None:
        notes += model_notes.notes_on_instruments(fit.estimate.instrumented)
    if fit.estimate.absorbed is not None:
        notes += model_notes.notes_on_effects(fit.estimate.absorbed)
    if solution.dropped:
        notes.append(f"Dropped for missing values: {counted(solution.dropped, 'row')}.")
    if options.weight_type == "frequency":
        notes.append(f"Frequency weights, on {counted(solution.rows, 'row')}.")
    if not solution.holds_constant:
        notes.append("R-squared is uncentred: the model holds no constant.")
    if fit.dependent:
        notes.append(f"Dependent columns: {listed(fit.dependent)}. {_outcome_of_dependence(fit)}")
    if not options.penalised and len(near := _core.nearly_dependent(solution, options.settings)):
        notes.append(
            f"Nearly dependent columns: {listed(near.tolist(), names=fit.estimate.names)}. A "
            "combination of them is almost constant, so their separate slopes rest on their last "
            "digits. Leave one out, or centre powers before forming them."
        )
    return notes


def _outcome_of_dependence(fit: Statistics) -> str:
    solution = fit.estimate.solution
    if fit.estimate.options.collinear == "drop" or Status.DEPENDENT not in solution.status():
        return "Each gets the coefficient 0."
    if solution.least_norm:
        return "The slopes have the least norm."
    return "The slopes are one of many sets that fit equally well."
