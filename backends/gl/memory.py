"""Which buffers a call of a kernel works in, and which of them outlive it."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from conformance import Graph
from conformance.dtypes import Array

from .buffers import Buffer, BufferPool
from .lengths import Binding
from .plan import Plan


class KernelMemory:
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
