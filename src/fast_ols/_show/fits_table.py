"""`Fits.to_frame`: a row for each fit and target."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._stats.many_estimates import ManyEstimates
from .tables import choose_backend, to_frame


def to_table(fits: ManyEstimates, backend: str | None) -> Any:
    libraries = [
        fits.layout.library,
        *(key.library for key in fits.rows.keys.values()),
    ]
    library = choose_backend(backend, next(filter(None, libraries), None))
    columns: dict[str, Any] = {}
    for name, values in [*_labels(fits, library), *_numbers(fits)]:
        # A user's column may be called "rank" or "beta_t".
        while name in columns:
            name += "_"
        columns[name] = values
    index, targets = fits.rows.row_labels, fits.shape[1]
    if index is not None and targets > 1:
        index = index.repeat(targets)
    return to_frame(columns, library, index=index)


def _labels(fits: ManyEstimates, library: str) -> Iterator[tuple[str, Any]]:
    rows, targets = fits.rows, fits.shape[1]
    each = np.arange(len(fits)).repeat(targets)
    for name, column in rows.keys.items():
        yield name, column.for_frame(each if rows.places is None else rows.places[each], library)
    if rows.times is not None:
        yield "time", rows.times.for_frame(each, library)
    if not fits.layout.vector_target:
        yield "target", list(fits.target_names) * len(fits)


def _numbers(fits: ManyEstimates) -> Iterator[tuple[str, Any]]:
    """Each column's name, and a new array with a value for each fit and target."""
    targets = fits.shape[1]
    yield "n_obs", fits.n_obs.repeat(targets)
    yield "rank", fits.rank.repeat(targets)
    yield "r2", fits.r2.flatten()
    yield "sigma", fits.sigma().ravel()
    if fits.rows.forecast is not None:
        yield "forecast", fits.rows.forecast.flatten()
    for name, column in fits.parameters():
        yield name, fits.estimates(column).flatten()
        if fits.has_errors:
            t_values = fits.t_values(column)
            yield f"{name}_stderr", fits.errors(column).flatten()
            yield f"{name}_t", t_values.ravel()
            yield f"{name}_p", fits.p_values(t_values).ravel()
