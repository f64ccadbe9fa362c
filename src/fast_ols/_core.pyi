"""The compiled core. `x`, `y` and `weights` are blocks, as cpp/bindings/bindings.hpp describes."""

from ._stubs.data import *  # noqa: F403
from ._stubs.diagnostics import *  # noqa: F403
from ._stubs.effects import *  # noqa: F403
from ._stubs.fit import *  # noqa: F403
from ._stubs.inference import *  # noqa: F403
from ._stubs.many import *  # noqa: F403
from ._stubs.penalties import *  # noqa: F403
from ._stubs.runtime import *  # noqa: F403
from ._stubs.sums import *  # noqa: F403
