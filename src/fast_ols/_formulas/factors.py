"""A factor of a formula: a column's name or Python code, with all that it needs to run again."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from .._data.inputs import refuse_dask
from .._errors import listed
from . import arithmetic, reach, rounding, stateful, trials, version1
from .formulaic_internals import BUILT_IN, C, Transform
from .interpreter import Interpreter, Transformer
from .reach import Reach
from .scope import ABSENT, Scope, frozen, holds_column, is_column, narrowed
from .source import Source
from .stateful import NeedsRows, Used
from .syntax import analyse
from .values import Categories, Marked, Numbers, Value, blank, interpret, split


@dataclass
class Factor:
    """Its fields are saved with a fit: add one only with a default, and rename none."""

    text: str
    column: str | None = None  # the variable that it is, or else it is code
    variables: list[str] = field(default_factory=list)  # names with a value for each row
    constants: dict[str, Any] = field(default_factory=dict)  # the caller's; functions end in "()"
    modules: dict[str, str] = field(default_factory=dict)
    levels: list[Any] | None = None  # None for numbers
    integers: list[str] = field(default_factory=list)  # the variables that held integers
    floats: list[str] = field(default_factory=list)  # and those that held floats
    learned: dict[str, Any] = field(default_factory=dict)  # each transform's state, by its code
    statistics: dict[str, Any] = field(default_factory=dict)  # such as x.mean(), by their code
    reach: Reach = "row"
    fingerprint: str | None = None  # of the variables, if it depends on its whole column
    rounding: list[float] | None = None  # of each of its columns, as rounding.py finds it
    # Only format version 1 has these, which version1.py reads.
    states: list[dict[str, Any]] | None = None
    unguarded: list[str] | None = None
    as_floats: bool | None = None


def bind(text: str, is_name: bool, source: Source, scope: Scope) -> tuple[Factor, dict[str, Any]]:
    """A factor with its names looked up, and the caller's columns, which it must not keep."""
    factor, borrowed = Factor(text, text if is_name else None), {}
    syntax = None if is_name else analyse(text)
    for name, attributes in (syntax.values if syntax else {text: {None}}).items():
        value = ABSENT if name in source else scope.get(name)
        # A variable of the caller's comes before the index, if it can stand in this place.
        needs_rows = not syntax or name == syntax.category
        is_free = value is ABSENT or (needs_rows and not is_column(value, source.rows))
        if name in source or (is_free and source.is_in_index(name)):
            factor.variables.append(name)
            continue
        if syntax and name in BUILT_IN and (value is ABSENT or value is BUILT_IN[name]):
            continue
        refuse_dask(value, f"The formula's {name!r}")
        if value is ABSENT or (is_name and not hasattr(value, "__len__")):
            raise ValueError(
                f"The formula uses {name!r}, which is neither a column nor an array of yours. "
                f"The columns are {listed(source.names)}."
            )
        if isinstance(value, ModuleType):
            factor.modules[name] = value.__name__
        elif not syntax or (syntax.may_be_column(name) and is_column(value, source.rows)):
            factor.variables.append(name)
            borrowed[name] = source.adopt(value, repr(name))
        else:
            is_whole = None in attributes or hasattr(value, "__len__")
            value = frozen(value) if is_whole else narrowed(value, filter(None, attributes))
            if holds_column(value, source.rows):
                factor.variables.append(name)
                borrowed[name] = value
            else:
                factor.constants[name] = value
    if syntax:
        own = {name: value for name in syntax.functions if callable(value := scope.get(name))}
        own = {name: value for name, value in own.items() if value is not BUILT_IN.get(name)}
        factor.constants |= {f"{name}()": value for name, value in own.items()}
        if unknown := sorted(syntax.functions - own.keys() - BUILT_IN.keys()):
            raise ValueError(f"The formula calls {listed(unknown)}, which is not defined.")
        if own.get("C", C) is C and syntax.category in factor.variables:
            factor.column = syntax.category
    return factor, borrowed


def finish(factor: Factor) -> dict[str, Any]:
    """The fields to save. C(g, ...) has given its levels and contrasts, so new data need only g."""
    if factor.column is not None:
        return vars(Factor(factor.text, factor.column, [factor.column], levels=factor.levels))
    return vars(factor)


