"""A formula's terms, and which of their categories give up a level."""

from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

Term: TypeAlias = tuple[str, ...]
# Factors to multiply, each with whether it is reduced: whether it leaves out a column.
CodedTerm: TypeAlias = tuple[tuple[str, bool], ...]


class Terms(NamedTuple):
    targets: tuple[Term, ...]
    predictors: tuple[Term, ...]
    intercept: bool
    is_name: dict[str, bool]  # for each factor: whether it is a bare name, or else Python code


def parse(formula: Any, names: tuple[str, ...]) -> Terms:
    if not isinstance(formula, str):
        raise TypeError(f'formula must be text, such as "y ~ x", not {type(formula).__name__}.')
    return _parse(formula, names if "." in formula else ())


@lru_cache(maxsize=64)
def _parse(formula: str, names: tuple[str, ...]) -> Terms:
    try:
        parsed = Formula(formula, _context={"__formulaic_variables_available__": names})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula {formula!r} cannot be read: {error}") from None
    left: Any = getattr(parsed, "lhs", None)
    right: Any = getattr(parsed, "rhs", None)
    if not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula) and len(left)):
        raise ValueError(
            f'The formula must have one part on each side of a ~, as "y ~ x + z" has: {formula!r}.'
        )
    predictors = [term for term in right if term != "1"]
    is_name = {}
    for factor in (factor for term in [*left, *predictors] for factor in term.factors):
        if factor.eval_method.value == "literal":
            raise ValueError(
                f"The formula has the bare constant {factor.expr}. Put arithmetic inside I(), "
                "as in I(2 * x)."
            )
        is_name[factor.expr] = factor.eval_method.value == "lookup"

    def plain(terms: Any) -> tuple[Term, ...]:
        return tuple(tuple(factor.expr for factor in term.factors) for term in terms)

    return Terms(plain(left), plain(predictors), len(predictors) < len(right), is_name)


def code_terms(terms: Sequence[Term], intercept: bool, spanning: Container[str]) -> list[CodedTerm]:
    """Reduces the `spanning` factors, whose columns add up to 1, so that no span is repeated.

    This is the rule of patsy and formulaic. Such a factor is a constant plus its reduced form, so a
    term expands to a sum of products. Those of earlier terms go, and the rest are joined again.
    """
    spanned: set[frozenset[tuple[str, bool]]] = {frozenset()} if intercept else set()
    coded: list[CodedTerm] = []
    for term in terms:
        choices = ([(f, True), None] if f in spanning else [(f, False)] for f in term)
        pieces = [tuple(filter(None, choice)) for choice in product(*choices)]
        fresh = [piece for piece in pieces if frozenset(piece) not in spanned]
        spanned.update(map(frozenset, fresh))
        coded += _joined(fresh)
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
