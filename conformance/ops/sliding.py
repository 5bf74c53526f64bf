"""The geometry of windows that slide over the space axes of a (batch, channel, *space) tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import Array, Shape
from ..graph.node import Node
from .constants import tensor_constant
from .crops import Box, Crop, InnerRanges, whole
from .nodes import op
from .options import Domain, cycled

PerAxis = int | Sequence[int]
Padding = int | Sequence[int | Sequence[int]]
Pairs = tuple[tuple[int, int], ...]


def space_of(x: Node) -> Shape:
    if not 3 <= len(x.shape) <= 5 or 0 in x.shape[1:]:
        raise ValueError(f"{x.shape} is not a batch, channels and one to three axes of space")
    return x.shape[2:]


def per_axis(x: Node, name: str, given: PerAxis, least: int = 1) -> Shape:
    rank = len(space_of(x))
    values = (given,) * rank if isinstance(given, int) else tuple(map(int, given))
    if len(values) != rank or min(values) < least:
        raise ValueError(f"{name} needs a value from {least} for each of {rank} axes, not {given}")
    return values


def pairs(x: Node, padding: Padding) -> Pairs:
    """A (before, after) pair for each axis. One number stands for both, or for every axis."""
    each = [padding] * len(space_of(x)) if isinstance(padding, int) else padding
    both = [(width, width) if isinstance(width, int) else width for width in each]
    before, after = (per_axis(x, "padding", side, 0) for side in zip(*both, strict=True))
    return tuple(zip(before, after, strict=True))


def coordinates(
    space: Shape, window: Shape, stride: Shape, padding: Pairs, dilation: Shape | None = None
) -> list[Array]:
    """For each axis, the coordinate that each tap (row) reads for each result (column)."""
    axes = zip(space, window, stride, padding, dilation or (1,) * len(space), strict=True)
    each = [
        np.arange(k)[:, None] * d + np.arange(-before, n + after - d * (k - 1), s)
        for n, k, s, (before, after), d in axes
    ]
    if not all(at.size for at in each):
        raise ValueError(f"the window {window} does not fit in {space}")
    return each


def counts(along_each: Sequence[Array]) -> Shape:
    """The lengths of the result's space axes."""
    return tuple(at.shape[1] for at in along_each)


def sources(space: Shape, along_each: Sequence[Array]) -> Array:
    """The flat index that each tap reads for each result, or -1 if that is outside."""
    table = np.zeros((1, 1), np.int32)
    for length, at in zip(space, along_each, strict=True):
        outer, inner = table[:, None, :, None], at[None, :, None, :]
        table = np.where((outer < 0) | (inner < 0) | (inner >= length), -1, outer * length + inner)
        table = table.reshape(table.shape[0] * table.shape[1], -1)
    return table.astype(np.int32)


def patches(x: Node, table: Array, fill: float = 0) -> Node:
    """The windows' elements, as (batch, channel, tap, result)."""
    flat = op("reshape", x, shape=(*x.shape[:2], math.prod(x.shape[2:])))
    flat = op("pad", flat, pad_width=((0, 0), (0, 0), (1, 0)), value=fill)
    return op("take", flat, tensor_constant(table + 1), axis=2)


def crop_space(node: Node, window: Shape, box: Box) -> tuple[Box, dict[str, Any]]:
    """The part of the space that a box on the result reads, and the padding that is left."""
    space, attrs, kept, padding = space_of(node.args[0]), node.attrs, [], []
    each = coordinates(space, window, attrs["stride"], attrs["padding"], attrs.get("dilation"))
    for at, length, part in zip(each, space, box[2:], strict=True):
        first, end = int(at[0, part.start]), int(at[-1, part.stop - 1]) + 1
        kept.append(range(max(first, 0), min(end, length)))
        padding.append((max(-first, 0), max(end - length, 0)))
    if not all(kept):
        raise ValueError("only padding is left")
    return tuple(kept), {"padding": padding}


def crop_outside_space(node: Node, box: Box, inner: InnerRanges) -> Crop:
    """For an op whose geometry depends on the lengths of the space."""
    if box[2:] != whole(node)[2:]:
        raise ValueError("only the batch and the channels can be cut")
    return [(*box[:2], *whole(node.args[0])[2:])], {}


def each_axis(*values: Any) -> Any:
    return cycled(*values, skip=2)


SHAPES = {"": (2, 4, 9, 10), "1d": (2, 6, 19), "3d": (1, 4, 6, 7, 5)}
WINDOWS: Domain = {
    "": each_axis(3),
    "k1": each_axis(1),
    "k2": each_axis(2),
    "k23": each_axis(2, 3, 1),
}
STRIDES: Domain = {"": 1, "s2": 2, "s31": each_axis(3, 1, 2)}
DILATIONS: Domain = {"": 1, "dilated": each_axis(2, 3, 1)}
PADDINGS: Domain = {
    "": 1,
    "valid": 0,
    "uneven": each_axis((2, 0), (0, 1), (1, 2)),
    "after": each_axis((0, 1), (0, 0)),
    "before": each_axis((1, 0)),
}
