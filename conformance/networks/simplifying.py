"""Changes to the graph of a span or a whole model, without which it could not be judged in time.

Single nodes and windows keep their graphs as they are, and a runtime still gets the file's nodes.
"""

from ..graph.graph import Graph
from ..graph.node import Node, constant, evaluate, walk
from ..ops import OPS, Composite, Movement, op, tensor_constant
from ..ops.nodes import with_operands
from ..oracle import Oracle


def with_squares(graph: Graph) -> Graph:
    """With `square` for each power of 2, as runtimes compute it.

    The relaxed profile leaves a power of a negative number undefined, and in a whole model one
    undefined value soon spreads to all.
    """

    def step(node: Node, args: list[Node]) -> Node:
        if node.op == "power" and args[1] == constant(2, node.dtype):
            return op("square", args[0])
        return with_operands(node, args)

    return Graph(evaluate(graph.outputs, step))


def with_weights_computed(graph: Graph, computed: dict[Node, Node]) -> Graph:
    """With a constant for each product's operand that follows from weights alone.

    Otherwise the oracle would dequantize every weight again in each of its trials. The one rounding
    that this fixes is far inside the product's bound. `computed` keeps the constants for next time.
    """

    def unfold(node: Node, args: list[Node]) -> Node:
        record = OPS.get(node.op)
        if node.op == "quantized_matmul" and isinstance(record, Composite):
            return record.forms(args, node.attrs)[0]
        return with_operands(node, args)

    def as_constant(operand: Node) -> Node:
        alone = [node for node in walk([operand]) if node.op != "constant"]
        if any(node.op == "input" for node in alone):
            return operand
        if all(isinstance(OPS[node.op], Movement) for node in alone):
            return operand
        if operand not in computed:
            computed[operand] = tensor_constant(*Oracle(Graph(operand), []).answers())
        return computed[operand]

    def fold(node: Node, args: list[Node]) -> Node:
        if node.op in ("matmul", "conv", "conv_transpose"):
            args = [args[0], as_constant(args[1]), *args[2:]]
        return with_operands(node, args)

    return Graph(evaluate(evaluate(graph.outputs, unfold), fold))
