"""The `ctypes` backend: tinygrad's C, compiled by clang in batches and run in guarded memory."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from conformance import Capabilities, Graph, Unavailable
from conformance.support import cache, machine

from . import compilers, environment, libraries
from .backend import TinygradBackend
from .batching import Batches, joined
from .host import HostKernel, Launch
from .plan import Plan, Step


class CtypesBackend(TinygradBackend):
    sources = tuple(Path(__file__).with_name(name) for name in ("ctypes.py", "ops_ctypes.py"))

    def __init__(self) -> None:
        super().__init__("CTYPES", script_dev="CPU")
        self._batches = Batches(self, self._as_library)

    def probe(self) -> Capabilities:
        if os.name != "posix":
            raise Unavailable("the guard pages need mprotect", "use -b tinygrad:CPU instead")
        if environment.clang() is None:
            raise Unavailable("clang was not found", environment.SETUP_REMEDY)
        self.start()
        return self.capabilities(machine.cpu_name(), "software")

    def register_device(self) -> None:
        with self.relying_on_internals():
            from . import ops_ctypes  # noqa: F401

    def identify_compiler(self) -> compilers.Compiler:
        clang = self.renderer.compiler.clang
        fingerprint = cache.digest(clang.fingerprint, libraries.command(clang))
        return compilers.Compiler(str(clang), fingerprint)

    def prepare(self, graphs: Iterable[Graph]) -> None:
        self._batches.prepare(graphs)

    def compile_plan(self, graph: Graph) -> HostKernel:
        return HostKernel(self.plan(graph), load)

    def plan(self, graph: Graph) -> Plan:
        if plan := self._batches.find(graph):
            return plan
        return self._batches.build([(graph, self.generate(graph, compiled=False))])[graph]

    def _as_library(self, steps: Sequence[Step]) -> tuple[bytes, Sequence[Step]]:
        sources = dict.fromkeys(step.source for step in steps)
        binary = libraries.build(self.renderer.compiler.clang, joined(sources))
        libraries.load(binary)  # one missing symbol would keep all the others from loading
        return binary, [replace(step, program=None) for step in steps]


def load(step: Step) -> Launch:
    """The function of a step whose binary is a shared library."""
    return libraries.link(step.binary, step.name)
