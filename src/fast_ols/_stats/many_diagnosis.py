"""What to tell the user about many fits: one warning of each kind, which counts them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.keys import name_group
from .._errors import AccuracyWarning, RankWarning, counted, warn
from .many_estimates import ManyEstimates


def _marked(findings: NDArray[np.uint8], name: str) -> NDArray[np.uint8]:
    return findings & np.uint8(_core.FINDINGS[name])


def diagnose_many(fits: ManyEstimates, findings: NDArray[np.uint8], short_remedy: str = "") -> None:
    """`findings` are the core's. `short_remedy` is for windows that are mostly below min_obs."""
    found = int(np.bitwise_or.reduce(findings))
    if not found:
        return
    # The last fit usually settles this, which spares a pass over the records.
    if not fits.field("n_obs")[-1] and not fits.n_obs.any():
        raise ValueError("No rows are left to fit: every row has a missing value or a zero weight.")
    if found & _core.FINDINGS["below_min_obs"]:
        _diagnose_min_obs(findings, short_remedy)
    if found & (_core.FINDINGS["too_few_rows"] | _core.FINDINGS["dependent"]):
        _diagnose_ranks(fits, findings)
    if found & _core.FINDINGS["ill_conditioned"]:
        _diagnose_digits(fits, _marked(findings, "ill_conditioned"))


def _diagnose_min_obs(findings: NDArray[np.uint8], remedy: str) -> None:
    """Warns if most windows are below min_obs, not counting those at the start of a group."""
    below = np.count_nonzero(_marked(findings, "below_min_obs"))
    early = np.count_nonzero(_marked(findings, "too_early"))
    if 2 * below > len(findings) - early:
        warn(
            f"{below + early:,} of {counted(len(findings), 'window')} are NaN, because they have "
            f"fewer observations than min_obs. {remedy} See `n_obs`.",
            RankWarning,
        )


def _diagnose_ranks(fits: ManyEstimates, findings: NDArray[np.uint8]) -> None:
    sentences, outcomes = [], []
    if (short := _marked(findings, "too_few_rows")).any():
        rows = "rows that have not decayed" if fits.rows.decays else "rows"
        count = f"the {fits.shape[0] + fits.options.intercept:,}"
        flaw = f"fewer {rows} than {'their' if fits.rows.hides_undetermined else count} parameters"
        sentences.append(_describe_some(fits, short, flaw))
        outcomes.append("Fits with too few rows are NaN.")
    if (dependent := _marked(findings, "dependent")).any():
        sentences.append(_describe_some(fits, dependent, "dependent or constant columns"))
        outcomes.append(_describe_outcome(fits, _marked(findings, "not_least_norm")))
    if fits.options.collinear == "raise":
        raise ValueError(" ".join([*sentences, 'Pass collinear="min_norm" or "drop" to go on.']))
    warn(" ".join([*sentences, *outcomes, "See `n_obs` and `rank`."]), RankWarning)


def _describe_outcome(fits: ManyEstimates, not_least: NDArray[np.uint8]) -> str:
    if fits.rows.hides_undetermined:
        return "Coefficients that a fit does not determine are NaN."
    if fits.options.collinear == "drop":
        return "Dependent columns get a slope of 0."
    if not_least.any():
        return (
            "Their slopes are one choice among many that fit equally well: in "
            f"{counted(int(np.count_nonzero(not_least)), 'fit')}, the columns' units differ too "
            "much to find the smallest."
        )
    return "Dependent columns get slopes of least norm."


def _diagnose_digits(fits: ManyEstimates, poor: NDArray[np.uint8]) -> None:
    digits = _core.sure_digits(fits.field("condition")[poor > 0].max())
    if digits > 0:
        outcome = f"Trust about {counted(digits, 'digit')} of the worst"
    else:
        outcome = "Those with no sure digit are NaN"
    finding = _describe_some(fits, poor, "nearly dependent columns")
    warn(
        f"{finding} {outcome}: see `condition`. Remove, combine or centre similar columns.",
        AccuracyWarning,
    )


def _describe_some(fits: ManyEstimates, chosen: Any, flaw: str) -> str:
    """A sentence that counts the chosen fits, and names the first."""
    count, first = np.count_nonzero(chosen), _name_fit(fits, int(chosen.argmax()))
    verb = "has" if count == 1 else "have"
    return f"{count:,} of {counted(len(fits), 'fit')} {verb} {flaw} (first: {first})."


def _name_fit(fits: ManyEstimates, place: int) -> str:
    if fits.rows.kind == "batch":
        return f"problem {place}"
    if fits.rows.kind == "rolling":
        return f"row {place}"
    return f"group {', '.join(map(_shown, name_group(fits.rows.keys, place)))}"


def _shown(label: Any) -> str:
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, unit="auto"))
    # The repr of numpy's own strings would show their type.
    return repr(str(label)) if isinstance(label, str) else str(label)
