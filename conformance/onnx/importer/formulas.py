"""Graphs whose inputs are a model's named values, and how to join them into larger ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...graph.graph import Graph
from ...graph.node import Node, evaluate, tensor
from ...ops import op
from ...ops.nodes import with_operands


@dataclass(frozen=True)
class Formula:
    graph: Graph
    reads: tuple[str, ...]  # the name of the value for each of the graph's inputs


class _Builder:
    """Numbers inputs as they are first read, so that graphs of one structure come out equal."""

    def __init__(self) -> None:
        self.values: dict[str, Node] = {}
        self.reads: list[str] = []

    def copy(self, outputs: Sequence[Node], reads: Sequence[str]) -> list[Node]:
        def step(node: Node, args: list[Node]) -> Node:
            if node.op != "input":
                return with_operands(node, args)
            name = reads[node.attrs["index"]]
            if name not in self.values:
                self.values[name] = tensor(len(self.reads), node.shape, node.dtype)
                self.reads.append(name)
            return self.values[name]

        return evaluate(outputs, step)


def formula(output: Node, reads: Sequence[str]) -> Formula:
    """From a node whose input number i is the value `reads[i]`. Some may go unused."""
    builder = _Builder()
    copied = builder.copy([op("contiguous", output) if output.is_leaf else output], reads)
    return Formula(Graph(copied), tuple(builder.reads))


def with_constants(part: Formula, constants: Mapping[str, Node]) -> Formula:
    """With these nodes in the place of the values of their names."""
    builder = _Builder()
    builder.values.update(constants)
    return Formula(Graph(builder.copy(part.graph.outputs, part.reads)), tuple(builder.reads))


def join(formulas: Mapping[str, Formula], outputs: Sequence[str]) -> Formula:
    """One graph for the outputs. `formulas` computes values by name, each after those it reads."""
    needed = set(outputs)
    for name in reversed(list(formulas)):
        if name in needed:
            needed.update(formulas[name].reads)
    builder = _Builder()
    for name, part in formulas.items():
        if name in needed:
            (builder.values[name],) = builder.copy(part.graph.outputs, part.reads)
    return Formula(Graph([builder.values[name] for name in outputs]), tuple(builder.reads))
