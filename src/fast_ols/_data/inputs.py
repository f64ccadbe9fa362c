"""Reads what users pass as X, y and weights into views for the core."""

import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import counted, listed, unequal_rows
from .._types import Array
from . import frames
from .categories import Variable
from .columns import Columns as Columns
from .sparse import is_sparse_matrix, matrix_block

_PLAIN_KINDS = "fiub"
_MOST_AXES = 3  # those of a batch
_REMEDIES = {
    "c": "Fit the real and imaginary parts as separate columns.",
    "U": "Convert numbers with astype(float), or encode categories with fit_formula.",
    "M": "Convert it to numbers, such as (t - t.min()) / np.timedelta64(1, 'D').",
    "m": "Convert it to numbers, such as t / np.timedelta64(1, 'D').",
    "V": "Select its fields with numpy.lib.recfunctions.structured_to_unstructured.",
}


class Layout(NamedTuple):
    """What a result remembers of the shape of its data."""

    names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None
    vector_target: bool
    library: str | None = None  # that X came in
    variables: tuple[Variable, ...] | None = None  # of a frame that has categorical columns

    def state(self) -> dict[str, Any]:
        """The fields as plain data, for saving."""
        variables = self.variables and [tuple(variable) for variable in self.variables]
        return self._asdict() | {"variables": variables}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Layout":
        saved = state.get("variables")
        variables = saved and tuple(
            Variable(name, None if levels is None else tuple(levels), *rest)
            for name, levels, *rest in saved
        )
        return cls(**state)._replace(variables=variables)

    def feature_names(self, count: int) -> tuple[str, ...]:
        return self.names or tuple(f"x{j}" for j in range(count))

    def target_labels(self, count: int) -> tuple[str, ...]:
        if self.target_names:
            return self.target_names
        return ("y",) if self.vector_target else tuple(f"y{t}" for t in range(count))

    def chosen_targets(self, count: int, target: str | int | None) -> range:
        """The places of all targets, or of the one with this name or number."""
        names, places = self.target_labels(count), range(count)
        if target is None:
            return places
        if target in names:
            target = names.index(target)
        if not isinstance(target, int | np.integer) or target not in places:
            raise ValueError(
                f"target must be one of {listed(names)}, or a number from 0 to {places[-1]}, "
                f"not {target!r}."
            )
        return places[target : target + 1]


class Data(NamedTuple):
    x: Columns
    y: Columns | None = None
    weights: Columns | None = None

    @property
    def rows(self) -> int:
        return self.x.rows

    @property
    def blocks(self) -> tuple[Any, Any, Any]:
        return self.x.blocks, self.y and self.y.blocks, self.weights and self.weights.blocks

    @property
    def layout(self) -> Layout:
        assert self.y is not None
        x = self.x
        return Layout(
            x.names, self.y.names, self.y.is_vector, x.library or self.y.library, x.variables
        )

    def without(self, lacking: Any) -> "Data":
        """The same data, in which the marked rows have a missing value. `lacking` may be None."""
        if lacking is None:
            return self
        if self.weights is None:
            ones = np.broadcast_to(True, self.rows)
            return self._replace(weights=Columns((ones, lacking), self.rows, 1, True))
        values = _core.to_floats(self.weights.blocks)[:, 0]
        # An invalid weight stays, to be reported.
        masked = (values, lacking & (values >= 0) & (values < np.inf))
        return self._replace(weights=self.weights._replace(blocks=masked))

    def named(self) -> dict[str, Columns]:
        parts = zip(("X", "y", "weights"), self, strict=True)
        return {name: part for name, part in parts if part is not None}

    @contextmanager
    def explaining(self, first_row: int = 0, rows_in_each: int = 0) -> Iterator[None]:
        """Turns the core's error about a bad value into one that names its row and column.

        `first_row` is this data's place in a stream. `rows_in_each` is for a stack of problems.
        """
        try:
            yield
        except _core.BadValue as error:
            kind, row, column, incomplete = error.args
            place = f"row {first_row + row}"
            if rows_in_each:
                place = "problem {}, row {}".format(*divmod(row, rows_in_each))
            raise ValueError(self._describe(kind, place, column, incomplete)) from None

    def _describe(self, kind: str, place: str, column: int, incomplete: int) -> str:
        for argument, part in self.named().items():  # noqa: B007
            if column < part.count:
                break
            column -= part.count
        if part.variables is not None:
            owners = [variable.name for variable in part.variables for _ in variable.column_names]
            place += f", column {owners[column]!r}"
        elif part.names is not None or not part.is_vector:
            place += f", column {listed([part.names[column] if part.names else column])}"
        if kind == "negative":
            return f"weights has a negative value in {place}. Weights must be zero or more."
        if kind == "infinite":
            return (
                f"{argument} has an infinity in {place}. Remove that row, or set the value to NaN "
                'and pass missing="drop".'
            )
        extent = f"{counted(incomplete, 'row')} {'has' if incomplete == 1 else 'have'}"
        return (
            f"{argument} has a missing value (NaN, null or masked) in {place} ({extent} missing "
            'values). Fit with missing="drop" to leave those rows out.'
        )


