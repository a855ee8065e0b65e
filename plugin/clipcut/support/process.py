"""Speed that only the owner of a process may take. The command line does; the library leaves its host as it is."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3

runs_only_clipcut = False
"""Whether no other code will use the libraries that clipcut imports."""


def take_over() -> None:
    global runs_only_clipcut
    runs_only_clipcut = True
    # torch's import makes a million long-lived objects. Collecting among them costs seconds, here and at exit.
    gc.set_threshold(200_000)


def keep_freed_memory() -> None:
    """glibc hands each large array back to the kernel. Faulting them in again takes a third of a check's time."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_M_MMAP_THRESHOLD, 256), (_M_TRIM_THRESHOLD, 512), (_M_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


@contextmanager
def without_unused_imports() -> Iterator[None]:
    """For importing open_clip, which spends half of that time on its optional packages and on torch's compiler."""
    stand_ins: dict[str, Any] = {"timm": None, "transformers": None}  # None makes an import fail, as if not installed

    def withdraw(*names: str) -> None:
        for name in names:
            if name in sys.modules and sys.modules[name] is stand_ins[name]:
                del sys.modules[name]

    class Compiler(ModuleType):
        """Gives way to the real module as soon as anything else is asked of it."""

        @staticmethod
        def disable(function: Any = None, *_: Any, **__: Any) -> Any:
            return function or (lambda later: later)  # nothing is compiled, so there is nothing to disable

        @staticmethod
        def is_compile_supported(*_: Any) -> bool:
            return False

        def __getattr__(self, name: str) -> Any:
            if name.startswith("__") and (self.__name__, name) != ("torch._dynamo", "__path__"):
                raise AttributeError(name)
            withdraw("torch._dynamo", "torch._dynamo.utils")
            return getattr(import_module(self.__name__), name)

    if runs_only_clipcut:
        import_module("torch")
        stand_ins |= {name: Compiler(name) for name in ("torch._dynamo", "torch._dynamo.utils")}
        sys.modules.update(stand_ins if sys.modules.keys().isdisjoint(stand_ins) else {})
    try:
        yield
    finally:
        withdraw(*stand_ins if runs_only_clipcut else ())
