"""What a backward graph knows of the forward one."""

from collections.abc import Sequence

import numpy as np

from ...graph.dtypes import Array
from ...graph.node import Node, tensor
from ...numerics.expected import Expected
from ..nodes import op
from ..record import Context
from .slopes import relative_error


class Tape:
    """The expectation of each forward node that a derivative has asked for."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.values: dict[Node, Expected] = {}

    def run(self, nodes: Sequence[Node]) -> None:
        new = [node for node in nodes if node not in self.values]
        self.values.update(zip(new, self.context.expect(new, self.values), strict=True))

    def hold(self, value: Expected, dtype: str) -> Node:
        """A node with this value, through which no gradient flows."""
        # A negative index cannot clash with the graph's own inputs.
        node = tensor(-1 - len(self.values), value.value.shape, dtype)
        self.values[node] = value
        return node

    def detached(self, node: Node) -> Node:
        self.run([node])
        return self.hold(self.values[node], node.dtype)

    def with_derivative_error(self, node: Node) -> Node:
        error = relative_error(self.context.model(node.dtype))
        nearly_one = Expected(np.ones(()), np.asarray(1 - error), np.asarray(1 + error))
        return op("multiply", node, self.hold(nearly_one, node.dtype))


def shares_of_tie(contenders: Array, counts: Array) -> Expected:
    """The part of a cotangent that each gets: all if it wins alone, and any part in a tie."""
    low, high = (contenders & (counts == 1)).astype(float), contenders.astype(float)
    return Expected(high / np.maximum(counts, 1), low, high, signed_zero=False)
