"""A graph that grows one op at a time, with its values known at every step.

The oracle sees each new node on the graph's own data. So an op is never given an operand for which
it is undefined, and a step whose result could not be checked is refused.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..graph.case import Call, Case, Level
from ..graph.dtypes import FORMATS, Array, Shape
from ..graph.graph import Graph, Update
from ..graph.node import Node, evaluate, tensor, walk
from ..graph.profile import STRICT, Profile
from ..graph.random import Random
from ..numerics.expected import Expected
from ..ops import bind
from ..ops.nodes import with_operands
from ..oracle.propagate import Propagation
from .builder import Builder, drawn
from .values import Values

_MOST_ELEMENTS = 20_000
_DRAWS = 12  # of new data, before a program falls back on the data that it was grown on
_NO_OVERFLOW = Profile("no overflow", integer_overflow="optional")


class Data(NamedTuple):
    """What a graph's inputs hold. Unless it is `wild`, no step may overflow or give NaN."""

    values: Values
    wild: bool = False

    def oracle(self, arrays: Sequence[Array]) -> Propagation:
        return Propagation([], arrays, STRICT if self.wild else _NO_OVERFLOW)

    def expect(self, oracle: Propagation, node: Node, args: Sequence[Expected]) -> Expected:
        """Raises ValueError if the node's values are too loosely known to check."""
        with np.errstate(all="ignore"):
            expected = oracle.step(node, args)
            if not self._is_narrow(node.dtype, expected):
                raise ValueError(f"the values of {node!r} cannot be checked")
        return expected

    def _is_narrow(self, dtype: str, expected: Expected) -> bool:
        if expected.unchecked is not None and expected.unchecked.any():
            return False
        if dtype not in FORMATS:
            return bool((expected.low == expected.high).all())
        if self.wild or not expected.value.size:
            return True
        format, size = FORMATS[dtype], np.abs(expected.value)
        in_range = (size == 0) | (size >= format.smallest_normal) & (size <= 2.0**format.precision)
        share = max(2.0**-8, 8 * format.epsilon)
        return bool(
            (in_range & (expected.high - expected.low <= share * (size + size.mean()))).all()
        )


def _varies(values: Array) -> bool:
    """Whether a wrong step is likely to show in them."""
    if values.size <= 3 and values.dtype != bool:
        return bool(values.any())
    _, counts = np.unique(values, return_counts=True)
    return bool(counts.max(initial=1) <= 0.85 * values.size)


class Growth(Builder):
    """A builder whose nodes are judged as they are made. `allows` can refuse any of them."""

    def __init__(
        self, data: Data, random: Random, allows: Callable[[Node], bool] = lambda node: True
    ) -> None:
        super().__init__(values=data.values)
        self.data, self._random, self._allows = data, random, allows
        self._arrays: list[Array] = []
        self._oracle = data.oracle(self._arrays)
        self._expected: dict[Node, Expected] = {}

    def new(self, shape: Shape, values: Values | None = None, dtype: str = "") -> Node:
        if np.prod(shape) > _MOST_ELEMENTS:
            raise ValueError(f"{shape} is too large")
        node = super().new(shape, values or self.data.values, dtype)
        self._arrays.append(drawn(values or self.data.values, node, self._random))
        return node

    def checked(self, root: Node) -> Node:
        """The node, with its values worked out. Raises ValueError if they cannot be checked."""
        nodes = [node for node in walk([root], self._expected) if node not in self._expected]
        if not all(self._allows(node) and node.size <= _MOST_ELEMENTS for node in nodes):
            raise ValueError("a node is not allowed, or too large")
        for node in nodes:
            args = [self._expected[arg] for arg in node.args]
            self._expected[node] = self.data.expect(self._oracle, node, args)
        return root

    def value(self, node: Node) -> Array:
        return self._expected[self.checked(node)].value

    def telling(self, node: Node) -> Node:
        """As `checked`, but it also refuses a node whose values are nearly all the same."""
        if not _varies(self.value(node)):
            raise ValueError(f"the values of {node!r} tell little")
        return node

    def program(self, outputs: Sequence[Node], updates: Sequence[Update] = ()) -> "Program":
        """The graph of these nodes. Inputs that they do not read are left out."""
        roots = [*outputs, *(node for each in updates for node in (each.target, each.value))]
        used = [node for node in walk(map(self.checked, roots)) if node.op == "input"]
        used.sort(key=lambda node: node.attrs["index"])
        roots = with_inputs(roots, lambda x: tensor(used.index(x), x.shape, x.dtype))
        rest = roots[len(outputs) :]
        graph = Graph(roots[: len(outputs)], list(map(Update, rest[::2], rest[1::2])))
        values = [self._own[node] or self.data.values for node in used]
        return Program(graph, values, [self._arrays[x.attrs["index"]] for x in used], self.data)


@dataclass(frozen=True)
class Program:
    """A graph that was grown, with the means to give it more data that can be checked."""

    graph: Graph
    values: Sequence[Values]  # of each input
    arrays: Sequence[Array]  # that it was grown on
    data: Data
    calls: Sequence[Call] = ()

    def case(self, case_id: str, level: Level = "standard") -> Case:
        return Case(case_id, self.graph, self.inputs, level, self.calls)

    def inputs(self, random: Random) -> Sequence[Array]:
        for _ in range(_DRAWS):
            pairs = zip(self.values, self.graph.inputs, strict=True)
            if self.can_take(arrays := [drawn(values, node, random) for values, node in pairs]):
                return arrays
        return self.arrays

    def can_take(self, arrays: Sequence[Array]) -> bool:
        """Whether every step can be checked on these inputs, at the sizes of each call."""
        for sizes in {tuple(call.sizes.items()) for call in self.calls} or [()]:
            try:
                graph = bind(self.graph, dict(sizes))
                pairs = zip(arrays, graph.inputs, strict=True)
                oracle = self.data.oracle(
                    [np.asarray(x[tuple(map(slice, node.shape))]) for x, node in pairs]
                )
                results = evaluate(graph.roots, partial(self.data.expect, oracle))
            except ValueError:
                return False
            if not sizes and not any(each.value.any() for each in results):
                return False  # an answer of zeros would be right
        return True


def with_inputs(roots: Sequence[Node], replacement: Callable[[Node], Node]) -> list[Node]:
    """The same nodes, with `replacement(input)` in the place of each input."""

    def rebuilt(node: Node, args: list[Node]) -> Node:
        return replacement(node) if node.op == "input" else with_operands(node, args)

    return evaluate(roots, rebuilt)
