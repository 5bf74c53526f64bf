"""A graph that grows one op at a time, with its values known at every step.

The oracle sees each new node on the graph's own data. So an op is never given an operand for which
it is undefined, and a step whose result could no longer be checked is taken back.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..graph.dtypes import FORMATS, INTEGERS, Array, Shape
from ..graph.node import Node, constant, tensor
from ..graph.profile import STRICT, Profile
from ..graph.random import Random
from ..numerics.expected import Expected
from ..ops import OPS, Elementwise, Movement, Op, Operand, op
from ..oracle.propagate import Propagation
from . import values
from .vocabulary import Vocabulary

MOST_OPS = 30
_MOST_ELEMENTS = 20_000
_MOST_COST = 200_000
_MOST_PRECISE_ELEMENTS = 200  # the references of float64 come from mpmath
_NO_OVERFLOW = Profile("exact", integer_overflow="optional")


class Growth:
    """`nodes` are those that an op may be applied to, the newest last."""

    def __init__(self, vocabulary: Vocabulary, data: values.Data, random: Random) -> None:
        self.nodes: list[Node] = []
        self.operands: list[Operand] = []  # what each input may hold, by its number
        self.arrays: list[Array] = []
        self.constant_odds = 2  # in 6, that an elementwise op's other operand is a constant
        self.data, self._vocabulary, self._random = data, vocabulary, random
        self._oracle = _stepwise_oracle(self.arrays, data)
        self._expected: dict[Node, Expected] = {}
        self._ops_under: dict[Node, frozenset[Node]] = {}
        self._constants: list[float] = []

    def start(self, shape: Shape, dtype: str) -> None:
        self.nodes.append(self._input(Operand(shape, dtype)))

    def apply(self, record: Op, x: Node) -> bool:
        """Add the op to the graph, if the way that is drawn suits `x` and its values."""
        try:
            sample = record.sample(x, self._random)
            args = [
                each if isinstance(each, Node) else self._operand(each, x, record)
                for each in sample.operands
            ]
            if isinstance(record, Elementwise) and len(args) == 2 and self._one_in(10):
                args.reverse()
            node = self._checked(op(record.name, *args, **sample.attrs))
        except ValueError:
            return False
        value = self._expected[node].value
        says_nothing = value.size > 3 and bool((value == value.flat[0]).all())
        if node in self.nodes or (says_nothing and not self._one_in(5)):
            return False
        self.nodes.append(node)
        return True

    def count(self, *roots: Node) -> int:
        """How many ops a graph with these roots has."""
        return len(frozenset().union(*(self._ops_under[root] for root in roots)))

    def ends(self) -> list[Node]:
        """The nodes that no other reads, the one with the most ops first."""
        read = {node for each in self.nodes for node in self._ops_under[each] if node != each}
        ends = [node for node in self.nodes if node.args and node not in read]
        return sorted(ends, key=self.count, reverse=True)

    def stack_ends(self) -> None:
        """Join the branches that have one shape, so that one output shows them all."""
        groups: dict[Shape, list[Node]] = {}
        for node in self.ends():
            groups.setdefault(node.shape, []).append(node)
        for group in groups.values():
            dtype = next((node.dtype for node in group if node.dtype != "bool"), "bool")
            parts = []
            for node in group:
                with suppress(ValueError):
                    is_cast = node.dtype == "bool" and dtype != "bool"
                    parts.append(self._checked(op("cast", node, dtype=dtype)) if is_cast else node)
            parts = [part for part in parts if part.dtype == dtype]
            while len(parts) > 1 and self.count(*parts) >= MOST_OPS:
                parts.pop()
            with suppress(ValueError):
                self.nodes += [self._checked(op("stack", *parts))] if len(parts) > 1 else []

    def other_arrays(self, nodes: list[Node]) -> list[Array] | None:
        """New data for the inputs, unless one of these nodes, given in order, cannot take it."""
        arrays = [values.draw(operand, self.data, self._random) for operand in self.operands]
        return arrays if can_be_checked(nodes, arrays, self.data) else None

    def _one_in(self, count: int) -> bool:
        return not self._random.pick(range(count))

    def _checked(self, node: Node) -> Node:
        """The node, with its values worked out. Raises ValueError if it is of no use."""
        if node in self._expected:
            return node
        below = frozenset().union(*(self._ops_under[self._checked(arg)] for arg in node.args))
        if not self._vocabulary.has(node) or len(below) >= MOST_OPS or _is_too_large(node):
            raise ValueError("it is not claimed, or too large")
        expected = self._oracle.step(node, [self._expected[arg] for arg in node.args])
        if not _is_narrow(node, expected, self.data):
            raise ValueError("its values are open")
        self._expected[node] = expected
        self._ops_under[node] = below if node.is_leaf else below | {node}
        return node

    def _operand(self, wanted: Operand, x: Node, record: Op) -> Node:
        """A constant, a node that the graph has already, or a new input."""
        if wanted.limits:
            return self._within_limits(wanted)
        broadcasts = isinstance(record, Elementwise)
        if wanted.dtype == "bool" and x.dtype != "bool" and wanted.shape == x.shape:
            with suppress(ValueError):
                return self._condition(x)
        elif broadcasts and self._random.pick(range(6)) < self.constant_odds:
            return self._constant(x, wanted.dtype)
        fitting = [
            node
            for node in self.nodes
            if node.dtype == wanted.dtype
            and (node.shape == wanted.shape or (broadcasts and _broadcast(node.shape, x.shape)))
            and (node != x or self._one_in(4))
        ]
        if fitting and not self._one_in(4):
            # A branch that nothing reads yet would be lost.
            loose = [node for node in fitting if node.args and node not in self._ops_under[x]]
            return self._random.pick(loose or fitting)
        return self._input(wanted)

    def _constant(self, beside: Node, dtype: str) -> Node:
        array = self._expected[beside].value
        self._constants.append(
            values.scalar(array, dtype, self._constants, self.data, self._random)
        )
        return constant(self._constants[-1], dtype)

    def _condition(self, x: Node) -> Node:
        """A test of `x` itself, so that a selection may amount to a maximum or a clip."""
        if not self._vocabulary.comparisons:
            raise ValueError("no comparison is claimed")
        record = self._random.pick(self._vocabulary.comparisons)
        return self._checked(
            op(record.name, x, self._operand(Operand(x.shape, x.dtype), x, record))
        )

    def _within_limits(self, wanted: Operand) -> Node:
        """Now and then an index is computed, and the backend may reason about its range."""
        assert wanted.limits
        low, high = wanted.limits
        if wanted.dtype in INTEGERS and low == 0 and high < 100 and self._one_in(3):
            with suppress(ValueError):
                index = self._input(Operand(wanted.shape, wanted.dtype))
                return self._checked(op("remainder", index, constant(high + 1, wanted.dtype)))
        return self._stored(wanted)

    def _input(self, wanted: Operand) -> Node:
        """Sometimes behind a view: one that has gaps, is transposed, or repeats."""
        shape, way = wanted.shape, self._random.pick(range(10))
        with suppress(ValueError):
            if shape and way == 0:
                stop = [n + 2 for n in shape]
                stored = self._stored(wanted._replace(shape=tuple(stop)))
                return self._checked(op("slice", stored, start=[2] * len(shape), stop=stop))
            if len(shape) > 1 and way == 1:
                stored = self._stored(wanted._replace(shape=shape[::-1]))
                return self._checked(op("transpose", stored))
            if len(shape) > 1 and way == 2:
                stored = self._stored(wanted._replace(shape=(1, *shape[1:])))
                return self._checked(op("broadcast_to", stored, shape=shape))
        return self._stored(wanted)

    def _stored(self, wanted: Operand) -> Node:
        if math.prod(wanted.shape) > _MOST_ELEMENTS:
            raise ValueError("it is too large")
        self.operands.append(wanted)
        self.arrays.append(values.draw(wanted, self.data, self._random))
        return self._checked(tensor(len(self.arrays) - 1, wanted.shape, wanted.dtype))


def can_be_checked(nodes: Sequence[Node], arrays: list[Array], data: values.Data) -> bool:
    """Whether each of these nodes, given in order, has a narrow enough answer on these inputs."""
    oracle, expected = _stepwise_oracle(arrays, data), dict[Node, Expected]()
    for node in nodes:
        expected[node] = oracle.step(node, [expected[arg] for arg in node.args])
        if not _is_narrow(node, expected[node], data):
            return False
    return True


def _stepwise_oracle(arrays: list[Array], data: values.Data) -> Propagation:
    return Propagation([], arrays, _NO_OVERFLOW if data == "exact" else STRICT)


def _broadcast(one: Shape, other: Shape) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(one[::-1], other[::-1], strict=False))


def _is_too_large(node: Node) -> bool:
    if not 0 < node.size <= _MOST_ELEMENTS or len(node.shape) > 5:
        return True
    if node.is_leaf or isinstance(OPS[node.op], Movement):
        return False
    precise = any(arg.dtype == "float64" for arg in node.args)
    return OPS[node.op].cost(node) > (_MOST_PRECISE_ELEMENTS if precise else _MOST_COST)


def _is_narrow(node: Node, expected: Expected, data: values.Data) -> bool:
    if expected.unchecked is not None and expected.unchecked.any():
        return False
    if node.dtype not in FORMATS:
        return bool((expected.low == expected.high).all())
    if data == "edges":
        return True
    format, size = FORMATS[node.dtype], np.abs(expected.value)
    in_range = size <= (2.0**format.precision if data == "exact" else format.largest / 2)
    is_normal = (size == 0) | (size >= format.smallest_normal)
    is_narrow = expected.high - expected.low <= (size + size.mean()) / 16
    return bool((in_range & is_normal & is_narrow).all())
