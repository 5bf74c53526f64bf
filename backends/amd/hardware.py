"""The `amd` backend: a real GPU, through tinygrad and the kernel's driver."""

import contextlib
import os
from pathlib import Path
from typing import Any

from conformance import Capabilities, Graph, Unavailable
from conformance.dtypes import Array
from conformance.support.errors import UsageError

from ..tinygrad.plan import Plan
from .backend import AmdBackend, CheckedKernel
from .instruction import Listing
from .targets import family_of

_NO_GPU = (
    "use a machine with an AMD GPU and Linux's amdgpu driver, or emulate one with -b amd-rdna3"
)
_NO_ACCESS = "join the group that owns it, usually `render`; give a container --device {}"


def find_gpu(root: Path = Path("/"), number: int = 0) -> str:
    """The architecture of a GPU, counted from 0 as tinygrad does. Raises `Unavailable`.

    This only reads sysfs and asks about permissions. It opens no device.
    """
    nodes = root / "sys/devices/virtual/kfd/kfd/topology/nodes"
    if not (root / "dev/kfd").exists():
        remedy = "give the container --device /dev/kfd" if nodes.is_dir() else _NO_GPU
        raise Unavailable("there is no /dev/kfd", remedy)
    _require_access(root, "/dev/kfd")
    numbered = [node for node in nodes.glob("*") if node.name.isdecimal()]
    gpus = list(filter(_is_gpu, sorted(numbered, key=lambda node: int(node.name))))
    if not gpus:
        raise Unavailable("the kernel's KFD topology has no GPU", _NO_GPU)
    if number >= len(gpus):
        choices = ", ".join(f"amd:{each}" for each in range(len(gpus)))
        raise Unavailable(f"there is no GPU {number}", f"choose from {choices}")
    gpu = gpus[number]
    try:
        properties = dict(line.split() for line in (gpu / "properties").read_text().splitlines())
        version, minor = int(properties["gfx_target_version"]), int(properties["drm_render_minor"])
    except (OSError, KeyError, ValueError) as error:
        reason = f"the properties of KFD node {gpu.name} cannot be read ({type(error).__name__})"
        raise Unavailable(reason, "use a newer amdgpu driver") from None
    arch = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
    try:
        family_of(arch)
    except ValueError as error:
        raise Unavailable(f"tinygrad cannot use the GPU: {error}", _NO_GPU) from None
    _require_access(root, f"/dev/dri/renderD{minor}")
    return arch


def _is_gpu(node: Path) -> bool:
    """A CPU's id is 0, and that of a GPU kept from this container cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        return int((node / "gpu_id").read_text()) != 0
    return False


def _require_access(root: Path, device: str) -> None:
    if not os.access(root / device.lstrip("/"), os.R_OK | os.W_OK):
        raise Unavailable(f"{device} is not readable and writable", _NO_ACCESS.format(device))


class HardwareKernel(CheckedKernel):
    def __init__(self, plan: Plan, code: list[Listing]) -> None:
        from ..tinygrad.device_kernel import DeviceKernel

        super().__init__(plan, code)
        self._on_device = DeviceKernel(plan)

    def __call__(self, *inputs: Array) -> Any:
        output = self._on_device(*inputs)
        self.seconds = self._on_device.seconds
        return output


class HardwareBackend(AmdBackend):
    """`amd` is the first GPU, and `amd:N` is the one of that number."""

    def __init__(self, number: str = "0") -> None:
        if not number.isdecimal():
            raise UsageError(f"amd:{number}: give the GPU's number, counted from 0, as in amd:1")
        self._number = int(number)
        # With no interface named, tinygrad may unbind the GPU from its driver to use it over PCI.
        super().__init__(f"KFD:{self._number}+AMD:LLVM" if self._number else "KFD+AMD:LLVM")

    def probe(self) -> Capabilities:
        find_gpu(number=self._number)
        self.start()
        return self.capabilities(f"AMD {self.arch}", "hardware", driver="amdgpu (KFD)")

    def compile_plan(self, graph: Graph) -> HardwareKernel:
        return HardwareKernel(*self.machine_code(graph))
