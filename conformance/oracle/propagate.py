"""Carry expectations through a graph, from its inputs to its results."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..graph.dtypes import FORMATS, Array, bits
from ..graph.node import Node, evaluate, walk
from ..graph.profile import Profile
from ..numerics.estimate import ErrorModel, Sums
from ..numerics.expected import Expected
from ..ops import ELEMENTWISE, OPS, Movement, Op


class Usual(Protocol):
    def __call__(self, args: Sequence[Expected], other: Node | None = None) -> Expected:
        """The node's own expectation on these operands, or that of `other` in its place."""


# Called for each op in place of its own rule, to judge a backend by how it is known to behave.
Adjust = Callable[[Node, Sequence[Expected], Usual], Expected]


class Propagation:
    """One pass over some nodes. It is the `Context` that each op's rule is given."""

    def __init__(
        self,
        roots: Sequence[Node],
        inputs: Sequence[Array],
        profile: Profile,
        adjust: Adjust | None = None,
        sums: Sums = "worst",
    ) -> None:
        self.profile, self._sums = profile, sums
        self._roots, self._inputs, self._adjust = roots, inputs, adjust
        self._nodes = set(nodes := walk(roots))
        self._readers: defaultdict[Node, list[Node]] = defaultdict(list)
        self._added: set[Node] = set()
        for node in reversed(nodes):
            for arg in node.args:
                self._readers[arg].append(node)
                record = OPS[node.op]
                if record.adds or (record.keeps_values and node in self._added):
                    self._added.add(arg)

    def run(self, given: Mapping[Node, Expected] | None = None) -> list[Expected]:
        return evaluate(self._roots, self.step, given)

    def step(self, node: Node, args: Sequence[Expected]) -> Expected:
        if node.is_leaf:
            return self._leaf(node)

        def usual(args: Sequence[Expected], other: Node | None = None) -> Expected:
            return OPS[(other or node).op].expect(other or node, args, self)

        return self._adjust(node, args, usual) if self._adjust else usual(args)

    def model(self, dtype: str) -> ErrorModel:
        return ErrorModel(self.profile, dtype, ELEMENTWISE, self._sums)

    # A node from outside the graph is a step of something larger, so it may have any reader.
    def is_intermediate(self, node: Node) -> bool:
        return node in self._readers or node not in self._nodes

    def feeds_an_addition(self, node: Node) -> bool:
        return node in self._added or node not in self._nodes

    def expect(
        self, roots: Sequence[Node], given: Mapping[Node, Expected] | None = None
    ) -> list[Expected]:
        return Propagation(roots, self._inputs, self.profile, self._adjust, self._sums).run(given)

    def _leaf(self, node: Node) -> Expected:
        array = leaf_value(node, self._inputs)
        leaf = Expected.exactly(array)
        if self.profile.signalling_nan == "optional" and node.dtype in FORMATS:
            quiet = bits(array) >> (FORMATS[node.dtype].precision - 2) & 1
            leaf = leaf.with_unchecked(np.isnan(leaf.value) & (quiet == 0))
        return leaf


def leaf_value(node: Node, inputs: Sequence[Array]) -> Array:
    if node.op == "input":
        return inputs[int(node.attrs["index"])]
    return np.array(node.attrs["value"], node.dtype)


def expect(
    roots: Sequence[Node], inputs: Sequence[Array], profile: Profile, adjust: Adjust | None = None
) -> list[Expected]:
    results = Propagation(roots, inputs, profile, adjust).run()
    return [
        replace(result, rule="each op's bound, carried through the chain")
        if len(computing_ops(root)) > 1
        else result
        for root, result in zip(roots, results, strict=True)
    ]


def computing_ops(root: Node) -> list[Op]:
    """The op of each node that leads to this one, leaving out those that only move data."""
    records = [OPS[node.op] for node in walk([root]) if not node.is_leaf]
    return [record for record in records if not isinstance(record, Movement)]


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
