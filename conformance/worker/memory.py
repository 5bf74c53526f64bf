"""When a backend's process has grown enough to be looked into, and whether it leaks."""

import re
from collections.abc import Callable

from ..graph.dtypes import ITEMSIZE
from ..graph.graph import Graph

RESTART_ABOVE = 750 * 2**20  # resident bytes, between calls
GROWTH_ALLOWED = 400 * 2**20  # for a backend that starts near or above that
WARM_UP_CALLS = 100
WARM_UP_STEPS = 2


_OUT_OF_MEMORY = re.compile(r"MemoryError|out of memory|RESOURCE_EXHAUSTED|killed for using", re.I)


def large_bytes(graph: Graph) -> int:
    """The size of the graph's tensors of 2^31 elements or more, which few machines can hold."""
    return sum(node.size * ITEMSIZE[node.dtype] for node in graph.nodes if node.size >= 2**31)


def is_lacking(graph: Graph, message: str) -> bool:
    """Whether an error says only that there was no room for the graph's large tensors."""
    return bool(large_bytes(graph) and _OUT_OF_MEMORY.search(message))


class Growth:
    """The size of one process."""

    def __init__(self, size: int) -> None:
        self._baseline = size
        self._calls = self._steps = 0

    def is_large_after_call(self, size: int) -> bool:
        self._calls += 1
        return size > max(RESTART_ABOVE, self._baseline + GROWTH_ALLOWED)

    def accept_as_warm_up(self, size: int) -> bool:
        """A library such as CUDA takes a gigabyte on first use, and would in any new process."""
        self._steps += 1
        self._baseline = size
        return self._calls <= WARM_UP_CALLS and self._steps <= WARM_UP_STEPS


def leak_per_call(size_after_call: Callable[[], int]) -> float:
    """In bytes. A cache stops growing when the same call is repeated, and a leak does not."""
    sizes: list[int] = []
    while len(sizes) < 4 or (len(sizes) < 10 and sizes[-1] - sizes[0] < GROWTH_ALLOWED):
        sizes.append(size_after_call())
        if len(sizes) > 1 and sizes[-1] - sizes[-2] < 2**16:
            return 0
    return (sizes[-1] - sizes[0]) / (len(sizes) - 1)
