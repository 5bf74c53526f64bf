"""CTYPES, a tinygrad device with this project's allocator, compiler and runner.

Importing this module registers it, after which `Tensor([1, 2], device="CTYPES")` works.
"""

import platform
import sys
from typing import Any

from tinygrad.device import Compiled, Compiler
from tinygrad.renderer.cstyle import ClangRenderer

from . import environment, libraries
from .ops_hosted import HostedAllocator, HostedProgram, ThisCpu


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


class CtypesDevice(Compiled):  # type: ignore[misc]
    machine = ThisCpu(lambda program: libraries.link(program.lib, program.name))

    def __init__(self, device: str) -> None:
        arch = platform.machine().replace("aarch64", "arm64") + ",native"
        super().__init__(device, HostedAllocator(self), [CtypesRenderer], HostedProgram, arch=arch)


sys.modules["tinygrad.runtime.ops_ctypes"] = sys.modules[__name__]
