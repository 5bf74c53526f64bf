"""The nodes that shaders are made of, besides the elementwise ops of the vocabulary.

Every node is read by flat index, in C order. The builders here leave out what does nothing.
"""

import math
from collections.abc import Sequence
from typing import Any

from conformance import Node, op
from conformance.dtypes import Shape
from conformance.ops import Attributes

# llvmpipe silently ends all loops after 65,535 trips of one invocation, and a GPU's watchdog ends
# a long shader. So no invocation takes more terms than this, and longer work goes in passes.
CHUNK = 128
MATMUL_CHUNK = 4096

TILE_ROWS, TILE_COLUMNS = 8, 8  # of the output that one invocation of matmul computes
MAX_PARTS = 4  # of one concatenation, so that it needs few buffers


def primitive(name: str, args: Sequence[Node], shape: Shape, dtype: str, **attrs: Any) -> Node:
    return Node(name, tuple(args), Attributes(**attrs), shape, dtype)


def ceil_divide(x: int, y: int) -> int:
    return -(-x // y)


def full(shape: Shape, value: float, dtype: str) -> Node:
    """A literal, of any shape."""
    return primitive("constant", [], shape, dtype, value=value)


def uniform(value: float, dtype: str) -> Node:
    """A scalar that is set at dispatch, so that graphs which differ in it share a program."""
    return primitive("uniform", [], (), dtype, value=value)


def positions(shape: Shape, axis: int) -> Node:
    """Each element's coordinate on an axis."""
    counting = primitive("iota", [], (shape[axis],), "int32")
    return view(counting, shape, [int(i == axis) for i in range(len(shape))])


def cast(x: Node, dtype: str) -> Node:
    return x if x.dtype == dtype else op("cast", x, dtype=dtype)


def reshape(x: Node, shape: Sequence[int]) -> Node:
    if x.op == "reshape":
        x = x.args[0]
    return x if x.shape == tuple(shape) else op("reshape", x, shape=shape)


def strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def view(x: Node, shape: Sequence[int], steps: Sequence[int], offset: int = 0) -> Node:
    """The elements of `x` at flat index `offset + sum(coordinate * step)`."""
    if x.op in ("constant", "uniform"):
        return primitive(x.op, [], tuple(shape), x.dtype, **x.attrs)
    axes: list[tuple[int, int]] = []  # (length, step), with neighbours merged where they can be
    for length, step in zip(shape, steps, strict=True):
        if axes and axes[-1][1] == length * step:
            axes[-1] = (axes[-1][0] * length, step)
        elif length != 1:
            axes.append((length, step))
    if math.prod(shape) == x.size and axes in ([], [(x.size, 1)]):
        return reshape(x, shape)
    return primitive("view", [x], tuple(shape), x.dtype, axes=tuple(axes), offset=offset)


def broadcast_to(x: Node, shape: Shape) -> Node:
    padded = (1,) * (len(shape) - len(x.shape)) + x.shape
    steps = [0 if n == 1 else step for n, step in zip(padded, strides(padded), strict=True)]
    return view(x, shape, steps)


def transpose(x: Node, axes: Sequence[int]) -> Node:
    return view(x, [x.shape[axis] for axis in axes], [strides(x.shape)[axis] for axis in axes])


def narrow(x: Node, axis: int, start: int, stop: int) -> Node:
    """A slice on one axis."""
    steps = strides(x.shape)
    return view(x, resized(x.shape, axis, stop - start), steps, start * steps[axis])


def resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def concatenate(*xs: Node, axis: int) -> Node:
    parts = [x for x in xs if x.shape[axis]] or [xs[0]]
    while len(parts) > 1:
        groups = [parts[i : i + MAX_PARTS] for i in range(0, len(parts), MAX_PARTS)]
        parts = [
            op("concatenate", *group, axis=axis) if group[1:] else group[0] for group in groups
        ]
    return parts[0]


def pad(x: Node, pad_width: Sequence[tuple[int, int]], value: float = 0) -> Node:
    for axis, widths in enumerate(pad_width):
        before, after = (full(resized(x.shape, axis, n), value, x.dtype) for n in widths)
        x = concatenate(before, x, after, axis=axis)
    return x


def apply(name: str, *args: Node) -> Node:
    """An elementwise op, with its broadcasting made explicit."""
    shape = op(name, *args).shape
    return op(name, *(broadcast_to(arg, shape) for arg in args))


def fold(x: Node, reduction: str) -> Node:
    """The sum, prod, min or max of each chunk of each row of a matrix."""
    rows, length = x.shape
    return primitive("fold", [x], (rows, ceil_divide(length, CHUNK)), x.dtype, reduction=reduction)


def scan(x: Node, totals: Node) -> Node:
    """Running sums of each row, given the running sums of its chunks' totals."""
    return primitive("scan", [x, totals], x.shape, x.dtype)


def tiled_matmul(x: Node, y: Node) -> Node:
    """[batch, rows, depth] by [batch, depth, columns], in whole tiles; 4 divides depth."""
    return primitive("tiled_matmul", [x, y], (*x.shape[:2], y.shape[2]), x.dtype)
