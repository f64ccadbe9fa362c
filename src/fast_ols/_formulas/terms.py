"""Reads a formula: targets ~ predictors + [endogenous ~ instruments] | absorbed."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from . import formulaic_internals
from .syntax import analyse
from .tokens import Token, depths, scan, spelled, split, to_code

Term: TypeAlias = tuple[str, ...]  # the factors that are multiplied

_SHAPE = 'it must have one part on each side of a ~, as "y ~ x + z" has.'
_INSTRUMENTS = '"y ~ x + [e ~ z1 + z2]"'


class Terms(NamedTuple):
    formula: str
    targets: tuple[Term, ...]
    predictors: tuple[Term, ...]
    intercept: bool
    endogenous: tuple[Term, ...]
    instruments: tuple[Term, ...]
    absorbed: tuple[Term, ...]
    is_name: dict[str, bool]  # for each factor: whether it is a bare name, or else Python code


def parse(formula: Any, columns: tuple[str, ...], reserved: Iterable[str] = ()) -> Terms:
    """`reserved` are the columns that have another role, and so are no part of `.`."""
    if not isinstance(formula, str):
        raise TypeError(f'formula must be text, such as "y ~ x", not {type(formula).__name__}.')
    try:
        if "." not in formula:
            return _parse(formula, (), frozenset())
        return _parse(formula, columns, frozenset(reserved))
    except ValueError as error:
        raise ValueError(f"The formula {formula!r} cannot be read: {error}") from None


@lru_cache(maxsize=64)
def _parse(formula: str, columns: tuple[str, ...], reserved: frozenset[str]) -> Terms:
    tokens = [_attribute_as_code(token, columns) for token in scan(formula)]
    sides = split(tokens, "~")
    if len(sides) > 2 and len(split(sides[1], "|")) > 1:
        _refuse_instruments_after_bar(sides)
    if len(sides) != 2 or not all(sides) or len(split(sides[0], "|")) > 1:
        raise ValueError(_SHAPE)
    right, *absorbed = split(sides[1], "|")
    if len(absorbed) > 1 or not all([right, *absorbed]):
        raise ValueError('absorbed effects follow one |, as in "y ~ x | firm + year".')
    right, endogenous, instruments = _take_instruments(right)
    others = [sides[0], endogenous, instruments, absorbed[0] if absorbed else []]
    _check_absorbed(others[-1])

    taken = reserved.union(*(_variables(token) for part in others for token in part))
    rest = [name for name in columns if name not in taken]
    predictors, intercept = _expand(right, rest)
    parts = [_expand(part, None)[0] if part else () for part in others]
    if any(part and not terms for part, terms in zip(others, parts, strict=True)):
        raise ValueError("each of its parts but the predictors needs a term other than 0 and 1.")
    _check_roles(predictors, parts[1], parts[2])
    code = {token.text for token in tokens if token.kind == "code"}
    texts = [text for terms in (parts[0], predictors, *parts[1:]) for t in terms for text in t]
    is_name = {text: text not in code for text in texts}
    return Terms(formula, parts[0], predictors, intercept, parts[1], parts[2], parts[3], is_name)


def _attribute_as_code(token: Token, columns: tuple[str, ...]) -> Token:
    """Sepal.Length may be a column, but day.dt.year is code."""
    head, dot, _ = token.text.partition(".")
    is_code = token.kind == "name" and dot and token.text not in columns and head in columns
    return to_code(token.text) if is_code else token


def _variables(token: Token) -> Iterable[str]:
    return {"name": [token.text]}.get(token.kind) or (
        analyse(token.text).values if token.kind == "code" else ()
    )


def _expand(tokens: list[Token], rest: list[str] | None) -> tuple[tuple[Term, ...], bool]:
    """The terms of one part, and whether it has an intercept. `.` stands for the `rest`."""
    places: dict[str, int] = {}

    def alias(text: str) -> str:
        return f"f{places.setdefault(text, len(places))}"

    def symbol(token: Token) -> str:
        if not token.is_operator("."):
            return alias(token.text) if token.kind in ("name", "code") else token.text
        if rest is None:
            raise ValueError("a . stands for the other columns only among the predictors.")
        return f"({' + '.join(map(alias, rest)) or 'none - none'})"

    symbols = list(map(symbol, tokens))
    texts = list(places)
    try:
        _check_powers(tokens, symbols)
        terms, intercept = formulaic_internals.expand(" ".join(symbols))
    except ValueError as error:
        message = re.sub(r"`f(\d+)`", lambda found: f"`{texts[int(found[1])]}`", str(error))
        raise ValueError(message) from None
    if constants := [name for term in terms for name in term if not name.startswith("f")]:
        raise ValueError(
            f"it has the bare constant {constants[0]}. Put arithmetic inside I(), as in I(2 * x)."
        )
    return tuple(tuple(texts[int(name[1:])] for name in term) for term in terms), intercept


def _check_powers(tokens: list[Token], symbols: list[str]) -> None:
    """A power of terms gives their interactions, so that x^2 is just x, and x^0.5 is nothing."""

    def count(start: int, end: int) -> int:
        return len(formulaic_internals.expand(" ".join(symbols[start:end]))[0])

    levels = depths(tokens)
    for place, token in enumerate(tokens[1:-1], 1):
        if not token.is_operator("^", "**"):
            continue
        start, end = place - 1, place + 2 + tokens[place + 1].is_operator("-")
        if tokens[start].is_operator(")"):
            start = max((j for j in range(start) if levels[j] == levels[place]), default=0)
        if tokens[place + 1].is_operator("("):
            end = next((j + 1 for j in range(end, len(tokens)) if levels[j] == levels[place]), end)
        power = "".join(part.text for part in tokens[place + 1 : end])
        order = power.strip("()")
        if not (
            order.isdecimal()
            and int(order) > 1
            and count(start, place) > 1
            and count(start, end) > count(start, place)
        ):
            base = spelled(tokens[start:place])
            raise ValueError(
                f"{base}{token.text}{power} adds no term, since a power of terms gives their "
                f"interactions. For a power of the values, write I({base}**{power})."
            )


def _take_instruments(tokens: list[Token]) -> tuple[list[Token], list[Token], list[Token]]:
    """The predictors without [e ~ z], and its two sides."""
    summands = split(tokens, "+")
    found = [part for part in summands if any(token.is_operator("~") for token in part)]
    if not found:
        return tokens, [], []
    end = max((j for j, token in enumerate(found[0]) if token.is_operator("]")), default=0)
    sides, after = split(found[0][1:end], "~"), found[0][end + 1 :]
    is_whole = found[0][0].is_operator("[") and (not after or after[0].is_operator("-"))
    if len(found) > 1 or not is_whole or len(sides) != 2 or not all(sides):
        raise ValueError(
            f"instruments are one term in square brackets, as in {_INSTRUMENTS}. For several "
            "endogenous terms, write [e1 + e2 ~ z1 + z2]."
        )
    kept = [part if part is not found[0] else after for part in summands]
    joined = [token for part in kept if part for token in (Token("operator", "+"), *part)]
    return joined[1:] or [Token("number", "1")], sides[0], sides[1]


def _refuse_instruments_after_bar(sides: list[list[Token]]) -> None:
    right, *absorbed, endogenous = map(spelled, split(sides[1], "|"))
    model = f"{spelled(sides[0])} ~ {right} + [{endogenous} ~ {spelled(sides[2])}]"
    raise ValueError(
        f'instruments go in square brackets. Write "{" | ".join([model, *absorbed])}".'
    )


def _check_absorbed(tokens: list[Token]) -> None:
    if any(token.is_operator("~") for token in tokens):
        raise ValueError(f"instruments go before the |, in square brackets, as in {_INSTRUMENTS}.")
    if any(token.is_operator("^") for token in tokens):
        meant = spelled(tokens).replace("^", ":")
        raise ValueError(f'a colon combines absorbed factors. Write "| {meant}".')
    for token in tokens:
        if token.kind == "code" and re.fullmatch(r"\w+\[+[^'\":]*[^\W\d][^'\":]*\]", token.text):
            raise ValueError(
                f"varying slopes, such as {token.text}, cannot be absorbed. Write them among the "
                "predictors, as in C(firm):x."
            )


def _check_roles(*parts: tuple[Term, ...]) -> None:
    predictors, endogenous, instruments = ({frozenset(term) for term in part} for part in parts)
    if twice := endogenous & (predictors | instruments):
        name = ":".join(sorted(twice.pop()))
        raise ValueError(f"{name!r} is endogenous, so it is no other predictor or instrument.")
