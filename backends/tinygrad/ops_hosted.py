"""HOSTED, a tinygrad device that runs another device's code in memory of ours.

`lvp` and the emulated AMD targets take their renderers from tinygrad's NULL device, which runs
nothing. Through this device, Tensors can use them.
"""

import sys
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Protocol

from tinygrad.device import Compiled, Program

from conformance.dtypes import Array

from . import guards
from .host import GuardedBuffer
from .ops_ctypes import CtypesAllocator


class Memory(NamedTuple):
    """A buffer or a view of one."""

    owner: Any  # the machine's own object for the whole buffer
    data: Array


Sizes = Sequence[int]
# Takes the buffers, the number of groups, a group's size and the scalar arguments.
Launch = Callable[[Sequence[Memory], Sizes, Sizes, Sizes], None]


class Machine(Protocol):
    """What a backend supplies."""

    def allocate(self, size: int) -> Memory:
        """Poisoned memory."""

    def load(self, program: Any) -> Launch:
        """Make one of tinygrad's `TinyELF`s ready to run."""


class ThisCpu:
    """Runs object code as tinygrad's CPU device does, but in guarded memory."""

    def allocate(self, size: int) -> Memory:
        buffer = GuardedBuffer(size)
        buffer.data[:] = guards.POISON
        return Memory(buffer, buffer.data)

    def load(self, program: Any) -> Launch:
        from tinygrad.runtime.ops_cpu import CPUProgram

        function = CPUProgram(None, program)

        def launch(buffers: Sequence[Memory], groups: Sizes, _: Sizes, values: Sizes) -> None:
            addresses = [SimpleNamespace(va_addr=memory.data.ctypes.data) for memory in buffers]
            function(*addresses, global_size=groups, vals=values)
            for position, memory in enumerate(buffers):
                memory.owner.check_canaries(f"argument {position} of {program.name}")

        return launch


class HostedAllocator(CtypesAllocator):
    def _alloc(self, size: int, options: Any) -> Any:
        return HostedDevice.machine.allocate(size)


class HostedProgram(Program):  # type: ignore[misc]
    def __init__(self, device: "HostedDevice", program: Any) -> None:
        self._launch = device.machine.load(program)

    def __call__(
        self, *buffers: Memory, global_size: Any, local_size: Any, vals: Any = (), **_: Any
    ) -> float:
        start = time.perf_counter()
        self._launch(buffers, global_size, local_size or (1, 1, 1), vals)
        return time.perf_counter() - start


class HostedDevice(Compiled):  # type: ignore[misc]
    """tinygrad builds devices by name alone, so `host` sets these two on the class."""

    renderer: ClassVar[Any] = None
    machine: ClassVar[Machine]

    def __init__(self, device: str) -> None:
        super().__init__(device, HostedAllocator(self), [], HostedProgram)


def host(renderer: Any, machine: Machine) -> str:
    """Set the device up, and return its `DEV`."""
    HostedDevice.renderer, HostedDevice.machine = renderer, machine
    return "HOSTED"


sys.modules["tinygrad.runtime.ops_hosted"] = sys.modules[__name__]
