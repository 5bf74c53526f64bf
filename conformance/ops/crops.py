"""Cropping: computing only a part of an op's result, which is how a failing graph is shrunk.

A *box* is a range on each axis. Given a box on its result, an op's `crop` rule returns the box that
it needs of each operand. For `x @ y` and the box (0..2, 3..4), those are rows 0..2 of x and column
3..4 of y. The summed axis is not in the result, so it is an *inner* axis, with its own range.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..graph.dtypes import Shape
from ..graph.node import Node

Box = tuple[range, ...]
InnerRanges = Mapping[int, range]  # by axis of the first operand
# The box to keep of each operand, where None drops the operand, and the changed attributes.
Crop = tuple[Sequence[Box | None], dict[str, Any]]
Cropper = Callable[[Node, Box, InnerRanges], Crop]


def whole(node: Node) -> Box:
    return tuple(map(range, node.shape))


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def narrowed(box: Box, axis: int, span: range) -> Box:
    return (*box[:axis], span, *box[axis + 1 :])


def broadcast_box(shape: Sequence[int], box: Box) -> Box:
    """The box of an operand of this shape, which is broadcast to the box's axes."""
    spans = box[len(box) - len(shape) :]
    return tuple(range(1) if n == 1 else w for n, w in zip(shape, spans, strict=True))


def blocks_of(span: range, size: int) -> range:
    """The blocks of this size that a span meets. Raises ValueError if it cuts them unevenly."""
    blocks = range(span.start // size, (span.stop - 1) // size + 1)
    if len(blocks) > 1 and len(span) != len(blocks) * size:
        raise ValueError("the blocks would be uneven")
    return blocks


def crop_alike(node: Node, box: Box, inner: InnerRanges) -> Crop:
    """For an op whose operands line up with its result."""
    return [broadcast_box(arg.shape, box) for arg in node.args], {}


def no_crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    raise ValueError(f"{node.op} has no rule for cropping")
