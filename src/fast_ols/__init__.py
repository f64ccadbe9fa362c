"""Least squares that is faster than the normal equations and more accurate than QR."""

from ._accumulator import Accumulator
from ._errors import AccuracyWarning, RankWarning
from ._fit import fit
from ._fits import Fits
from ._formula import fit_formula
from ._many import fit_batch, fit_groups, fit_rolling
from ._result import Fit
from ._runtime import info
from ._stream import fit_stream

__all__ = [
    "Accumulator",
    "AccuracyWarning",
    "Fit",
    "Fits",
    "RankWarning",
    "fit",
    "fit_batch",
    "fit_formula",
    "fit_groups",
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
