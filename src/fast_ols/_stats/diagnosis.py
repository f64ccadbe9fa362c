"""What to tell the user about a fit: no rows, dependent columns, or lost digits."""

from typing import Any

import numpy as np

from .. import _core
from .._errors import AccuracyWarning, RankWarning, counted, listed, warn
from .estimate import Status
from .statistics import Statistics

_CONDITION_REMEDY = (
    "Remove or combine similar columns, centre powers before forming them, or set ridge."
)


def diagnose(fit: Statistics) -> None:
    solution = fit.estimate.solution
    if solution.rows == 0:
        cause = "has a missing value or a zero weight" if solution.dropped else "has zero weight"
        raise ValueError(f"No rows are left to fit: every row {cause}.")
    may_lack_rank = solution.rank < solution.features and not fit.estimate.options.selects
    if may_lack_rank and solution.status().max() >= Status.DEPENDENT:
        if fit.estimate.options.collinear == "raise":
            raise ValueError(
                f'{_describe_rank(fit)} Remove columns, or pass collinear="min_norm" or "drop".'
            )
        warn(f"{_describe_rank(fit)} {_describe_outcome(fit)}", RankWarning)
    if solution.may_lose_digits() and fit.condition > _core.WARNED_CONDITION:
        digits = _core.sure_digits(fit.condition)
        cause = f"The columns of X are nearly dependent (condition number {fit.condition:.1e})"
        if digits < 1:
            raise ValueError(
                f"{cause}, and no digit of the coefficients is sure. {_CONDITION_REMEDY}"
            )
        advice = f"trust about {counted(digits, 'digit')} of the fit. {_CONDITION_REMEDY}"
        warn(f"{cause}: {advice}", AccuracyWarning)


def warn_of_lost_rss(solution: _core.Solution) -> None:
    """For a solution from sums whose rows cannot be read again."""
    if solution.rows and solution.rss_may_be_lost():
        warn(
            "Large terms of this fit cancel, so rss, sigma and the standard errors may have no "
            "correct digit. Sums of rows that were read once cannot give them. Remove or combine "
            "similar columns, or use fit, or fit_stream on a source that can be read again.",
            AccuracyWarning,
        )


def _name_columns(fit: Statistics, status: Status) -> str:
    """The columns that have this status. Empty if there are none."""
    places: Any = np.flatnonzero(fit.estimate.solution.status() == status)
    if not len(places):
        return ""
    noun = "column" if len(places) == 1 else "columns"
    return f"{noun} {listed(places, names=fit.estimate.layout.names)}"


def _describe_rank(fit: Statistics) -> str:
    solution, intercept = fit.estimate.solution, fit.estimate.options.intercept
    absorbed = fit.estimate.absorbed
    effects = f"the absorbed effects of {listed(absorbed.names)}" if absorbed else ""
    parameters = solution.features + intercept + solution.absorbed
    remark = f", counting the {'effects' if effects else 'intercept'}" if intercept else ""
    parts = [f"X has rank {fit.rank:,} of {parameters:,}{remark}."]
    if solution.rows < parameters:
        parts.append(f"It has only {counted(solution.rows, 'row')}.")
    if not solution.through_rows and (dependent := _name_columns(fit, Status.DEPENDENT)):
        others = _name_columns(fit, Status.UNDETERMINED) or "earlier columns"
        parts.append(f"Linearly dependent on {others}{effects and ' and '}{effects}: {dependent}.")
    if (vacant := _name_columns(fit, Status.VACANT)) and effects:
        parts.append(f"Explained by {effects}: {vacant}.")
    elif vacant and intercept:
        parts.append(f"Constant: {vacant}. If that is your own intercept, pass intercept=False.")
    elif vacant:
        parts.append(f"All zero: {vacant}.")
    return " ".join(parts)


def _describe_outcome(fit: Statistics) -> str:
    if fit.estimate.options.collinear == "drop" or not _name_columns(fit, Status.DEPENDENT):
        return "Each such column gets the coefficient 0. Remove it to end this warning."
    if not fit.estimate.solution.least_norm:
        return (
            "The slopes fit as well as any, but are not the shortest, which float64 cannot hold "
            "for columns of such different units. Remove the dependent columns, or rescale them."
        )
    return (
        "These are the slopes of least norm. Remove the dependent columns, set ridge, or pass "
        'collinear="drop" to give them 0.'
    )
