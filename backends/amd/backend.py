"""The backends that need no GPU: `amd-rdna3`, `amd-rdna4` and `amd-cdna`."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from conformance import Capabilities, Graph
from conformance.dtypes import Array

from ..tinygrad import guards
from ..tinygrad.backend import SMALL_GRAPH, PlanKernel, TinygradBackend
from ..tinygrad.plan import Plan
from ..tinygrad.translation import fits_a_plan
from .checks import checks, counters, opcodes
from .code_object import Descriptor, sections
from .emulator import APPROXIMATE, Buffer, Program
from .instruction import Listing
from .targets import Family, family_of


class CheckedKernel(PlanKernel):
    """A Plan whose machine code has been through the round trips."""

    def __init__(self, plan: Plan, code: Sequence[Listing]) -> None:
        super().__init__(plan)
        self.code = code  # of each step
        self.checks = checks(code)
        self.counters = counters(code)

    @cached_property
    def listings(self) -> Mapping[str, str]:
        return {f"{number}. {code.name}": str(code) for number, code in enumerate(self.code, 1)}


class EmulatedKernel(CheckedKernel):
    def __init__(self, plan: Plan, code: Sequence[Listing], family: Family) -> None:
        super().__init__(plan, code)
        self.modelled = not APPROXIMATE.isdisjoint(opcodes(code))
        self._programs = [
            Program(listing, Descriptor.parse(sections(step.binary)[".rodata"]), family)
            for step, listing in zip(plan.steps, code, strict=True)
        ]

    def __call__(self, *inputs: Array) -> Any:
        plan = self.plan
        given = guards.read_only_contents(plan, inputs)
        buffers = [
            Buffer(plan.describe(number), size, writable=number not in given)
            for number, size in enumerate(plan.sizes)
        ]
        for number, array in given.items():
            buffers[number].bytes[:] = guards.as_bytes(array)
        for step, program in zip(plan.steps, self._programs, strict=True):
            arguments = [(buffers[argument.buffer], argument.offset) for argument in step.arguments]
            program.run(arguments, step.global_size, step.local_size or (1, 1, 1))
        return guards.read_outputs(plan, lambda number: buffers[number].bytes)


class AmdBackend(TinygradBackend):
    """Compiles with tinygrad's AMD LLVM renderer, and puts every kernel through the round trips."""

    def start(self) -> None:
        super().start()
        self.arch: str = self.renderer.target.arch
        self.family = family_of(self.arch)
        self._prepared: dict[Graph, tuple[Plan, list[Listing]]] = {}
        with self.relying_on_internals():
            from .roundtrip import RoundTrips

            self._round_trips = RoundTrips(self.arch)
            self.machine_code(SMALL_GRAPH)

    def prepare(self, graphs: Sequence[Graph]) -> None:
        plans = {}
        for graph in filter(fits_a_plan, graphs):
            with contextlib.suppress(Exception):  # `compile` meets it again, and reports it
                plans[graph] = self.plan(graph)
        code = self.read(list(plans.values()))
        self._prepared = dict(zip(plans, zip(plans.values(), code, strict=True), strict=True))

    def machine_code(self, graph: Graph) -> tuple[Plan, list[Listing]]:
        """The graph's Plan, and the checked code of each of its steps."""
        if graph in self._prepared:
            return self._prepared[graph]
        plan = self.plan(graph)
        return plan, self.read([plan])[0]

    def examine(self, plan: Plan) -> CheckedKernel:
        return CheckedKernel(plan, self.read([plan])[0])

    def read(self, plans: Sequence[Plan]) -> list[list[Listing]]:
        """Put the steps of some Plans through the round trips together."""
        steps = [step for plan in plans for step in plan.steps]
        kernels = [(step.name, sections(step.binary)[".text"]) for step in steps]
        listings = iter(self._round_trips.read(kernels))
        return [[next(listings) for _ in plan.steps] for plan in plans]


class _EmulatedBackend(AmdBackend):
    def probe(self) -> Capabilities:
        self.start()
        return self.capabilities(f"AMD {self.arch} (emulated)", "emulated")

    def compile_plan(self, graph: Graph) -> EmulatedKernel:
        return EmulatedKernel(*self.machine_code(graph), self.family)

    def examine(self, plan: Plan) -> EmulatedKernel:
        return EmulatedKernel(plan, self.read([plan])[0], self.family)

    def tensor_dev(self) -> str:
        from ..tinygrad import ops_hosted
        from .emulated_device import EmulatedGpu

        return ops_hosted.host(self.renderer, EmulatedGpu(self._round_trips, self.family))


class Rdna3Backend(_EmulatedBackend):
    def __init__(self) -> None:
        super().__init__("NULL:AMDLLVM:gfx1100", script_dev="KFD+AMD:LLVM")


class Rdna4Backend(_EmulatedBackend):
    def __init__(self) -> None:
        super().__init__("NULL:AMDLLVM:gfx1201", script_dev="KFD+AMD:LLVM")


class CdnaBackend(AmdBackend):
    def __init__(self) -> None:
        super().__init__("NULL:AMDLLVM:gfx942")

    def probe(self) -> Capabilities:
        self.start()
        return self.capabilities(f"AMD {self.arch} (no GPU)", "compile-only")

    def compile_plan(self, graph: Graph) -> CheckedKernel:
        return CheckedKernel(*self.machine_code(graph))
