"""One spelling for each piece of a formula's code, and the matching of names that users type."""

import ast
import re
from collections.abc import Iterable
from typing import Any

STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_QUOTED = re.compile(rf"({STRING})|`([^`]*)`")
# The call that holds a name in backticks while Python parses the code.
_BACKTICKS = "__fast_ols_name__"


class _Unquote(ast.NodeTransformer):
    """Turns quoted text into a name, which need not be an identifier once it is parsed."""

    def __init__(self, for_show: bool) -> None:
        self._for_show = for_show

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name(quote), [ast.Constant(str(name))], []):
                if quote == _BACKTICKS and self._for_show:
                    return ast.Name(f"`{name}`", ast.Load())
                if quote in (_BACKTICKS, "Q") and not self._for_show:
                    return ast.copy_location(ast.Name(name, ast.Load()), node)
        return self.generic_visit(node)


def to_python(code: str) -> str:
    return _QUOTED.sub(lambda found: found[1] or f"{_BACKTICKS}({found[2]!r})", code).strip()


def to_tree(code: str, *, for_show: bool = False) -> ast.expr:
    """Parses code in which `any text` and Q("any text") are names."""
    tree: ast.expr = _Unquote(for_show).visit(ast.parse(to_python(code), mode="eval")).body
    return tree


def respaced(code: str) -> str:
    """The spelling that the names of columns use, which is formulaic's too."""
    return ast.unparse(to_tree(code, for_show=True)).replace("\n", " ")


def _pieces(name: str) -> list[str]:
    """A name's factors: what lies between the colons that are outside brackets and quotes."""
    pieces, depth = [""], 0
    for token in re.findall(rf"{STRING}|`[^`]*`|.", name, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == ":" and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def _factor_key(text: str) -> tuple[str, str]:
    """A factor's code, and its level or column, in which spaces count."""
    text = text.strip()
    for cut in [*(found.start() for found in re.finditer(r"\[", text)), len(text)]:
        code = text[:cut].strip()
        try:
            tree = to_tree(code[1:-1] if code[:1] + code[-1:] == "{}" else code)
        except (SyntaxError, ValueError):
            continue
        return ast.unparse(tree), text[cut:]
    code, bracket, level = text.partition("[")
    return code.strip(), bracket + level


def factor_keys(name: str) -> list[tuple[str, str]]:
    """The code and the level of each of a name's factors, in one order."""
    return sorted(map(_factor_key, _pieces(name)))


def find_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, whatever its spaces, its quotes or its factors' order."""
    names = list(names)
    if name in names:
        return name
    key = factor_keys(name)
    found = [other for other in names if factor_keys(other) == key]
    return found[0] if len(found) == 1 else None
