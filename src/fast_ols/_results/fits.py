"""`Fits`, the results of many regressions."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, _saved
from .._data.inputs import Layout
from .._data.keys import Keys, find_groups, read_groups
from .._data.stacks import read_stacks
from .._lazy import lazy
from .._options import Options
from .._stats.distributions import interval_ends, t_critical, t_p_values, t_statistics
from .._types import Array
from .base import Result, read_only

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Rows(NamedTuple):
    """What the rows of a `Fits` stand for. All but the first two fields are for rolling fits."""

    kind: Literal["groups", "batch", "rolling"]
    keys: Keys
    places: NDArray[np.int32] | None = None  # of each row's group in `keys`
    times: NDArray[Any] | None = None
    row_labels: Any = None  # a pandas index
    forecast: Array | None = None
    decays: bool = False


_record_fields = lru_cache(_core.record_fields)


class Fits(Result):
    """The fields of `Fit` as arrays, with a row for each fit. It is immutable and picklable.

    A fit with too few rows is NaN, with its `n_obs` and a `rank` of 0.
    """

    _records: Array  # as cpp/kernels/small_fits.hpp lays them out
    _shape: tuple[int, int]
    _rows: Rows

    def __init__(
        self, records: Array, shape: tuple[int, int], options: Options, layout: Layout, rows: Rows
    ) -> None:
        vars(self).update(
            _records=read_only(records), _shape=shape, _options=options, _layout=layout, _rows=rows
        )

    def __getstate__(self) -> dict[str, Any]:
        """As docs/formats.md describes."""
        return {
            "version": _saved.VERSION,
            "records": self._records,
            "shape": self._shape,
            "options": asdict(self._options),
            "layout": self._layout._asdict(),
            "rows": self._rows._asdict(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled Fits")
        options, layout = Options(**state["options"]), Layout(**state["layout"])
        Fits.__init__(
            self, state["records"], state["shape"], options, layout, Rows(**state["rows"])
        )

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"Fits({self._rows.kind}, coef of shape {self.coef.shape})"

    @property
    def _widths(self) -> tuple[int, int]:
        return self._shape

    def _field(self, name: str, *shape: int) -> Array:
        """A view of one field of every record, with shape (fits, *shape)."""
        first = _record_fields(*self._shape)[name]
        return self._records[:, first : first + math.prod(shape)].reshape(len(self), *shape)

    def _by_target(self, name: str) -> Array:
        return self._field(name, self._shape[1])

    def _by_slope(self, name: str) -> Array:
        return self._field(name, *self._shape)

    def _labels(self) -> Keys:
        """The group of each fit."""
        keys, places = self._rows.keys, self._rows.places
        return keys if places is None else {name: key[places] for name, key in keys.items()}

    @lazy
    def keys(self) -> NDArray[Any] | None:
        """The group of each fit, or None. Several columns of labels give a structured array."""
        labels = self._labels()
        if not labels:
            return None
        if len(labels) == 1:
            (column,) = labels.values()
            return read_only(column.view())
        joined = np.empty(len(self), [(name, column.dtype) for name, column in labels.items()])
        for name, column in labels.items():
            joined[name] = column
        return read_only(joined)

    @property
    def coef(self) -> Any:
        """Shape (fits, p), or (fits, p, k) for k targets."""
        return self._shaped(self._by_slope("coef"))

    @property
    def intercept(self) -> Any:
        return self._shaped(self._by_target("intercept"))

    @property
    def forecast(self) -> Any:
        """Of a rolling fit: row i as the window that ends just before it predicts it."""
        if self._rows.forecast is None:
            raise AttributeError("Only fit_rolling gives a forecast. Use predict.")
        return self._shaped(self._rows.forecast.view())

    @lazy
    def n_obs(self) -> NDArray[Any]:
        """The number of rows used, or the sum of their frequency weights."""
        counts = self._field("n_obs")
        if self._options.weight_type == "frequency":
            return counts
        return read_only(counts.astype(np.int64))

    @lazy
    def rank(self) -> NDArray[np.int64]:
        """The number of independent columns, counting the intercept."""
        return read_only(self._field("rank").astype(np.int64))

    @property
    def condition(self) -> Array:
        """As `Fit.condition`, but below 1e9 only an estimate, within about a factor of p."""
        return self._field("condition")

    @property
    def _is_blank(self) -> NDArray[np.bool_]:
        """Which fits had too few rows."""
        return np.isnan(self.condition)

    @lazy
    def df_resid(self) -> NDArray[Any]:
        return read_only(np.maximum(self.n_obs - self.rank, 0) * ~self._is_blank)

    @lazy
    def _freedom(self) -> Array:
        """Shape (fits, 1), with NaN for none."""
        return np.where(self.df_resid > 0, self.df_resid, np.nan)[:, None]

    @lazy
    def rss(self) -> Any:
        with np.errstate(over="ignore"):
            return self._shaped(np.square(self._by_target("residual_norm")))

    @lazy
    def sigma(self) -> Any:
        return self._shaped(self._by_target("residual_norm") / np.sqrt(self._freedom))

    @property
    def r2(self) -> Any:
        return self._shaped(self._by_target("r2"))

    @lazy
    def adj_r2(self) -> Any:
        ratio = (self.n_obs - self._field("holds_constant"))[:, None] / self._freedom
        return self._shaped(1 - (1 - self._by_target("r2")) * ratio)

    @property
    def _has_errors(self) -> bool:
        return not self._options.ridge and not self._rows.decays

    def _refuse_without_errors(self) -> None:
        self._refuse_ridge()
        if self._rows.decays:
            raise ValueError(
                "A fit with halflife has no standard errors, tests or intervals: decay weights "
                "are not precisions, and would make noise look significant. Use a plain window."
            )

    def _p_values(self, t_values: Array) -> Array:
        freedom = self._freedom.reshape(-1, *[1] * (t_values.ndim - 1))
        return read_only(t_p_values(t_values, freedom))

    def _interval(self, estimates: Array, errors: Array, alpha: float, rows: Any = ...) -> Array:
        """`estimates` and `errors` are those of the fits that `rows` picks."""
        # Most fits share their degrees of freedom, and each quantile takes microseconds.
        freedoms, which = np.unique(self.df_resid[rows], return_inverse=True)
        margin = (t_critical(alpha, freedoms)[which] * errors.T).T
        return read_only(interval_ends(estimates, margin))

    @property
    def stderr(self) -> Any:
        """Classical. NaN where the data do not determine the coefficient."""
        self._refuse_without_errors()
        return self._shaped(self._by_slope("stderr"))

    @lazy
    def t_values(self) -> Array:
        return read_only(t_statistics(self.coef, self.stderr))

    @lazy
    def p_values(self) -> Array:
        return self._p_values(self.t_values)

    def conf_int(self, alpha: float = 0.05) -> Array:
        """Lines up with `coef`, with a last axis for the two ends of a 1 - alpha interval."""
        return self._interval(self.coef, self.stderr, alpha)

    @property
    def intercept_stderr(self) -> Any:
        self._refuse_without_errors()
        return self._shaped(self._by_target("intercept_stderr"))

    @lazy
    def intercept_t_value(self) -> Array:
        return read_only(t_statistics(self.intercept, self.intercept_stderr))

    @lazy
    def intercept_p_value(self) -> Array:
        return self._p_values(self.intercept_t_value)

    def intercept_conf_int(self, alpha: float = 0.05) -> Array:
        return self._interval(self.intercept, self.intercept_stderr, alpha)

    def _evaluate(self, X: Any, y: Any, groups: Any, *, with_target: bool) -> Array:
        kind = self._rows.kind
        if kind == "rolling":
            raise TypeError(
                "A rolling fit has a model for each row. Its `forecast` predicts each row from "
                "earlier ones, and y - forecast gives the errors."
            )
        if (groups is None) != (kind == "batch"):
            raise TypeError("groups= gives each row's group: fit_groups needs it, fit_batch not.")
        shape: tuple[int, ...]
        if kind == "batch":
            data, shape = read_stacks(X, y, with_target=with_target)
            count, rows_in_each = shape
            if count != len(self):
                raise ValueError(f"X holds {count:,} problems, but there are {len(self):,} fits.")
            self._check_widths(data)
            places = np.repeat(np.arange(count, dtype=np.int32), rows_in_each)
        else:
            data = self._read(X, y, with_target=with_target)
            shape, rows_in_each = (data.rows,), 0
            places = find_groups(self._rows.keys, read_groups(groups, data))
        targets = self._shape[1]
        with data.explaining(rows_in_each=rows_in_each):
            values = _core.predict_each(
                self._records, targets, *data.blocks[:2], places, self._options.settings
            )
        return values.reshape(shape if self._layout.vector_target else (*shape, targets))

    def predict(self, X: Any, groups: Any = None) -> Array:
        """Each row by its own group's fit, and NaN for an unseen group.

        After `fit_batch`, X has shape (batch, rows, p) and there are no `groups`.
        """
        return self._evaluate(X, None, groups, with_target=False)

    def residuals(self, X: Any, y: Any, groups: Any = None) -> Array:
        """y - predict(X, groups), unweighted."""
        return self._evaluate(X, y, groups, with_target=True)

    def to_frame(self, *, backend: str | None = None) -> Any:
        """A row for each fit and target: its labels, its statistics, and columns for each term.

        `backend` is "pandas", "polars" or "pyarrow": by default the first that is installed.
        """
        from .._show.fits_table import to_table

        return to_table(self, backend)

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        target: str | int | None = None,
        group: Any = None,
    ) -> "Figure":
        """Draws each coefficient across the fits, with its 1 - alpha confidence band.

        `terms` picks columns by name, or "intercept". Of a rolling panel, `group` picks one.
        """
        from .._show.fits_plot import plot_paths

        return plot_paths(self, terms, alpha, target, group)
