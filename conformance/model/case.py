"""A case: a graph, and the inputs to try it on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # the command line reads LEVELS, and its help should wait for no NumPy
    from .dtypes import Array
    from .graph import Graph
    from .random import Random

Level = Literal["smoke", "standard", "full"]
LEVELS: tuple[Level, ...] = ("smoke", "standard", "full")  # each includes those before it
FAMILIES = ("unary", "binary", "reduce", "matmul", "softmax", "cast", "layout", "fused")

_ID = re.compile(r"[\w.+-]+(/[\w.+-]+){3}", re.ASCII)


@dataclass(frozen=True)
class Case:
    """One thing to check. Cases that share a graph share its compiled kernel."""

    id: str  # family/op/dtype/variant
    graph: Graph
    inputs: Callable[[Random], Sequence[Array]]  # one array for each of the graph's inputs
    level: Level = "standard"

    def __post_init__(self) -> None:
        if not _ID.fullmatch(self.id):
            raise ValueError(f"the case id {self.id!r} is not family/op/dtype/variant")
        if self.level not in LEVELS:
            raise ValueError(f"{self.id}: the level {self.level!r} is not one of {LEVELS}")

    def arrays(self, draw: int = 0) -> list[Array]:
        """The inputs, seeded by the id. Another `draw` gives other data of the same class."""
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
