"""Speed that only the owner of a process may take. The command line does; the library leaves its host as it is."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def take_over() -> None:
    # torch's import makes a million long-lived objects. Collecting among them costs seconds, here and at exit.
    gc.set_threshold(200_000)


def keep_freed_memory() -> None:
    """glibc hands each large array back to the kernel. Faulting them in again takes a third of a check's time."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in ((_M_MMAP_THRESHOLD, 256), (_M_TRIM_THRESHOLD, 512), (_M_TOP_PAD, 64)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
