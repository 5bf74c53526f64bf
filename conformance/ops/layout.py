"""The layout ops, and the two that place a tensor on devices."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import DTYPES, Array
from ..graph.node import Node
from ..graph.random import Random
from . import layout_crops as crops
from . import signatures
from .kinds.movement import INDEXED, Movement
from .record import Operand, Sample, Sampler
from .windows import crop_alike


def _layout(name: str, meaning: str, signature: Callable[..., Any], **facts: Any) -> Movement:
    return Movement(name, "layout", meaning, DTYPES, signature, **facts)


def _view(name: str, meaning: str, signature: Callable[..., Any], **facts: Any) -> Movement:
    return _layout(name, meaning, signature, is_view=True, **facts)


def _pad(x: Array, pad_width: Sequence[tuple[int, int]], value: Any) -> Array:
    shape = [before + n + after for n, (before, after) in zip(x.shape, pad_width, strict=True)]
    padded = np.full(shape, value, x.dtype)
    padded[tuple(slice(p[0], p[0] + n) for n, p in zip(x.shape, pad_width, strict=True))] = x
    return padded


def _with(**choices: Callable[[Node, Random], Any]) -> Sampler:
    """Samples of an op of one operand, with a function that chooses each attribute."""
    return lambda x, random: Sample([x], {name: f(x, random) for name, f in choices.items()})


def _every_axis(node: Node) -> range:
    return range(len(node.shape))


def _any_axis(x: Node, random: Random) -> int:
    return random.pick(range(len(x.shape) or 1))


def _other_shape(x: Node, random: Random) -> tuple[int, ...]:
    factor = random.pick([n for n in range(1, 17) if x.size % n == 0])
    return random.pick([(x.size,), (factor, x.size // factor), (x.size // factor, 1, factor)])


def _slice_samples(x: Node, random: Random) -> Sample:
    start = [random.pick(range(n // 2 + 1)) for n in x.shape]
    stop = [
        max(n - random.pick([0, 0, 1]), min(a + 1, n)) for a, n in zip(start, x.shape, strict=True)
    ]
    step = [random.pick([1, 1, 2, 3]) for _ in x.shape]
    return Sample([x], {"start": start, "stop": stop, "step": step})


def _joining_samples(x: Node, random: Random) -> Sample:
    others = [Operand(x.shape, x.dtype)] * random.pick([1, 2])
    return Sample([x, *others], {"axis": _any_axis(x, random)})


def _take_samples(x: Node, random: Random) -> Sample:
    axis = _any_axis(x, random)
    if not x.shape or not x.shape[axis]:
        raise ValueError("there is nothing to take")
    indices = Operand(random.pick([(5,), (2, 3)]), "int32", (0, x.shape[axis] - 1))
    return Sample([x, indices], {"axis": axis})


_TRIANGLE: dict[str, Any] = {
    "samples": _with(k=lambda x, random: random.pick([-2, 0, 1])),
    "crop": crops.triangle,
}

LAYOUT = [
    _view(
        "contiguous",
        "the same values, stored densely",
        signatures.unary,
        move=lambda x: x,
        samples=_with(),
        crop=crop_alike,
    ),
    _view(
        "reshape",
        "in C order",
        signatures.reshape,
        move=lambda x, shape: np.reshape(x, shape),
        samples=_with(shape=_other_shape),
        crop=crops.reshape,
        writable=True,
    ),
    _view(
        "transpose",
        "axes in the given order",
        signatures.transpose,
        move=np.transpose,
        samples=_with(axes=lambda x, random: random.permutation(len(x.shape)).tolist()),
        crop=crops.transpose,
        writable=True,
    ),
    _view(
        "broadcast_to",
        "repeated along new or unit axes",
        signatures.broadcast_to,
        move=np.broadcast_to,
        samples=_with(shape=lambda x, _: (2, *(3 if n == 1 else n for n in x.shape))),
        crop=crops.broadcast_to,
    ),
    _view(
        "slice",
        "x[start:stop:step] on every axis; steps are positive",
        signatures.slice_,
        move=lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
        samples=_slice_samples,
        crop=crops.slice_,
        inner_axes=_every_axis,
        writable=True,
    ),
    _view(
        "flip",
        "reversed along the axes",
        signatures.flip,
        move=np.flip,
        samples=_with(axis=_any_axis),
        crop=crops.flip,
        writable=True,
    ),
    _layout(
        "pad",
        "a (before, after) count of `value` on every axis",
        signatures.pad,
        move=_pad,
        samples=_with(
            pad_width=lambda x, random: random.integers(0, 2, (len(x.shape), 2)).tolist(),
            value=lambda _, random: random.pick([0, 1]),
        ),
        crop=crops.pad,
    ),
    _layout(
        "concatenate",
        "joined along an axis",
        signatures.concatenate,
        move=lambda *xs, axis: np.concatenate(xs, axis),
        samples=_joining_samples,
        crop=crops.concatenate,
        parts="pad",
    ),
    _layout(
        "stack",
        "joined along a new axis",
        signatures.stack,
        move=lambda *xs, axis: np.stack(xs, axis),
        samples=_joining_samples,
        crop=crops.stack,
        parts="concatenate",
    ),
    _view(
        "tile",
        "repeated whole, with a count for every axis",
        signatures.tile,
        move=np.tile,
        samples=_with(reps=lambda x, random: random.integers(1, 2, len(x.shape)).tolist()),
        crop=crops.tile,
        inner_axes=_every_axis,
        parts="broadcast_to reshape",
    ),
    _view(
        "roll",
        "rotated along an axis",
        signatures.roll,
        move=np.roll,
        samples=_with(shift=lambda _, random: random.pick([-2, 1, 3]), axis=_any_axis),
        crop=crop_alike,
        parts="slice concatenate",
    ),
    Movement(
        "take",
        "layout",
        "the elements at int32 indices from 0 to n - 1",
        DTYPES,
        signatures.take,
        move=np.take,
        samples=_take_samples,
        crop=crops.take,
        writable=True,
        **INDEXED,
    ),
    _layout(
        "triu",
        "zero below diagonal k",
        signatures.triangle,
        move=np.triu,
        parts="where",
        **_TRIANGLE,
    ),
    _layout(
        "tril",
        "zero above diagonal k",
        signatures.triangle,
        move=np.tril,
        parts="triu",
        **_TRIANGLE,
    ),
]

_PLACEMENT: dict[str, Any] = {
    "move": lambda x, **_: x,
    "crop": crop_alike,
    "is_view": True,
    "feature": "devices",
}

PLACEMENT = [
    Movement(
        "shard",
        "devices",
        "split evenly along an axis over the first devices; with no axis, copied to each",
        DTYPES,
        signatures.shard,
        samples=_with(axis=_any_axis, devices=lambda _, random: random.pick([2, 3, 4])),
        **_PLACEMENT,
    ),
    Movement(
        "transfer",
        "devices",
        "copied whole to one device, counted from 0",
        DTYPES,
        signatures.transfer,
        samples=_with(device=lambda _, random: random.pick([0, 1])),
        **_PLACEMENT,
    ),
]
