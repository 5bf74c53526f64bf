"""What updates, replay and gradients need in any framework."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from conformance import Graph, Update, op, tensor
from conformance.dtypes import Array


class Buffers:
    """An array that a kernel returned stands for its device buffer when it is passed back."""

    def __init__(self, upload: Callable[[Array], Any], download: Callable[[Any], Array]) -> None:
        self._upload, self._download = upload, download
        self._behind: dict[int, Any] = {}

    def arguments(self, arrays: Sequence[Array]) -> list[Any]:
        """One array given twice is one buffer."""
        buffers = dict(self._behind)
        for array in arrays:
            if id(array) not in buffers:
                buffers[id(array)] = self._upload(array)
        return [buffers[id(array)] for array in arrays]

    def results(self, graph: Graph, buffers: Sequence[Any]) -> Any:
        arrays = tuple(map(self._download, buffers))
        for array, buffer in zip(arrays, buffers, strict=True):
            self._behind[id(array)] = buffer
            weakref.finalize(array, self._behind.pop, id(array))
        return arrays if graph.returns_tuple else arrays[0]


def without_updates(graph: Graph) -> Graph:
    """A graph that computes what the updates are to write, and where.

    After the outputs it has four for each update: its target, its value, that value in the input's
    dtype, and the place of each element in the flattened input. The places are found by viewing one
    more input, from `numberings`, as the target views its own.
    """
    outputs = list(graph.outputs)
    for index, update in enumerate(graph.updates, len(graph.inputs)):
        whole, value = update.input, update.value
        places = tensor(index, whole.attrs.get("shape", whole.shape), "int32")
        for view in update.views:
            if view.op != "bitcast":
                places = op(view.op, places, *view.args[1:], **view.attrs)
        stored = value if value.dtype == whole.dtype else op("bitcast", value, dtype=whole.dtype)
        outputs += [update.target, value, stored, places]
    return Graph(outputs)


def numberings(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """The inputs that `without_updates` adds."""
    updated = [inputs[update.input.attrs["index"]] for update in graph.updates]
    return [np.arange(x.size, dtype=np.int32).reshape(x.shape) for x in updated]


def writes(graph: Graph, values: Sequence[Any]) -> Iterator[tuple[Update, Sequence[Any]]]:
    """Each update, with its four among the outputs of `without_updates`."""
    for number, update in enumerate(graph.updates):
        start = len(graph.outputs) + 4 * number
        yield update, values[start : start + 4]


def differentiated(graph: Graph) -> Iterator[tuple[Graph, int]]:
    """For each gradient, in the order in which `fold` meets them: its function, and its input.

    The function takes all the graph's inputs, and its first output is the one to differentiate.
    """
    for node in graph.nodes:
        if node.op == "gradient":
            y, x, _ = node.args
            yield Graph([y, *graph.inputs]), x.attrs["index"]


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
