"""Splits a formula into factors and the operators between them.

formulaic's own scanner cuts chained calls in two and misreads brackets in strings, so it is given
only the operators.
"""

import re
from typing import Literal, NamedTuple

from .names import STRING, respaced

_WORD = re.compile(r"[\w.]+|`[^`]*`")
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
_ATTRIBUTE = re.compile(r"(?:\.[^\W\d]\w*)+")
_OPERATOR = re.compile(r"\*\*|%in%|[-+*/:^~|()\[\]]")
_BRACKET = re.compile(rf"{STRING}|`[^`]*`|[(\[{{}}\])]")

_CARET = re.compile(rf"({STRING}|`[^`]*`)|\s*\^\s*")


class Token(NamedTuple):
    kind: Literal["name", "code", "number", "operator"]
    text: str

    def is_operator(self, *symbols: str) -> bool:
        return self.kind == "operator" and self.text in symbols


def _end_of_brackets(formula: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(formula, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if not depth:
            return found.end()
    raise ValueError(f"the {formula[start]} in {formula[start:]!r} is not closed.")


def _end_of_chain(formula: str, end: int) -> int:
    """Passes over the calls, subscripts and attributes that follow a value."""
    while True:
        if formula.startswith(("(", "["), end):
            end = _end_of_brackets(formula, end)
        elif found := _ATTRIBUTE.match(formula, end):
            end = found.end()
        else:
            return end


def to_code(text: str) -> Token:
    try:
        token = Token("code", respaced(text))
    except SyntaxError as error:
        raise ValueError(f"{text!r} is not valid Python ({error.msg}).") from None
    # In the text as it was typed: respacing takes the brackets from (x + 1)^2.
    if (meant := _CARET.sub(lambda found: found[1] or "**", text)) != text:
        raise ValueError(
            f"in {text!r}, ^ is Python's exclusive or. For a power, write {meant}. For one "
            "condition or the other but not both, use !=."
        )
    return token


def _next(formula: str, start: int) -> tuple[Token, int]:
    if formula[start] in "({":
        end = _end_of_brackets(formula, start)
        if formula[start] == "{":
            return to_code(formula[start + 1 : end - 1]), end
        if _ATTRIBUTE.match(formula, end):
            end = _end_of_chain(formula, end)
            return to_code(formula[start:end]), end
    if found := _OPERATOR.match(formula, start):
        return Token("operator", found[0]), found.end()
    if not (word := _WORD.match(formula, start)):
        raise ValueError(
            f"{formula[start]!r} is no operator of formulas. Put arithmetic and comparisons inside "
            "I(), and backticks around the name of a column that needs them."
        )
    if _NUMBER.fullmatch(word[0]):
        return Token("number", word[0]), word.end()
    if word[0] == ".":
        return Token("operator", word[0]), word.end()
    if (end := _end_of_chain(formula, word.end())) > word.end():
        return to_code(formula[start:end]), end
    return Token("name", word[0].strip("`")), end


def scan(formula: str) -> list[Token]:
    tokens, place = [], 0
    while place < len(formula):
        if formula[place].isspace():
            place += 1
        else:
            token, place = _next(formula, place)
            tokens.append(token)
    return tokens


def depths(tokens: list[Token]) -> list[int]:
    """How many brackets lie around each token. A bracket does not lie around itself."""
    found, depth = [], 0
    for token in tokens:
        depth -= token.is_operator(")", "]")
        found.append(depth)
        depth += token.is_operator("(", "[")
    return found


def split(tokens: list[Token], symbol: str) -> list[list[Token]]:
    """The parts between each `symbol` that lies outside all brackets."""
    parts: list[list[Token]] = [[]]
    for token, depth in zip(tokens, depths(tokens), strict=True):
        if token.is_operator(symbol) and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def spelled(tokens: list[Token]) -> str:
    return "".join(f" {t.text} " if t.is_operator(*"+-*/~|") else t.text for t in tokens).strip()
