"""Nodes that hold graphs, as If and Loop do."""

import copy
from collections.abc import Iterable, Iterator, Mapping

import onnx
from onnx import helper

from ...support.text import one_line


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """These nodes, and those inside them at any depth."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from all_nodes(graph.node)


def reads_of(node: onnx.NodeProto) -> list[str]:
    """The node's inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = {value.name for value in [*graph.input, *graph.initializer]}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads_of(inner)]
        names += [name for name in [*used, *(y.name for y in graph.output)] if name not in own]
    return names


def name_of(node: onnx.NodeProto) -> str:
    """Safe to print."""
    return one_line(str(node.name or next(filter(None, node.output), node.op_type)))


def inlined(node: onnx.NodeProto, branch: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Nodes that compute an If's outputs as this branch of it does."""
    nodes = [helper.make_node("Constant", [], [x.name], value=x) for x in branch.initializer]
    nodes += copy.deepcopy(list(branch.node))
    # The branches of different nodes may use the same names.
    made = [name for inner in nodes for name in inner.output if name]
    names = {name: f"{node.output[0]} in {name}" for name in made}
    copies = []
    for inner, outer in zip(branch.output, node.output, strict=True):
        if inner.name in names and names[inner.name] not in node.output:
            names[inner.name] = outer
        else:
            copies.append(helper.make_node("Identity", [inner.name], [outer], outer))
    for inner in nodes:
        inner.name = f"{name_of(node)}/{name_of(inner)}"
    _rename([*nodes, *copies], names)
    return [*nodes, *copies]


def _rename(nodes: Iterable[onnx.NodeProto], names: Mapping[str, str]) -> None:
    for node in all_nodes(nodes):
        for listed in (node.input, node.output):
            listed[:] = [names.get(name, name) for name in listed]
        for value in (value for graph in subgraphs(node) for value in graph.output):
            value.name = names.get(value.name, value.name)
