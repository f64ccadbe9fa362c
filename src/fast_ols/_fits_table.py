"""`Fits.to_frame`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._tables import to_frame

if TYPE_CHECKING:
    from ._fits import Fits

_SLOPE_FIELDS = {"": "coef", "_stderr": "stderr", "_t": "t_values", "_p": "p_values"}
_INTERCEPT_FIELDS = ("intercept", "intercept_stderr", "intercept_t_value", "intercept_p_value")


def to_table(fits: "Fits", backend: str | None) -> Any:
    rows, targets = fits._rows, len(fits.target_names)
    columns: dict[str, Any] = {}

    def add(name: str, values: Any, *, by_target: bool = True) -> None:
        # A user's column may be called "rank" or "beta_t".
        while name in columns:
            name += "_"
        values = values.flatten() if by_target else np.repeat(values, targets)
        if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in "YMWDhms":
            values = values.astype(f"{values.dtype.kind}8[ms]")
        columns[name] = values.tolist() if values.dtype == object else values

    for name, labels in fits._labels().items():
        if backend not in (None, "pandas") and type(labels[0]).__name__ in ("Interval", "Period"):
            labels = labels.astype(str)
        add(name, labels, by_target=False)
    if rows.times is not None:
        add("time", rows.times, by_target=False)
    if not fits._layout.vector_target:
        add("target", np.tile(np.array(fits.target_names, object), len(fits)))
    add("n_obs", fits.n_obs, by_target=False)
    add("rank", fits.rank, by_target=False)
    for name in ("r2", *["sigma"] * (not rows.decays), *["forecast"] * (rows.kind == "rolling")):
        add(name, getattr(fits, name))

    suffixes = list(_SLOPE_FIELDS)[: None if fits._has_errors else 1]
    if fits._options.intercept:
        for suffix, field in zip(suffixes, _INTERCEPT_FIELDS, strict=False):
            add(f"intercept{suffix}", getattr(fits, field))
    for j, name in enumerate(fits.names):
        for suffix in suffixes:
            add(name + suffix, getattr(fits, _SLOPE_FIELDS[suffix])[:, j])

    frame = to_frame(columns, backend)
    if rows.row_labels is not None and hasattr(frame, "iloc"):
        frame.index = rows.row_labels.repeat(targets) if targets > 1 else rows.row_labels
    return frame
