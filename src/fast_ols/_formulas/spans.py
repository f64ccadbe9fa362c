"""Decides which of a term's categories give up a level."""

from functools import lru_cache
from itertools import product
from typing import TypeAlias

from .terms import Term

# Factors to multiply, each with whether it is reduced: whether it leaves out a column.
CodedTerm: TypeAlias = tuple[tuple[str, bool], ...]


@lru_cache(maxsize=256)
def code_terms(
    terms: tuple[Term, ...], intercept: bool, spanning: frozenset[str]
) -> list[list[CodedTerm]]:
    """Reduces the `spanning` factors, whose columns add up to 1, so that no span is repeated.

    This is the rule of patsy and formulaic. Such a factor is a constant plus its reduced form, so a
    term expands to a sum of products. Those of earlier terms go, and the rest are joined again.
    """
    spanned: set[frozenset[tuple[str, bool]]] = {frozenset()} if intercept else set()
    coded = []
    for term in terms:
        choices = ([(f, True), None] if f in spanning else [(f, False)] for f in term)
        pieces = [tuple(filter(None, choice)) for choice in product(*choices)]
        fresh = [piece for piece in pieces if frozenset(piece) not in spanned]
        spanned.update(map(frozenset, fresh))
        coded.append(_joined(fresh))
    return coded


def _joined(pieces: list[CodedTerm]) -> list[CodedTerm]:
    """Applies a + a:reduced(f) = a:f wherever it can."""
    joined: list[CodedTerm] = []
    for piece in sorted(pieces, key=len):
        for other in joined:
            extra = set(piece) - set(other)
            if len(piece) == len(other) + 1 and len(extra) == 1 and (part := extra.pop())[1]:
                whole = tuple((f, reduced and (f, reduced) != part) for f, reduced in piece)
                joined = _joined([*(rest for rest in joined if rest != other), whole])
                break
        else:
            joined.append(piece)
    return joined
