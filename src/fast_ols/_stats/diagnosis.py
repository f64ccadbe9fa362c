"""What to tell the user about one fit or many: no rows, dependent columns, or lost digits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._errors import AccuracyWarning, RankWarning, counted, listed, warn
from .estimate import Status
from .statistics import Statistics

if TYPE_CHECKING:
    from .._results.fits import Fits

_CONDITION_REMEDY = (
    "Remove or combine similar columns, centre powers before forming them, or set ridge."
)


def diagnose(fit: Statistics) -> None:
    solution = fit.estimate.solution
    if solution.rows == 0:
        cause = "has a missing value or a zero weight" if solution.dropped else "has zero weight"
        raise ValueError(f"No rows are left to fit: every row {cause}.")
    if solution.rank < solution.features and not fit.estimate.options.selects and fit.dependent:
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


def diagnose_many(fits: "Fits", min_obs: int = 0) -> None:
    """One warning of each kind. A window below `min_obs` is NaN by request, and needs none."""
    _diagnose_ranks(fits, min_obs)
    poor = fits.condition > _core.WARNED_CONDITION
    if not poor.any():
        return
    digits = _core.sure_digits(fits.condition[poor].max())
    if digits > 0:
        outcome = f"Trust about {counted(digits, 'digit')} of the worst"
    else:
        outcome = "Those with no sure digit are NaN"
    finding = _describe_some(fits, poor, "nearly dependent columns")
    warn(f"{finding} {outcome}: see `condition`. {_CONDITION_REMEDY}", AccuracyWarning)


def _diagnose_ranks(fits: "Fits", min_obs: int) -> None:
    options = fits._options
    parameters = len(fits.names) + options.intercept
    short = fits._is_blank & (fits.n_obs >= min_obs)
    dependent = ~fits._is_blank & (fits.rank < parameters)
    findings, outcomes = [], []
    if short.any():
        rows = "rows that have not decayed" if fits._rows.decays else "rows"
        flaw = f"fewer {rows} than the {parameters:,} parameters"
        findings.append(_describe_some(fits, short, flaw))
        outcomes.append("Fits with too few rows are NaN.")
    if dependent.any():
        slopes = "slopes of least norm" if options.collinear == "min_norm" else "a slope of 0"
        findings.append(_describe_some(fits, dependent, "dependent or constant columns"))
        outcomes.append(f"Dependent columns get {slopes}.")
    if not findings:
        return
    if options.collinear == "raise":
        raise ValueError(" ".join([*findings, 'Pass collinear="min_norm" or "drop" to go on.']))
    warn(" ".join([*findings, *outcomes, "See `n_obs` and `rank`."]), RankWarning)


def _describe_some(fits: "Fits", chosen: Any, flaw: str) -> str:
    """A sentence that counts the chosen fits, and names the first."""
    count, first = np.count_nonzero(chosen), _name_fit(fits, int(chosen.argmax()))
    verb = "has" if count == 1 else "have"
    return f"{count:,} of {counted(len(fits), 'fit')} {verb} {flaw} (first: {first})."


def _name_fit(fits: "Fits", place: int) -> str:
    if fits._rows.kind == "batch":
        return f"problem {place}"
    if fits._rows.kind == "rolling":
        return f"row {place}"
    labels = [column[place] for column in fits._rows.keys.values()]
    # The repr of numpy's own strings would show their type.
    shown = (repr(str(label)) if isinstance(label, str) else str(label) for label in labels)
    return f"group {', '.join(shown)}"


def _name_columns(fit: Statistics, status: Status) -> str:
    """The columns that have this status. Empty if there are none."""
    places: Any = np.flatnonzero(fit.estimate.solution.status() == status)
    if not len(places):
        return ""
    noun = "column" if len(places) == 1 else "columns"
    return f"{noun} {listed(places, names=fit.estimate.layout.names)}"


def _describe_rank(fit: Statistics) -> str:
    solution, intercept = fit.estimate.solution, fit.estimate.options.intercept
    parameters = solution.features + intercept
    remark = ", counting the intercept" if intercept else ""
    parts = [f"X has rank {fit.rank:,} of {parameters:,}{remark}."]
    if solution.rows < parameters:
        parts.append(f"It has only {counted(solution.rows, 'row')}.")
    if not solution.through_rows and (dependent := _name_columns(fit, Status.DEPENDENT)):
        others = _name_columns(fit, Status.UNDETERMINED) or "earlier columns"
        parts.append(f"Linearly dependent on {others}: {dependent}.")
    if (vacant := _name_columns(fit, Status.VACANT)) and intercept:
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