def learner(factor: Factor, used: Used) -> Transformer:
    def transformer(key: str, transform: Transform, data: Any) -> Any:
        factor.learned[key] = {}
        return stateful.learn(transform, data, factor.learned[key], used)

    return transformer


def follower(factor: Factor, used: Used | None) -> Transformer:
    def transformer(key: str, transform: Transform, data: Any) -> Any:
        return stateful.follow(transform, data, factor.learned.get(key, {}), used)

    return transformer


def learn(
    factor: Factor, source: Source, borrowed: dict[str, Any], transformer: Transformer
) -> tuple[Value, Any]:
    """Evaluates a factor, and fills in how to do so again. Also gives `rounding.measure`."""
    if factor.column == factor.text:
        if borrowed:
            return interpret(borrowed[factor.text], factor.text, source, categorical=False), None
        return _read_column(factor, source), None
    code = _Code(factor, source, borrowed)
    factor.statistics = {}
    interpreter = code.interpreter(code.variables, source.rows, transformer, learning=True)
    if (value := code.run(interpreter)) is None:
        return blank(source.rows), None
    factor.integers, factor.floats = (_of_kind(code.variables, kinds) for kinds in ("iu", "f"))
    if interpreter.opaque and factor.column is None:
        factor.reach = reach.find_reach(code.steps, code.variables, source.rows, interpreter.opaque)
        factor.fingerprint = reach.fingerprint(code.variables) if factor.reach == "column" else None
    norms = None
    if isinstance(value, Numbers) and any(c.dtype.kind == "f" for c in value.columns.values()):
        norms = rounding.measure(code.matrix, code.stored, code.variables, source.rows)
    return code.without_unknown(value, interpreter), norms


def evaluate(
    factor: Factor, source: Source, used: Used | None, *, as_labels: bool = False
) -> Value:
    """Evaluates a factor on new data. `used` is as in `stateful.follow`. Labels have any kind."""
    is_categorical = factor.levels is not None
    value: Value | None
    if factor.column is not None:
        value = _read_column(factor, source)
    elif factor.states is not None:
        for name in factor.variables:
            source.series(name)
        with naming(factor):
            value = version1.evaluate(vars(factor), _names(factor), source, used)
    else:
        code = _Code(factor, source, {})
        if factor.fingerprint not in (
            None,
            factor.fingerprint and reach.fingerprint(code.variables),
        ):
            raise ValueError(
                f"{factor.text!r} depends on its whole column, so on other rows than the fitted "
                "ones it would mean something else. Use a transform that remembers, such as "
                "center() or scale(), or compute the column yourself and put it in the data."
            )
        interpreter = code.interpreter(code.variables, source.rows, follower(factor, used))
        value = code.run(interpreter)
        value = blank(source.rows) if value is None else code.without_unknown(value, interpreter)
    if not as_labels and is_categorical != isinstance(value, Categories):
        if not np.all(value.missing(slice(None))):
            raise TypeError(
                f"{factor.text!r} held numbers in the fit, but holds categories or text."
            )
        nulls = Categories(np.full(source.rows, -1, np.int8), [])
        return nulls if is_categorical else blank(source.rows)
    return value


def reads_other_rows(factor: Factor) -> bool:
    if factor.column is not None or factor.states is None:
        return factor.reach != "row"
    # Version 1 did not record it, so made-up numbers stand in for the data.
    trial = Factor(factor.text, None, factor.variables, factor.constants, factor.modules)
    numbers = np.random.default_rng(0).integers(1, 9, (len(trial.variables), 64)).astype(float)
    source = Source(dict(zip(trial.variables, numbers, strict=True)))
    try:
        learn(trial, source, {}, learner(trial, lambda: True))
    except (TypeError, ValueError):  # Code for text or dates.
        return False
    return trial.reach != "row" or bool(trial.statistics)


def _read_column(factor: Factor, source: Source) -> Value:
    assert factor.column is not None
    if (found := source.codes(factor.column)) is not None:
        return Categories(*found)
    column = source.series(factor.column)
    return interpret(column, factor.text, source, categorical=factor.levels is not None)


