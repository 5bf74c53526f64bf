"""A case: a graph, and the inputs to try it on."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:  # the command line reads LEVELS, and its help should wait for no NumPy
    from .dtypes import Array
    from .graph import Graph
    from .random import Random

Level = Literal["smoke", "quick", "standard", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)  # each includes those before it
FAMILIES = (
    *("unary", "binary", "reduce", "matmul", "softmax", "cast", "layout", "fused"),
    *("conv", "attention", "index", "quantized", "gradient", "model"),
    *("state", "replay", "dynamic", "devices", "schedule"),
)

_ID = re.compile(r"[\w.+-]+(/[\w.+-]+){3}", re.ASCII)


class Result(NamedTuple):
    """What an earlier call of the case returned: its place in `Case.calls` and `Graph.results`."""

    call: int
    position: int = 0


@dataclass(frozen=True)
class Call:
    """One call of a kernel. Its inputs are new data, but for those in `reuse`.

    `reuse` maps an input's number to an earlier `Result`, or to the number of another input, so
    that one buffer is given twice. A size that is left out takes its greatest value.
    """

    sizes: Mapping[str, int] = field(default_factory=dict, hash=False)
    reuse: Mapping[int, Result | int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Case:
    """One thing to check. Cases that share a graph share its compiled kernel."""

    id: str  # family/op/dtype/variant
    graph: Graph
    inputs: Callable[[Random], Sequence[Array]]  # one array for each of the graph's inputs
    level: Level = "standard"
    calls: Sequence[Call] = field(default=(), hash=False)  # in order, on one kernel; default: one

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError(f"the case id {self.id!r} is not family/op/dtype/variant")
        if self.level not in LEVELS:
            raise ValueError(f"{self.id}: the level {self.level!r} is not one of {LEVELS}")
        for number, call in enumerate(self.calls):
            if problem := self._problem_with(number, call):
                raise ValueError(f"{self.id}: call {number} {problem}")

    def _problem_with(self, number: int, call: Call) -> str | None:
        inputs, results = dict(enumerate(self.graph.inputs)), dict(enumerate(self.graph.results))
        ranges = {size.name: range(size.least, size.greatest + 1) for size in self.graph.sizes}
        for name, value in call.sizes.items():
            if value not in ranges.get(name, ()):
                return f"gives {name} = {value}, which is not among the graph's sizes"
        for index, source in call.reuse.items():
            if isinstance(source, Result):
                node = results.get(source.position) if 0 <= source.call < number else None
            else:
                node = None if isinstance(call.reuse.get(source), int) else inputs.get(source)
            if node is None or index not in inputs:
                return f"reuses {source} for input {index}, but one of them does not exist"
            if (node.shape, node.dtype) != (inputs[index].shape, inputs[index].dtype):
                return f"reuses {node!r} for {inputs[index]!r}"
        return None

    def arrays(self, draw: int = 0) -> list[Array]:
        """The inputs at their greatest sizes, seeded by the id.

        Another `draw` gives other data of the same class. Call number n gets draw n.
        """
        import numpy as np

        from .dtypes import dtype_of
        from .random import Random

        random = Random(f"{self.id}#{draw}" if draw else self.id)
        arrays = [np.asarray(array, order="C") for array in self.inputs(random)]
        made = [(dtype_of(array), array.shape) for array in arrays]
        wanted = [(node.dtype, node.shape) for node in self.graph.inputs]
        if made != wanted:
            raise ValueError(f"{self.id}: the inputs are {made}, but the graph takes {wanted}")
        return arrays
