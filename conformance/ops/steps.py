"""Small pieces of graph that many definitions share."""

import math
from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import ITEMSIZE, Shape
from ..graph.node import Node, constant
from .constants import tensor_constant
from .nodes import op


def reshaped(x: Node, shape: Sequence[int]) -> Node:
    return x if x.shape == tuple(shape) else op("reshape", x, shape=shape)


def swapped(x: Node) -> Node:
    """With the last two axes exchanged."""
    rank = len(x.shape)
    return op("transpose", x, axes=(*range(rank - 2), rank - 1, rank - 2))


def sliced(x: Node, axis: int, start: int, stop: int, step: int = 1) -> Node:
    spans = [(0, length, 1) for length in x.shape]
    spans[axis] = (start, stop, step)
    starts, stops, steps = zip(*spans, strict=True)
    return op("slice", x, start=starts, stop=stops, step=steps)


def repeated(x: Node, shape: Sequence[int]) -> Node:
    """Each element repeated over its block of a tensor of this shape."""
    blocks = [n for own, whole in zip(x.shape, shape, strict=True) for n in (own, whole // own)]
    spaced = reshaped(x, [n for own in x.shape for n in (own, 1)])
    return reshaped(op("broadcast_to", spaced, shape=blocks), shape)


def per_channel(values: Node, x: Node) -> Node:
    """A vector, shaped to broadcast along the second axis of x."""
    return reshaped(values, (values.size, *(1,) * (len(x.shape) - 2)))


def as_dtype(x: Node, dtype: str) -> Node:
    return x if x.dtype == dtype else op("cast", x, dtype=dtype)


def widened(x: Node) -> Node:
    """16-bit floats as float32."""
    return as_dtype(x, "float32") if ITEMSIZE[x.dtype] < 4 else x


def with_scalar(name: str, x: Node, value: float) -> Node:
    return op(name, x, constant(value, x.dtype))


def zeros(shape: Shape, dtype: str) -> Node:
    return op("broadcast_to", constant(0, dtype), shape=shape)


def summed_to(cotangent: Node, shape: Shape) -> Node:
    """The adjoint of broadcasting."""
    padded = (1,) * (len(cotangent.shape) - len(shape)) + shape
    axes = [axis for axis, length in enumerate(padded) if length != cotangent.shape[axis]]
    return reshaped(op("sum", cotangent, axis=axes) if axes else cotangent, shape)


def greatest_where(chosen: Node, x: Node, axis: int) -> Node:
    """The maximum over the chosen elements along an axis.

    `chosen` has one more axis than x, just after `axis`, which takes its place.
    """
    spread = reshaped(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
    return op("max", op("where", chosen, spread, constant(-math.inf, x.dtype)), axis=axis)


def positions_along(x: Node, axis: int, dtype: str) -> Node:
    """0, 1, 2 and so on, shaped to broadcast along one axis of x."""
    shape = (x.shape[axis], *(1,) * len(x.shape[axis + 1 :]))
    return tensor_constant(np.arange(x.shape[axis], dtype=dtype).reshape(shape))
