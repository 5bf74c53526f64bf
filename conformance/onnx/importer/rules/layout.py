"""The operators that only move data."""

import itertools
import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....graph.node import Node
from ....ops import op
from ....ops.steps import reshaped
from .base import Context, Ints, axis_of, rule, slice_axis, transpose


@rule("Reshape")
def reshape_to(x: Node, shape: Ints, *, allowzero: int = 0) -> Node:
    shape = [n if n or allowzero else x.shape[axis] for axis, n in enumerate(shape)]
    if -1 in shape:
        shape[shape.index(-1)] = x.size // max(-math.prod(shape), 1)
    return reshaped(x, shape)


@rule("Flatten")
def flatten(x: Node, *, axis: int = 1) -> Node:
    return reshaped(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@rule("Squeeze")
def squeeze(x: Node, axes: Ints | None = None) -> Node:
    if axes is None:
        return reshaped(x, [n for n in x.shape if n != 1])
    dropped = normalize_axis_tuple(axes, len(x.shape))
    return reshaped(x, [n for axis, n in enumerate(x.shape) if axis not in dropped])


@rule("Unsqueeze")
def unsqueeze(x: Node, axes: int | Ints) -> Node:
    return reshaped(x, np.expand_dims(np.broadcast_to(0, x.shape), axes).shape)


@rule("Transpose")
def permute(x: Node, *, perm: Ints | None = None) -> Node:
    return op("transpose", x, axes=perm)


@rule("Expand")
def expand(x: Node, shape: Ints) -> Node:
    return op("broadcast_to", x, shape=np.broadcast_shapes(x.shape, tuple(shape)))


@rule("Tile")
def tile(x: Node, repeats: Ints) -> Node:
    return op("tile", x, reps=repeats)


@rule("Concat")
def concat(*xs: Node, axis: int) -> Node:
    return op("concatenate", *xs, axis=axis)


@rule("Split")
def split_up(
    x: Node, split: Ints = (), *, context: Context, axis: int = 0, num_outputs: int = 0
) -> list[Node]:
    length = x.shape[axis]
    sizes = split or [math.ceil(length / context.outputs)] * context.outputs
    edges = [min(edge, length) for edge in itertools.accumulate(sizes, initial=0)]
    return [slice_axis(x, axis, start, stop) for start, stop in itertools.pairwise(edges)]


@rule("Slice")
def slice_of(x: Node, starts: Ints, ends: Ints, axes: Ints = (), steps: Ints = ()) -> Node:
    axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards, ONNX moves a start before the axis to its first element.
        chosen = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
        if not chosen:
            x = slice_axis(x, axis, 0, 0)
            continue
        first, last = sorted((chosen[0], chosen[-1]))
        x = slice_axis(x, axis, first, last + 1, abs(step) if len(chosen) > 1 else 1)
        if step < 0:
            x = op("flip", x, axis=axis)
    return x


@rule("Pad")
def pad(
    x: Node,
    pads: Ints,
    value: float | list[float] = 0,
    axes: Ints = (),
    *,
    context: Context,
    mode: str = "constant",
) -> Node:
    given = [(0, 0)] * len(x.shape)
    for index, axis in enumerate(axes or range(len(x.shape))):
        given[axis] = pads[index], pads[index + len(pads) // 2]
    widths = [(max(before, 0), max(after, 0)) for before, after in given]
    if mode == "constant":
        x = op("pad", x, pad_width=widths, value=np.asarray(value).item())
    for axis, (before, after) in enumerate(given):  # a negative width cuts
        x = slice_axis(x, axis, max(-before, 0), x.shape[axis] - max(-after, 0))
        if mode != "constant" and any(widths[axis]):
            sources = np.pad(np.arange(x.shape[axis], dtype=np.int32), widths[axis], mode)  # type: ignore[call-overload]
            x = op("take", x, context.table(sources), axis=axis)
    return x


@rule("Trilu")
def trilu(x: Node, k: int | Ints = 0, *, upper: int = 1) -> Node:
    return op("triu" if upper else "tril", x, k=np.asarray(k).item())


@rule("DepthToSpace")
def depth_to_space(x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    (batch, channels, height, width), n = x.shape, blocksize
    depth = channels // (n * n)
    if mode == "DCR":
        x = transpose(reshaped(x, (batch, n, n, depth, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        x = transpose(reshaped(x, (batch, depth, n, n, height, width)), (0, 1, 4, 2, 5, 3))
    return reshaped(x, (batch, depth, height * n, width * n))


@rule("SpaceToDepth")
def space_to_depth(x: Node, *, blocksize: int, mode: str = "DCR") -> Node:
    (batch, channels, height, width), n = x.shape, blocksize
    x = reshaped(x, (batch, channels, height // n, n, width // n, n))
    x = transpose(x, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return reshaped(x, (batch, channels * n * n, height // n, width // n))


@rule("Compress")
def compress(x: Node, condition: list[bool], *, context: Context, axis: int | None = None) -> Node:
    if axis is None:
        x, axis = reshaped(x, (x.size,)), 0
    chosen = np.flatnonzero(condition).astype(np.int32)
    return op("take", x, context.table(chosen), axis=axis_of(x, axis))
