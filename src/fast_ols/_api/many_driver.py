"""Groups and rolling windows of data that has been read, from arrays or from a formula."""

from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._data.categories import NO_SLOT
from .._data.inputs import Columns, Data, check_aligned, check_size
from .._data.keys import Grouping, count_groups, read_groups, to_grouping
from .._data.labels import Labels, lacking_rows
from .._data.levels import with_fitted_levels
from .._data.times import Times, read_times
from .._data.windows import Rule, to_rule
from .._formulas.design import FormulaDesign
from .._options import Options, check_integer
from .._results.fits import Fits
from .._stats.many_diagnosis import diagnose_many
from .._stats.many_estimates import ManyEstimates, Rows

# The categories behind X's columns, as `Categories` in cpp/core/many/levels.hpp has them: a list of
# (codes, number of levels), and a list of (columns of numbers, [(factor's place, its columns)]).
LevelUse: TypeAlias = tuple[list[tuple[Any, int]], list[tuple[int, list[tuple[int, int]]]]]


def groups_of(
    data: Data,
    options: Options,
    groups: Any,
    design: FormulaDesign | None = None,
    levels: LevelUse | None = None,
) -> Fits:
    labels = read_groups(groups, data, options.missing)
    _refuse_terms_across_groups(design, labels)
    data, levels = _coded(data, options, lacking_rows(labels), design, levels)
    codes, places, keys = to_grouping(labels)
    with data.explaining():
        arrays = _core.fit_groups(*data.blocks, options.settings, levels, codes, places)
    # Rows without a label have made one more fit.
    arrays = {name: array[: count_groups(keys)] for name, array in arrays.items()}
    rows = Rows("groups", keys, _are_named(labels, keys), hides_undetermined=levels is not None)
    return to_fits(arrays, data, options, rows, design)


def rolling_of(
    data: Data,
    options: Options,
    window: Any,
    *,
    times: Any = None,
    halflife: Any = None,
    min_obs: int | None = None,
    groups: Any = None,
    design: FormulaDesign | None = None,
    levels: LevelUse | None = None,
) -> Fits:
    clock = None if times is None else read_times(times, options.missing)
    labels = [] if groups is None else read_groups(groups, data, options.missing)
    _refuse_terms_across_groups(design, labels)
    parts = {**data.named(), "times": clock, "groups": labels[0] if labels else None}
    index = check_aligned({name: part for name, part in parts.items() if part is not None})
    rule = to_rule(window, halflife, clock)
    if rule.halflife and options.weight_type == "frequency":
        raise ValueError('halflife gives weights that are no counts. Use weight_type="analytic".')
    min_obs = _to_min_obs(min_obs, rule, options)

    grouping = to_grouping(labels) if labels else None
    keys = grouping.keys if grouping else {}
    codes, count = _series_of_rows(grouping, clock)
    has_strays = lacking_rows(labels) is not None or (clock and clock.lacking is not None)
    data, levels = _coded(data, options, codes == count if has_strays else None, design, levels)
    try:
        with data.explaining():
            arrays = _core.fit_rolling(
                *data.blocks, options.settings, levels, codes, count, rule,
                min_obs,
            )  # fmt: skip
    except _core.UnsortedTimes as error:
        row, before = error.args
        raise ValueError(
            f"times must not decrease{' within a group' if keys else ''}, but row {row} is earlier "
            f"than row {before}. Sort the rows by time."
        ) from None
    rows = Rows(
        "rolling",
        keys,
        _are_named(labels, keys),
        hides_undetermined=levels is not None,
        places=grouping and _places_of_rows(grouping),
        times=clock and clock.kept(),
        row_labels=index,
        forecast=arrays["forecast"],
        decays=bool(rule.halflife),
    )
    return to_fits(arrays, data, options, rows, design, _remedy_for_short(window, rule, min_obs))


