"""`Fits.to_frame`: a row for each fit and target."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .tables import to_frame

if TYPE_CHECKING:
    from .._results.fits import Fits

# The suffix of a term's column, with the attribute of `Fits` for the intercept and for the slopes.
_ESTIMATES = [("", "intercept", "coef")]
_ERRORS = [
    ("_stderr", "intercept_stderr", "stderr"),
    ("_t", "intercept_t_value", "t_values"),
    ("_p", "intercept_p_value", "p_values"),
]
# Not every library takes these units of time.
_COARSE_UNITS = ("Y", "M", "W", "D", "h", "m", "s")
# Labels of these types are text in other libraries.
_PANDAS_ONLY = ("Interval", "Period")


def to_table(fits: "Fits", backend: str | None) -> Any:
    targets = len(fits.target_names)
    columns: dict[str, Any] = {}
    for name, values in _columns(fits, backend):
        # A user's column may be called "rank" or "beta_t".
        while name in columns:
            name += "_"
        columns[name] = _portable(values)
    frame, index = to_frame(columns, backend), fits._rows.row_labels
    if index is not None and hasattr(frame, "iloc"):
        frame.index = index.repeat(targets) if targets > 1 else index
    return frame


def _columns(fits: "Fits", backend: str | None) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each column's name, and a new array with a value for each fit and target."""
    rows, targets = fits._rows, len(fits.target_names)
    for name, labels in fits._labels().items():
        if backend not in (None, "pandas") and type(labels[0]).__name__ in _PANDAS_ONLY:
            labels = labels.astype(str)
        yield name, labels.repeat(targets)
    if rows.times is not None:
        yield "time", rows.times.repeat(targets)
    if not fits._layout.vector_target:
        yield "target", np.tile(np.array(fits.target_names, object), len(fits))
    yield "n_obs", fits.n_obs.repeat(targets)
    yield "rank", fits.rank.repeat(targets)
    yield "r2", fits.r2.flatten()
    if not rows.decays:
        yield "sigma", fits.sigma.flatten()
    if rows.kind == "rolling":
        yield "forecast", fits.forecast.flatten()

    fields = _ESTIMATES + _ERRORS if fits._has_errors else _ESTIMATES
    if fits._options.intercept:
        for suffix, of_intercept, _ in fields:
            yield f"intercept{suffix}", getattr(fits, of_intercept).flatten()
    for j, name in enumerate(fits.names):
        for suffix, _, of_slopes in fields:
            yield name + suffix, getattr(fits, of_slopes)[:, j].flatten()


def _portable(values: NDArray[Any]) -> Any:
    """The values in a form that pandas, polars and pyarrow all take."""
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in _COARSE_UNITS:
        return values.astype(f"{values.dtype.kind}8[ms]")
    return values.tolist() if values.dtype == object else values
