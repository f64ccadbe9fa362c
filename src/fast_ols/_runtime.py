"""The kernel in use, and the thread limit."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _core
from ._cgroups import cpu_quota


def info() -> dict[str, Any]:
    """The kernel in use, the kernels that this CPU can run, and the default number of threads."""
    return {
        "kernel": _core.kernel(),
        "available_kernels": _core.available_kernels(),
        "threads": _core.default_threads(),
    }


class _Threads(int):
    """A count that remembers the limit behind it, which is 0 for none.

    threadpoolctl ends a block by setting the count that it read before. As a plain number that
    would become a limit for good, and outrank later changes of affinity or OMP_NUM_THREADS.
    """

    limit: int


def _register(threadpoolctl: Any) -> None:
    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "fast_ols"
        filename_prefixes = (os.path.basename(_core.__file__).lower(),)
        check_symbols = ("fast_ols_get_thread_limit", "fast_ols_set_thread_limit")

        def get_num_threads(self) -> int:
            threads = _Threads(_core.default_threads())
            threads.limit = self.dynlib.fast_ols_get_thread_limit()
            return threads

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.fast_ols_set_thread_limit(int(getattr(num_threads, "limit", num_threads)))

        def get_version(self) -> None:
            return None

    threadpoolctl.register(Controller)


class _RegisterOnImport:
    """threadpoolctl limits only the libraries that have registered, and we do not import it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "threadpoolctl" else None
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and hasattr(module, "register"):
                    _register(module)

            loader.exec_module = execute_and_register
        return spec


if hasattr(sys.modules.get("threadpoolctl"), "register"):
    _register(sys.modules["threadpoolctl"])
else:
    sys.meta_path.insert(0, _RegisterOnImport())

if sys.platform == "linux":
    _core.set_cpu_quota(cpu_quota())

if (_forced := os.environ.get("FAST_OLS_KERNEL")) and not _core.use_kernel(_forced):
    raise ImportError(
        f"FAST_OLS_KERNEL={_forced!r} is not a kernel that this CPU runs. "
        f"Unset it, or choose one of {', '.join(_core.available_kernels())}."
    )
