"""Tells tinygrad's refusals from its faults.

An exception is a refusal only if it has a known message and the graph asks for the very thing that
the message names. "padding not supported" is a refusal of a `pad` along a sharded axis. From a pad
along another axis, or from a `cumsum` that pads internally, it is a fault.
"""

import math
import traceback
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from conformance import Graph, Node
from conformance.ops import walk

from .environment import is_other_series
from .sharding import split_axes
from .translation import FILE_NAME

# What tinygrad says of each op that it cannot apply along a sharded axis.
_ACROSS_SHARDS = {
    "pad": ["padding not supported"],
    "concatenate": ["padding not supported", "items between shards"],
    "slice": ["shrinking not supported"],
    "roll": ["shrinking not supported", "items between shards"],
    "flip": ["flipping not supported"],
    "reshape": ["items between shards"],
    "tile": ["items between shards"],
}


def refusal(error: Exception, graph: Graph) -> str | None:
    """What tinygrad cannot do, if the exception is a fair answer to the graph."""
    if _lacks_a_method(error):
        return f"do this in this release: {error}"
    return next((what for words, what in _expected(graph) if words in str(error)), None)


def _lacks_a_method(error: Exception) -> bool:
    """Whether an older or newer Tensor has no such method or keyword as the translation uses."""
    in_translation = traceback.extract_tb(error.__traceback__)[-1].filename == FILE_NAME
    is_missing = isinstance(error, AttributeError) or "unexpected keyword" in str(error)
    return in_translation and is_missing and is_other_series()


def _expected(graph: Graph) -> Iterator[tuple[str, str]]:
    """Words of each refusal that the graph may get, with what is refused."""
    split = split_axes(graph)
    devices = max((n.attrs["devices"] for n in graph.nodes if n.op == "shard"), default=1)
    for node in graph.nodes:
        for words in _ACROSS_SHARDS.get(node.op, ()):
            if any(_crosses(node, axis, devices) for arg in node.args for axis in split[arg]):
                yield words, f"{node.op} across shards"
        if node.op in ("slice", "take") and any(each.sizes for each in walk([node])):
            if node.op == "slice" and set(node.attrs["step"]) != {1}:
                yield "slice index=", "step through a dynamic slice"
            if node.op == "take" or set(node.attrs["step"]) != {1}:
                yield "symbolic shape", "index a dynamic shape in this way"
    if any(node.op == "shard" for update in graph.updates for node in walk([update.value])):
        yield "multi axis mismatch", "assign what is sharded in another way"
    if _updates_form_a_cycle(graph):
        yield "cycle detected in assign graph", "order updates that each read what the other writes"


def _crosses(node: Node, axis: int, devices: int) -> bool:
    """Whether a layout op moves elements between shards, if its operand is split along `axis`."""
    before, attrs = node.args[0].shape, node.attrs
    match node.op:
        case "concatenate" | "roll":
            return bool(attrs["axis"] == axis)
        case "flip":
            return axis in attrs["axis"]
        case "slice" if not node.sizes and attrs["step"][axis] == 1:  # it can select one shard
            share = before[axis] // devices
            is_one_shard = node.shape[axis] == share and attrs["start"][axis] % max(share, 1) == 0
            return node.shape[axis] != before[axis] and not is_one_shard
        case "reshape":  # some new axis has to begin where the old one did, and split evenly
            starts = [math.prod(node.shape[:at]) for at in range(len(node.shape))]
            even = [at for at, n in zip(starts, node.shape, strict=True) if n % devices == 0]
            return math.prod(before[:axis]) not in even
    return bool(node.sizes) or node.shape[axis - len(before)] != before[axis]


def _updates_form_a_cycle(graph: Graph) -> bool:
    reads: dict[Node, set[Node]] = {node: set() for node in graph.updated}
    for update in graph.updates:
        reads[update.input] |= reads.keys() & walk([update.value, *update.indices])
    try:
        TopologicalSorter({node: others - {node} for node, others in reads.items()}).prepare()
    except CycleError:
        return True
    return False
