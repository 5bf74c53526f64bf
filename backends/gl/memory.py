"""Storage buffers, poisoned and guarded, and how kernels share and keep them."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from conformance import Graph
from conformance.dtypes import Array, Shape

from .context import check_errors
from .lengths import Binding
from .plan import Plan

if TYPE_CHECKING:
    import moderngl

# A NaN in every float format, a large integer of every width, and no valid bool.
_POISON = np.full(1 << 18, 0x7FFD7FFD, np.uint32).view(np.uint8)
_GUARD_BYTES = 256
_SMALLEST_BYTES = 4096
_POOL_BYTES = 256 << 20


class Buffer:
    """The first `size` bytes of an OpenGL buffer, and a guard after them."""

    def __init__(self, storage: moderngl.Buffer, size: int) -> None:
        self.storage = storage
        self.size = size

    def fill(self, data: Array | None) -> None:
        """Upload the data, if any, and poison everything after it."""
        start = 0 if data is None else data.nbytes // 4 * 4
        end = self.size + _GUARD_BYTES
        for offset in range(start, end, _POISON.size):
            self.storage.write(_POISON[: end - offset], offset=offset)
        if data is not None and data.size:
            self.storage.write(_bytes(data))

    def bind(self, binding: int, largest: int) -> None:
        """The guard is in range too, or a robust driver would drop a stray write unseen."""
        self.storage.bind_to_storage_buffer(binding, size=min(self.size + _GUARD_BYTES, largest))

    def read(self, shape: Shape, dtype: Any) -> Array:
        data = np.empty(shape, dtype)
        if data.size:
            self.storage.read_into(_bytes(data), size=data.nbytes)
        return data

    def holds(self, data: Array) -> bool:
        return bool(np.array_equal(_bytes(self.read(data.shape, data.dtype)), _bytes(data)))

    def guard_intact(self) -> bool:
        guard: bytes = self.storage.read(_GUARD_BYTES, offset=self.size)
        return guard == _POISON[:_GUARD_BYTES].tobytes()


class BufferPool:
    """Keeps the buffers last used, in capacities that are powers of two."""

    def __init__(self, context: moderngl.Context) -> None:
        self._context = context
        self._free: list[moderngl.Buffer] = []  # the least recently used first
        self.allocations = 0

    def take(self, size: int, data: Array | None = None) -> Buffer:
        """A buffer that holds the data, if any, and poison after it."""
        buffer = Buffer(self._storage(size), size)
        buffer.fill(data)
        return buffer

    def _storage(self, size: int) -> moderngl.Buffer:
        capacity = max(1 << (size - 1).bit_length(), _SMALLEST_BYTES) + _GUARD_BYTES
        for position, storage in enumerate(self._free):
            if storage.size == capacity:
                return self._free.pop(position)
        storage = self._context.buffer(reserve=capacity, dynamic=True)
        check_errors(self._context, f"allocating {capacity:,} bytes")
        self.allocations += 1
        return storage

    def give_back(self, buffer: Buffer) -> None:
        self._free.append(buffer.storage)
        while sum(storage.size for storage in self._free) > _POOL_BYTES:
            self._free.pop(0).release()


class KernelMemory:
    """Which buffers a call of a kernel works in, and which of them outlive it."""

    def __init__(self, pool: BufferPool, graph: Graph, plan: Plan) -> None:
        self._pool, self._graph, self._plan = pool, graph, plan
        # By number: the tensor constants, and the intermediate values of a replay.
        self._owned = {
            number: pool.take(plan.buffer_bytes[number], np.frombuffer(data, np.uint8))
            for number, data in plan.constants.items()
        }
        # By the id of an array that was returned: the buffer that it was read from.
        self._resident: dict[int, tuple[weakref.ref[Array], Buffer]] = {}
        self._borrowed: list[Buffer] = []  # for the current call alone

    @contextmanager
    def buffers(self, inputs: Sequence[Array], binding: Binding) -> Iterator[list[Buffer]]:
        """Every buffer of the plan, for one call."""
        for key in [key for key, (array, _) in self._resident.items() if array() is None]:
            self._pool.give_back(self._resident.pop(key)[1])
        sizes = [binding[size] for size in self._plan.buffer_bytes]
        try:
            yield [
                *self._inputs(inputs, sizes),
                *(self._other(number, sizes[number]) for number in range(len(inputs), len(sizes))),
            ]
        finally:
            while self._borrowed:
                self._pool.give_back(self._borrowed.pop())

    def keep(self, result: Array, buffer: Buffer) -> None:
        """Leave a result on the device while its array lives, in case it is passed back."""
        if buffer in self._borrowed:
            self._borrowed.remove(buffer)
            self._resident[id(result)] = weakref.ref(result), buffer

    def _inputs(self, arrays: Sequence[Array], sizes: Sequence[int]) -> list[Buffer]:
        """One array given twice is one buffer, and an earlier result is not uploaded again."""
        found = {key: buffer for key, (_, buffer) in self._resident.items()}
        for number, array in enumerate(arrays):
            if id(array) not in found:
                found[id(array)] = self._borrow(sizes[number], np.ascontiguousarray(array))
            elif number in self._plan.results and id(array) in self._resident:
                # It is about to be updated, and will no longer hold this array's values.
                self._borrowed.append(self._resident.pop(id(array))[1])
        return [found[id(array)] for array in arrays]

    def _other(self, number: int, size: int) -> Buffer:
        if number in self._owned and self._owned[number].size < size:
            self._pool.give_back(self._owned.pop(number))
        if self._graph.replay and number not in self._owned and number not in self._plan.results:
            self._owned[number] = self._pool.take(size)
        return self._owned.get(number) or self._borrow(size)

    def _borrow(self, size: int, data: Array | None = None) -> Buffer:
        self._borrowed.append(self._pool.take(size, data))
        return self._borrowed[-1]


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
