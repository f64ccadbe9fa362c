"""Drives the core's search for absorbed effects over any rows, and fits what the effects leave."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._data.absorbed import LevelIndex, recoded
from .._data.batch import Batch
from .._data.inputs import Columns, Data
from .._errors import counted
from .._options import Options
from .._sources.same_rows import RowsChanged
from .._sources.source import InMemory, Source
from .._stats import level_codes
from .._stats.effects import Absorbed
from .._stats.estimate import Estimate
from .._types import Codes
from .rows import Rows, Solved, changed, require_repeatable

# Sums by level, each with its levels' places in the full list. No places means every level.
_Sums: TypeAlias = list[tuple[_core.LevelSums, list[Codes]]]


def check_options(source: Source, options: Options) -> None:
    if options.cov in ("HC2", "HC3"):
        raise ValueError(
            f"cov={options.cov!r} needs each row's leverage, which absorbed effects hide. "
            'Use cov="HC1" or cluster=.'
        )
    if options.selects:
        raise ValueError("lasso= and positive= are not supported with absorb=. Leave them out.")
    if not options.intercept:
        raise ValueError("Absorbed effects hold a constant. Leave out intercept=False.")
    require_repeatable(source, "Absorbed effects read the source several times")


class _Levels(NamedTuple):
    """What any batch needs to find its rows' effects. It is sent to other processes."""

    indexes: list[LevelIndex]
    in_use: tuple[NDArray[np.bool_], ...] | None  # None if there are no singletons
    weight_exponent: int
    options: Options

    @property
    def sizes(self) -> list[int]:
        return [len(index.keys) for index in self.indexes]

    def locate(self, batch: Batch) -> tuple[_core.Factors, list[Codes]]:
        """The rows' levels, and the places of the batch's own keys among all."""
        pairs = zip(self.indexes, batch.absorbed, strict=True)
        places = [index.find(factor.keys) for index, factor in pairs]
        if any((own < 0).any() for own in places):
            raise RowsChanged(
                "The data changed between the reads that this fit needs: a later one gave new "
                "labels to absorb. Use a source that gives the same rows each time."
            )
        return _core.Factors(list(map(recoded, batch.absorbed, places)), self.sizes), places

    def weights(self, data: Data, factors: _core.Factors) -> Columns | None:
        if self.in_use is None:
            return data.weights
        x, _, weights = data.blocks
        return Columns(_core.WeightsInUse(x, weights, factors, self.in_use), data.rows, 1, True)

    def less_effects(
        self, effects: _core.ColumnEffects, factors: _core.Factors | None, batch: Batch
    ) -> Batch:
        data, factors = batch.data, factors or self.locate(batch)[0]
        assert data.y is not None
        less = partial(_core.LessEffects, *data.blocks[:2], factors, effects)
        x, y = data.x._replace(blocks=less(False)), data.y._replace(blocks=less(True))
        return batch._replace(data=Data(x, y, self.weights(data, factors)))

    def sums(self, effects: _core.ColumnEffects, batch: Batch) -> _Sums:
        factors, places = self.locate(batch)
        data, settings = batch.data, self.options.settings
        blocks = data._replace(weights=self.weights(data, factors)).blocks
        weights = _core.usable_weights(*blocks, settings)
        if self.weight_exponent:
            weights = np.ldexp(
                weights if len(weights) else np.ones(data.rows), -self.weight_exponent
            )
        # A factor whose labels are all missing here still has the code 0.
        places = [own if len(own) else np.zeros(1, np.int32) for own in places]
        own_levels = _core.Factors([one.codes for one in batch.absorbed], list(map(len, places)))
        return [(effects.next_sums(*blocks, factors, own_levels, weights, settings), places)]


def _merge_sums(sizes: list[int], parts: Sequence[_Sums]) -> _Sums:
    found = [one for part in parts for one in part]
    held = sum(sum(map(len, places)) if places else sum(sizes) for _, places in found)
    # Merging at every batch would take time in proportion to batches × levels.
    return [(_core.LevelSums.total(found, sizes), [])] if held > 2 * sum(sizes) else found


