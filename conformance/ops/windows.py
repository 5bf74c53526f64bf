"""Windows on tensors, with which a failing graph is cut down."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..graph.dtypes import Shape
from ..graph.node import Node

Box = tuple[range, ...]  # a window on each axis
Windows = Mapping[int, range]  # on some of the first operand's axes
# The window to keep of each operand, where None drops the operand, and the changed attributes.
Crop = tuple[Sequence[Box | None], dict[str, Any]]
Cropper = Callable[[Node, Box, Windows], Crop]


def whole(node: Node) -> Box:
    return tuple(map(range, node.shape))


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def narrowed(box: Box, axis: int, window: range) -> Box:
    return (*box[:axis], window, *box[axis + 1 :])


def broadcast_window(shape: Sequence[int], box: Box) -> Box:
    """The window of an operand of this shape, which is broadcast to the box's axes."""
    windows = box[len(box) - len(shape) :]
    return tuple(range(1) if n == 1 else w for n, w in zip(shape, windows, strict=True))


def crop_alike(node: Node, box: Box, inner: Windows) -> Crop:
    """For an op whose operands line up with its result."""
    return [broadcast_window(arg.shape, box) for arg in node.args], {}


def no_crop(node: Node, box: Box, inner: Windows) -> Crop:
    raise ValueError(f"{node.op} has no rule for cropping")
