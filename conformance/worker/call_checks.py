"""What is checked around each call of a kernel, apart from the values that it returns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..graph.case import Call, Result
from ..graph.dtypes import RECORDS, Array, dtype_of
from ..graph.graph import Graph
from ..oracle.findings import Finding
from .channel import raw_bytes


class InputGuard:
    """A kernel must neither change nor return an input that its graph does not update."""

    def __init__(self, graph: Graph, inputs: Sequence[Array]) -> None:
        self._inputs = inputs
        self._output_count = len(graph.outputs)
        updated = [inputs[update.input.attrs["index"]] for update in graph.updates]
        self._before = {
            index: bytearray(raw_bytes(array).data)
            for index, array in enumerate(inputs)
            if not any(array is other for other in updated)
        }

    def changed_inputs(self) -> Iterator[Finding]:
        for index, before in self._before.items():
            if where := _difference(before, self._inputs[index]):
                yield Finding("memory", f"the kernel changed its input {index}: {where}")

    def aliased_inputs(self, results: Sequence[Array]) -> Iterator[Finding]:
        for output in results[: self._output_count]:
            for index, array in enumerate(self._inputs):
                if output is array or np.may_share_memory(output, array):
                    message = f"the kernel returned its own input {index}, or a view of it"
                    yield Finding("memory", message)


class EarlierResults:
    """What the earlier calls of a case returned, as the very objects that the kernel made."""

    def __init__(self) -> None:
        self._results: dict[Result, Any] = {}
        self._copies: dict[Result, bytearray] = {}  # of the outputs, which must never change

    def add(self, number: int, results: Sequence[Any], output_count: int) -> None:
        for position, array in enumerate(results):
            self._results[Result(number, position)] = array
            if position < output_count:
                self._copies[Result(number, position)] = bytearray(raw_bytes(array).data)

    def arguments(self, inputs: Sequence[Array], call: Call) -> list[Array]:
        """The inputs, with identity restored: the kernel tells a reused buffer by `is`."""
        arguments = list(inputs)
        for index, source in call.reuse.items():
            if isinstance(source, Result):  # after a restart there is only the copy that was sent
                arguments[index] = self._results.get(source, inputs[index])
                self._copies.pop(source, None)  # as an input, it may now be updated
        for index, source in call.reuse.items():
            if isinstance(source, int):
                arguments[index] = arguments[source]
        return arguments

    def changed_results(self) -> Iterator[Finding]:
        for result, before in self._copies.items():
            if where := _difference(before, self._results[result]):
                name = f"output {result.position} of call {result.call + 1}"
                yield Finding("memory", f"a later call changed {name}: {where}")


def malformed(graph: Graph, arrays: object) -> Finding | None:
    """What keeps a kernel's return value from being one array for each of the graph's results."""
    count = len(graph.results)
    if not isinstance(arrays, tuple | list):
        return Finding(
            "error", f"the kernel returned {type_in_words(arrays)}, not a tuple of {count}"
        )
    if len(arrays) != count:
        return Finding("error", f"the kernel returned {len(arrays)} results, not {count}")
    for array in arrays:
        # NumPy itself returns a scalar for a result of rank 0.
        if not isinstance(array, np.ndarray | np.generic):
            return Finding(
                "error", f"the kernel returned {type_in_words(array)}, not a NumPy array"
            )
        if dtype_of(np.asarray(array)) not in RECORDS:
            return Finding("dtype", f"the output's dtype is {array.dtype}, which no graph has")
    return None


def type_in_words(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"


def _difference(before: bytearray, array: Array) -> str:
    """Which elements of the array are no longer these bytes. Empty if all are."""
    after = raw_bytes(array)
    if before == after.data:
        return ""
    differing = np.frombuffer(before, np.uint8) != after
    changed = np.flatnonzero(differing.reshape(-1, array.itemsize).any(axis=1))
    return f"{len(changed):,} of {array.size:,} elements, from element {changed[0]}"
