"""The moments of some rows with the names of their columns: what batches and partitions merge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core, _saved
from .._errors import counted, listed
from .._options import Options
from .categories import NO_SLOT, Variable, column_names, with_bases
from .inputs import Data, Layout
from .levels import recoded
from .merged_levels import Order, declared_order, in_order, united

_ZERO_COLUMN = -1  # as in cpp/core/sums/moments.cpp


def refuse_mixed(options: Options) -> None:
    if options.precision == "mixed":
        raise ValueError(
            'precision="mixed" needs all the rows in memory, to refine its answer. '
            'Use precision="auto" for data that arrive in pieces.'
        )


@dataclass(slots=True)
class Totals:
    """Never changed once made. Until `coded`, a category has a column for every level so far."""

    moments: _core.Moments
    layout: Layout
    order: Order = frozenset()

    @classmethod
    def of(cls, data: Data, options: Options, first_row: int = 0) -> "Totals":
        """`first_row` is the place of these rows in a stream, for messages."""
        if not data.x.categories:
            return cls(_accumulate(data, options, first_row), data.layout)
        own = _with_own_levels(data, options, first_row)
        # With a column for every level the columns are dependent, which needs extended sums anyway.
        moments = _accumulate(own, options.extended, first_row)
        return cls(moments, own.layout, declared_order(data.x))

    @classmethod
    def of_parts(
        cls,
        data: Data,
        options: Options,
        first_row: int,
        add_up: Callable[[Data], Mapping[Any, _core.Moments]],
    ) -> dict[Any, "Totals"]:
        """As `of`, for parts of the rows that `add_up` sums apart."""
        own = _with_own_levels(data, options, first_row) if data.x.categories else data
        order = declared_order(data.x) if data.x.categories else frozenset()
        return {key: cls(moments, own.layout, order) for key, moments in add_up(own).items()}

    def __add__(self, other: "Totals") -> "Totals":
        """Named features are matched by name, levels by label, and other columns by position."""
        ours, theirs = self.layout, other.layout
        order = self.order | other.order if other.order else self.order
        if not (ours.variables or theirs.variables):
            _check_counts("X", self.moments.features, other.moments.features)
        _check_counts("y", self.moments.targets, other.moments.targets)
        if ours == theirs:
            return Totals(self.moments.merge(other.moments), ours, order)
        if ours.target_names and theirs.target_names not in (None, ours.target_names):
            raise _other_names("y", ours.target_names, theirs.target_names or ())
        if ours.variables or theirs.variables or (ours.names and theirs.names):
            variables = self._united_variables(other)
            self, other = self.in_columns(variables), other.in_columns(variables)
        layout = self.layout._replace(
            names=self.layout.names or theirs.names,
            target_names=ours.target_names or theirs.target_names,
        )
        return Totals(self.moments.merge(other.moments), layout, order)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The columns of X as the user passed them."""
        names = self.layout.feature_names(self.moments.features)
        return self.layout.variables or tuple(map(Variable, names))

    def _united_variables(self, other: "Totals") -> Sequence[Variable]:
        ours, theirs = ({one.name: one for one in side.variables} for side in (self, other))
        if ours.keys() != theirs.keys():
            raise _other_names("X", tuple(ours), tuple(theirs))
        # Where no row was used, a column may have been blank, and its type a reader's guess.
        if not other.moments.rows:
            return self.variables
        if not self.moments.rows:
            return [theirs[name] for name in ours]
        return [united(variable, theirs[name]) for name, variable in ours.items()]

    def in_columns(self, variables: Sequence[Variable]) -> "Totals":
        """The same rows with these columns and levels. A level that they lack is all zeros."""
        if (variables := tuple(variables)) == self.variables and self.layout.names:
            return self
        names = column_names(variables)
        _check_width(len(names))
        places = {key: j for j, key in enumerate(_column_keys(self.variables))}
        moments = self.moments.select(
            [places.get(k, _ZERO_COLUMN) for k in _column_keys(variables)]
        )
        has_levels = any(variable.levels is not None for variable in variables)
        layout = self.layout._replace(names=names, variables=variables if has_levels else None)
        return Totals(moments, layout, self.order)

    def coded(self, intercept: bool) -> "Totals":
        """With the columns of a fit in memory: levels in order, and none for a base."""
        if self.layout.variables is None or not self.moments.rows:
            return self
        ordered = [in_order(variable, self.order) for variable in self.variables]
        return self.in_columns(with_bases(ordered, intercept))

    def resembles(self, other: "Totals") -> bool:
        """Whether these could be the same rows, cut into other batches or put in another order."""
        names, theirs = self.layout.names, other.layout.names
        if names and theirs and names != theirs:
            if set(names) != set(theirs):
                return False
            other = other.in_columns(self.variables)
        return self.moments.resembles(other.moments)

    def state(self) -> dict[str, Any]:
        order = sorted(self.order, key=repr)
        return {"moments": self.moments.state(), "layout": self.layout.state(), "order": order}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Totals":
        moments = _core.Moments.from_state(state["moments"])
        saved = Layout.from_state(state["layout"])
        layout = saved._replace(
            names=_saved_names(saved.names, moments.features),
            target_names=_saved_names(saved.target_names, moments.targets),
        )
        if layout.variables:
            _saved_names(column_names(layout.variables), moments.features)
        return cls(moments, layout, frozenset(map(tuple, state.get("order", ()))))

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _saved.VERSION, **self.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The estimators' pickles of version 1 hold this class."""
        _saved.check_version(state, "This pickled estimator")
        saved = Totals.from_state(state)
        self.moments, self.layout, self.order = saved.moments, saved.layout, saved.order


def _accumulate(data: Data, options: Options, first_row: int) -> _core.Moments:
    _check_width(data.x.count)
    try:
        return _core.accumulate(*data.blocks, options.settings)
    except _core.BadValue:
        # Entered only after an error, since it takes as long as summing a small batch.
        with data.explaining(first_row):
            raise


def _with_own_levels(data: Data, options: Options, first_row: int) -> Data:
    """Keeps the levels of the rows that are used."""
    used = None
    if options.missing == "drop" or data.weights is not None:
        with data.explaining(first_row):
            used = _core.usable_rows(*data.blocks, options.settings)
    categories = iter(data.x.categories.values())
    variables = [
        variable
        if variable.levels is None
        # Keep at least one level: its column is what marks the rows with a missing label.
        else variable._replace(
            levels=next(categories).levels(used, occurring=True) or variable.levels[:1]
        )
        for variable in data.x.variables or ()
    ]
    return recoded(data, variables, NO_SLOT, options.missing)


def _column_keys(variables: Sequence[Variable]) -> Iterator[tuple[Any, ...]]:
    for name, levels, has_base, _ in variables:
        yield from [(name,)] if levels is None else ((name, one) for one in levels[has_base:])


def _check_width(columns: int) -> None:
    if columns > _core.LARGEST_SIDE:
        raise ValueError(
            f"X has {columns:,} columns, but data that arrive in pieces may have at most "
            f"{_core.LARGEST_SIDE:,}, counting each level of a category. With fewer rows than "
            "that, pass them all to fit. For many levels, use absorb=."
        )


def _saved_names(names: Any, count: int) -> tuple[str, ...] | None:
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
