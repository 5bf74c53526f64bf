"""The nodes that shaders are made of, besides the elementwise ops of the vocabulary.

Every node is read by flat index, in C order. The builders here leave out what does nothing.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import zip_longest
from typing import Any

from conformance import Node, op, tensor

from .lengths import Number, Shape, derive
from .representation import accumulator

MAX_PARTS = 4  # of one concatenation, so that it needs few buffers


def primitive(name: str, args: Sequence[Node], shape: Shape, dtype: str, **attrs: Any) -> Node:
    return Node(name, tuple(args), attrs, shape, dtype)


def full(shape: Shape, value: float, dtype: str) -> Node:
    """A literal, of any shape."""
    return primitive("constant", [], shape, dtype, value=value)


def uniform(value: Number, dtype: str) -> Node:
    """A scalar that is set at dispatch, so that graphs which differ in it share a program."""
    return primitive("uniform", [], (), dtype, value=value)


def offsets(shape: Sequence[Number], steps: Sequence[Number], first: Number = 0) -> Node:
    """`first + sum(coordinate * step)` for each element, as an int32."""
    counting = primitive("iota", [], (math.prod(shape),), "int32")
    return view(counting, shape, steps, first)


def positions(shape: Shape, axis: int) -> Node:
    """Each element's coordinate on an axis."""
    return offsets(shape, [int(i == axis) for i in range(len(shape))])


def cast(x: Node, dtype: str) -> Node:
    return x if x.dtype == dtype else primitive("cast", [x], x.shape, dtype)


def widened(x: Node) -> Node:
    """In the dtype in which its sums and products are formed."""
    return cast(x, accumulator(x.dtype))


def bitcast(x: Node, dtype: str) -> Node:
    return x if x.dtype == dtype else primitive("bitcast", [x], x.shape, dtype)


def without_reshape(x: Node) -> Node:
    while x.op == "reshape":
        x = x.args[0]
    return x


def reshape(x: Node, shape: Sequence[Number]) -> Node:
    x = without_reshape(x)
    return x if x.shape == tuple(shape) else primitive("reshape", [x], tuple(shape), x.dtype)


def strides(shape: Sequence[Number]) -> list[Number]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def view(x: Node, shape: Sequence[Number], steps: Sequence[Number], offset: Number = 0) -> Node:
    """The elements of `x` at flat index `offset + sum(coordinate * step)`."""
    if x.op in ("constant", "uniform"):
        return primitive(x.op, [], tuple(shape), x.dtype, **x.attrs)
    axes: list[tuple[Number, Number]] = []  # (length, step), with neighbours merged if they can be
    for length, step in zip(shape, steps, strict=True):
        if axes and axes[-1][1] == length * step:
            axes[-1] = (axes[-1][0] * length, step)
        elif length != 1:
            axes.append((length, step))
    if offset == 0 and math.prod(shape) == x.size and axes in ([], [(x.size, 1)]):
        return reshape(x, shape)
    return primitive("view", [x], tuple(shape), x.dtype, axes=tuple(axes), offset=offset)


def lookup(x: Node, indices: Node) -> Node:
    """The elements of `x` at some flat indices, which are int32."""
    return primitive("lookup", [x, indices], indices.shape, x.dtype)


def broadcast_to(x: Node, shape: Shape) -> Node:
    if x.shape == shape:
        return x
    padded = (1,) * (len(shape) - len(x.shape)) + x.shape
    steps = [derive(_step, n, step) for n, step in zip(padded, strides(padded), strict=True)]
    return view(x, shape, steps)


def _step(length: int, stride: int) -> int:
    return 0 if length == 1 else stride


def broadcast_shape(*shapes: Shape) -> Shape:
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    return tuple(reduce(_broadcast_length, column) for column in columns)[::-1]


def _broadcast_length(a: Number, b: Number) -> Number:
    return a if b in (1, a) else b if a == 1 else derive(_not_one, a, b)


def _not_one(a: int, b: int) -> int:
    return b if a == 1 else a


def transpose(x: Node, axes: Sequence[int]) -> Node:
    return view(x, [x.shape[axis] for axis in axes], [strides(x.shape)[axis] for axis in axes])


def narrow(x: Node, axis: int, start: Number, stop: Number) -> Node:
    """A slice on one axis."""
    steps = strides(x.shape)
    return view(x, resized(x.shape, axis, stop - start), steps, start * steps[axis])


def resized(shape: Shape, axis: int, length: Number) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def concatenate(*xs: Node, axis: int) -> Node:
    def joined(group: Sequence[Node]) -> Node:
        shape = resized(group[0].shape, axis, sum(x.shape[axis] for x in group))
        return primitive("concatenate", group, shape, group[0].dtype, axis=axis)

    parts = [x for x in xs if x.shape[axis] != 0] or [xs[0]]
    while len(parts) > 1:
        groups = [parts[i : i + MAX_PARTS] for i in range(0, len(parts), MAX_PARTS)]
        parts = [joined(group) if group[1:] else group[0] for group in groups]
    return parts[0]


def pad(x: Node, pad_width: Sequence[tuple[Number, Number]], value: float = 0) -> Node:
    for axis, widths in enumerate(pad_width):
        before, after = (full(resized(x.shape, axis, n), value, x.dtype) for n in widths)
        x = concatenate(before, x, after, axis=axis)
    return x


def apply(name: str, *args: Node) -> Node:
    """An elementwise op, with its broadcasting made explicit."""
    shape = broadcast_shape(*(arg.shape for arg in args))
    dtype = _result_dtype(name, *(arg.dtype for arg in args))
    return primitive(name, [broadcast_to(arg, shape) for arg in args], shape, dtype)


@cache
def _result_dtype(name: str, *dtypes: str) -> str:
    return op(name, *(tensor(index, (), dtype) for index, dtype in enumerate(dtypes))).dtype


# schedule.py splits these three into passes. A reduction is "sum", "prod", "min" or "max".


def reduce_rows(reduction: str, x: Node) -> Node:
    """A column with the total of each row of a matrix."""
    return primitive("reduce_rows", [x], (x.shape[0], 1), x.dtype, reduction=reduction)


def scan_rows(reduction: str, x: Node) -> Node:
    """The running totals along each row of a matrix."""
    return primitive("scan_rows", [x], x.shape, x.dtype, reduction=reduction)


def batched_matmul(x: Node, y: Node) -> Node:
    """[batch, rows, depth] by [batch, depth, columns]."""
    return primitive("batched_matmul", [x, y], (*x.shape[:2], y.shape[2]), x.dtype)


def exchange(keys: Node, order: Node, mask: int) -> Node:
    """One pass of a sorting network over the rows of a matrix of integers.

    `order` holds flat indices of `keys`. Each pair of its columns whose numbers differ by the bits
    of `mask` is put in order: by key, and by index among equal keys.
    """
    return primitive("exchange", [keys, order], order.shape, "int32", mask=mask)


def as_rows(x: Node, axes: Sequence[int]) -> Node:
    """A matrix with the elements along `axes` in each row."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    return reshape(transpose(x, [*kept, *axes]), shape)


def from_rows(rows: Node, shape: Shape, axis: int) -> Node:
    """The inverse of `as_rows` for one axis of `shape`, which takes the rows' length."""
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    moved = transpose(reshape(rows, (before, after, rows.shape[1])), (0, 2, 1))
    return reshape(moved, resized(shape, axis, rows.shape[1]))
