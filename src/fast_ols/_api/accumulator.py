"""`Accumulator`: least squares on rows that are seen once."""

import numbers
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from .. import _saved
from .._data.inputs import read
from .._data.totals import Totals, refuse_mixed
from .._errors import listed
from .._options import Options
from .._results.fit import Fit
from .._types import Collinear, Missing, WeightType
from . import accumulator_file
from .driver import estimate_totals


class Accumulator:
    """Takes rows in batches, in memory that depends only on the number of columns.

    Its `fit` is that of `fast_ols.fit` on all the rows, however they were split or merged.
    It is safe to share between threads. The options are those of `fast_ols.fit`.
    """

    __module__ = "fast_ols"

    def __init__(
        self,
        *,
        weight_type: WeightType = "analytic",
        missing: Missing = "raise",
        precision: Literal["auto", "extended"] = "auto",
        threads: int | None = None,
    ) -> None:
        self._options = Options(
            weight_type=weight_type, missing=missing, precision=precision, threads=threads
        )
        refuse_mixed(self._options)
        # Every change is one assignment of an immutable value: it happens whole or not at all,
        # and readers need no lock.
        self._totals: Totals | None = None
        # One for each process: a fork may come while another thread holds the parent's.
        self._locks: dict[int, threading.Lock] = {}

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Adds rows, and returns this accumulator. If it raises, nothing has changed."""
        self._add(Totals.of(read(X, y, weights, allow_empty=True), self._options))
        return self

    def _add(self, totals: Totals | None) -> None:
        if totals is not None:
            process = os.getpid()
            with self._locks.get(process) or self._locks.setdefault(process, threading.Lock()):
                self._totals = totals if self._totals is None else self._totals + totals

    def __iadd__(self, other: "Accumulator") -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        for name in ("weight_type", "missing"):
            ours, theirs = getattr(self._options, name), getattr(other._options, name)
            if ours != theirs:
                raise ValueError(
                    f"Accumulators with {name}={ours!r} and {name}={theirs!r} cannot be merged. "
                    f"Create both with the same {name}."
                )
        self._add(other._totals)
        return self

    def __add__(self, other: "Accumulator") -> Self:
        """A new accumulator with the rows of both."""
        return self.__copy__().__iadd__(other)

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return self.__copy__() if isinstance(other, int) and other == 0 else NotImplemented

    def __copy__(self) -> Self:
        result = type(self)()
        result._options, result._totals = self._options, self._totals
        return result

    @property
    def n_rows(self) -> int:
        """The number of rows so far, without those dropped or of zero weight."""
        return self._totals.moments.rows if self._totals else 0

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for missing values."""
        return self._totals.moments.dropped if self._totals else 0

    def fit(
        self,
        *,
        intercept: bool = True,
        ridge: float = 0.0,
        lasso: float = 0.0,
        positive: bool = False,
        collinear: Collinear = "min_norm",
        columns: Iterable[str | int] | None = None,
        cov: None = None,
        cluster: None = None,
        lags: None = None,
    ) -> Fit:
        """The fit of the rows so far. More can be added afterwards.

        `columns` picks some columns of X, by name or position. Rows that were dropped for a
        missing value in any column stay dropped. `cov`, `cluster` and `lags` are refused.
        """
        if cov is not None or cluster is not None or lags is not None:
            raise ValueError(
                "Robust and clustered errors need the rows, and an Accumulator does not keep them. "
                "Use fit_stream, which reads its source twice."
            )
        options = replace(
            self._options,
            intercept=intercept,
            ridge=ridge,
            lasso=lasso,
            positive=positive,
            collinear=collinear,
        )
        totals = self._totals
        if totals is None or totals.moments.rows + totals.moments.dropped == 0:
            raise ValueError("This Accumulator has no rows of positive weight. Call update first.")
        if columns is not None:
            totals = _selected(totals, columns)
        return Fit(estimate_totals(totals.coded(bool(intercept)), options))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file at exactly `path`. One that is there is replaced whole or not at all."""
        accumulator_file.write(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a file from `save`. Unlike unpickling, this runs no code from the file."""
        state, result = accumulator_file.read(path), cls()
        _saved.check_version(state, repr(os.fspath(path)))
        try:
            result.__setstate__(state)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise accumulator_file.damaged(path) from error
        return result

    def __getstate__(self) -> dict[str, Any]:
        options, totals = self._options, self._totals
        return {
            "version": _saved.VERSION,
            "options": {
                "weight_type": options.weight_type,
                "missing": options.missing,
                "precision": options.precision,
                "threads": options.threads and int(options.threads),
            },
            **(totals.state() if totals else {}),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _saved.check_version(state, "This pickled Accumulator")
        Accumulator.__init__(self, **state["options"])
        if "layout" in state:
            self._totals = Totals.from_state(state)

    def __repr__(self) -> str:
        if (totals := self._totals) is None:
            return "Accumulator(rows=0)"
        moments = totals.moments
        return (
            f"Accumulator(rows={moments.rows}, columns={len(totals.variables)}, "
            f"targets={moments.targets})"
        )


def _selected(totals: Totals, columns: Iterable[str | int]) -> Totals:
    variables = totals.variables
    names, count = [variable.name for variable in variables], len(variables)
    by_name = {name: j for j, name in enumerate(names)}

    def place(column: object) -> int:
        if isinstance(column, str):
            if column not in by_name:
                raise ValueError(f"columns has {column!r}, but X has only {listed(names)}.")
            return by_name[column]
        if isinstance(column, bool) or not isinstance(column, numbers.Integral):
            raise TypeError(f"columns must hold names or positions, not {column!r}.")
        if not -count <= int(column) < count:
            raise ValueError(f"columns has position {column}, but X has only 0 to {count - 1}.")
        return int(column) % count

    is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
    places = [place(columns)] if is_one else list(map(place, columns))
    if not places or len(set(places)) < len(places):
        raise ValueError("columns must list at least one column, and none of them twice.")
    return totals.in_columns([variables[j] for j in places])
