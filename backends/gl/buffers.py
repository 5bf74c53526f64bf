"""Storage buffers, poisoned and guarded, and the pool that reuses them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from conformance.dtypes import Array, Shape

from .context import check_errors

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


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
