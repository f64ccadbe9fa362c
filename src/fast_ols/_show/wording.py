"""Numbers and phrases that summaries and comparisons share. All are ASCII, for any console."""

import math
from collections.abc import Sequence

from .._errors import counted
from .._stats.statistics import Statistics

# A term with more columns than this is one line of a table.
MOST_COLUMNS_OF_A_TERM = 20
# The distributions' tails underflow a little below this.
_LEAST_P_VALUE = 1e-300


def number(value: float, digits: int = 6) -> str:
    """With this many significant digits."""
    if math.isnan(value):
        return "NaN"
    return format(value + 0.0, f"#.{digits}g").removesuffix(".") if value else "0"


def p_value(value: float) -> str:
    return f"<{_LEAST_P_VALUE}" if value < _LEAST_P_VALUE else number(value, 3)


def count(value: float) -> str:
    return f"{int(value):,}" if value == int(value) else f"{value:,.6g}"


def on_decimal_point(cells: Sequence[str]) -> list[str]:
    """Pads numbers on the right, so that their points line up when they are set flush right."""

    def after_units(cell: str) -> int:
        ends = (place for place, char in enumerate(cell) if char in ".e)*")
        return len(cell) - next(ends, len(cell))

    tails = [after_units(cell) for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def is_mean(fit: Statistics) -> bool:
    """Whether this is the mean of many fits, which has no residuals."""
    return bool(fit.estimate.covariance and fit.estimate.covariance.label)


def kind_of_errors(fit: Statistics, *, briefly: bool = False) -> str:
    """`briefly` is for the cell of a table."""
    options, covariance = fit.estimate.options, fit.estimate.covariance
    if options.penalised or not fit.has_errors:
        return "none"
    if covariance and covariance.label:
        return covariance.label
    if covariance and fit.n_clusters:
        names = covariance.cluster_names
        if names and all(names):
            return f"{'by' if briefly else 'clustered by'} {' and '.join(map(str, names))}"
        return "clustered" if len(fit.n_clusters) == 1 else "clustered two ways"
    if options.cov == "HAC":
        method = "Driscoll-Kraay" if covariance and covariance.periods else "Newey-West"
        lags = counted(options.lags or 0, "lag")
        return f"{method}, {lags}" if briefly else f"HAC ({method}), with {lags}"
    return options.cov or "classical"
