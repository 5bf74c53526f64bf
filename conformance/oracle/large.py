"""Tensors too large for the oracle to hold, of which a graph returns only a few slices.

Each slice is moved toward the inputs, through each op's `crop` rule, until nothing large is left:
`(a + b)[i:j]` becomes `a[i:j] + b[i:j]`.
"""

from collections.abc import Sequence

from ..graph.node import Node, evaluate, walk
from ..ops import OPS, Contraction, Elementwise, Reduction, op
from ..ops.crops import Box
from ..ops.nodes import with_operands
from ..support.limits import MAX_ELEMENTS

# Shrinking needs only a crop of the right shape. The crops of these keep the values too.
_EXACT_MOVEMENTS = ("contiguous", "broadcast_to", "transpose", "flip", "pad")


def without_large_tensors(roots: Sequence[Node]) -> Sequence[Node]:
    """Nodes with the same values. Raises ValueError if more than slices of one are needed."""
    if not _reads_large(roots):
        return roots

    def step(node: Node, args: list[Node]) -> Node:
        if node.op == "slice" and _reads_large(args) and set(node.attrs["step"]) == {1}:
            return _cropped(args[0], tuple(map(range, node.attrs["start"], node.attrs["stop"])))
        return with_operands(node, args)

    if _reads_large(small := evaluate(roots, step)):
        raise ValueError(f"only slices of a tensor of over {MAX_ELEMENTS:,} elements can be judged")
    return small


def _reads_large(roots: Sequence[Node]) -> bool:
    return any(node.size > MAX_ELEMENTS for node in walk(roots))


def _cropped(node: Node, box: Box) -> Node:
    if node.op == "constant":
        return node
    if node.is_leaf or not _reads_large([node]):
        return op(
            "slice", node, start=[each.start for each in box], stop=[each.stop for each in box]
        )
    record = OPS[node.op]
    reduces = isinstance(record, Reduction) and "keepdims" in node.attrs
    if not (
        isinstance(record, Elementwise | Contraction) or reduces or node.op in _EXACT_MOVEMENTS
    ):
        raise ValueError(f"a slice cannot be moved through a large {node.op}")
    boxes, changes = record.crop(node, box, {})
    pairs = zip(node.args, boxes, strict=True)
    args = [_cropped(arg, part) for arg, part in pairs if part is not None]
    return op(node.op, *args, **{**node.attrs, **changes})
