"""The ops that move or convert values."""

import math
from collections.abc import Callable
from functools import partial, reduce

from conformance import Node, Unsupported
from conformance.dtypes import ITEMSIZE

from .. import primitives as p
from ..lengths import Number, Shape, derive, modulo
from ..primitives import apply, reshape


def _slice(x: Node, start: Shape, stop: Shape, step: Shape) -> Node:
    strides = p.strides(x.shape)
    ends = [derive(min, n, length) for n, length in zip(stop, x.shape, strict=True)]
    shape = [derive(_range_length, *span) for span in zip(start, ends, step, strict=True)]
    steps = [n * stride for n, stride in zip(step, strides, strict=True)]
    offset = sum(n * stride for n, stride in zip(start, strides, strict=True))
    return p.view(x, shape, steps, offset)


def flip(x: Node, axis: Shape) -> Node:
    strides = p.strides(x.shape)
    steps = [-stride if i in axis else stride for i, stride in enumerate(strides)]
    return p.view(x, x.shape, steps, sum((x.shape[i] - 1) * strides[i] for i in axis))


def stack(*xs: Node, axis: int) -> Node:
    shape = (*xs[0].shape[:axis], 1, *xs[0].shape[axis:])
    return p.concatenate(*(reshape(x, shape) for x in xs), axis=axis)


def _tile(x: Node, reps: Shape) -> Node:
    shape = [n for pair in zip(reps, x.shape, strict=True) for n in pair]
    return p.view(x, shape, [step for stride in p.strides(x.shape) for step in (0, stride)])


def _roll(x: Node, shift: Number, axis: int) -> Node:
    length = x.shape[axis]
    split = modulo(-shift, length)
    return p.concatenate(p.narrow(x, axis, split, length), p.narrow(x, axis, 0, split), axis=axis)


def gather(x: Node, indices: Node, axis: int) -> Node:
    """As `np.take_along_axis`. On the other axes, the indices are broadcast."""
    if x.size == 0:
        raise Unsupported("an index into an empty axis, where none is valid")
    steps = p.strides(x.shape)
    along = apply("multiply", p.cast(indices, "int32"), p.uniform(steps[axis], "int32"))
    return p.lookup(x, apply("add", p.offsets(p.resized(x.shape, axis, 1), steps), along))


def take(x: Node, indices: Node, axis: int) -> Node:
    along = reshape(indices, (indices.size, *[1] * len(x.shape[axis + 1 :])))
    return reshape(gather(x, along, axis), (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def _index(x: Node, *indices: Node, axes: Shape) -> Node:
    """The indexed axes become one, at the front, and the indices one index into it."""
    lengths = [x.shape[axis] for axis in axes]
    scaled = (
        apply("multiply", p.cast(each, "int32"), p.uniform(step, "int32"))
        for each, step in zip(indices, p.strides(lengths), strict=True)
    )
    combined = reduce(partial(apply, "add"), scaled)
    others = [axis for axis in range(len(x.shape)) if axis not in axes]
    width = math.prod(x.shape[axis] for axis in others)
    rows = take(reshape(p.transpose(x, [*axes, *others]), (math.prod(lengths), width)), combined, 0)
    if axes[-1] - axes[0] >= len(axes):  # apart, so NumPy leaves the indices' axes at the front
        return rows
    before, after = math.prod(x.shape[: axes[0]]), math.prod(x.shape[axes[-1] + 1 :])
    return p.transpose(reshape(rows, (combined.size, before, after)), (1, 0, 2))


def _arange(start: Number, stop: Number, step: Number, dtype: str) -> Node:
    count = derive(_range_length, start, stop, step)
    if ITEMSIZE[dtype] < 8:
        return p.offsets([count], [step], start)
    first, stride = (p.uniform(modulo(n, 2**64), "uint64") for n in (start, step))
    distances = apply("multiply", p.cast(p.offsets([count], [1]), "uint64"), stride)
    return p.bitcast(apply("add", first, distances), "int64")


def _range_length(start: int, stop: int, step: int) -> int:
    return len(range(start, stop, step))


def _tensor_constant(data: bytes, shape: Shape, dtype: str) -> Node:
    """It is read like an input, from a buffer that is filled once."""
    return p.primitive("input", [], shape, dtype, data=data)


def _triangle(keep: str, x: Node, k: Number) -> Node:
    rows, columns = (p.positions(x.shape, len(x.shape) - back) for back in (2, 1))
    diagonal = p.uniform(derive(max, -x.size, derive(min, k, x.size)), "int32")
    inside = apply(keep, apply("subtract", columns, rows), diagonal)
    return apply("where", inside, x, p.full((), 0, x.dtype))


RULES: dict[str, Callable[..., Node]] = {
    "cast": p.cast,
    "bitcast": p.bitcast,
    "contiguous": lambda x: p.primitive("contiguous", [x], x.shape, x.dtype),
    "reshape": lambda x, shape: x,
    "transpose": p.transpose,
    "broadcast_to": p.broadcast_to,
    "slice": _slice,
    "flip": flip,
    "pad": p.pad,
    "concatenate": p.concatenate,
    "stack": stack,
    "tile": _tile,
    "roll": _roll,
    "take": take,
    "gather": gather,
    "index": _index,
    "arange": _arange,
    "flat_indices": lambda x: p.offsets(x.shape, p.strides(x.shape)),
    "embedding": partial(take, axis=0),
    "tensor_constant": _tensor_constant,
    "triu": partial(_triangle, "greater_equal"),
    "tril": partial(_triangle, "less_equal"),
}
