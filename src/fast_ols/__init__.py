"""Least squares that is faster than the normal equations, and stays accurate on hard data."""

from . import _old_names  # noqa: F401
from ._api.accumulator import Accumulator
from ._api.compare import compare
from ._api.fit import fit
from ._api.formula import fit_formula
from ._api.iv import fit_iv
from ._api.many import fit_batch, fit_groups, fit_rolling
from ._api.path import fit_path
from ._api.stream import fit_stream
from ._errors import AccuracyWarning, RankWarning
from ._results.fit import Fit
from ._results.fits import Fits
from ._results.path import Path
from ._runtime import info

__all__ = [
    "Accumulator",
    "AccuracyWarning",
    "Fit",
    "Fits",
    "Path",
    "RankWarning",
    "compare",
    "fit",
    "fit_batch",
    "fit_formula",
    "fit_groups",
    "fit_iv",
    "fit_path",
    "fit_rolling",
    "fit_stream",
    "info",
]


def __getattr__(name: str) -> object:
    """`fast_ols.sklearn` needs an extra, so it is imported on first use."""
    if name == "sklearn":
        import importlib

        return importlib.import_module(".sklearn", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
