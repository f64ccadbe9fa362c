"""Evaluates the code of a factor that was saved in format version 1, as that release did.

Its coefficients belong to that release's columns, in which integers could be floats, `^` was
Python's, and x.mean() was that of the rows at hand.
"""

import ast
from typing import Any

import numpy as np
import pandas as pd

from . import stateful
from .formulaic_internals import C, Transform, is_stateful
from .source import Source, as_numbers
from .syntax import Syntax
from .values import Marked, Value, interpret

_HOOK = "__fast_ols_call__"
_SHIFTS = ("lag", "shift")
_MISSING_AWARE = (
    "bfill", "combine_first", "ffill", "fillna", "fmax", "fmin", "interpolate", "isfinite", "isna",
    "isnan", "isnull", "nan_to_num", "notna", "notnull",
)  # fmt: skip


def _prepared(column: Any, as_floats: bool) -> Any:
    if column.dtype in (np.float32, np.float64):
        return column
    if as_floats and (numbers := as_numbers(column)) is not None:
        return pd.Series(numbers, column.index, float, column.name, copy=False)
    if column.dtype.kind in "iu" and getattr(column.dtype, "itemsize", 8) < 8:
        return column.astype(np.int64 if isinstance(column.dtype, np.dtype) else "Int64")
    return column


def _widened(part: Any) -> Any:
    return part.astype(float) if getattr(part, "dtype", None) == np.float32 else part


def evaluate(
    fields: dict[str, Any], names: dict[str, Any], source: Source, used: stateful.Used | None
) -> Value:
    """`names` are those that the code uses, but for the data's columns."""
    tree = Syntax(fields["text"]).tree
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    called = {getattr(node.func, "id", getattr(node.func, "attr", "")) for node in calls}
    watches_shifts = not any(name.removesuffix("()") in _MISSING_AWARE for name in called)
    for node in calls:
        node.func = ast.Call(ast.Name(_HOOK, ast.Load()), [node.func], [])
    for name in fields["variables"]:
        names[name] = _prepared(source.series(name, plain_text=True), fields["as_floats"])
    watched, states = [names[name] for name in fields["unguarded"]], iter(fields["states"])

    def hook(function: Any) -> Any:
        def learned(data: Any, *args: Any, **options: Any) -> Any:
            transform, data = Transform(function, args, options), stateful.each(_widened, data)
            return stateful.follow(transform, data, next(states, {}), used)

        def shifted(*args: Any, **options: Any) -> Any:
            watched.append(function(*args, **options))
            return watched[-1]

        if is_stateful(function):
            return learned
        if watches_shifts and getattr(function, "__name__", None) in _SHIFTS:
            return shifted
        return Marked if function is C else function

    code = compile(ast.fix_missing_locations(ast.Expression(tree)), "<formula>", "eval")
    with np.errstate(all="ignore"):
        result = eval(code, names | {_HOOK: hook})
    value = interpret(result, fields["text"], source, categorical=fields["levels"] is not None)
    for column in watched:
        if np.shape(column) == (source.rows,) and (missing := np.asarray(pd.isna(column))).any():
            value = value.without(missing)
    return value
