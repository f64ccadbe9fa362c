"""The record of many fits, what follows from it, and how it is saved."""

import math
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, _saved
from .._data.inputs import Layout
from .._data.keys import Keys
from .._data.typed import TypedColumn
from .._formulas.design import FormulaDesign
from .._lazy import lazy
from .._options import Options, refuse_penalised
from .._types import Array
from .distributions import interval_ends, t_critical, t_p_values, t_statistics

_record_fields = lru_cache(_core.record_fields)


class Rows(NamedTuple):
    """What the fits stand for. The fields from `places` on are for rolling fits."""

    kind: Literal["groups", "batch", "rolling"]
    keys: Keys
    keys_are_named: bool = False  # after columns of the user's
    hides_undetermined: bool = False  # as NaN, which fits of formulas and of categories do
    places: NDArray[np.int32] | None = None  # of each row's group in `keys`, or -1
    times: TypedColumn | None = None
    row_labels: Any = None  # a pandas index
    forecast: Array | None = None
    decays: bool = False

    def labels(self) -> dict[str, NDArray[Any]]:
        """The group of each fit, with None for a row that has none."""
        found = {name: column.labels() for name, column in self.keys.items()}
        if (places := self.places) is None:
            return found
        if places.min() < 0:
            found = {name: np.fromiter([*keys, None], object) for name, keys in found.items()}
        return {name: keys[places] for name, keys in found.items()}

    def state(self) -> dict[str, Any]:
        return self._asdict() | {
            "keys": {name: column.values for name, column in self.keys.items()},
            "key_types": {name: column.saved_type() for name, column in self.keys.items()},
            "times": self.times and self.times.values,
            "time_type": self.times and self.times.saved_type(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Rows":
        fields = dict(state)
        key_types, time_type = fields.pop("key_types", {}), fields.pop("time_type", None) or {}
        fields["keys"] = {
            name: TypedColumn(values, **key_types.get(name, {}))
            for name, values in state["keys"].items()
        }
        if state["times"] is not None:
            fields["times"] = TypedColumn(state["times"], **time_type)
        return cls(**fields)


@dataclass(frozen=True, eq=False)
class ManyEstimates:
    """The arrays are those of `FitSet` in cpp/core/many/records.hpp.

    Every result has a first axis for the fits. Those that depend on y have a last for the targets.
    """

    records: Array
    shape: tuple[int, int]  # the numbers of features and of targets
    options: Options
    layout: Layout
    rows: Rows
    freedoms: Array | None = None
    predictors: Array | None = None
    design: FormulaDesign | None = None

    def state(self) -> dict[str, Any]:
        """Plain data, as docs/formats.md describes."""
        return {
            "version": _saved.VERSION,
            "records": self.records,
            "shape": self.shape,
            "options": asdict(self.options),
            "layout": self.layout.state(),
            "rows": self.rows.state(),
            "freedoms": self.freedoms,
            "predictors": self.predictors,
            "design": self.design and self.design.plan,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ManyEstimates":
        _saved.check_version(state, "This pickled Fits")
        plan = state.get("design")
        return cls(
            state["records"],
            state["shape"],
            Options(**state["options"]),
            Layout.from_state(state["layout"]),
            Rows.from_state(state["rows"]),
            state.get("freedoms"),
            state.get("predictors"),
            plan and FormulaDesign(plan),
        )

    def __len__(self) -> int:
        return len(self.records)

    @lazy
    def names(self) -> tuple[str, ...]:
        return self.layout.feature_names(self.shape[0])

    @lazy
    def target_names(self) -> tuple[str, ...]:
        return self.layout.target_labels(self.shape[1])

    def parameters(self) -> list[tuple[str, int | None]]:
        """Each one's name, and its column of X or None for the intercept."""
        first: list[tuple[str, int | None]] = [("intercept", None)] * bool(self.options.intercept)
        return [*first, *((name, j) for j, name in enumerate(self.names))]

    def field(self, name: str, *shape: int) -> Array:
        """A read-only view of one field of every record, with shape (fits, *shape)."""
        first = _record_fields(*self.shape)[name]
        view = self.records[:, first : first + math.prod(shape)].reshape(len(self), *shape)
        view.flags.writeable = False
        return view

    def estimates(self, column: int | slice | None) -> Array:
        """Of the slopes of these columns of X, or of the intercept for None."""
        if column is None:
            return self.field("intercept", self.shape[1])
        return self.field("coef", *self.shape)[:, column]

    def errors(self, column: int | slice | None) -> Array:
        """NaN where the data do not determine the estimate. Meaningless unless `has_errors`."""
        if column is None:
            return self.field("intercept_stderr", self.shape[1])
        return self.field("stderr", *self.shape)[:, column]

    @lazy
    def n_obs(self) -> NDArray[Any]:
        counts = self.field("n_obs")
        return counts if self.options.weight_type == "frequency" else counts.astype(np.int64)

    @lazy
    def rank(self) -> NDArray[np.int64]:
        return self.field("rank").astype(np.int64)

    @lazy
    def df_resid(self) -> NDArray[Any]:
        has_enough_rows = ~np.isnan(self.field("condition"))
        freedom: NDArray[Any] = np.maximum(self.n_obs - self.rank, 0) * has_enough_rows
        return freedom

    @lazy
    def _freedom(self) -> Array:
        """The degrees of freedom that divide rss, or NaN where there are none."""
        if self.freedoms is not None:
            return self.freedoms[:, 0]
        return np.where(self.df_resid > 0, self.df_resid, np.nan)

    @property
    def r2(self) -> Array:
        return self.field("r2", self.shape[1])

    def rss(self) -> Array:
        with np.errstate(over="ignore"):
            return np.square(self.field("residual_norm", self.shape[1]))

    def sigma(self) -> Array:
        return self.field("residual_norm", self.shape[1]) / np.sqrt(self._freedom)[:, None]

    def adj_r2(self) -> Array:
        if self.freedoms is None:
            of_total = self.n_obs - self.field("holds_constant")
        else:
            of_total = self.freedoms[:, 1]
        adjusted: Array = 1 - (1 - self.r2) * (of_total / self._freedom)[:, None]
        return adjusted

    @property
    def has_errors(self) -> bool:
        return not self.options.penalised and not self.rows.decays

    def refuse_without_errors(self) -> None:
        refuse_penalised(self.options)
        if self.rows.decays:
            raise ValueError(
                "A fit with halflife has no standard errors, tests or intervals: decay weights "
                "are not precisions, and would make noise look significant. Use a plain window."
            )

    def t_values(self, column: int | slice | None) -> Array:
        return t_statistics(self.estimates(column), self.errors(column))

    def p_values(self, t_values: Array) -> Array:
        return t_p_values(t_values, self._freedom.reshape(-1, *[1] * (t_values.ndim - 1)))

    def interval(
        self, column: int | slice | None, alpha: float, chosen: Any = slice(None)
    ) -> Array:
        """Of the chosen fits, with a further axis for the two ends."""
        # Most fits share their degrees of freedom, and each quantile takes microseconds.
        freedoms, which = np.unique(self.df_resid[chosen], return_inverse=True)
        margin = (t_critical(alpha, freedoms)[which] * self.errors(column)[chosen].T).T
        return interval_ends(self.estimates(column)[chosen], margin)
