"""The `ctypes` backend: tinygrad's C, compiled by clang in batches and run in guarded memory."""

import contextlib
import ctypes
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from conformance import Capabilities, Graph, Unavailable
from conformance.support import cache, machine

from . import compilers, environment, libraries
from .base import TinygradBackend, plan_key
from .host import HostKernel, Launch
from .plan import Plan, Step
from .programs import needs_tensors

_BATCH_SIZE = 64  # graphs; by then, starting clang is a small part of the call


class CtypesBackend(TinygradBackend):
    sources = tuple(Path(__file__).with_name(name) for name in ("ctypes.py", "ops_ctypes.py"))

    def __init__(self) -> None:
        super().__init__("CTYPES", script_dev="CPU")
        self._prepared: dict[Graph, Plan] = {}
        self._last_library = "", b""  # its key and bytes: neighbouring graphs share one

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
        """Compile graphs together. Whatever goes wrong with one is left for `compile` to raise."""
        earlier, self._prepared = self._prepared, {}
        missing: dict[Graph, Plan] = {}
        for graph in dict.fromkeys(filterfalse(needs_tensors, graphs)):
            with contextlib.suppress(Exception):
                if plan := earlier.get(graph) or self._restore(graph):
                    self._prepared[graph] = plan
                else:
                    missing[graph] = self.make_plan(graph)
        waiting = list(missing.items())
        for start in range(0, len(waiting), _BATCH_SIZE):
            self._build_what_builds(waiting[start : start + _BATCH_SIZE])

    def compile_plan(self, graph: Graph) -> HostKernel:
        return HostKernel(self.plan(graph), load)

    def plan(self, graph: Graph) -> Plan:
        plan = self._prepared.get(graph) or self._restore(graph)
        return plan or self._build([(graph, self.make_plan(graph))])[graph]

    def make_plan(self, graph: Graph) -> Plan:
        """A Plan that has sources but no binaries, and is neither read from the cache nor kept."""
        with self.renderer.compiler.deferred():
            return super().make_plan(graph)

    def _build_what_builds(self, batch: list[tuple[Graph, Plan]]) -> None:
        try:
            self._prepared |= self._build(batch)
        except (libraries.CompileError, OSError):
            if half := len(batch) // 2:
                self._build_what_builds(batch[:half])
                self._build_what_builds(batch[half:])

    def _build(self, batch: list[tuple[Graph, Plan]]) -> dict[Graph, Plan]:
        """Compile the Plans into one library, and store them."""
        plans = {
            graph: replace(plan, steps=tuple(map(_renamed, plan.steps))) for graph, plan in batch
        }
        sources = {step.source: None for plan in plans.values() for step in plan.steps}
        binary = libraries.build(self.renderer.compiler.clang, "\n".join(sources))
        libraries.load(binary)  # one missing symbol would keep all the others from loading
        if self.store:
            library_key = cache.digest(*sources)
            self.store.put(library_key, binary)
            for graph, plan in plans.items():
                self.store.put(plan_key(graph), (plan, library_key))
        return {graph: _linked(plan, binary) for graph, plan in plans.items()}

    def _restore(self, graph: Graph) -> Plan | None:
        key = plan_key(graph)
        if not (self.store and (entry := self.store.get(key))):
            return None
        plan, library_key = entry
        if self._last_library[0] != library_key:
            if (binary := self.store.get(library_key)) is None:
                return None
            self._last_library = library_key, binary
        return _linked(plan, self._last_library[1])


def load(step: Step) -> Launch:
    """The function of a step whose binary is a shared library."""
    function = libraries.function(step.binary, step.name)

    def launch(addresses: Sequence[int]) -> None:
        function(*map(ctypes.c_void_p, addresses))

    return launch


def _renamed(step: Step) -> Step:
    """tinygrad names kernels by their shapes, so different ones in a library would collide."""
    name = f"{step.name}_{cache.digest(step.source)[:12]}"
    source = step.source.replace(f" {step.name}(", f" {name}(", 1)
    return replace(step, name=name, source=source, program=None)


def _linked(plan: Plan, binary: bytes) -> Plan:
    return replace(plan, steps=tuple(replace(step, binary=binary) for step in plan.steps))
