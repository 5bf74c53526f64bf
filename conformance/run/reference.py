"""A case's inputs and oracles, made when first needed and shared by all backends."""

import zlib
from collections.abc import Sequence

import numpy as np

from ..graph.case import Call, Case, Result
from ..graph.dtypes import Array
from ..ops import bind
from ..oracle import Oracle
from ..worker.channel import raw_bytes


class Reference:
    """Each `draw` is one call's data. A case without `calls` may be drawn any number of times."""

    def __init__(self, case: Case, finds_meets: bool = True) -> None:
        self.case, self._finds_meets = case, finds_meets
        self._inputs: dict[int, list[Array]] = {}
        self._oracles: dict[int, Oracle] = {}

    @property
    def inputs_digest(self) -> str:
        """A checksum of the first draw. Empty if no backend has needed it to be made."""
        if 0 not in self._inputs:
            return ""
        checksum = 0
        for array in self._inputs[0]:
            checksum = zlib.crc32(raw_bytes(array).data, checksum)
        return f"{checksum:08x}"

    def call(self, draw: int) -> Call | None:
        return self.case.calls[draw] if self.case.calls else None

    def sizes(self, draw: int) -> dict[str, int]:
        """The value of each of the graph's sizes in this call."""
        given = (self.call(draw) or Call()).sizes
        return {size.name: given.get(size.name, size.greatest) for size in self.case.graph.sizes}

    def inputs(self, draw: int = 0) -> list[Array]:
        """New data for every input, cut to the call's sizes."""
        if draw not in self._inputs:
            arrays = self.case.arrays(draw)
            if (call := self.call(draw)) and call.sizes:
                pairs = zip(arrays, bind(self.case.graph, call.sizes).inputs, strict=True)
                arrays = [np.array(x[tuple(map(slice, node.shape))]) for x, node in pairs]
            self._inputs[draw] = arrays
        return self._inputs[draw]

    def oracle(self, draw: int = 0) -> Oracle:
        if draw not in self._oracles:
            sizes = (self.call(draw) or Call()).sizes
            self._oracles[draw] = Oracle(
                self.case.graph, self.inputs(draw), sizes, finds_meets=self._finds_meets
            )
        return self._oracles[draw]

    def after(self, returned: Sequence[Sequence[Array]]) -> tuple[list[Array], Oracle]:
        """The inputs and oracle of the next call, given what a backend's earlier calls returned.

        Each call is judged on the values that it was really given, so errors do not pile up.
        """
        draw = len(returned)
        if not (call := self.call(draw)) or not call.reuse:
            return self.inputs(draw), self.oracle(draw)
        inputs = list(self.inputs(draw))
        for index, source in call.reuse.items():
            if isinstance(source, Result):
                inputs[index] = returned[source.call][source.position]
        for index, source in call.reuse.items():
            if isinstance(source, int):
                inputs[index] = inputs[source]
        if [x.shape for x in inputs] != [x.shape for x in self.inputs(draw)]:
            raise ValueError(f"{self.case.id}: call {draw} reuses an array of another size")
        return inputs, Oracle(self.case.graph, inputs, call.sizes)
