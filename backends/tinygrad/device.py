"""The `tinygrad:<DEV>` backends: any tinygrad device, the user's own included."""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import numpy as np

from conformance import Capabilities, Graph, Kernel, Kind, Unavailable
from conformance.dtypes import Array
from conformance.support import machine

from . import cpu_batches, environment, spellings, translate
from .base import INTERNALS_DIFFER, SMALL_GRAPH, PlanKernel, TinygradBackend, explain
from .plan import Plan
from .script import script, tensor_program

# [interface[:gpus]+]device[:renderer[:arch]]
_DEV = re.compile(
    r"(?:(?P<interface>[^:+]*)(?P<gpus>[^+]*)\+)?(?P<device>\w+)(?::[^:+]*(?::(?P<arch>[^:+]*))?)?"
)
# With no interface named, tinygrad may take a GPU away from its kernel driver and use it over PCI.
_KERNEL_DRIVERS = {"AMD": "KFD", "NV": "NVK"}
_ACCELERATORS = ("AMD", "CUDA", "DSP", "HIP", "METAL", "NV", "QCOM")
_STORAGE = ("DISK", "NPY", "RDMA", "TINYFS")


class DeviceBackend(TinygradBackend):
    """Runs Plans with memory checks, or plain Tensors where tinygrad's internals have changed."""

    remedy = (
        f"check the name and the device's driver; for clang and LLVM, {environment.SETUP_REMEDY}"
    )

    def __init__(self, dev: str) -> None:
        self._target = _DEV.fullmatch(dev.split(";")[0])
        self._name = self._target["device"].upper() if self._target else ""
        if self._name in _KERNEL_DRIVERS and self._target and not self._target["interface"]:
            dev = _KERNEL_DRIVERS[self._name] + (
                dev if self._target["gpus"] is not None else f"+{dev}"
            )
        super().__init__(dev)
        self._outside_module = ""
        self._mismatch = ""
        self._batches: cpu_batches.CpuBatches | None = None

    def probe(self) -> Capabilities:
        if not self._name or self._name in _STORAGE:
            raise Unavailable(
                f"{self.dev!r} does not name a tinygrad device that computes",
                "write it as in DEV, for example -b tinygrad:CPU:LLVM",
            )
        self.open_device()
        self.kind = self._kind(self.device)
        self._mismatch = self._try_internals()
        if not self._mismatch and cpu_batches.suits(self.device):
            self._batches = cpu_batches.CpuBatches(self)
        driver = f"DEV={self.dev}, {type(self.renderer).__name__}"
        if self._mismatch:
            driver += f"; through Tensor alone, with no memory checks, after {self._mismatch}"
        return self.capabilities(self._describe(self.device), self.kind, driver)

    def register_device(self) -> None:
        """Find ops_<name>.py in tinygrad, on the module path or in the working folder."""
        module = f"ops_{self._name.lower()}"
        inside = f"tinygrad.runtime.{module}"
        if inside in sys.modules or importlib.util.find_spec(inside):
            return
        sys.path.append(str(Path.cwd()))
        if not importlib.util.find_spec(module):
            files = (environment.package_folder() / "runtime").glob("ops_*.py")
            known = sorted({file.stem.removeprefix("ops_").upper() for file in files} - {*_STORAGE})
            raise Unavailable(
                f"tinygrad has no device {self._name}",
                f"choose from {', '.join(known)}, or put {module}.py here or on PYTHONPATH",
            )
        sys.modules[inside] = importlib.import_module(module)
        self._outside_module = module

    def features(self) -> list[str]:
        return [] if self._mismatch else super().features()

    def prepare(self, graphs: Iterable[Graph]) -> None:
        if self._batches:
            self._batches.prepare(graphs)

    def plan(self, graph: Graph) -> Plan:
        return (self._batches and self._batches.find(graph)) or super().plan(graph)

    def compile_plan(self, graph: Graph) -> Kernel:
        if self._mismatch:
            return _through_tensors(graph, run_now=self.kind == "compile-only")
        if self.kind == "compile-only":
            return self.examine(self.plan(graph))
        from .runtime import DeviceKernel

        return self._with_nir(DeviceKernel(self.plan(graph)))

    def examine(self, plan: Plan) -> PlanKernel:
        return self._with_nir(PlanKernel(plan))

    def script(self, graph: Graph) -> str:
        return script(graph, self.dev, self._outside_module)

    def _with_nir(self, kernel: PlanKernel) -> PlanKernel:
        if options := getattr(self.renderer, "nir_options", None):
            from . import nir

            kernel.readable = lambda source: nir.text(source, options)
        return kernel

    def _try_internals(self) -> str:
        """Say what goes wrong if this tinygrad cannot be driven through its internals."""
        try:
            self.start_planning()
            kernel = self.compile(SMALL_GRAPH)
            if self.kind != "compile-only":
                kernel(*(np.ones(x.shape, x.dtype) for x in SMALL_GRAPH.inputs))
        except INTERNALS_DIFFER as error:
            return explain(error)
        except Exception:
            pass  # the device's own fault, which the cases will show
        return ""

    def _kind(self, device: Any) -> Kind:
        assert self._target is not None
        if any(cls.__name__ == "NullDevice" for cls in type(device).__mro__):
            return "compile-only"
        declared: Kind = getattr(device, "conformance_kind", "software")
        if declared not in get_args(Kind):
            remedy = f"choose from {', '.join(get_args(Kind))}"
            raise Unavailable(f"the device's conformance_kind is {declared!r}", remedy)
        if (
            (self._target["interface"] or "").upper().startswith("MOCK")
            or (self._name == "DSP" and os.environ.get("MOCKDSP", "0") != "0")
            or (self._name == "PYTHON" and self._target["arch"])
        ):
            return "emulated"
        # OpenCL and WebGPU may be CPUs in disguise, so they are never claimed to be hardware.
        return "hardware" if self._name in _ACCELERATORS else declared

    def _describe(self, device: Any) -> str:
        if self._name == "CPU":
            return machine.cpu_name()
        model = getattr(device, "device_name", None) or getattr(device, "arch", None)
        return f"{self._name} ({model})" if model else self._name


def _through_tensors(graph: Graph, run_now: bool) -> Kernel:
    """A kernel that uses only the public API, where code is generated when it first runs."""
    function = translate.define(tensor_program(graph), "compute" if run_now else "kernel")
    if run_now:  # a compile-only kernel is never called, and nothing would have been compiled
        from tinygrad import Tensor

        inputs = [Tensor.empty(x.shape, dtype=spellings.DTYPES[x.dtype]) for x in graph.inputs]
        function(*inputs).realize()

    def kernel(*inputs: Array) -> Array:
        output: Array = function(*inputs)
        return output.view(graph.output.dtype)

    return kernel
