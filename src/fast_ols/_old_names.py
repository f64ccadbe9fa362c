"""Lets pickles of format version 1 find their classes, which they name by module."""

import sys
from types import ModuleType

from ._api.accumulator import Accumulator
from ._data.totals import Totals
from ._formulas.design import FormulaDesign
from ._results.fit import Fit
from ._results.fits import Fits

_VERSION_1_CLASSES = {
    "fast_ols._accumulator": ("Accumulator", Accumulator),
    "fast_ols._fits": ("Fits", Fits),
    "fast_ols._formula": ("FormulaDesign", FormulaDesign),
    "fast_ols._result": ("Fit", Fit),
    "fast_ols._totals": ("Totals", Totals),
}

for _module, (_name, _class) in _VERSION_1_CLASSES.items():
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, _class)
