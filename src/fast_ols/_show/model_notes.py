"""What a summary says of absorbed effects and instruments."""

import numpy as np

from .._errors import counted, listed
from .._stats.effects import Absorbed
from .._stats.instruments import WEAK_F, Instrumented, IVTest
from . import wording

_TEST_DIGITS = 4


def notes_on_effects(absorbed: Absorbed) -> list[str]:
    factors = (
        f"{name} ({counted(int(in_use.sum()), 'level')})"
        for name, in_use in zip(absorbed.names, absorbed.in_use, strict=True)
    )
    notes = [f"Absorbed effects: {', '.join(factors)}."]
    if absorbed.singletons:
        notes.append(f"Dropped as the only row of a level: {counted(absorbed.singletons, 'row')}.")
    return notes


def notes_on_instruments(instrumented: Instrumented) -> list[str]:
    endogenous, instruments = listed(instrumented.endogenous), listed(instrumented.instruments)
    notes = [f"Endogenous: {endogenous}. Instruments: {instruments}."]
    if instrumented.weak:
        notes.append(f"Weak instruments for {listed(instrumented.weak)}: F is below {WEAK_F}.")
    return notes


def instrument_tests(instrumented: Instrumented, target: int, *, robust: bool) -> list[list[str]]:
    """Rows of a name, a statistic, "p" and its value."""

    def row(name: str, test: IVTest, place: int) -> list[str]:
        statistic, p_value = (np.ravel(values)[place] for values in test[:2])
        return [name, wording.number(statistic, _TEST_DIGITS), "p", wording.p_value(p_value)]

    stages = zip(instrumented.endogenous, instrumented.first_stage, strict=True)
    rows = [row(f"First-stage F of {name}", test, 0) for name, test in stages]
    rows.append(row("Wu-Hausman", instrumented.wu_hausman, target))
    if instrumented.overidentification.df:
        rows.append(
            row("Hansen J" if robust else "Sargan", instrumented.overidentification, target)
        )
    return rows
