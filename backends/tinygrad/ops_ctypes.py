"""CTYPES, a tinygrad device with this project's allocator, compiler and runner.

Importing this module registers it, after which `Tensor([1, 2], device="CTYPES")` works.
"""

import ctypes
import platform
import sys
import time
from typing import Any, NamedTuple

from tinygrad.device import Allocator, Compiled, Compiler, Program
from tinygrad.renderer.cstyle import ClangRenderer

from conformance.dtypes import Array

from . import environment, guards, libraries
from .host import GuardedBuffer


class Memory(NamedTuple):
    """A buffer or a view of one."""

    owner: GuardedBuffer
    data: Array


class CtypesAllocator(Allocator):  # type: ignore[misc]
    def _alloc(self, size: int, options: Any) -> Memory:
        if options.external_ptr is not None:
            raise NotImplementedError("CTYPES cannot guard memory that it did not allocate")
        buffer = GuardedBuffer(size)
        buffer.data[:] = 0 if options.zero else guards.POISON
        return Memory(buffer, buffer.data)

    def _offset(self, memory: Memory, size: int, offset: int) -> Memory:
        return Memory(memory.owner, memory.data[offset : offset + size])

    def _copyin(self, memory: Memory, source: memoryview) -> None:
        memory.data.data[:] = source.cast("B")

    def _copyout(self, destination: memoryview, memory: Memory) -> None:
        destination.cast("B")[:] = memory.data.data


class CtypesCompiler(Compiler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(cachekey=None)  # tinygrad's cache would not notice a new clang
        if (clang := environment.clang()) is None:
            raise RuntimeError(f"clang was not found: {environment.SETUP_REMEDY}")
        self.clang = clang

    def compile(self, source: str) -> bytes:
        return libraries.build(self.clang, source)


class CtypesRenderer(ClangRenderer):  # type: ignore[misc]
    # tinygrad's CPU device runs a kernel's "threads" one after another. Without them, the code
    # does not depend on the number of cores, and a kernel's parameters are just its buffers.
    has_threads = False

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.compiler = CtypesCompiler()


class CtypesProgram(Program):  # type: ignore[misc]
    def __init__(self, device: "CtypesDevice", program: Any) -> None:
        self.name = program.name
        self.function = libraries.function(program.lib, program.name)

    def __call__(self, *buffers: Memory, vals: tuple[int, ...] = (), **_: Any) -> float:
        pointers = [ctypes.c_void_p(memory.data.ctypes.data) for memory in buffers]
        start = time.perf_counter()
        self.function(*pointers, *map(ctypes.c_int64, vals))
        seconds = time.perf_counter() - start
        for position, memory in enumerate(buffers):
            memory.owner.check_canaries(f"argument {position} of {self.name}")
        return seconds


class CtypesDevice(Compiled):  # type: ignore[misc]
    def __init__(self, device: str) -> None:
        machine = platform.machine().replace("aarch64", "arm64")
        super().__init__(
            device, CtypesAllocator(self), [CtypesRenderer], CtypesProgram, arch=f"{machine},native"
        )


sys.modules["tinygrad.runtime.ops_ctypes"] = sys.modules[__name__]
