"""Works out from a graph alone how its tensors are split across devices."""

import numpy as np

from conformance import Graph, Node
from conformance.ops import walk

PLACEMENT_OPS = ("shard", "transfer")
_BUILT_ON_REDUCTIONS = (
    *("matmul", "matmul_wide", "quantized_matmul", "einsum", "conv", "conv_transpose", "attention"),
    *("softmax", "log_softmax", "layernorm", "rms_norm", "group_norm"),
    *("take", "index", "gather", "embedding", "scatter_add", "scatter_max"),
)


def sharded_inputs(graph: Graph) -> dict[Node, Node]:
    """The inputs that live in shards between calls, each with the one `shard` that reads it."""
    lasting = graph.inputs if graph.replay else graph.updated
    roots = [*graph.outputs, *(node for u in graph.updates for node in (u.value, *u.indices))]
    nodes, found = walk(roots), {}
    for node in set(lasting).difference(roots):
        readers = [reader for reader in nodes if node in reader.args]
        if len(readers) == 1 and readers[0].op == "shard":
            found[node] = readers[0]
    return found


def split_axes(graph: Graph) -> dict[Node, set[int]]:
    """The axes along which each node may be split. Where that is not plain, all are listed."""
    split: dict[Node, set[int]] = {}
    for node in graph.nodes:
        axes = split[node] = set()
        if node.op == "shard":
            axes |= {node.attrs["axis"]} - {None}
        elif node.op == "transpose":
            axes |= set(map(node.attrs["axes"].index, split[node.args[0]]))
        elif node.op != "transfer":
            for arg in filter(split.get, node.args):
                stays = len(arg.shape) == len(node.shape) and node.op not in ("reshape", "einsum")
                axes |= split[arg] if stays else set(range(len(node.shape)))
    return split


def _reduces(node: Node, axes: set[int]) -> bool:
    """Whether tinygrad may reduce the first operand along one of these axes."""
    if "keepdims" not in node.attrs and node.op not in _BUILT_ON_REDUCTIONS:
        return False
    return "axis" not in node.attrs or not axes.isdisjoint(np.ravel(node.attrs["axis"]))


def notes(graph: Graph) -> list[str]:
    """What a deviation needs to know of the shards, since no single op of the graph shows it."""
    split = split_axes(graph)
    found = []
    for node in graph.nodes:
        operands = list(filter(split.get, node.args))
        if len({len(arg.shape) for arg in operands}) > 1:
            found.append(f"{node.op} has sharded operands of different ranks")
        if node.op in ("stack", "concatenate") and 0 < len(operands) < len(node.args):
            found.append(f"{node.op} has a whole operand beside a sharded one")
        if graph.sizes and operands and len(node.shape) > 1 and _reduces(node, split[node.args[0]]):
            found.append(f"{node.op} reduces across shards of a dynamic tensor")
    return list(dict.fromkeys(found))
