"""Carry expectations through a graph, from its inputs to its output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Graph, Node
from ...model.protocol import Profile
from ...numerics.expected import Expected
from ...ops import ELEMENTWISE, OPS
from . import casts, elementwise, layout, reductions


def _leaf(node: Node, inputs: Sequence[Array]) -> Array:
    if node.op == "input":
        return inputs[int(node.attrs["index"])]
    return np.array(node.attrs["value"], node.dtype)


def expect(graph: Graph, inputs: Sequence[Array], profile: Profile) -> Expected:
    known: dict[Node, Expected] = {}
    for node in graph.nodes:
        args = [known[arg] for arg in node.args]
        if not args:
            result = Expected.exactly(_leaf(node, inputs))
        elif node.op in ELEMENTWISE:
            result = elementwise.expect(node, args, profile, node == graph.output)
        elif node.op == "cast":
            result = casts.expect_cast(node, args[0], profile)
        elif node.op == "bitcast":
            result = casts.expect_bitcast(node, args[0])
        elif OPS[node.op].family == "layout":
            result = layout.expect(node, args)
        elif OPS[node.op].family == "matmul":
            result = reductions.expect_matmul(node, args[0], args[1], profile)
        else:
            result = reductions.expect(node, args[0], profile)
        known[node] = result
    result = known[graph.output]
    if sum(bool(node.args) and OPS[node.op].family != "layout" for node in graph.nodes) > 1:
        result = replace(result, rule="each op's bound, carried through the chain")
    return result


def operands(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """For each output element, the input and constant elements that it is computed from.

    The arrays have the output's shape. There are none if an op combines or mixes elements.
    """
    known: dict[Node, dict[Node, Array]] = {}
    for node in graph.nodes:
        if not node.args:
            known[node] = {node: _leaf(node, inputs)}
        elif node.op in layout.VIEWS:
            view = layout.VIEWS[node.op]
            moved = [np.asarray(view(x, **node.attrs)) for x in known[node.args[0]].values()]
            # A view is another operand than the array that it views, so it needs another key.
            known[node] = {replace(node, op=f"{node.op}{i}"): x for i, x in enumerate(moved)}
        elif node.op in ELEMENTWISE or OPS[node.op].family == "cast":
            known[node] = {
                key: np.broadcast_to(x, node.shape)
                for arg in node.args
                for key, x in known[arg].items()
            }
        else:
            return []
    return list(known[graph.output].values())
