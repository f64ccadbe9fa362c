"""The moments of some rows with the names of their columns: what batches and partitions merge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core, _saved
from ._errors import counted, listed
from ._inputs import Data, Layout
from ._options import Options
from ._types import Array

_Names = tuple[str, ...] | None

# Cutting the same rows into other batches moves a correlation by up to about 1e-13.
_SAME_ROWS_TOLERANCE = 1e-11


def refuse_mixed(options: Options) -> None:
    if options.precision == "mixed":
        raise ValueError(
            'precision="mixed" needs all the rows in memory, to refine its answer. '
            'Use precision="auto" for data that arrive in pieces.'
        )


@dataclass(frozen=True)
class Totals:
    moments: _core.Moments
    layout: Layout

    @classmethod
    def of(cls, data: Data, options: Options, first_row: int = 0) -> "Totals":
        """`first_row` is the place of these rows in a stream, for messages."""
        if data.x.count > _core.LARGEST_SIDE:
            raise ValueError(
                f"X has {data.x.count:,} columns, but data that arrive in pieces may have at most "
                f"{_core.LARGEST_SIDE:,}. With fewer rows than that, pass them all to fit."
            )
        with data.explaining(first_row):
            return cls(_core.accumulate(*data.blocks, options.settings), data.layout)

    def __add__(self, other: "Totals") -> "Totals":
        """Named features are matched by name, and columns without names by position."""
        ours, theirs, moments = self.layout, other.layout, other.moments
        _check_counts("X", self.moments.features, moments.features)
        _check_counts("y", self.moments.targets, moments.targets)
        if ours == theirs:
            return Totals(self.moments.merge(moments), ours)
        if ours.names and theirs.names:
            places = {name: j for j, name in enumerate(theirs.names)}
            if places.keys() != set(ours.names):
                raise _other_names("X", ours.names, theirs.names)
            moments = moments.select([places[name] for name in ours.names])
        if ours.target_names and theirs.target_names not in (None, ours.target_names):
            raise _other_names("y", ours.target_names, theirs.target_names or ())
        layout = Layout(
            ours.names or theirs.names, ours.target_names or theirs.target_names, ours.vector_target
        )
        return Totals(self.moments.merge(moments), layout)

    def check_same_rows(self, again: "Totals | None") -> None:
        """Raises unless a second read, in any batches and any order, found these moments."""
        first, second = self.moments, again.moments if again else None
        rows, rows_again = (one.rows + one.dropped if one else 0 for one in (first, second))
        if second is not None and rows == rows_again and _are_alike(first, second):
            return
        found = "other values" if rows == rows_again else f"{rows_again:,} rows, not {rows:,}"
        raise ValueError(
            f"The data changed between the two reads that robust errors need: the second gave "
            f"{found}. Use a source that gives the same rows each time, or write it to a file."
        )

    def state(self) -> dict[str, Any]:
        return {"moments": self.moments.state(), "layout": self.layout._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Totals":
        moments, saved = _core.Moments.from_state(state["moments"]), state["layout"]
        layout = Layout(
            _saved_names(saved["names"], moments.features),
            _saved_names(saved["target_names"], moments.targets),
            saved["vector_target"],
        )
        return cls(moments, layout)

    def __getstate__(self) -> dict[str, Any]:
        """The estimators' pickles name this class, so it must stay here."""
        return {"version": _saved.VERSION, **self.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled estimator")
        vars(self).update(vars(Totals.from_state(state)))


def _are_alike(first: _core.Moments, second: _core.Moments) -> bool:
    if (first.rows, first.features) != (second.rows, second.features):
        return False
    scale = first.state()
    with np.errstate(all="ignore"):
        weight, means, squares, products = _in_scale(scale, scale)
        again = _in_scale(second.state(), scale)
        # A mean is rounded, and a constant column may show that rounding as its spread.
        rounding = 2 * np.spacing(abs(means))
        spreads = np.sqrt(abs(squares) / weight) + rounding
        sizes = weight * np.outer(spreads[: first.features], spreads)
        gaps = (
            (again[0] - weight, weight),
            (again[1] - means, spreads + rounding / _SAME_ROWS_TOLERANCE),
            (again[2] - squares, weight * spreads**2),
            (again[3] - products, sizes),
        )
        return all(np.all(abs(gap) <= _SAME_ROWS_TOLERANCE * size) for gap, size in gaps)


def _in_scale(state: dict[str, Any], scale: dict[str, Any]) -> tuple[Array, Array, Array, Array]:
    """The weight, means, centred squares and centred XᵀZ for Z = [X y], in another's units."""
    p, saved = state["features"], state["products"][..., 0]
    shifts = state["exponent"] - scale["exponent"]
    weight_shift = state["weight_exponent"] - scale["weight_exponent"]
    products = np.ldexp(saved[1:-1, 1:], weight_shift + shifts[:p, None] + shifts)
    of_targets = np.ldexp(saved[-1, 1 + p :], weight_shift + 2 * shifts[p:])
    return (
        np.ldexp(saved[0, 0], weight_shift),
        np.ldexp(state["centre"], shifts),
        np.r_[products.diagonal(), of_targets],
        products,
    )


def _saved_names(names: Any, count: int) -> _Names:
    if names is not None and len(names) != count:
        raise ValueError("the saved names do not fit the columns")
    return None if names is None else tuple(names)


def _check_counts(argument: str, earlier: int, added: int) -> None:
    if earlier != added:
        raise ValueError(
            f"{argument} has {counted(added, 'column')} in the rows to add, but {earlier:,} in the "
            "earlier rows. Give every batch the same columns."
        )


def _other_names(argument: str, earlier: tuple[str, ...], added: tuple[str, ...]) -> ValueError:
    shared = set(earlier) & set(added)
    new, gone = ([name for name in names if name not in shared] for names in (added, earlier))
    return ValueError(
        f"{argument} has {listed(new or added)} in the rows to add, but {listed(gone or earlier)} "
        "in the earlier rows. Give every batch the same columns."
    )
