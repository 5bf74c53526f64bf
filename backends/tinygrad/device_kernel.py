"""Runs Plans on tinygrad's own allocators and runtimes, which are private API."""

import time
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from tinygrad import Device
from tinygrad.device import BufferSpec, TinyELF

from conformance.dtypes import Array

from . import guards
from .backend import PlanKernel
from .host import Launch
from .plan import Argument, Plan, Step

_CANARY_SIZE = 256
_UNPOOLED = BufferSpec(nolru=True)  # tinygrad's pool keeps one of every size that it has seen


class DeviceKernel(PlanKernel):
    """A Plan on tinygrad's default device. Each buffer is allocated with a canary at its end."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._device = Device[Device.DEFAULT]
        self._programs = [_load(step) for step in plan.steps]

    def __call__(self, *inputs: Array) -> Any:
        plan, allocator = self.plan, self._device.allocator
        given = guards.read_only_contents(plan, inputs)
        buffers: list[Any] = []
        try:
            for number, size in enumerate(plan.sizes):
                image = np.empty(size + _canary_size(size), np.uint8)
                image[:size] = guards.as_bytes(given[number]) if number in given else guards.POISON
                image[size:] = guards.CANARY
                buffers.append(allocator.alloc(image.size, _UNPOOLED))
                allocator._copyin(buffers[-1], image.data)
            self._launch(buffers)
            found = [self._read(number, buffer) for number, buffer in enumerate(buffers)]
        finally:
            for buffer, size in zip(buffers, plan.sizes, strict=False):
                allocator.free(buffer, size + _canary_size(size), _UNPOOLED)
        for number, array in given.items():
            if not np.array_equal(guards.as_bytes(array), found[number]):
                raise guards.changed_input(plan.describe(number), array, found[number])
        return guards.read_outputs(plan, found.__getitem__)

    def _launch(self, buffers: list[Any]) -> None:
        arguments = [[self._view(buffers, a) for a in step.arguments] for step in self.plan.steps]
        self._device.synchronize()
        start = time.perf_counter()
        for step, program, views in zip(self.plan.steps, self._programs, arguments, strict=True):
            program(
                *views,
                global_size=step.global_size,
                local_size=step.local_size,
                vals=step.values,
                wait=False,
                timeout=None,
            )
        self._device.synchronize()
        self.seconds = time.perf_counter() - start

    def _view(self, buffers: list[Any], argument: Argument) -> Any:
        buffer = buffers[argument.buffer]
        if argument.offset == 0:
            return buffer
        return self._device.allocator._offset(buffer, argument.size, argument.offset)

    def _read(self, number: int, buffer: Any) -> Array:
        size = self.plan.sizes[number]
        image = np.empty(size + _canary_size(size), np.uint8)
        self._device.allocator._copyout(image.data, buffer)
        if (image[size:] != guards.CANARY).any():
            raise guards.stray_write(self.plan.describe(number), size, image[size:].tobytes(), size)
        return image[:size]


def _load(step: Step) -> Any:
    if step.program.lib:
        return Device[Device.DEFAULT].runtime(step.program)
    return _load_batch(step.binary, step.program.target, step.program.signature)


@lru_cache(maxsize=2)
def _load_batch(binary: bytes, *details: Any) -> Any:
    return Device[Device.DEFAULT].runtime(TinyELF(binary, "batch", *details))


def _canary_size(size: int) -> int:
    return _CANARY_SIZE + -size % 16  # some devices copy only whole words


def link(program: Any) -> Launch:
    """Link object code into this process, as tinygrad's CPU device does."""
    from tinygrad.runtime.ops_cpu import CPUProgram

    function = CPUProgram(None, program)

    def call(addresses: Sequence[int], groups: Sequence[int], values: Sequence[int]) -> None:
        buffers = [SimpleNamespace(va_addr=address) for address in addresses]
        function(*buffers, global_size=groups, vals=values)

    return call