class Absorber:
    def __init__(
        self, rows: Rows, options: Options, solve: Callable[[Rows, Options], Solved]
    ) -> None:
        """Reads the levels. `solve` will fit the columns less their effects."""
        self._solve, settings = solve, options.settings
        of_batch = partial(level_codes.of_batch, rows.task_options(options))
        found = level_codes.merged(rows.reduce(of_batch, level_codes.merge, "Levels"))
        count, codes = len(found.names), found.all_codes()
        sizes = [max(len(keys), 1) for keys in found.keys[:count]]
        self._factors = _core.Factors(codes[:count], sizes)
        self._graph = graph = _core.LevelGraph(self._factors, found.all_weights(), settings)
        if graph.rows == 0:
            raise ValueError(_describe_no_rows(graph.singletons))
        self._parameters = graph.parameters([])
        self._nested = max(0, self._parameters - graph.parameters(codes[count:]))
        self._in_use = graph.in_use()
        self._levels = _Levels(
            list(map(LevelIndex, found.names, found.keys)),
            tuple(self._in_use) if graph.singletons else None,
            graph.weight_exponent,
            rows.task_options(options),
        )
        self._absorption = _core.Absorption(graph, *found.centres_and_units(), settings)

    def solve(self, rows: Rows, options: Options) -> Solved:
        absorption = self._absorption
        if options.precision == "extended":
            absorption.ask_for_all_digits()
        factors = self._factors if isinstance(rows, InMemory) else None
        while True:
            if absorption.is_ready:
                less = partial(self._levels.less_effects, absorption.column_effects(), factors)
                solved = self._solve(changed(rows, less, options), options)
                if all(absorption.suits(*one) for one in solved.solutions):
                    return solved._replace(estimate=self._with_effects(solved))
            self._improve(rows, options)

    def with_dependences(self, estimate: Estimate, solved: Solved) -> Estimate:
        """Adds what a new row must keep for the data to determine its prediction."""
        assert estimate.absorbed is not None
        settings = estimate.options.settings
        dependence, offsets = self._absorption.dependence(*solved.solutions[0], settings)
        null_effects = self._absorption.null_effects(settings)
        effects = replace(estimate.absorbed, offsets=offsets, null_effects=null_effects)
        return estimate._replace(absorbed=effects, dependence=dependence)

    def _improve(self, rows: Rows, options: Options) -> None:
        effects, levels = self._absorption.column_effects(), self._levels
        if isinstance(rows, InMemory):
            data, factors, weights = rows.batch.data, self._factors, self._graph.weights()
            with data.explaining():
                sums = effects.next_sums(*data.blocks, factors, factors, weights, options.settings)
        else:
            merge = partial(_merge_sums, levels.sizes)
            parts = rows.reduce(partial(levels.sums, effects), merge, "Effects")
            sums = _core.LevelSums.total(parts, levels.sizes)
        self._absorption.add(sums, options.settings)

    def _with_effects(self, solved: Solved) -> Estimate:
        estimate, (solution, places) = solved.estimate, solved.solutions[0]
        whole, values = self._absorption.with_effects(solution, places, self._parameters)
        effects = Absorbed(
            names=tuple(index.name for index in self._levels.indexes),
            levels=[index.keys for index in self._levels.indexes],
            in_use=self._in_use,
            values=values,
            components=self._graph.components(),
            singletons=self._graph.singletons,
            nested=self._nested,
            within_r2=solution.r2(estimate.options.settings),
        )
        return estimate._replace(solution=whole, absorbed=effects)


def _describe_no_rows(singletons: int) -> str:
    if not singletons:
        return "No rows are left to fit: every row has a missing value or a zero weight."
    return (
        f"No rows are left to fit, after dropping {counted(singletons, 'singleton')}: rows that "
        "are alone in a level of an absorbed factor. Absorb fewer or coarser factors."
    )
