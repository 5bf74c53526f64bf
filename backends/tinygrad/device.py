"""The `tinygrad:<DEV>` backends: any tinygrad device, the user's own included."""

import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from conformance import Capabilities, Graph, Kernel, Kind, Unavailable
from conformance.support import machine

from . import cpu_batches, drivers, environment
from .backend import SMALL_GRAPH, TinygradBackend
from .batching import Batches
from .plan import Plan

# [interface[:gpus]+]device[:renderer[:arch]]
_DEV = re.compile(
    r"(?:(?P<interface>[^:+]*)[^+]*\+)?(?P<device>\w+)(?::[^:+]*(?::(?P<arch>[^:+]*))?)?"
)
# With no interface named, tinygrad may take a GPU away from its kernel driver and use it over PCI.
_KERNEL_DRIVERS = {"AMD": "KFD", "NV": "NVK"}
_ACCELERATORS = ("AMD", "CUDA", "DSP", "HIP", "METAL", "NV", "QCOM")
_DRIVER_REMEDIES = {
    "CL": "install an OpenCL driver; Debian's pocl-opencl-icd and ocl-icd-libopencl1 need no GPU",
    "WEBGPU": "pip install dawn-python; on Linux also a Vulkan driver, such as mesa-vulkan-drivers",
}
_STORAGE = ("DISK", "NPY", "RDMA", "TINYFS")


class DeviceBackend(TinygradBackend):
    """Runs Plans with memory checks, or only Tensors if tinygrad's private API has changed."""

    remedy = (
        f"check the name and the device's driver; for clang and LLVM, {environment.SETUP_REMEDY}"
    )

    def __init__(self, dev: str) -> None:
        first = dev.split(";")[0]
        match = _DEV.fullmatch(first)
        self._target = match.groupdict("") if match else {}
        self._name = self._target.get("device", "").upper()
        if self._name in _KERNEL_DRIVERS and not self._target["interface"]:
            dev = _KERNEL_DRIVERS[self._name] + (dev if "+" in first else f"+{dev}")
        super().__init__(dev)
        self.remedy = _DRIVER_REMEDIES.get(self._name, self.remedy)
        self._batches: Batches | None = None

    def probe(self) -> Capabilities:
        if not self._name or self._name in _STORAGE:
            raise Unavailable(
                f"{self.dev!r} does not name a tinygrad device that computes",
                "write it as in DEV, for example -b tinygrad:CPU:LLVM",
            )
        self.open_device()
        driver = drivers.identify(self.device)
        self.kind = "hardware" if driver and driver.is_gpu else self._kind()
        with self.or_lose("memory-checks"):
            self.start_planning()
            self.try_out(SMALL_GRAPH)
        if "memory-checks" in self.lost:
            self.store = None  # programs of an unknown form may not survive being stored
        elif cpu_batches.can_batch(self.device):
            self._batches = Batches(self, partial(cpu_batches.combine, self.device))

        description = f"DEV={self.dev}, {type(self.renderer).__name__}"
        claims = self.capabilities(self._describe(driver), self.kind, description)
        if driver:
            description += f", {driver.version}"
            claims = replace(claims, driver=description, compiler=driver.compiler)
        # The relaxed profile is what WGSL's specification promises.
        return replace(claims, profile="relaxed") if self._name == "WEBGPU" else claims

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
        self.outside_module = module

    def has_several_devices(self) -> bool:
        if self._name == "CL":  # it opens only the devices that the driver lists, CPUs included
            return len(self.device.device_ids) > 1
        return not hasattr(self.device, "count") or super().has_several_devices()

    def prepare(self, graphs: Iterable[Graph]) -> None:
        if self._batches:
            self._batches.prepare(graphs)

    def plan(self, graph: Graph) -> Plan:
        return (self._batches and self._batches.find(graph)) or super().plan(graph)

    def compile_plan(self, graph: Graph) -> Kernel:
        if self.kind == "compile-only":
            return self.examine(self.plan(graph))
        from .device_kernel import DeviceKernel

        return self.with_nir(DeviceKernel(self.plan(graph)))

    def _kind(self) -> Kind:
        if any(cls.__name__ == "NullDevice" for cls in type(self.device).__mro__):
            return "compile-only"
        declared: Kind = getattr(self.device, "conformance_kind", "software")
        if declared not in get_args(Kind):
            remedy = f"choose from {', '.join(get_args(Kind))}"
            raise Unavailable(f"the device's conformance_kind is {declared!r}", remedy)
        if (
            self._target["interface"].upper().startswith("MOCK")
            or (self._name == "DSP" and os.environ.get("MOCKDSP", "0") != "0")
            or (self._name == "PYTHON" and self._target["arch"])
        ):
            return "emulated"
        return "hardware" if self._name in _ACCELERATORS else declared

    def _describe(self, driver: drivers.Driver | None) -> str:
        if self._name == "CPU":
            return machine.cpu_name()
        model = getattr(self.device, "device_name", None) or getattr(self.device, "arch", None)
        model = driver.model if driver else model
        return f"{self._name} ({model})" if model else self._name