def to_fits(
    arrays: dict[str, Any],
    data: Data,
    options: Options,
    rows: Rows,
    design: FormulaDesign | None = None,
    short_remedy: str = "",
) -> Fits:
    """Wraps the core's arrays, with their warnings or their refusal."""
    assert data.y is not None
    fits = ManyEstimates(
        arrays["records"], (data.x.count, data.y.count), options, data.layout, rows,
        arrays.get("freedoms"), arrays.get("predictors"), design,
    )  # fmt: skip
    diagnose_many(fits, arrays["findings"], short_remedy)
    return Fits(fits)


def _refuse_terms_across_groups(design: FormulaDesign | None, labels: list[Labels]) -> None:
    """Refuses a lag that could read another group's rows, unless the term does its own grouping."""
    if design is None or not labels or all(len(column.keys) < 2 for column in labels):
        return
    names = {column.name for column in labels}
    for text, factor in design.plan["factors"].items():
        is_grouped = ".groupby(" in text or names.intersection(factor["variables"])
        if factor["reach"] == "neighbours" and not is_grouped:
            raise ValueError(
                f"{text!r} reads neighbouring rows, which may belong to other groups. Say within "
                "what, as in x.groupby(firm).shift(), or make the term a column of the data first."
            )


def _coded(
    data: Data, options: Options, strays: Any, design: FormulaDesign | None, levels: LevelUse | None
) -> tuple[Data, LevelUse | None]:
    """Settles the columns of X, and says which categories they stand for.

    `strays` marks the rows that belong to no fit, or is None. Any formula has a `LevelUse`, so that
    what a fit does not determine is NaN.
    """
    if data.x.variables is not None:
        data = with_fitted_levels(data.without(strays), options)
        levels = _levels_of_frame(data.x)
    elif design is not None and levels is None:
        levels = [], []
    check_size(data.rows, data.x.count)
    return data, levels


def _levels_of_frame(x: Columns) -> LevelUse:
    factors, terms = [], []
    variables = (variable for variable in x.variables or () if variable.levels is not None)
    for place, (category, variable) in enumerate(
        zip(x.categories.values(), variables, strict=True)
    ):
        level_of_code = category.slots(variable._replace(has_base=False), NO_SLOT)
        codes = _core.recode([category.pieces], np.maximum(level_of_code, np.int32(NO_SLOT)))
        factors.append((codes, len(variable.levels or ())))
        terms.append((1, [(place, len(variable.column_names))]))
    return factors, terms


def _are_named(labels: list[Labels], keys: dict[str, Any]) -> bool:
    return [column.name for column in labels] == list(keys)


def _series_of_rows(grouping: Grouping | None, clock: Times | None) -> tuple[Any, int]:
    """Each row's group, if there are several, and their number: the code of a row in none."""
    codes, count = (grouping.codes, count_groups(grouping.keys)) if grouping else (None, 1)
    if clock is not None and clock.lacking is not None:
        codes = np.where(clock.lacking, np.int32(count), np.int32(0) if codes is None else codes)
    return codes, count


def _places_of_rows(grouping: Grouping) -> Any:
    places = grouping.places
    return np.where(places < count_groups(grouping.keys), places, np.int32(-1))[grouping.codes]


def _to_min_obs(given: int | None, rule: Rule, options: Options) -> int | None:
    """The checked min_obs. A result of None means one more than each fit's parameters."""
    rows = int(rule.length) if rule.length_counts_rows else 0
    if given is None:
        return rows or None
    check_integer("min_obs", given, 0)
    if 0 < rows < given and options.weight_type == "analytic":
        raise ValueError(f"min_obs is {given:,}, but the window has only {rows:,} rows.")
    return given


def _remedy_for_short(window: Any, rule: Rule, min_obs: int | None) -> str:
    least = "one more than the parameters" if min_obs is None else f"{min_obs:,}"
    if rule.length_counts_rows:
        return (
            f"That is {least}, and a row with a missing value or no weight keeps its place in a "
            "window without counting. Lower min_obs, or remove such rows first."
        )
    return (
        f"That is {least}, and window={window!r} is a length of time, not a number of rows. Check "
        "its unit against that of times, or lower min_obs."
    )
