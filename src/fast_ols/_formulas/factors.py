"""A factor of a formula: a column's name or Python code, with all that it needs to run again."""

import builtins
import importlib
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, C

from .._data.inputs import refuse_dask
from .._errors import listed
from . import stateful
from .scope import ABSENT, Scope, frozen, holds_column, is_column, narrowed
from .source import Source, as_numbers
from .syntax import CALL_HOOK, SHIFTS, analyse
from .values import Categories, Marked, Numbers, interpret

# formulaic 1.2's exp10 is x**10.
_BUILT_IN = vars(builtins) | TRANSFORMS | {"exp10": lambda x: np.power(10.0, x)}


class NeedsRows(Exception):
    """A factor learns from the data, and must wait until it is known which rows are used."""


@dataclass
class Factor:
    """Its fields are saved with a fit: add one only with a default, and rename none."""

    text: str
    column: str | None = None  # the variable that it is, or else it is code
    variables: list[str] = field(default_factory=list)  # names with a value for each row
    constants: dict[str, Any] = field(default_factory=dict)  # the caller's; functions end in "()"
    modules: dict[str, str] = field(default_factory=dict)
    unguarded: list[str] = field(default_factory=list)  # variables whose nulls make a row missing
    as_floats: bool = True  # whether the code sees integers as floats, which cannot wrap around
    states: list[dict[str, Any]] = field(default_factory=list)  # for each stateful call, in order
    levels: list[Any] | None = None  # None for numbers


def bind(text: str, is_name: bool, source: Source, scope: Scope) -> tuple[Factor, dict[str, Any]]:
    """A factor with its names looked up, and the caller's columns, which it must not keep."""
    factor, borrowed = Factor(text, text if is_name else None), {}
    syntax = None if is_name else analyse(text)
    for name, attributes in (syntax.values if syntax else {text: {None}}).items():
        if name in source:
            factor.variables.append(name)
            continue
        value = scope.get(name)
        if syntax and (value is ABSENT and name in _BUILT_IN):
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
        factor.constants |= {f"{name}()": value for name, value in own.items()}
        if unknown := sorted(syntax.functions - own.keys() - _BUILT_IN.keys()):
            raise ValueError(f"The formula calls {listed(unknown)}, which is not defined.")
        written = {name for name, value in own.items() if _is_callers_own(value)}
        unguarded = syntax.unguarded(written)
        factor.unguarded = [name for name in factor.variables if name in unguarded]
        if own.get("C", C) is C and syntax.category in factor.variables:
            factor.column = syntax.category
    return factor, borrowed


def _is_callers_own(function: Any) -> bool:
    """Such a function may fill missing values in, so its result is taken as it comes."""
    library = str(getattr(function, "__module__", "")).partition(".")[0]
    return isinstance(function, FunctionType) and library not in ("formulaic", "numpy", "pandas")


def learn(
    factor: Factor, source: Source, borrowed: dict[str, Any], used: Any
) -> Numbers | Categories:
    """Evaluates a factor for the first time, and fills in how to do so again."""
    if factor.column == factor.text:
        value = borrowed[factor.text] if borrowed else source.series(factor.text)
        return interpret(value, factor.text, source, categorical=False)
    if factor.column is None:
        try:
            factor.as_floats = True
            values = _run(factor, source, borrowed, used, learning=True)
            if isinstance(values, Numbers):
                return values
        except (TypeError, ValueError):
            pass  # Masks, indexes and bit operations need their own types, as labels do.
    factor.as_floats = False
    values = _run(factor, source, borrowed, used, learning=True)
    if factor.column is not None and not factor.states:
        # C(g, ...) has now given its levels and contrasts, so new data need only g.
        factor.variables, factor.constants, factor.modules = [factor.column], {}, {}
    return values


def evaluate(factor: Factor, source: Source, used: Any) -> Numbers | Categories:
    """Evaluates a factor on new data."""
    is_categorical = factor.levels is not None
    if factor.column is None:
        values = _run(factor, source, {}, used, learning=False)
    else:
        column = source.series(factor.column)
        values = interpret(column, factor.text, source, categorical=is_categorical)
    if isinstance(values, Categories) and not is_categorical:
        if (values.codes < 0).all():
            return Numbers({None: np.full(source.rows, np.nan)})
        raise TypeError(f"{factor.text!r} held numbers in the fit, but holds categories or text.")
    return values


def _prepared(column: Any, as_floats: bool) -> Any:
    """Integers of 8 bits would wrap around at x**2, and those of 64 at x**4 for a salary."""
    if not isinstance(column, pd.Series) or column.dtype in (np.float32, np.float64):
        return column
    if as_floats and (numbers := as_numbers(column)) is not None:
        return pd.Series(numbers, column.index, float, column.name, copy=False)
    if column.dtype.kind in "iu" and getattr(column.dtype, "itemsize", 8) < 8:
        return column.astype(np.int64 if isinstance(column.dtype, np.dtype) else "Int64")
    return column


def _run(
    factor: Factor, source: Source, borrowed: dict[str, Any], used: Any, *, learning: bool
) -> Numbers | Categories:
    syntax = analyse(factor.text)
    is_code = factor.column is None
    names = {name: _BUILT_IN[name] for name in syntax.values if name in _BUILT_IN}
    names |= {f"{name}()": _BUILT_IN[name] for name in syntax.functions if name in _BUILT_IN}
    names |= {name: importlib.import_module(module) for name, module in factor.modules.items()}
    names |= factor.constants
    for name in factor.variables:
        column = borrowed[name] if name in borrowed else source.series(name, plain_text=is_code)
        names[name] = _prepared(column, factor.as_floats) if is_code else column
    watched = [names[name] for name in factor.unguarded] if is_code else []
    if learning:
        factor.states = []
    saved_states = iter(factor.states)

    def hook(function: Any) -> Any:
        def learned(data: Any, *args: Any, **options: Any) -> Any:
            def transform(values: Any, state: dict[str, Any]) -> Any:
                return function(values, *args, **options, _state=state)

            if used is None:
                raise NeedsRows
            if learning:
                factor.states.append({})
            state = factor.states[-1] if learning else next(saved_states, {})
            return stateful.run(transform, data, state, used, learning=learning)

        def shifted(*args: Any, **options: Any) -> Any:
            watched.append(function(*args, **options))
            return watched[-1]

        if getattr(function, "__is_stateful_transform__", False):
            return learned
        if getattr(function, "__name__", None) in SHIFTS and not syntax.handles_missing:
            return shifted
        return Marked if function is C else function

    try:
        # A NaN or an infinity that the code makes is reported later, with its row.
        with np.errstate(all="ignore"):
            value = eval(syntax.code, names | {CALL_HOOK: hook})
    except (NeedsRows, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"The formula's {factor.text!r} failed with {type(error).__name__}: {error}"
        ) from error
    values = interpret(value, factor.text, source, categorical=factor.levels is not None)
    for column in watched:
        if isinstance(column, pd.Series | np.ndarray) and column.shape == (source.rows,):
            missing = np.asarray(pd.isna(column))
            values = values.without(missing) if missing.any() else values
    return values
