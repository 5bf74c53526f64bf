"""Rewrites a graph in the few primitives that shaders are made of.

Each module here has a table with a rule for each op of one family. A rule takes the op's lowered
arguments and its attributes. It may leave its result in a wider dtype, and in any shape that has
the same elements in the same order.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from conformance import Graph, Node, Unsupported, Update
from conformance.ops import positions

from .. import primitives as p
from ..elementwise import EXPRESSIONS
from ..lengths import Argument, Axis, Shape, all_nodes, with_varying
from . import attention, indexing, layout, matmul, quantized, reductions, windows

_RULES: dict[str, Callable[..., Node]] = {
    name: rule
    for family in (layout, reductions, matmul, windows, attention, indexing, quantized)
    for name, rule in family.RULES.items()
}
_ELEMENTWISE = {"where", *(name for name, _ in EXPRESSIONS)}

OPS = frozenset(_RULES.keys() | _ELEMENTWISE | {"scalar_argument"})


class Lowered(NamedTuple):
    """No node in it reads one that is known to be empty."""

    inputs: list[Node]
    outputs: list[Node]
    writes: list[Node]  # one for each update, in order


def lower(graph: Graph) -> Lowered:
    if missing := graph.ops - OPS:
        raise Unsupported(f"no {', '.join(sorted(missing))}")
    shapes = _shapes(graph)
    inputs = [
        p.primitive("input", [], shapes[x], x.dtype, index=x.attrs["index"]) for x in graph.inputs
    ]
    lowered: dict[Node, Node] = {}

    def lower_op(node: Node, args: list[Node]) -> Node:
        dtype = node.dtype
        if math.prod(shapes[node]) == 0:
            return p.full(shapes[node], 0, dtype)
        if node.is_leaf:
            return inputs[node.attrs["index"]] if node.op == "input" else node
        if node.op == "scalar_argument":
            return p.uniform(Argument(node.args[0].attrs["index"]), dtype)
        if node.op in _ELEMENTWISE:
            return p.reshape(p.apply(node.op, *args), shapes[node])
        attrs = {name: with_varying(value) for name, value in node.attrs.items()}
        return p.reshape(p.cast(_RULES[node.op](*args, **attrs), dtype), shapes[node])

    def write(update: Update) -> Node:
        value, index = lowered[update.value], update.input.attrs["index"]
        places = lowered[positions(update)]
        return p.primitive("write", [places, value], value.shape, value.dtype, index=index)

    for node in shapes:
        lowered[node] = lower_op(node, [lowered[arg] for arg in node.args])
    return Lowered(inputs, [lowered[x] for x in graph.outputs], list(map(write, graph.updates)))


def _shapes(graph: Graph) -> dict[Node, Shape]:
    """Every axis of a node that depends on a Size is taken to vary."""
    shapes: dict[Node, Shape] = {}
    varying: set[Node] = set()
    for position, node in enumerate(all_nodes(graph)):
        shapes[node] = node.shape
        if node.sizes or not varying.isdisjoint(node.args):
            varying.add(node)
            shapes[node] = tuple(Axis(position, axis) for axis in range(len(node.shape)))
    return shapes