def _of_kind(variables: Mapping[str, Any], kinds: str) -> list[str]:
    columns = ((name, one) for name, one in variables.items() if isinstance(one, pd.Series))
    return [name for name, column in columns if column.dtype.kind in kinds]


def _names(factor: Factor) -> dict[str, Any]:
    """All that the code refers to, but for its variables."""
    syntax = analyse(factor.text)
    names = {name: BUILT_IN[name] for name in syntax.values if name in BUILT_IN}
    names |= {f"{name}()": BUILT_IN[name] for name in syntax.functions if name in BUILT_IN}
    names |= {name: importlib.import_module(module) for name, module in factor.modules.items()}
    return names | factor.constants


@contextmanager
def naming(factor: Factor) -> Iterator[None]:
    try:
        yield
    except (NeedsRows, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"The formula's {factor.text!r} failed with {type(error).__name__}: {error}"
        ) from error


class _Code:
    """A factor's code, with the variables of one source."""

    def __init__(self, factor: Factor, source: Source, borrowed: dict[str, Any]) -> None:
        self._factor, self._source, self._names = factor, source, _names(factor)
        is_code = factor.column is None
        # C(g, Sum) only passes g on, so its codes can stay where they lie.
        is_passed = not is_code and analyse(factor.text).uses_of(factor.column) == 1
        in_place = source.codes(factor.column or "") if is_passed else None
        self.stored = self.variables = {
            name: borrowed[name]
            if name in borrowed
            else (name == factor.column and in_place) or source.series(name, plain_text=is_code)
            for name in factor.variables
        }
        if is_code:
            self.variables = {
                name: arithmetic.prepared(
                    column, was_integer=name in factor.integers, was_float=name in factor.floats
                )
                for name, column in self.stored.items()
            }

    def interpreter(
        self,
        variables: Mapping[str, Any],
        rows: int,
        transformer: Transformer | None = None,
        **options: Any,
    ) -> Interpreter:
        factor, names = self._factor, {**self._names, **variables}
        # In a trial no row counts as used, so that none is refused.
        transformer = transformer or follower(factor, lambda: np.zeros(rows, bool))
        syntax = analyse(factor.text)
        return Interpreter(syntax, names, rows, transformer, factor.statistics, **options)

    def run(self, interpreter: Interpreter) -> Value | None:
        """None if the code fails on a blank column, whose type is a reader's guess."""
        factor = self._factor
        try:
            with naming(factor):
                result = interpreter.run()
        except ValueError:
            columns = (one for one in self.stored.values() if isinstance(one, pd.Series))
            if any(column.isna().all() for column in columns):
                return None
            raise
        return interpret(result, factor.text, self._source, categorical=factor.levels is not None)

    def steps(self, variables: Mapping[str, Any], rows: int) -> Mapping[Any, Any]:
        interpreter = self.interpreter(variables, rows, is_trial=True)
        interpreter.run()
        return interpreter.opaque

    def matrix(self, variables: Mapping[str, Any], rows: int) -> Any:
        columns = split(self.interpreter(variables, rows, is_trial=True).run()).values()
        return np.column_stack([np.asarray(arithmetic.to_floats(one), float) for one in columns])

    def without_unknown(self, value: Value, interpreter: Interpreter) -> Value:
        """Makes the rows missing in which a comparison met a missing value."""
        for comparison, rows in interpreter.met.items():
            if self._factor.reach == "neighbours":
                # A lag moves the comparison's result to other rows. Flip it to find which.
                changed = self._changed_by(comparison)
                rows = rows if changed.any() and not (changed & ~rows).any() else changed
            value = value.without(rows)
        return value

    def _changed_by(self, comparison: Any) -> Any:
        rows = self._source.rows
        results = (
            self.interpreter(self.variables, rows, flipped=one).run() for one in (None, comparison)
        )
        first, second = (split(one.data if isinstance(one, Marked) else one) for one in results)
        return np.any([trials.differs(first[key], second[key]) for key in first], axis=0)
