"""The moments of some rows with the names of their columns: what batches and partitions merge."""

from dataclasses import dataclass
from typing import Any

from .. import _core, _saved
from .._errors import counted, listed
from .._options import Options
from .inputs import Data, Layout

_Names = tuple[str, ...] | None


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

    def resembles(self, other: "Totals") -> bool:
        """Whether these could be the same rows, cut into other batches or put in another order."""
        moments, names, theirs = other.moments, self.layout.names, other.layout.names
        if names and theirs and names != theirs:
            if set(names) != set(theirs):
                return False
            moments = moments.select(list(map(theirs.index, names)))
        return self.moments.resembles(moments)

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