def has_dask(*values: Any) -> bool:
    dask = sys.modules.get("dask.base")
    return dask is not None and any(map(dask.is_dask_collection, values))


def refuse_dask(value: Any, argument: str) -> None:
    """numpy, pandas and scikit-learn would compute a collection whole, alone or in a list."""
    if "dask.base" not in sys.modules:
        return
    items, verb = [value], "is"
    for _ in range(_MOST_AXES + 1):
        kinds = set(map(type, items))
        if any(hasattr(kind, "__dask_graph__") for kind in kinds) and has_dask(*items):
            raise TypeError(
                f"{argument} {verb} a Dask collection, which this call does not support. Call "
                ".compute() if it fits in memory, or pass fast_ols.fit one Dask array or DataFrame."
            )
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            return
        lists = (item for item in items if isinstance(item, list | tuple))
        items, verb = list(chain.from_iterable(lists)), "holds"


def to_numbers(value: Any, argument: str) -> Any:
    """An array of real numbers, which is masked if `value` is. Arrays are not copied."""
    if is_sparse_matrix(value):
        raise TypeError(
            f"{argument} is a scipy.sparse matrix of {value.dtype}, which this call cannot read. "
            f"Pass {argument}.toarray(), with real numbers."
        )
    refuse_dask(value, argument)
    is_list = isinstance(value, list | tuple)
    has_masks = is_list and "numpy.ma" in sys.modules and np.ma.MaskedArray in _bases_of(value)
    try:
        array = np.ma.stack(value) if has_masks else np.asanyarray(value)
    except ValueError as error:
        raise ValueError(
            f"{argument} is ragged: its rows differ in length. Give every row the same columns."
        ) from error
    if array.dtype.kind == "O" and array.ndim:
        return _objects_to_numbers(array, argument)
    if array.dtype.kind == "O":
        raise TypeError(
            f"{argument} must be an array, a list or a DataFrame, not {type(value).__name__}."
        )
    if array.dtype.kind not in _PLAIN_KINDS:
        remedy = _REMEDIES.get(array.dtype.kind, _REMEDIES["U"])
        raise TypeError(f"{argument} has dtype {array.dtype}, but must be real numbers. {remedy}")
    return array


def _bases_of(values: Any) -> set[type]:
    return {base for kind in set(map(type, values)) for base in kind.__mro__}


def _objects_to_numbers(array: Any, argument: str) -> Any:
    """Converts Python numbers, with None as a missing value. numpy would also parse text."""
    refused = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
    try:
        if found := _bases_of(np.asarray(array).flat).intersection(refused):
            raise TypeError(f"found {found.pop().__name__}")
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(
            f"{argument} has dtype object, and not every entry is one real number ({error}). "
            "Give every row the same numeric columns, or encode categories with fit_formula."
        ) from None


def to_piece(array: Any) -> Any:
    """An array with its mask, if it has one."""
    if type(array) is np.ndarray or not np.ma.is_masked(array):
        return array
    return array.data, array.mask


