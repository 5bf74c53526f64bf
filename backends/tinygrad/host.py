"""Runs Plans on this CPU, in memory that catches stray writes and long over-reads.

guard pages | 64 or more canary bytes | buffer | 1 to 64 canary bytes | guard page
                                      ^ a multiple of 64
"""

import contextlib
import ctypes
import mmap
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from conformance.dtypes import Array

from . import guards
from .backend import PlanKernel
from .plan import Plan, Step

ALIGNMENT = 64
_PAGE = mmap.PAGESIZE
_NO_ACCESS = 0
_INTACT = bytes([guards.CANARY]) * (_PAGE + ALIGNMENT)
# Buffers of up to 8 MB are kept for the next call, and are made large enough for most kernels.
_SMALLEST_SPARE = 1 << 19
_LARGEST_SPARE = 1 << 23

# Takes the addresses of the buffers, the number of groups and the scalar arguments.
Launch = Callable[[Sequence[int], Sequence[int], Sequence[Any]], None]


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    libc.memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
    return libc


class GuardedBuffer:
    """Memory that holds one buffer at a time, of up to `capacity` bytes, against a guard page."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._end = _PAGE + _round_up(capacity + 2 * ALIGNMENT, _PAGE)
        self._map = mmap.mmap(-1, self._end + _PAGE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        if capacity > _LARGEST_SPARE and hasattr(mmap, "MADV_HUGEPAGE"):
            with contextlib.suppress(OSError):  # as NumPy does: far fewer page faults
                self._map.madvise(mmap.MADV_HUGEPAGE)
        self._bytes = np.frombuffer(self._map, np.uint8)
        self._base: int = self._bytes.ctypes.data
        self._first = 0  # where the pages that are in use begin
        self._protect(self._end, self._end + _PAGE, _NO_ACCESS)
        self.resize(capacity)

    @property
    def pages(self) -> range:
        """The addresses between the guard pages."""
        return range(self._base + self._first, self._base + self._end)

    def resize(self, size: int, tight: bool = False) -> None:
        """Lay out a buffer of that size, with new canaries. What it holds is undefined.

        With `tight`, the guard page is as near as alignment allows, even if no canary fits.
        """
        self._start = self._end - _round_up(size if tight else size + 1, ALIGNMENT)
        self._stop = self._start + size
        self.address = self._base + self._start
        self.data = self._bytes[self._start : self._stop]
        first = (self._start - ALIGNMENT) // _PAGE * _PAGE
        if first > self._first:
            self._protect(self._first, first, _NO_ACCESS)
        elif first < self._first:
            self._protect(first, self._first, mmap.PROT_READ | mmap.PROT_WRITE)
        self._first = first
        self._map[first : self._start] = _INTACT[: self._start - first]
        self._map[self._stop : self._end] = _INTACT[: self._end - self._stop]

    def check_canaries(self, name: str) -> None:
        """Raise a `Violation` if something wrote beside the buffer."""
        for start, stop in ((self._stop, self._end), (self._first, self._start)):
            if not _INTACT.startswith(canary := self._map[start:stop]):
                raise guards.stray_write(name, self.data.size, canary, start - self._start)

    def holds(self, array: Array) -> bool:
        return not _libc().memcmp(self.address, array.ctypes.data, array.nbytes)

    def _protect(self, start: int, stop: int, access: int) -> None:
        if _libc().mprotect(self._base + start, stop - start, access):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


_spares: list[GuardedBuffer] = []  # mapping and first touching pages costs more than most kernels


class HostKernel(PlanKernel):
    """A Plan whose steps are functions in this process. `load` gives a step's function."""

    tight = False  # see `GuardedBuffer.resize`

    def __init__(self, plan: Plan, load: Callable[[Step], Launch]) -> None:
        super().__init__(plan)
        self._launches = [load(step) for step in plan.steps]
        self._large: dict[int, GuardedBuffer] = {}  # too large to outlive this kernel as spares

    def __call__(self, *inputs: Array) -> Any:
        given = guards.read_only_contents(self.plan, inputs)
        buffers = [self._borrow(number, size) for number, size in enumerate(self.plan.sizes)]
        try:
            for number, buffer in enumerate(buffers):
                buffer.data[:] = (
                    guards.as_bytes(given[number]) if number in given else guards.POISON
                )
            self.launch(buffers)
            for number, buffer in enumerate(buffers):
                buffer.check_canaries(self.plan.describe(number))
            for number, array in given.items():
                if not buffers[number].holds(array):
                    name = self.plan.describe(number)
                    raise guards.changed_input(name, array, buffers[number].data)
            return guards.read_outputs(self.plan, lambda number: buffers[number].data.copy())
        finally:
            _spares.extend(b for b in reversed(buffers) if b.capacity <= _LARGEST_SPARE)

    def _borrow(self, number: int, size: int) -> GuardedBuffer:
        if size > _LARGEST_SPARE:
            buffer = self._large[number] = self._large.get(number) or GuardedBuffer(size)
        elif not _spares or (buffer := _spares.pop()).capacity < size:
            buffer = GuardedBuffer(max(size, _SMALLEST_SPARE))
        buffer.resize(size, self.tight)
        return buffer

    def launch(self, buffers: list[GuardedBuffer]) -> None:
        addresses = [
            [buffers[argument.buffer].address + argument.offset for argument in step.arguments]
            for step in self.plan.steps
        ]
        start = time.perf_counter()
        for launch, step, arguments in zip(self._launches, self.plan.steps, addresses, strict=True):
            launch(arguments, step.global_size, step.values)
        self.seconds = time.perf_counter() - start
