"""Arithmetic that is exact on integers and float64 on floats, whatever types hold the columns."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .source import as_numbers

_INT64_LIMIT = 2**63
_EXACT_FLOAT_LIMIT = 2**53  # float64 holds every integer up to here
_FLOAT_BITS = 1024  # a longer integer is infinite as a float64
_MAY_OVERFLOW = (operator.add, operator.sub, operator.mul, operator.pow)
_BITWISE = (operator.and_, operator.or_)


def is_array(value: Any) -> bool:
    return type(value) is np.ndarray or isinstance(value, pd.Series)


def _kind(value: Any) -> str:
    """numpy's letter for the type, with "i" for integers of any size and "" for no number."""
    if not is_array(value):
        kinds = ((bool | np.bool_, "b"), (int | np.integer, "i"), (float | np.floating, "f"))
        return next((kind for types, kind in kinds if isinstance(value, types)), "")
    if value.dtype == object:
        return "i" if pd.api.types.infer_dtype(value) == "integer" else ""
    return {"b": "b", "i": "i", "u": "i", "f": "f"}.get(value.dtype.kind, "")


def _magnitude(value: Any) -> int:
    if not is_array(value):
        return abs(int(value))
    values = np.asarray(value) if value.dtype == np.int64 else value
    ends = (values.min(), values.max()) if value.size else ()
    return max((abs(int(end)) for end in ends if not pd.isna(end)), default=0)


def to_floats(value: Any) -> Any:
    """Integers and booleans as float64, with NaN for nulls. Anything else is left as it is."""
    if not is_array(value) or _kind(value) not in ("b", "i"):
        return value
    if isinstance(value, np.ndarray):
        return value.astype(float)
    return pd.Series(value.to_numpy(float, na_value=np.nan), value.index, name=value.name)


def _to_python(value: Any) -> Any:
    """Python's own integers, which have no limit."""
    if _kind(value) not in ("b", "i"):
        return value
    return value.astype(object) if is_array(value) else int(value)


def widened(value: Any) -> Any:
    """Numbers as float64, int64 or bool. Integers and booleans with nulls use pandas' types."""
    if isinstance(value, pd.DataFrame):
        return value.apply(widened) if any(value.dtypes != np.float64) else value
    if not is_array(value) or value.dtype in (np.float64, np.int64, np.bool_):
        return value.item() if isinstance(value, np.number) and _kind(value) else value
    kind = _kind(value)
    may_be_long = kind == "i" and value.dtype.kind in "Ou"
    if may_be_long and (magnitude := _magnitude(value)) >= _INT64_LIMIT:
        return value if magnitude.bit_length() < _FLOAT_BITS else value * np.inf
    if isinstance(value, np.ndarray):
        return value.astype({"i": np.int64, "f": float}[kind]) if kind else value
    if kind in ("i", "b"):
        if value.hasnans or value.dtype == "Int64":
            return value.astype("Int64" if kind == "i" else "boolean")
        return pd.Series(value.to_numpy(np.int64 if kind == "i" else bool), value.index)
    if value.dtype == object and pd.api.types.infer_dtype(value) == "boolean":
        return widened(value.astype("boolean"))
    numbers = as_numbers(value)
    return value if numbers is None else pd.Series(numbers, value.index, float, value.name)


def prepared(column: Any, *, was_integer: bool, was_float: bool) -> Any:
    """A variable as the code sees it: of the kind that the fit had, if that changes no value."""
    column = widened(column)
    if not isinstance(column, pd.Series):
        return column
    if was_integer and column.dtype == float:
        values = column.dropna()
        if ((values % 1 == 0) & (values.abs() <= _EXACT_FLOAT_LIMIT)).all():
            column = column.astype("Int64")
    if column.dtype.kind == "i":
        is_short = _magnitude(column) <= _EXACT_FLOAT_LIMIT
        if was_float and is_short:
            return to_floats(column)
        # A shift would turn numpy's integers into floats, which round the large ones.
        is_plain = is_short and (column.dtype == np.int64 or not column.hasnans)
        wanted = np.int64 if is_plain else pd.Int64Dtype()
        return column if column.dtype == wanted else column.astype(wanted)
    return column


def _result_bits(operation: Callable[..., Any], left: int, right: int) -> int:
    """A bound on the length of the result, from the operands' magnitudes."""
    if operation is operator.pow:
        return left.bit_length() * right if left > 1 else 1
    return (left * right if operation is operator.mul else left + right).bit_length()


def operate(operation: Callable[..., Any], left: Any, right: Any, *, is_last: bool) -> Any:
    """A binary operator. With `is_last`, no other takes the result, so it may be rounded."""
    kinds = {_kind(left), _kind(right)}
    if not (is_array(left) or is_array(right)) or operation in _BITWISE:
        return operation(left, right)
    if not kinds <= {"b", "i"}:
        return widened(operation(*map(to_floats, (left, right)) if "f" in kinds else (left, right)))
    left, right = (_as_integers(side) for side in (left, right))
    if operation is operator.truediv or (operation is operator.pow and np.any(right < 0)):
        return operation(to_floats(left), to_floats(right))
    sizes = _magnitude(left), _magnitude(right)
    bits = _result_bits(operation, *sizes) if operation in _MAY_OVERFLOW else 0
    if max(sizes) < _INT64_LIMIT and bits < _INT64_LIMIT.bit_length():
        return widened(operation(left, right))
    if operation in (operator.mul, operator.pow) and (is_last or bits >= _FLOAT_BITS):
        return operation(to_floats(left), to_floats(right))
    return widened(operation(_to_python(left), _to_python(right)))


def _as_integers(value: Any) -> Any:
    if is_array(value) and value.dtype.kind == "b":
        return value.astype(np.int64 if isinstance(value.dtype, np.dtype) else "Int64")
    return value


def call(function: Callable[[Sequence[Any]], Any], operands: Sequence[Any], *, is_own: bool) -> Any:
    """function(operands), without the overflow that integers could suffer inside it.

    A result that may have wrapped around is compared with the one on floats. `is_own` marks the
    caller's function, in which any step may do so.
    """
    kinds = {_kind(value) for value in operands if is_array(value)}
    if not kinds & {"b", "i"}:
        return widened(function(operands))
    try:
        result = function(operands)
    except (TypeError, ValueError, AttributeError):
        # Much of numpy refuses nulls and long integers, and pandas refuses to mix in a fraction.
        return widened(function(list(map(to_floats, operands))))
    kind = _kind(result)
    if kind == "f" and getattr(result, "dtype", float) in (np.float16, np.float32):
        return widened(function(list(map(to_floats, operands))))
    result = widened(result)
    if not (kind and is_own) and not (kind == "i" and "i" in kinds):
        return result
    rounded = _attempt(function, list(map(to_floats, operands)))
    if not _kind(rounded) or np.shape(rounded) != np.shape(result):
        return result
    if np.allclose(to_floats(result), to_floats(rounded), atol=0, equal_nan=True):
        return result
    if np.isinf(to_floats(rounded)).any():
        return rounded
    if _kind(exact := _attempt(function, list(map(_to_python, operands)))):
        return exact
    sizes = (_magnitude(value) for value in operands if _kind(value) == "i")
    return rounded if max(sizes, default=0) <= _EXACT_FLOAT_LIMIT else result


def _attempt(function: Callable[[Sequence[Any]], Any], operands: Sequence[Any]) -> Any:
    try:
        return widened(function(operands))
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError):
        return None
