"""Evaluates a factor's code one step at a time, so that each step can be kept right."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import arithmetic, comparisons
from .comparisons import is_column
from .formulaic_internals import IDENTITY, C, Transform, is_stateful
from .syntax import WATCH, Syntax, watched_code
from .values import Marked

# From the code of a call, its transform and its data, to its result.
Transformer: TypeAlias = Callable[[str, Transform, Any], Any]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_LIBRARIES = ("numpy", "pandas", "scipy", "formulaic", "builtins")


class Interpreter:
    """One run of the code, on `rows` rows.

    A step that reduces a column to one value, as x.mean() does, is a statistic. While `learning`,
    it is added to `statistics`. After that it is read from there, so new rows get the fitted value.
    A trial needs only values, not missing rows. The `flipped` comparison gives the opposite answer
    where it meets a missing value.
    """

    def __init__(
        self,
        syntax: Syntax,
        names: Mapping[str, Any],
        rows: int,
        transformer: Transformer,
        statistics: dict[str, Any],
        *,
        learning: bool = False,
        is_trial: bool = False,
        flipped: ast.expr | None = None,
    ) -> None:
        self._syntax, self._names, self._rows, self._transformer = syntax, names, rows, transformer
        self._statistics, self._learning, self._flipped = statistics, learning, flipped
        self._is_trial, self._columns_read, self._gaps_compared = is_trial, 0, 0
        # For each comparison that met missing values, the mask of those rows.
        self.met: dict[ast.expr, Any] = {}
        # The results of the steps that may have read other rows than their own.
        self.opaque: dict[ast.expr, Any] = {}

    def run(self) -> Any:
        # A NaN or an infinity that the code makes is reported later, with its row.
        with np.errstate(all="ignore"):
            value = self._value(self._syntax.tree)
        if self.opaque:  # What is in doubt may be no column itself, as Z.mean(axis=0) is not.
            self.opaque[self._syntax.tree] = value.data if isinstance(value, Marked) else value
        return value

    def _value(self, node: ast.expr, *, is_last: bool = True) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                value = self._names[name]
                self._columns_read += isinstance(value, pd.DataFrame) or is_column(
                    value, self._rows
                )
                return value
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                sides = (self._value(side, is_last=False) for side in (left, right))
                return arithmetic.operate(_OPERATORS[type(op)], *sides, is_last=is_last)
            case ast.UnaryOp(ast.USub(), operand):
                value = self._value(operand, is_last=is_last)
                if arithmetic.is_array(value) and value.dtype.kind in "biu":
                    return arithmetic.operate(operator.sub, 0, value, is_last=is_last)
                return -value
            case ast.UnaryOp(ast.Invert(), operand):
                return ~self._value(operand)
            case ast.Compare(_, ops) if all(type(op) in _OPERATORS for op in ops):
                return self._compare(node)
            case ast.List(items) | ast.Tuple(items) if not _has_star(items):
                values = list(map(self._value, items))
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Call() | ast.Attribute() | ast.Subscript():
                return self._step(node)
        return self._by_python(node)

    def _by_python(self, node: ast.expr) -> Any:
        """A lambda, a comprehension or other code that is not taken apart."""
        gaps = self._gaps_compared
        try:
            value = eval(watched_code(node), {**self._names, WATCH: self._watch})
        except TypeError:  # A null has no truth value, but NaN has.
            floats = {name: arithmetic.to_floats(one) for name, one in self._names.items()}
            value = eval(watched_code(node), floats | {WATCH: self._watch})
        if not callable(value) and any(isinstance(part, ast.Name) for part in ast.walk(node)):
            self.opaque[node] = value
        self._note_inner_comparisons(node, gaps)
        return value

    def _watch(self, operand: Any) -> Any:
        self._gaps_compared += bool(np.any(pd.isna(operand)))
        return operand

    def _note_inner_comparisons(self, node: ast.expr, gaps_before: int) -> None:
        """Records the rows in which a lambda or a comprehension compared a missing value.

        Such code sees single values, so every row in which one of its variables is missing counts.
        """
        if self._gaps_compared > gaps_before:
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            met = comparisons.missing_in(map(self._names.get, names), self._rows)
            self.met |= {} if met is None else {node: met}
            self._gaps_compared = gaps_before

    def _compare(self, node: ast.Compare) -> Any:
        sides = [self._value(side, is_last=False) for side in (node.left, *node.comparators)]
        steps = zip(node.ops, sides, sides[1:], strict=False)
        result = reduce(operator.and_, (_OPERATORS[type(op)](a, b) for op, a, b in steps))
        if sides[0] is sides[1]:  # x == x is a test for missing values.
            missing = comparisons.missing_in(sides[:1], self._rows)
            return (
                result if missing is None else _decided(result, isinstance(node.ops[0], ast.NotEq))
            )
        return self._note(node, result, comparisons.missing_in(sides, self._rows))

    def _note(self, node: ast.expr, result: Any, met: Any) -> Any:
        if met is None:
            return result
        self.met[node], result = met, _decided(result, False)
        if node is self._flipped and np.shape(result) == met.shape:
            result = np.asarray(result) if isinstance(result, list) else result
            return result ^ met if result.dtype == bool else result + met
        return result

    def _step(self, node: ast.Call | ast.Attribute | ast.Subscript) -> Any:
        text = self._syntax.text_of(node)
        if text in self._statistics:
            return self._statistics[text]
        read, met, opaque = self._columns_read, dict(self.met), dict(self.opaque)
        if isinstance(node, ast.Subscript):
            value = arithmetic.widened(self._value(node.value)[self._value(node.slice)])
            self.opaque[node] = value
        else:
            gaps, value = self._gaps_compared, self._call(node)
            self._note_inner_comparisons(node, gaps)
        if self._columns_read == read:
            self.opaque = self.opaque if is_column(value, self._rows) else opaque
        elif self._learning and (plain := _as_statistic(value)) is not None:
            self._statistics[text], self.met, self.opaque = plain, met, opaque
            return plain
        return value

    def _call(self, node: ast.Call | ast.Attribute) -> Any:
        """A call or an attribute, as a function of its operands: g.str.count("a") is one of g."""
        arguments = node.args if isinstance(node, ast.Call) else []
        keywords = node.keywords if isinstance(node, ast.Call) else []
        if _has_star(arguments) or not all(keyword.arg for keyword in keywords):
            return self._by_python(node)
        base, path = self._receiver(node.func if isinstance(node, ast.Call) else node)
        target = reduce(getattr, path, base)
        if isinstance(node, ast.Attribute) and not arithmetic.is_array(base):
            self.opaque |= {node: target} if is_column(target, self._rows) else {}
            return arithmetic.widened(target)
        args = list(map(self._value, arguments[:1]))
        read = self._columns_read
        args += map(self._value, arguments[1:])
        options = {str(keyword.arg): self._value(keyword.value) for keyword in keywords}
        if target is C or target is IDENTITY:
            return (Marked if target is C else target)(*args, **options)
        if is_stateful(target):
            data = arithmetic.to_floats(args[0] if args else options.pop("data"))
            transform = Transform(target, args[1:], options, self._columns_read > read)
            return self._transformer(self._syntax.text_of(node), transform, data)

        is_method = arithmetic.is_array(base)
        operands = [base] * is_method + args + list(options.values())

        def function(values: Sequence[Any]) -> Any:
            found = reduce(getattr, path, values[0]) if is_method else target
            if isinstance(node, ast.Attribute):
                return found
            given = values[is_method:]
            return found(*given[: len(args)], **dict(zip(options, given[len(args) :], strict=True)))

        is_own = isinstance(node, ast.Call) and _is_callers_own(target)
        result = arithmetic.call(function, operands, is_own=is_own)
        if not isinstance(target, np.ufunc) or target.signature:
            self.opaque[node] = result
        elif getattr(result, "dtype", float) == np.float64:
            return result
        elif getattr(result, "dtype", None) == "boolean":  # np.isnan of a null is null.
            result = function(list(map(arithmetic.to_floats, operands)))
        if self._is_trial and not isinstance(getattr(result, "dtype", None), pd.BooleanDtype):
            return result
        is_own = is_own or any(callable(one) and _is_callers_own(one) for one in operands)
        met = comparisons.met_by_call(function, operands, result, self._rows, is_own=is_own)
        return self._note(node, result, met)

    def _receiver(self, node: ast.expr) -> tuple[Any, list[str]]:
        """The last column in a chain of attributes, or else its start, and the rest of it."""
        path: list[str] = []
        while isinstance(node, ast.Attribute):
            path, node = [node.attr, *path], node.value
        base = value = self._value(node)
        start = 0
        for end, name in enumerate(path[:-1], 1):
            if arithmetic.is_array(value := getattr(value, name)):
                base, start = arithmetic.widened(value), end
        return base, path[start:]


def _has_star(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _is_callers_own(function: Any) -> bool:
    module = getattr(function, "__module__", None) or type(function).__module__
    return module.partition(".")[0] not in _LIBRARIES


def _decided(result: Any, answer: bool) -> Any:
    """The result of a comparison without nulls, which numpy cannot take."""
    if isinstance(result, pd.Series) and result.dtype.kind == "b" and result.dtype != bool:
        return pd.Series(result.to_numpy(bool, na_value=answer), result.index)
    return result


def _as_statistic(value: Any) -> Any:
    """One value as plain data, or None for anything else."""
    if isinstance(value, pd.Timestamp | pd.Timedelta) and getattr(value, "tz", None) is None:
        return value.to_numpy()
    if isinstance(value, pd.Timestamp) and not value.nanosecond:
        return value.to_pydatetime()
    is_plain = isinstance(value, int | float | str | np.bool_ | np.datetime64 | np.timedelta64)
    return value if is_plain else None
