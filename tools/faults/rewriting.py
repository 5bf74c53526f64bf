"""The means of planting a wrong rewrite: NumPy behind a compiler that has one rule."""

import numpy as np
from planting import Planted

from conformance import Graph, constant, op
from conformance.ops import evaluate


class _Rewriting(Planted):
    def compile(self, graph):
        if graph.updates or graph.sizes:
            return super().compile(graph)
        # The inputs are outputs too, so that a rule that drops one leaves a valid graph.
        rewritten = Graph([*evaluate(graph.outputs, self._step), *graph.inputs])
        kernel = super().compile(rewritten)
        if not graph.inputs:
            return kernel
        kept = slice(len(graph.outputs)) if graph.returns_tuple else 0
        return lambda *inputs: kernel(*inputs)[kept]

    def _step(self, node, args):
        if node.is_leaf:
            return node
        node = op(node.op, *args, **node.attrs)
        return self.rule(node) or node


def rewrites(rule):
    """Make a backend that puts `rule(node)` in each node's place, unless that is None."""
    return type(rule.__name__, (_Rewriting,), {"rule": staticmethod(rule)})


def with_constant(node, name):
    """The operand and the constant, if the node is `name(x, constant)`. Otherwise two Nones."""
    if node and node.op == name and node.args[1].op == "constant":
        return node.args[0], node.args[1].attrs["value"]
    return None, None


def scalar(value, like):
    """A constant of the node's dtype. An integer wraps."""
    if isinstance(value, int):
        value = np.array(value % 2**64, "uint64").astype("int64").astype(like.dtype)
    return constant(value, like.dtype)
