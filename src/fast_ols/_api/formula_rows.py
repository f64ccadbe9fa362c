"""Reads a formula and its data, from memory or from a stream, into rows for the driver."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from .._data.batch import Batch
from .._data.inputs import Data
from .._formulas import model, streamed
from .._formulas.design import FormulaDesign, Plan
from .._formulas.rows import Rows
from .._formulas.scope import Scope
from .._formulas.source import Source as Table
from .._formulas.terms import Terms, parse
from .._options import Options
from .._sources.opening import Frames, open_frames
from .._sources.source import InMemory, Source

# Longer lists hold the labels themselves, not the names of their columns.
_MOST_NAMES = 16


class FormulaRows(NamedTuple):
    source: Source
    options: Options  # with the formula's own choice of intercept
    design: FormulaDesign
    # For rows in memory only:
    rows: Rows | None = None
    labels: Mapping[str, Any] = {}  # each argument of labels, with names replaced by columns

    @property
    def absorbs(self) -> bool:
        return bool(self.design.plan["absorbed"])

    @property
    def instruments(self) -> tuple[int, int] | None:
        """The numbers of exogenous columns and of instruments, if a term is endogenous."""
        plan = self.design.plan
        blocks, columns = plan["exogenous"]
        return (columns, len(plan["instrument_names"])) if plan["x"][blocks:] else None

    def for_many_fits(self) -> tuple[Data, Any, Mapping[str, Any]]:
        """The columns, the categories among them, and the arguments of labels."""
        assert isinstance(self.source, InMemory)
        assert self.rows is not None
        return self.source.batch.data, model.level_use(self.design.plan, self.rows), self.labels


def read_formula(
    formula: str,
    data: Any,
    options: Options,
    origin: FrameType | Mapping[str, Any],
    *,
    weights: Any = None,
    progress: bool | None = None,
    many: bool = False,
    **labels: Any,
) -> FormulaRows:
    """`origin` holds the caller's variables, and `many` says that groups or windows are fitted.

    `labels` are arguments such as cluster= and groups=. Their columns are no part of `.`, and the
    batches carry `cluster` and, if the options are timed, `times`.
    """
    labels = {argument: value for argument, value in labels.items() if value is not None}
    opened = open_frames(data, progress) or Table(data)
    columns, stored_index = (
        (opened.names, opened.stored_index) if isinstance(opened, Table) else opened.header
    )
    named = [name for value in (weights, *labels.values()) for name in _names_in(value)]
    if isinstance(opened, Table) and "." in str(formula):
        named += opened.columns_among([weights, *labels.values()])
    terms = parse(formula, columns, {*stored_index, *named})
    if many and (terms.absorbed or terms.endogenous):
        raise ValueError(
            "groups= and window= take no absorbed effects or instruments. Write a factor among "
            "the predictors, as C(industry)."
        )
    if many and not isinstance(opened, Table):
        raise TypeError("groups= and window= need the rows in memory. Collect the data first.")
    # Absorbed effects span the constant, with or without a 0 among the predictors.
    terms = terms._replace(
        intercept=bool(options.intercept and (terms.intercept or terms.absorbed))
    )
    if not (terms.predictors or terms.endogenous or terms.intercept):
        raise ValueError("The formula has no predictors and no intercept. Add one or the other.")
    if terms.intercept != options.intercept:
        options = replace(options, intercept=terms.intercept)
    if isinstance(opened, Table):
        found = _from_table(terms, opened, options, Scope(origin), weights, labels)
    else:
        found = _from_frames(terms, opened, options, Scope(origin), weights, labels)
    found.design.plan["weights"] = weights if isinstance(weights, str) else None
    return found


def _from_table(
    terms: Terms, table: Table, options: Options, scope: Scope, weights: Any, labels: dict[str, Any]
) -> FormulaRows:
    weights = table.named(weights)
    labels = {
        argument: table.named(value) if argument == "times" else table.named_labels(value)
        for argument, value in labels.items()
    }
    weight_columns = model.read_weights(weights, table)
    plan, rows = model.learn(terms, table, scope, options.missing, weights, [*labels.values()])
    batch = _to_batch(plan, rows, weight_columns, _carried(labels, options), 0)
    return FormulaRows(InMemory(batch), options, FormulaDesign(plan), rows, labels)


def _names_in(value: Any) -> list[str]:
    """The columns that an argument names."""
    is_several = isinstance(value, list | tuple) and len(value) <= _MOST_NAMES
    items = value if is_several else [value]
    return [item for item in items if isinstance(item, str)]


def _carried(labels: Mapping[str, Any], options: Options) -> dict[str, Any]:
    carried = ("cluster", "folds", "times") if options.timed else ("cluster", "folds")
    return {argument: labels[argument] for argument in carried if argument in labels}


def _to_batch(
    plan: Plan, rows: Rows, weights: Any, labels: dict[str, Any], first_row: int
) -> Batch:
    data = model.to_fitted_data(plan, rows, weights)
    if plan["absorbed"]:
        labels = labels | {"absorb": model.absorbed_labels(plan, rows.source, rows.values)}
    return Batch.of(data, plan["missing"], first_row, **labels)


def _from_frames(
    terms: Terms,
    frames: Frames,
    options: Options,
    scope: Scope,
    weights: Any,
    labels: dict[str, Any],
) -> FormulaRows:
    for argument, value in {"weights": weights, **labels}.items():
        count = len(value) if isinstance(value, list | tuple) and argument != "weights" else 1
        if value is not None and len(_names_in(value)) != count:
            raise TypeError(
                f"With a stream or a Dask frame, {argument} must be the name of a column, not "
                f"{type(value).__name__}."
            )
    label_names = tuple(name for value in labels.values() for name in _names_in(value))
    roles = streamed.Roles(options.missing, weights, label_names)
    one_pass = frames.reduce if frames.is_repeatable else None
    plan, names = streamed.learn(terms, frames.header.columns, scope, roles, frames.first, one_pass)
    read = partial(_read_frame, plan, roles, _carried(labels, options))
    return FormulaRows(frames.rows(names, read), options, FormulaDesign(plan))


def _read_frame(
    plan: Plan, roles: streamed.Roles, labels: dict[str, Any], frame: Any, first_row: int
) -> Batch:
    rows = streamed.read(plan, roles, frame)
    table = rows.source
    columns = {
        argument: table.named(value) if argument == "times" else table.named_labels(value)
        for argument, value in labels.items()
    }
    weights = model.read_weights(table.named(roles.weights), table)
    return _to_batch(plan, rows, weights, columns, first_row)
