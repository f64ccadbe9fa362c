"""Compiles a factor's Python code, and finds how it uses each name."""

import ast
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import Any

CALL_HOOK = "__fast_ols_call__"

_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
# Functions and methods whose purpose is to deal with missing values.
_MISSING_AWARE = frozenset({
    "bfill", "combine_first", "ffill", "fillna", "fmax", "fmin", "interpolate", "isfinite", "isna",
    "isnan", "isnull", "nan_to_num", "notna", "notnull",
})  # fmt: skip
# These move a missing value to another row.
SHIFTS = ("lag", "shift")


class _Unquote(ast.NodeTransformer):
    """Turns Q("any text") into a name, which need not be an identifier once parsed."""

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


class _HookCalls(ast.NodeTransformer):
    """Turns f(x) into hook(f)(x). A function's name gains "()", as a column may share it."""

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name):
            node.func.id += "()"
        node.func = ast.Call(ast.Name(CALL_HOOK, ast.Load()), [node.func], [])
        return node


def _called(node: ast.AST) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", None)


def _names(node: ast.AST) -> list[str]:
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]


class Syntax:
    def __init__(self, text: str) -> None:
        source = _QUOTED.sub(lambda found: found[1] or f"Q({found[2]!r})", text).strip()
        self._tree, hooked = (_Unquote().visit(ast.parse(source, mode="eval")) for _ in range(2))
        self.code = compile(ast.fix_missing_locations(_HookCalls().visit(hooked)), text, "eval")

        nodes = list(ast.walk(self._tree))
        parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        uses = [node for node in nodes if isinstance(node, ast.Name)]
        bound |= {node.id for node in uses if isinstance(node.ctx, ast.Store)}
        self.functions: set[str] = set()
        # For each other name, the attributes that are read, and None if it is used whole.
        self.values: dict[str, set[str | None]] = {}
        self._positional: set[str] = set()
        for node in (node for node in uses if node.id not in bound):
            parent = parents[node]
            if isinstance(parent, ast.Call) and parent.func is node:
                self.functions.add(node.id)
                continue
            self.values.setdefault(node.id, set()).add(getattr(parent, "attr", None))
            if not isinstance(parent, ast.keyword) or parent.arg not in ("levels", "knots"):
                self._positional.add(node.id)

        self.handles_missing = any(_called(node) in _MISSING_AWARE for node in nodes)
        self.category: str | None = None  # g, if the code is C(g, ...)
        match self._tree.body:
            case ast.Call(ast.Name("C"), [ast.Name(name), *_]):
                self.category = name

    def may_be_column(self, name: str) -> bool:
        """Levels and knots are constants, even if there are as many as rows."""
        return name in self._positional

    def unguarded(self, own_functions: Container[str]) -> set[str]:
        """The names whose missing values make their row missing, though NaN > 0 is just False."""

        def in_place(node: ast.AST) -> Iterator[str]:
            if isinstance(node, ast.Name):
                yield node.id
            elif _called(node) not in SHIFTS:
                for child in ast.iter_child_nodes(node):
                    yield from in_place(child)

        handled = {
            name
            for node in ast.walk(self._tree)
            if (called := _called(node)) and (called in _MISSING_AWARE or called in own_functions)
            for name in _names(node)
        }
        return set(in_place(self._tree)) - handled


analyse = lru_cache(maxsize=512)(Syntax)
