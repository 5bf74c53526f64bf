"""Carry expectations through a graph, from its inputs to its results."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

import numpy as np

from ..graph.dtypes import FORMATS, Array, bits
from ..graph.node import Attributes, Node, evaluate, walk
from ..graph.profile import Profile
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from ..numerics.trials import Trial
from ..ops import ELEMENTWISE, OPS, Elementwise, Movement, Op
from ..ops.queries import widens


class Usual(Protocol):
    def __call__(self, args: Sequence[Expected], other: Node | None = None) -> Expected:
        """The node's own expectation on these operands, or that of `other` in its place."""


# Called for each op in place of its own rule, to judge a backend by how it is known to behave.
Adjust = Callable[[Node, Sequence[Expected], Usual], Expected]


class Propagation:
    """One pass over some nodes. It is the `Context` that each op's rule is given.

    With a `trial`, each node's result is one point, with an error of that trial's choosing.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        inputs: Sequence[Array],
        profile: Profile,
        adjust: Adjust | None = None,
        trial: Trial | None = None,
    ) -> None:
        self.profile, self.trial = profile, trial
        self._inputs, self._adjust = inputs, adjust
        self._nodes = set(nodes := walk(roots))
        self._readers: defaultdict[Node, list[Node]] = defaultdict(list)
        self._added: set[Node] = set()
        for node in reversed(nodes):
            for arg in node.args:
                self._readers[arg].append(node)
                record = OPS[node.op]
                if record.adds or (record.keeps_values and node in self._added):
                    self._added.add(arg)

    def run(
        self, nodes: Sequence[Node], given: Mapping[Node, Expected] | None = None
    ) -> list[Expected]:
        """The expectations of any of the nodes that lead to the roots."""
        return evaluate(nodes, self.step, given)

    def step(self, node: Node, args: Sequence[Expected]) -> Expected:
        if node.is_leaf:
            return self._leaf(node)

        def usual(args: Sequence[Expected], other: Node | None = None) -> Expected:
            return OPS[(other or node).op].expect(other or node, args, self)

        result = self._adjust(node, args, usual) if self._adjust else usual(args)
        return _as_point(result, self.trial) if self.trial else result

    def model(self, dtype: str) -> ErrorModel:
        return ErrorModel(self.profile, dtype, ELEMENTWISE, self.trial)

    # A node from outside the graph is a step of something larger, so it may have any reader.
    def is_intermediate(self, node: Node) -> bool:
        return node in self._readers or node not in self._nodes

    def feeds_an_addition(self, node: Node) -> bool:
        return node in self._added or node not in self._nodes

    def adjusted_slope(self, node: Node, args: Sequence[Expected], slope: Expected) -> Expected:
        if not self._adjust:
            return slope
        return self._adjust(derivative_of(node), args, lambda args, other=None: slope)

    def expect(
        self, roots: Sequence[Node], given: Mapping[Node, Expected] | None = None
    ) -> list[Expected]:
        # These are the steps inside one op, which a backend may compute in any greater precision.
        profile = _unrounded(self.profile)
        return Propagation(roots, self._inputs, profile, self._adjust, self.trial).run(roots, given)

    def _leaf(self, node: Node) -> Expected:
        array = leaf_value(node, self._inputs)
        leaf = Expected.exactly(array)
        if node.op == "constant" and leaf.is_float and np.isnan(leaf.value):
            return Expected.point(leaf.value)  # a Python float does not fix a NaN's bits
        if self.profile.signalling_nan == "optional" and node.dtype in FORMATS:
            quiet = bits(array) >> (FORMATS[node.dtype].precision - 2) & 1
            leaf = leaf.with_unchecked(np.isnan(leaf.value) & (quiet == 0))
        return leaf


def derivative_of(node: Node) -> Node:
    """What stands for an op's derivative when `Adjust` is called for that."""
    return replace(node, attrs=Attributes(**node.attrs, derivative=True))


def leaf_value(node: Node, inputs: Sequence[Array]) -> Array:
    if node.op == "input":
        return inputs[int(node.attrs["index"])]
    return np.array(node.attrs["value"], node.dtype)


@cache
def _unrounded(profile: Profile) -> Profile:
    return replace(profile, intermediate_rounding="optional")


def _as_point(x: Expected, trial: Trial) -> Expected:
    """Choose a result for a step whose rule gave an interval even in a trial."""
    if x.is_point:
        return x
    if not x.is_float:
        return Expected.exactly(x.value, x.unchecked)
    reach = np.maximum(np.abs(x.high - x.value), np.abs(x.value - x.low))
    point = np.where(np.isfinite(reach), trial.moved(x.value, reach), np.nan)
    return Expected.point(np.where(x.low == x.high, x.low, point)).with_unchecked(x.unchecked)


def computing_ops(root: Node) -> list[Op]:
    """The op of each node that leads to this one, but for those that only move or widen data."""
    records = [OPS[node.op] for node in walk([root]) if node.args and not widens(node)]
    return [each for each in records if isinstance(each, Elementwise) or not each.keeps_values]


def may_jump(node: Node) -> bool:
    """Whether a tiny change in a float operand can make a large one in the node."""
    if not any(arg.dtype in FORMATS for arg in node.args):
        return False
    return OPS[node.op].jumps or node.dtype not in FORMATS


_MOST_OPERANDS = 16  # a message lists them all


def operands(root: Node, inputs: Sequence[Array]) -> list[Array]:
    """For each element of a node, the input and constant elements that it is computed from.

    The arrays have the node's shape. There are none if an op combines or mixes elements.
    """

    def step(node: Node, args: list[dict[object, Array] | None]) -> dict[object, Array] | None:
        if node.is_leaf:
            return {node: leaf_value(node, inputs)}
        record, found = OPS[node.op], {}
        for arg in args:
            for key, array in (arg or {}).items():
                # A view is another operand than the array that it views, so it needs another key.
                found[hash((node, key)) if isinstance(record, Movement) else key] = array
        aligned = {k: x for k, y in found.items() if (x := record.align(node, y)) is not None}
        return aligned if all(args) and len(aligned) == len(found) <= _MOST_OPERANDS else None

    return list((evaluate([root], step)[0] or {}).values())
