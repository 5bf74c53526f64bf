"""The `lvp` and `nak` backends: tinygrad's NIR, compiled by Mesa for this CPU and for NVIDIA."""

import os
import platform

from conformance import Capabilities, Graph, Unavailable
from conformance.support import machine

from .backend import SMALL_GRAPH, PlanKernel, TinygradBackend
from .host import HostKernel


class _MesaBackend(TinygradBackend):
    remedy = "run `conformance setup`; tinymesa needs Linux on x86-64 with glibc 2.32 or later"

    def register_device(self) -> None:
        """Say that Mesa is missing, before tinygrad's renderer stumbles over it."""
        from tinygrad.runtime.autogen import mesa

        if not hasattr(mesa.dll, "nir_serialize"):
            raise Unavailable(f"tinymesa cannot be loaded: {mesa.dll.emsg}", self.remedy)

    def with_nir(self, kernel: PlanKernel) -> PlanKernel:
        """These backends also check the round trip."""
        from . import nir

        kernel.checks = [nir.round_trip(kernel.plan, self.renderer.nir_options)]
        return super().with_nir(kernel)


class LvpBackend(_MesaBackend):
    def __init__(self) -> None:
        # The NULL device supplies the renderer, and the code runs in our guarded memory.
        # tinygrad's CPU device would need clang, and is slow to open after each crash.
        machine = platform.machine().replace("aarch64", "arm64")
        super().__init__(f"NULL:LVP:{machine},native", script_dev="CPU:LVP")

    def probe(self) -> Capabilities:
        self.start()
        with self.relying_on_internals():
            self.compile(SMALL_GRAPH)
        return self.capabilities(machine.cpu_name(), "software", driver="lavapipe (gallivm)")

    def tensor_dev(self) -> str:
        from . import device_kernel, ops_hosted

        return ops_hosted.host(self.renderer, ops_hosted.ThisCpu(device_kernel.link))

    def compile_plan(self, graph: Graph) -> PlanKernel:
        from .device_kernel import link

        return self.with_nir(HostKernel(self.plan(graph), lambda step: link(step.program)))


class NakBackend(_MesaBackend):
    def __init__(self) -> None:
        super().__init__("NULL:NAK:sm_89")

    def probe(self) -> Capabilities:
        # Results keep the end of stderr, where a backtrace would crowd out the reason for a panic.
        os.environ["RUST_BACKTRACE"] = "0"
        self.start()
        return self.capabilities("NVIDIA sm_89 (no GPU)", "compile-only")