def read_columns(
    value: Any,
    argument: str,
    names: Sequence[str] | None = None,
    *,
    labelled: Container[str] | None = (),
) -> Columns:
    """Reads an array, a sparse matrix or a frame. Of a frame, `names` picks and orders the columns.

    `labelled` names the columns to take as categories, and None takes those of a categorical type.
    Each then has a column for every one of its levels: see levels.py.
    """
    if not isinstance(value, np.ndarray):
        if frame := frames.read(value, argument, names, labelled):
            return frame
        if is_sparse_matrix(value) and value.ndim <= 2 and value.dtype.kind in _PLAIN_KINDS:
            matrix = value if value.ndim == 2 else value.reshape(-1, 1)
            return Columns([matrix_block(matrix)], *matrix.shape[:2], value.ndim == 1)  # type: ignore[call-arg]
    array = to_numbers(value, argument)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"{argument} has shape {array.shape}, but must have one axis for the rows and at most "
            "one for the columns."
        )
    is_vector = array.ndim == 1
    return Columns(to_piece(array), len(array), 1 if is_vector else array.shape[1], is_vector)


def to_floats(value: Any, name: str | None = None) -> Array:
    """A column that `read_columns` has accepted, with NaN for nulls. `name` picks it in a frame."""
    return _core.to_floats(read_columns(value, "X", [name] if name else None).blocks)[:, 0]


def check_aligned(parts: dict[str, Any]) -> Any:
    """Each part has `rows` and `row_labels`, and all must agree. Returns the labels, if any."""
    (first_name, first), *others = parts.items()
    for name, part in others:
        if part.rows != first.rows:
            raise unequal_rows(first_name, first.rows, name, part.rows)
    indexed = [
        (name, part.row_labels) for name, part in parts.items() if part.row_labels is not None
    ]
    for name, labels in indexed[1:]:
        if not labels.equals(indexed[0][1]):
            raise ValueError(
                f"The pandas indexes of {indexed[0][0]} and {name} differ, so their rows may not "
                "match. Align them, or pass .to_numpy() to match rows by position."
            )
    return indexed[0][1] if indexed else None


def read(
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    layout: Layout | None = None,
    allow_empty: bool = False,
) -> Data:
    """Reads and checks a call's data. With a `layout`, frames' columns are picked by its names."""
    x_names, y_names = (layout.names, layout.target_names) if layout else (None, None)
    data = Data(
        read_columns(X, "X", x_names, labelled=None),
        read_columns(y, "y", y_names),
        None if weights is None else read_columns(weights, "weights"),
    )
    check_shapes(data, allow_empty=allow_empty)
    return data


def check_size(rows: int, columns: int) -> None:
    if min(rows, columns) > _core.LARGEST_SIDE:
        raise ValueError(
            f"X has shape ({rows}, {columns}), but its rows or its columns must number "
            f"at most {_core.LARGEST_SIDE:,}. An iterative solver suits a problem of this size."
        )


def check_shapes(data: Data, *, allow_empty: bool = False) -> None:
    x, y, weights = data
    # The usual case, since the checks below take as long as a small fit.
    if y and not weights and x.count and y.count and x.rows == y.rows > 0:
        left, right = x.row_labels, y.row_labels
        if left is None or right is None or left.equals(right):
            return
    check_aligned(data.named())
    if data.weights is not None and data.weights.count != 1:
        raise ValueError(f"weights has {data.weights.count} columns, but must have one.")
    for name, part in data.named().items():
        if (part.count == 0 and part.variables is None) or (part.rows == 0 and not allow_empty):
            raise ValueError(f"{name} is empty: its shape is ({part.rows}, {part.count}).")


def check_width(part: Columns, argument: str, expected: int) -> None:
    """For new rows of a model that has been fitted."""
    if part.count == expected:
        return
    message = f"{argument} has {counted(part.count, 'column')}, but the fit has {expected}."
    if part.is_vector and part.rows == expected:
        message += f" For a single row, pass {argument} with shape (1, {expected})."
    raise ValueError(message)
