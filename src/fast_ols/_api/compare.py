"""Sets fits side by side."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._options import check_integer
from .._results.fit import Fit, statistics_of
from .._stats.terms import Terms

if TYPE_CHECKING:
    from .._show.comparison_formats import Comparison

_USUAL_STARS = (0.1, 0.05, 0.01)
_MOST_DIGITS = 17


def compare(
    fits: Fit | Iterable[Fit] | Mapping[Any, Fit],
    *,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    stars: bool | Sequence[float] = False,
    digits: int = 3,
) -> "Comparison":
    """A table with a column for each fit and target, and each error below its estimate.

    It prints as text, shows in a notebook, and has `to_markdown()` and `to_latex()`.

    Args:
        fits: A list, or a dict whose keys head the columns.
        keep: The columns or terms to show, in this order. By default, all.
        drop: Columns or terms to leave out.
        rename: New names for columns or terms. `keep` and `drop` use the old ones.
        stars: True marks p below 0.1, 0.05 and 0.01. A list gives other levels.
        digits: Decimals. An estimate gets more if its error would show as zero.
    """
    from .._show.comparison import Column, compare_columns

    check_integer("digits", digits, 0)
    if digits > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {digits}.")
    if not isinstance(rename, Mapping | None):
        raise TypeError(f"rename must be a dict from old names to new, not {rename!r}.")
    columns = []
    for title, fit in _titled(fits):
        statistics = statistics_of(fit)
        terms = Terms(statistics.estimate)
        columns += [Column(title, statistics, terms, t) for t in range(len(fit.target_names))]
    return compare_columns(columns, keep, drop or (), rename or {}, _levels(stars), digits)


def _titled(fits: Any) -> list[tuple[str, Fit]]:
    if isinstance(fits, Mapping):
        pairs = [(str(title), fit) for title, fit in fits.items()]
    else:
        listing = fits if isinstance(fits, Iterable) else [fits]
        pairs = [(f"({number})", fit) for number, fit in enumerate(listing, 1)]
    if not pairs:
        raise ValueError("There are no fits to compare.")
    for title, fit in pairs:
        if not isinstance(fit, Fit):
            raise TypeError(
                f"compare takes a list or a dict of Fit objects, but {title} is a "
                f"{type(fit).__name__}."
            )
    return pairs


def _levels(stars: Any) -> list[float]:
    """The significance levels that `stars` asks for, from the largest down."""
    if isinstance(stars, bool | np.bool_):
        return list(_USUAL_STARS) if stars else []
    levels = list(stars) if isinstance(stars, Iterable) else [stars]
    if not all(isinstance(level, numbers.Real) and 0 < float(level) < 1 for level in levels):
        raise ValueError(f"stars must be True, False or levels between 0 and 1, not {stars!r}.")
    return sorted(set(map(float, levels)), reverse=True)
