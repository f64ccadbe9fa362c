"""`fit_iv`."""

from typing import Any

from .. import _core
from .._data.batch import Batch
from .._data.categories import Category, Variable, column_names
from .._data.inputs import Columns, Data, check_aligned, check_shapes, read_columns
from .._data.levels import with_fitted_levels
from .._errors import listed
from .._options import Options, to_options
from .._results.fit import Fit
from .._sources.source import InMemory
from .._types import Collinear, Cov, Missing, Precision, WeightType
from .driver import estimate_rows


def fit_iv(
    X: Any,
    y: Any,
    endogenous: Any,
    instruments: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    weight_type: WeightType = "analytic",
    absorb: Any = None,
    cov: Cov = None,
    cluster: Any = None,
    lags: int | None = None,
    times: Any = None,
    missing: Missing = "raise",
    collinear: Collinear = "min_norm",
    precision: Precision = "auto",
    threads: int | None = None,
) -> Fit:
    """Fits y on X and `endogenous` by two-stage least squares. Options are those of `fit`.

    `coef` holds X's slopes and then the endogenous columns', and `predict` takes the columns in
    that order. `iv_tests()` gives the tests of the instruments.

    Args:
        X: The exogenous columns, or None.
        endogenous: The columns that may be correlated with the errors.
        instruments: At least as many columns. X's serve as well, so do not repeat them here.
    """
    options = to_options(
        intercept=intercept, weight_type=weight_type, cov=cov, lags=lags, missing=missing,
        collinear=collinear, precision=precision, threads=threads, clustered=cluster is not None,
        timed=times is not None,
    )  # fmt: skip
    given = {"X": X, "instruments": instruments, "endogenous": endogenous}
    if X is None:
        del given["X"]
    parts = {
        argument: read_columns(value, argument, labelled=None) for argument, value in given.items()
    }
    for argument in ("instruments", "endogenous"):
        if parts[argument].count == 0:
            raise ValueError(f"{argument} has no columns.")
    variables = _variables(parts)
    data = Data(
        _side_by_side(parts, variables),
        read_columns(y, "y"),
        None if weights is None else read_columns(weights, "weights"),
    )
    check_shapes(data)
    batch = Batch.of(data, missing, cluster=cluster, times=times, absorb=absorb)

    # Only now is it known how many columns each category has.
    data = with_fitted_levels(batch.data, options)
    fitted = data.x.variables or [one for own in variables.values() for one in own]
    first = len(variables.get("X", ()))
    last = first + len(variables["instruments"])
    counts = len(column_names(fitted[:first])), len(column_names(fitted[first:last]))
    source = InMemory(batch._replace(data=data))
    try:
        estimate = estimate_rows(source, options, absorbs=absorb is not None, instruments=counts)
    except ValueError:
        _blame_argument(parts, options)
        raise

    layout = estimate.layout
    regressors = [part for argument, part in parts.items() if argument != "instruments"]
    has_categories = any(part.variables for part in regressors)
    layout = layout._replace(
        names=layout.names if any(part.names for part in regressors) else None,
        variables=(*fitted[:first], *fitted[last:]) if has_categories else None,
    )
    return Fit(estimate._replace(layout=layout))


def _blame_argument(parts: dict[str, Columns], options: Options) -> None:
    """Raises if one has a bad value, which the fit would have reported as one of X."""
    for argument, part in parts.items():
        try:
            with Data(part).explaining():
                _core.usable_rows(part.blocks, None, None, options.settings)
        except ValueError as error:
            raise ValueError(str(error).replace("X", argument, 1)) from None


def _variables(parts: dict[str, Columns]) -> dict[str, tuple[Variable, ...]]:
    """Columns without names are numbered: z0, z1... for instruments, and x0, x1... for the rest."""
    exogenous = parts["X"].count if "X" in parts else 0
    numbering = {"X": ("x", 0), "instruments": ("z", 0), "endogenous": ("x", exogenous)}
    found = {}
    for argument, part in parts.items():
        letter, first = numbering[argument]
        names = part.names or (f"{letter}{first + j}" for j in range(part.count))
        found[argument] = part.variables or tuple(map(Variable, names))
    taken = {variable.name for variable in found.get("X", ())}
    if shared := [variable.name for variable in found["endogenous"] if variable.name in taken]:
        raise ValueError(f"X and endogenous both have {listed(shared)}. Leave that out of X.")
    return found


def _side_by_side(parts: dict[str, Columns], variables: dict[str, tuple[Variable, ...]]) -> Columns:
    blocks: list[Any] = []
    categories: dict[int, Category] = {}
    for part in parts.values():
        categories |= {len(blocks) + place: one for place, one in part.categories.items()}
        blocks += part.blocks if isinstance(part.blocks, list) else [[part.blocks]]
    joined = tuple(variable for own in variables.values() for variable in own)
    names = column_names(joined)
    return parts["endogenous"]._replace(
        blocks=blocks,
        count=len(names),
        is_vector=False,
        names=names,
        row_labels=check_aligned(parts),
        variables=joined if categories else None,
        categories=categories,
    )
