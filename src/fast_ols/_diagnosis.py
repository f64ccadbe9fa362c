"""What to tell the user about one fit or many: no rows, dependent columns, or lost digits."""

import math
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import AccuracyWarning, RankWarning, counted, listed, warn

if TYPE_CHECKING:
    from ._fits import Fits
    from ._result import Fit

# Above this condition number the promise is QR's: an error of 10·κ roundoffs.
_FULLY_ACCURATE_CONDITION = 1e9
_CONDITION_REMEDY = (
    "Remove or combine similar columns, centre powers before forming them, or set ridge."
)


class Status(IntEnum):
    """As in cpp/core/solution.hpp."""

    DETERMINED = 0
    UNDETERMINED = 1
    DEPENDENT = 2
    VACANT = 3


def diagnose(fit: "Fit") -> None:
    solution = fit._solution
    if solution.rows == 0:
        cause = "has a missing value or a zero weight" if solution.dropped else "has zero weight"
        raise ValueError(f"No rows are left to fit: every row {cause}.")
    if solution.status().max(initial=0) >= Status.DEPENDENT:
        if fit._options.collinear == "raise":
            raise ValueError(
                f'{_describe_rank(fit)} Remove columns, or pass collinear="min_norm" or "drop".'
            )
        warn(f"{_describe_rank(fit)} {_describe_outcome(fit)}", RankWarning)
    if solution.may_lose_digits() and fit.condition > _FULLY_ACCURATE_CONDITION:
        digits = _digits_left(fit.condition)
        cause = f"The columns of X are nearly dependent (condition number {fit.condition:.1e})"
        if digits < 1:
            raise ValueError(
                f"{cause}, and no digit of the coefficients is sure. {_CONDITION_REMEDY}"
            )
        advice = f"trust about {counted(digits, 'digit')} of the fit. {_CONDITION_REMEDY}"
        warn(f"{cause}: {advice}", AccuracyWarning)


def diagnose_many(fits: "Fits", min_obs: int = 0) -> None:
    """One warning of each kind. A window below `min_obs` is NaN by request, and needs none."""
    n_obs, rank, options = fits.n_obs, fits.rank, fits._options
    parameters = len(fits.names) + options.intercept
    blank = np.isnan(fits.condition)

    def share(chosen: Any, verb: str) -> str:
        count, first = np.count_nonzero(chosen), fits._describe(int(chosen.argmax()))
        verb = verb.replace("have", "has") if count == 1 else verb
        return f"{count:,} of {counted(len(fits), 'fit')} {verb} (first: {first})"

    short, dependent, parts = blank & (n_obs >= min_obs), ~blank & (rank < parameters), []
    if short.any():
        rows = "rows that have not decayed" if fits._rows.decays else "rows"
        parts.append(f"{share(short, f'have fewer {rows} than the {parameters:,} parameters')}.")
    if dependent.any():
        parts.append(f"{share(dependent, 'have dependent or constant columns')}.")
    if parts and options.collinear == "raise":
        raise ValueError(f'{" ".join(parts)} Pass collinear="min_norm" or "drop" to go on.')
    if parts:
        remedy = "slopes of least norm" if options.collinear == "min_norm" else "a slope of 0"
        parts += ["Fits with too few rows are NaN."] * bool(short.any())
        parts += [f"Dependent columns get {remedy}."] * bool(dependent.any())
        warn(f"{' '.join(parts)} See `n_obs` and `rank`.", RankWarning)
    if (poor := fits.condition > _FULLY_ACCURATE_CONDITION).any():
        digits = _digits_left(fits.condition[poor].max())
        worst = f"Trust about {counted(digits, 'digit')} of the worst"
        warn(
            f"{share(poor, 'have nearly dependent columns')}. "
            f"{worst if digits > 0 else 'Those with no sure digit are NaN'}: see `condition`. "
            f"{_CONDITION_REMEDY}",
            AccuracyWarning,
        )


def _digits_left(condition: float) -> int:
    return math.floor(-math.log10(10 * condition * 2.0**-53))


def _columns(fit: "Fit", status: Status) -> str:
    places: Any = np.flatnonzero(fit._solution.status() == status)
    shown = listed(places, names=fit._layout.names)
    return shown and f"column{'s' * (len(places) > 1)} {shown}"


def _describe_rank(fit: "Fit") -> str:
    solution, intercept = fit._solution, fit._options.intercept
    parameters = f"{solution.features + intercept:,}{', counting the intercept' * intercept}"
    parts = [f"X has rank {fit.rank:,} of {parameters}."]
    if solution.rows < solution.features + intercept:
        parts.append(f"It has only {counted(solution.rows, 'row')}.")
    if not solution.through_rows and (dependent := _columns(fit, Status.DEPENDENT)):
        others = _columns(fit, Status.UNDETERMINED) or "earlier columns"
        parts.append(f"Linearly dependent on {others}: {dependent}.")
    if (vacant := _columns(fit, Status.VACANT)) and intercept:
        parts.append(f"Constant: {vacant}. If that is your own intercept, pass intercept=False.")
    elif vacant:
        parts.append(f"All zero: {vacant}.")
    return " ".join(parts)


def _describe_outcome(fit: "Fit") -> str:
    if fit._options.collinear == "drop" or not _columns(fit, Status.DEPENDENT):
        return "Each such column gets the coefficient 0. Remove it to end this warning."
    return (
        "These are the slopes of least norm. Remove the dependent columns, set ridge, or pass "
        'collinear="drop" to give them 0.'
    )
