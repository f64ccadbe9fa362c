"""All that is taken from formulaic, and all that is assumed about its insides.

No other module imports it. tests/formulas/test_formulaic_assumptions.py checks each assumption.
"""

import builtins
import inspect
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from formulaic import FactorValues, Formula, transforms
from formulaic.errors import FormulaicError
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

# formulaic 1.2's exp10 is x**10.
BUILT_IN = vars(builtins) | transforms.TRANSFORMS | {"exp10": lambda x: np.power(10.0, x)}
C, IDENTITY = BUILT_IN["C"], BUILT_IN["I"]

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


def expand(operators: str) -> tuple[list[tuple[str, ...]], bool]:
    """The terms of one side of a formula whose factors are plain names, and if it has a 1."""
    try:
        terms = [tuple(factor.expr for factor in term.factors) for term in Formula(operators)]
    except (FormulaicError, SyntaxError) as error:
        # The first paragraph is the reason, and the second marks its place in colour.
        raise ValueError(_COLOUR_CODE.sub("", str(error)).partition("\n\n")[0]) from None
    return [term for term in terms if term != ("1",)], ("1",) in terms


class Notes(NamedTuple):
    """What a transform says about its result."""

    column_names: Sequence[Hashable] | None = None
    is_categorical: bool = False
    redundant: Hashable = None  # the column to leave out, if they add up to 1
    has_encoder: bool = False


def unwrap(value: Any) -> tuple[Any, Notes]:
    if not isinstance(value, FactorValues):
        return value, Notes()
    found = value.__formulaic_metadata__
    return value.__wrapped__, Notes(
        found.column_names,
        found.kind.value == "categorical",
        found.drop_field if found.spans_intercept else None,
        found.encoder is not None,
    )


def rewrap(plain: Any, like: Any) -> Any:
    """`plain`, with the notes of `like`."""
    if isinstance(like, FactorValues):
        return FactorValues(plain, metadata=like.__formulaic_metadata__)
    return plain


def is_stateful(function: Any) -> bool:
    return bool(getattr(function, "__is_stateful_transform__", False))


class Transform(NamedTuple):
    """A call of a function that learns from its data, such as bs(·, df=5)."""

    function: Callable[..., Any]
    args: Sequence[Any]
    options: dict[str, Any]
    reads_columns: bool = False  # whether those were computed from the data, as knots may be

    def __call__(self, data: Any, state: dict[str, Any]) -> Any:
        """Fills an empty `state` from the data, and follows a full one."""
        return self.function(data, *self.args, **self.options, _state=state)

    @property
    def needs_only_moments(self) -> bool:
        return any(self.function is BUILT_IN[name] for name in ("center", "scale", "standardize"))

    def state_from_moments(self, count: int, mean: Any, squares: Any) -> dict[str, Any]:
        """What it would learn from rows with this mean, and this sum of squares around it."""
        call = inspect.signature(self.function).bind(None, *self.args, **self.options)
        call.apply_defaults()
        given = call.arguments
        state = {"center": mean} if given.get("center", True) is True else {}
        with np.errstate(all="ignore"):  # Of this, only what was given as an argument is kept.
            self(np.array([mean]), state)
        if given.get("scale", given.get("rescale")) is True:
            offset = mean - (0 if state["center"] is None else state["center"])
            state["scale"] = np.sqrt((squares + count * offset**2) / (count - state["ddof"]))
        return state


def bounds(state: dict[str, Any]) -> tuple[float, float] | None:
    """The range of a spline, from what it learned."""
    if "lower_bound" in state and "upper_bound" in state:
        return float(state["lower_bound"]), float(state["upper_bound"])
    return None


def code_levels(text: str, contrasts: Any, levels: list[Any], reduced: bool) -> tuple[Any, Any]:
    """The names of a category's columns, and the levels that they indicate or else a matrix."""
    contrasts = TreatmentContrasts if contrasts is None else contrasts
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    fields = contrasts.get_coding_column_names(levels, reduced_rank=reduced)
    if isinstance(contrasts, TreatmentContrasts):
        shown = set(fields)
        coding: Any = [place for place, level in enumerate(levels) if level in shown]
    else:
        coding = np.array(contrasts.get_coding_matrix(levels, reduced_rank=reduced), float)
    form = contrasts.get_factor_format(levels, reduced_rank=reduced)
    before, after = (part.format(name=text) for part in form.split("{field}"))
    return [f"{before}{field}{after}" for field in fields], coding
