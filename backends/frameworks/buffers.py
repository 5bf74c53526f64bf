"""Keeping a kernel's results on the device, so that a later call can take them there."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from conformance import Graph
from conformance.dtypes import Array


class Buffers:
    """An array that a kernel returned stands for its device buffer when it is passed back."""

    def __init__(self, upload: Callable[[Array], Any], download: Callable[[Any], Array]) -> None:
        self._upload, self._download = upload, download
        self._by_array: dict[int, Any] = {}

    def arguments(self, arrays: Sequence[Array]) -> list[Any]:
        """One array given twice is one buffer."""
        buffers = dict(self._by_array)
        for array in arrays:
            if id(array) not in buffers:
                buffers[id(array)] = self._upload(array)
        return [buffers[id(array)] for array in arrays]

    def results(self, graph: Graph, buffers: Sequence[Any]) -> Any:
        """Waits for one at a time, in the order that the graph asks for."""
        step = -1 if graph.fetch == "backward" else 1
        arrays = tuple(map(self._download, buffers[::step]))[::step]
        for array, buffer in zip(arrays, buffers, strict=True):
            self._by_array[id(array)] = buffer
            weakref.finalize(array, self._by_array.pop, id(array))
        return arrays if graph.returns_tuple else arrays[0]
