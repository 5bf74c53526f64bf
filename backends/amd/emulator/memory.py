"""Global memory, LDS and scratch. Every access is checked against the buffer that it falls in."""

from collections.abc import Sequence

import numpy as np

from conformance.dtypes import Array

from ...tinygrad.guards import POISON
from .values import I64, Value, select

_SPACING = 40  # buffers are 2**40 bytes apart, so a stray address does not land in the next one
_ALIGNMENT = 64


class Fault(Exception):
    """An access outside a buffer."""


class Buffer:
    """Bytes that a kernel may address. They start poisoned."""

    def __init__(self, name: str, size: int, writable: bool = True) -> None:
        self.name = name
        self.size = size
        self.writable = writable
        self._padded = np.full(size + _ALIGNMENT, POISON, np.uint8)
        # Element i of a view begins at byte i, so that a byte offset indexes it.
        self.views: dict[int, Array] = {
            unit: np.ndarray((len(self._padded) - 3,), f"<u{unit}", self._padded, strides=(1,))
            for unit in (1, 2, 4)
        }

    @property
    def bytes(self) -> Array:
        return self._padded[: self.size]

    @property
    def pointer(self) -> int:
        """Where the bytes are in this process."""
        return self._padded.ctypes.data


def _check(name: str, size: int, first: int, last: int, length: int, is_store: bool) -> None:
    """Raise unless accesses of `length` bytes, at offsets from `first` to `last`, are in bounds."""
    # A compiler may widen a load to the end of an aligned block, which cannot cross a page.
    slack = 0 if is_store or last % length else length - 1
    if first < 0 or last + length > size + slack:
        verb, offset = "writes" if is_store else "reads", first if first < 0 else last
        side = "before the start" if first < 0 else "past the end"
        raise Fault(f"{verb} {side} of {name}: {length} bytes at offset {offset} of {size}")


def _extremes(offsets: Value) -> tuple[int, int]:
    if isinstance(offsets, int):
        return offsets, offsets
    return int(offsets.min()), int(offsets.max())


Place = tuple[Buffer, Value, Value]
"""A buffer, offsets in it, and which of the accesses go to it (None for all)."""


class GlobalMemory:
    """The buffers that one dispatch was given."""

    def __init__(self) -> None:
        self._buffers: dict[int, Buffer] = {}

    def map(self, buffer: Buffer) -> int:
        """The buffer's address."""
        for slot, mapped in self._buffers.items():
            if mapped is buffer:
                return slot << _SPACING
        slot = len(self._buffers) + 1
        self._buffers[slot] = buffer
        return slot << _SPACING

    def regions(self) -> Array:
        """For each slot: its buffer's pointer and size, and whether it may be written."""
        rows = [(buffer.pointer, buffer.size, buffer.writable) for buffer in self._buffers.values()]
        return np.array([(0, 0, 0), *rows], np.int64)

    def locate(self, addresses: Value, length: int, is_store: bool) -> list[Place]:
        first, last = _extremes(addresses)
        slot = _nearest_slot(first)
        if first != last and slot != _nearest_slot(last):  # the lanes have chosen between pointers
            slots, places = _nearest_slot(addresses), []
            for slot in np.unique(slots):
                chosen = slots == slot
                alike = np.where(chosen, addresses, addresses[chosen][0])
                [(buffer, offsets, _)] = self.locate(alike, length, is_store)
                places.append((buffer, offsets, chosen))
            return places
        if (found := self._buffers.get(slot)) is None:
            verb = "writes" if is_store else "reads"
            raise Fault(f"{verb} the address {first % 2**64:#x}, which is in no buffer")
        base = slot << _SPACING
        _check(found.name, found.size, first - base, last - base, length, is_store)
        if is_store and not found.writable:
            raise Fault(f"writes to {found.name}, at offset {first - base}")
        return [(found, addresses - base, None)]


def _nearest_slot(address: Value) -> Value:
    return (address + (1 << _SPACING - 1)) >> _SPACING


class PrivateMemory:
    """LDS or scratch: a region for each workgroup or lane, which it addresses from 0."""

    def __init__(self, name: str, size: int, owners: Value) -> None:
        stride = -(-size // _ALIGNMENT) * _ALIGNMENT
        self._name, self._size = name, size
        self._buffer = Buffer(name, stride * (int(owners.max()) + 1))
        self._bases = I64(owners) * stride

    def regions(self) -> Array:
        """For each owner: its region's pointer and size, and that it may be written."""
        pointers = self._buffer.pointer + self._bases.ravel()
        return np.stack(np.broadcast_arrays(pointers, self._size, 1), axis=1)

    def locate(self, addresses: Value, length: int, is_store: bool) -> list[Place]:
        _check(self._name, self._size, *_extremes(addresses), length, is_store)
        return [(self._buffer, self._bases + addresses, None)]


Space = GlobalMemory | PrivateMemory
Memory = dict[str, Space]
"""By the format of the instructions that use it: GLOBAL, DS or SCRATCH."""


def _ignoring_idle(addresses: Value, active: Value) -> Value:
    """Give the lanes that are not active the address of one that is."""
    if active is None or isinstance(addresses, int):
        return addresses
    addresses, active = np.broadcast_arrays(addresses, active)
    return np.where(active, addresses, addresses.flat[active.argmax()])


def load(space: Space, addresses: Value, length: int, active: Value) -> list[Value]:
    """The words at each address, or the one byte or half. Some lane must be active."""
    words: list[Value] = []
    for buffer, offsets, chosen in space.locate(_ignoring_idle(addresses, active), length, False):
        view = buffer.views[min(length, 4)]
        if isinstance(offsets, int):
            return [view[start] for start in range(offsets, offsets + length, 4)]
        loaded = [view[start:][offsets] for start in range(0, length, 4)]
        if words:
            loaded = [select(chosen, *pair) for pair in zip(loaded, words, strict=True)]
        words = loaded
    return words


def store(
    space: Space, addresses: Value, length: int, active: Value, words: Sequence[Value]
) -> None:
    for buffer, offsets, chosen in space.locate(_ignoring_idle(addresses, active), length, True):
        if active is not None:
            chosen = active if chosen is None else active & chosen
        view = buffer.views[min(length, 4)]
        for index, word in enumerate(words):
            if chosen is None:
                where, what = np.broadcast_arrays(offsets, word)
            else:
                where, what, which = np.broadcast_arrays(offsets, word, chosen)
                where, what = where[which], what[which]
            view[4 * index :][where] = what
