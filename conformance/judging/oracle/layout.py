"""Expectations for the ops that only move data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...model.dtypes import Array
from ...model.graph import Node
from ...numerics.expected import Expected


def _pad(x: Array, pad_width: Sequence[tuple[int, int]], value: Any) -> Array:
    shape = [before + n + after for n, (before, after) in zip(x.shape, pad_width, strict=True)]
    padded = np.full(shape, value, x.dtype)
    padded[tuple(slice(p[0], p[0] + n) for n, p in zip(x.shape, pad_width, strict=True))] = x
    return padded


# Each output element of these is one element of the only operand.
VIEWS: dict[str, Callable[..., Any]] = {
    "contiguous": lambda x: x,
    "reshape": lambda x, shape: np.reshape(x, shape),
    "transpose": np.transpose,
    "broadcast_to": np.broadcast_to,
    "slice": lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
    "flip": np.flip,
    "tile": np.tile,
    "roll": np.roll,
}
_MOVES: dict[str, Callable[..., Any]] = VIEWS | {
    "pad": _pad,
    "concatenate": lambda *xs, axis: np.concatenate(xs, axis),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "triu": np.triu,
    "tril": np.tril,
}


def expect(node: Node, args: Sequence[Expected]) -> Expected:
    if node.op == "take":
        return _take(node, *args)

    def move(arrays: Sequence[Any], **overrides: Any) -> Array:
        return np.asarray(_MOVES[node.op](*arrays, **{**node.attrs, **overrides}))

    free = None
    if any(arg.free is not None for arg in args):
        masks = [np.zeros(arg.value.shape, bool) if arg.free is None else arg.free for arg in args]
        free = move(masks, value=False) if node.op == "pad" else move(masks)
    if all(arg.stored is not None for arg in args):
        return Expected.exactly(move([arg.stored for arg in args]), free)
    low = move([arg.low for arg in args])
    high = low if all(arg.is_point for arg in args) else move([arg.high for arg in args])
    return Expected(
        move([arg.value for arg in args]),
        low,
        high,
        free=free,
        signed_zero=all(arg.signed_zero for arg in args),
        rule=args[0].rule,
    )


def _take(node: Node, x: Expected, indices: Expected) -> Expected:
    axis = node.attrs["axis"]
    length = x.value.shape[axis]
    indices = indices.freed((indices.value < 0) | (indices.value >= length), indices.uncertain())

    def take(array: Array) -> Array:
        return np.asarray(np.take(array, indices.value, axis, mode="clip"))

    result = x.map(take)
    if x.stored is not None:
        result = Expected.exactly(take(x.stored), result.free)
    if indices.free is None:
        return result
    trailing = x.value.ndim - axis - 1
    return result.freed(indices.free.reshape(indices.free.shape + (1,) * trailing))
