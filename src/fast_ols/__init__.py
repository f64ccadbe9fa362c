"""Least squares that is faster than the normal equations and more accurate than QR."""

from ._accumulator import Accumulator
from ._errors import AccuracyWarning, RankWarning
from ._fit import fit
from ._formula import fit_formula
from ._result import Fit
from ._runtime import info

__all__ = [
    "Accumulator",
    "AccuracyWarning",
    "Fit",
    "RankWarning",
    "fit",
    "fit_formula",
    "info",
]
