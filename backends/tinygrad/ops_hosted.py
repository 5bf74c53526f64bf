"""HOSTED, a tinygrad device that runs another device's code in memory of ours.

`lvp` and the emulated AMD targets take their renderers from tinygrad's NULL device, which runs
nothing. Through this device, Tensors can use them.
"""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from tinygrad.device import Allocator, Compiled, Program

from conformance.dtypes import Array

from . import guards
from .host import GuardedBuffer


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
    """Runs code in guarded memory. `link` makes a function of addresses, groups and scalars."""

    def __init__(self, link: Callable[[Any], Callable[..., None]]) -> None:
        self._link = link

    def allocate(self, size: int) -> Memory:
        buffer = GuardedBuffer(size)
        buffer.data[:] = guards.POISON
        return Memory(buffer, buffer.data)

    def load(self, program: Any) -> Launch:
        function = self._link(program)

        def launch(buffers: Sequence[Memory], groups: Sizes, _: Sizes, values: Sizes) -> None:
            function([memory.data.ctypes.data for memory in buffers], groups, values)
            for position, memory in enumerate(buffers):
                memory.owner.check_canaries(f"argument {position} of {program.name}")

        return launch


class HostedAllocator(Allocator):  # type: ignore[misc]
    def _alloc(self, size: int, options: Any) -> Memory:
        if options.external_ptr is not None:
            raise NotImplementedError("memory that was allocated elsewhere cannot be guarded")
        memory: Memory = self.dev.machine.allocate(size)
        if options.zero:
            memory.data[:] = 0
        return memory

    def _offset(self, memory: Memory, size: int, offset: int) -> Memory:
        return Memory(memory.owner, memory.data[offset : offset + size])

    def _copyin(self, memory: Memory, source: memoryview) -> None:
        memory.data.data[:] = source.cast("B")

    def _copyout(self, destination: memoryview, memory: Memory) -> None:
        destination.cast("B")[:] = memory.data.data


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
