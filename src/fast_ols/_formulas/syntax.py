"""Parses a factor's Python code, and finds how it uses each name."""

import ast
import copy
from functools import lru_cache
from types import CodeType

from .names import to_python, to_tree

WATCH = "__fast_ols_compared__"


@lru_cache(maxsize=512)
def watched_code(node: ast.expr) -> CodeType:
    """Compiles code so that it passes what it compares through the function named WATCH."""
    node = copy.deepcopy(node)
    for part in [part for part in ast.walk(node) if isinstance(part, ast.Compare)]:
        sides = [part.left, *part.comparators]
        # v is None and v != v are tests for missing values.
        if not isinstance(part.ops[0], ast.Is | ast.IsNot) and len(set(map(ast.dump, sides))) > 1:
            calls = [ast.Call(ast.Name(WATCH, ast.Load()), [side], []) for side in sides]
            part.left, part.comparators = calls[0], [*calls[1:]]
    return compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")


class Syntax:
    def __init__(self, text: str) -> None:
        self.tree = to_tree(text)
        self._source = to_python(text).encode()
        nodes = list(ast.walk(self.tree))
        parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
        bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
        uses = [node for node in nodes if isinstance(node, ast.Name)]
        bound |= {node.id for node in uses if isinstance(node.ctx, ast.Store)}
        self.functions: set[str] = set()
        # For each other name, the attributes that are read, and None if it is used whole.
        self.values: dict[str, set[str | None]] = {}
        self._positional: set[str] = set()
        for node in (node for node in uses if node.id not in bound):
            parent = parents.get(node)
            if isinstance(parent, ast.Call) and parent.func is node:
                self.functions.add(node.id)
                node.id += "()"  # A column may share a function's name.
                continue
            self.values.setdefault(node.id, set()).add(getattr(parent, "attr", None))
            if not isinstance(parent, ast.keyword) or parent.arg not in ("levels", "knots"):
                self._positional.add(node.id)

        self.category: str | None = None  # g, if the code is C(g, ...)
        match self.tree:
            case ast.Call(ast.Name("C()"), [ast.Name(name), *_]):
                self.category = name

    def may_be_column(self, name: str) -> bool:
        """False for a name used only as levels= or knots=, even if it has a value for each row."""
        return name in self._positional

    def uses_of(self, name: str | None) -> int:
        return sum(isinstance(node, ast.Name) and node.id == name for node in ast.walk(self.tree))

    def text_of(self, node: ast.expr) -> str:
        """The code of one part, under which a plan keeps what that part learned."""
        return self._source[node.col_offset : node.end_col_offset].decode()


analyse = lru_cache(maxsize=512)(Syntax)
