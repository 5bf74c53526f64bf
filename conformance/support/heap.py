"""Tuning of the allocator and the garbage collector, for processes that check many cases."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc hands a freed array back to the system, and the next one pays for every page again.

    That costs more than the arithmetic on it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes millions of small objects, which it is a waste to search for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """Keep the garbage collector from searching what is built here, again and again."""
    with collector_paused():
        yield
        gc.freeze()
