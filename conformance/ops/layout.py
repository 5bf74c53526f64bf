"""The layout ops, and the two that place a tensor on devices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import DTYPES, FORMATS, Array, Shape, integer_range
from ..graph.node import Node
from ..graph.random import Random
from . import layout_crops as crops
from . import signatures
from .crops import crop_alike
from .kinds.movement import INDEXED, Movement
from .options import AXIS, Domain, cycled
from .record import Operand, Sample


def _layout(name: str, meaning: str, signature: Callable[..., Any], **facts: Any) -> Movement:
    return Movement(name, "layout", meaning, DTYPES, signature, **facts)


def _view(name: str, meaning: str, signature: Callable[..., Any], **facts: Any) -> Movement:
    return _layout(name, meaning, signature, is_view=True, **facts)


def _pad(x: Array, pad_width: Sequence[tuple[int, int]], value: Any) -> Array:
    shape = [before + n + after for n, (before, after) in zip(x.shape, pad_width, strict=True)]
    padded = np.full(shape, value, x.dtype)
    padded[tuple(slice(p[0], p[0] + n) for n, p in zip(x.shape, pad_width, strict=True))] = x
    return padded


def _every_axis(node: Node) -> range:
    return range(len(node.shape))


def _split(x: Node, random: Random) -> Shape:
    factor = random.pick([n for n in range(1, 17) if x.size % n == 0])
    return factor, x.size // factor


def _lowest(x: Node, random: Random) -> float:
    return -math.inf if x.dtype in FORMATS else integer_range(x.dtype)[0]


def _slice_samples(
    x: Node, random: Random, step: list[int], start: list[int], cut: list[int]
) -> Sample:
    """`cut` is how many elements each axis loses at its end, or -1 for all of them."""
    start = [max(min(first, n - 1), 0) for first, n in zip(start, x.shape, strict=True)]
    ends = zip(start, cut, x.shape, strict=True)
    stop = [first if less < 0 else min(max(n - less, first + 1), n) for first, less, n in ends]
    return Sample([x], {"start": start, "stop": stop, "step": step})


def _concatenate_samples(
    x: Node, random: Random, axis: int, lengths: Sequence[int | None]
) -> Sample:
    """`lengths` are those of the other parts, where None is the length of x."""
    at = signatures.axis_of(x, axis)
    shapes = [(*x.shape[:at], x.shape[at] if n is None else n, *x.shape[at + 1 :]) for n in lengths]
    return Sample([x, *(Operand(shape, x.dtype) for shape in shapes)], {"axis": axis})


def _stack_samples(x: Node, random: Random, axis: int, others: int) -> Sample:
    return Sample([x, *[Operand(x.shape, x.dtype)] * others], {"axis": axis})


def _take_samples(x: Node, random: Random, axis: int, picks: Shape) -> Sample:
    if not (length := x.shape[signatures.axis_of(x, axis)]):
        raise ValueError("there is nothing to take")
    return Sample([x, Operand(picks, "int32", (0, length - 1))], {"axis": axis})


_RESHAPES: Domain = {
    "": lambda x, _: x.shape[::-1],
    "flat": lambda x, _: (x.size,),
    "merged": lambda x, _: (*x.shape[:-2], math.prod(x.shape[-2:])),
    "unit-axes": lambda x, _: (1, *(n for n in x.shape if n != 1), 1),
    "split": _split,
}
_PERMUTATIONS: Domain = {
    "": lambda x, _: np.roll(range(len(x.shape)), -1).tolist(),
    "reversed": None,
    "last-two": lambda x, _: (*range(len(x.shape) - 2), -1, -2),
    "shuffled": lambda x, random: random.permutation(len(x.shape)).tolist(),
}
_EXPANSIONS: Domain = {
    "": lambda x, _: (2, *(3 if n == 1 else n for n in x.shape)),
    "unit-axes": lambda x, _: tuple(4 if n == 1 else n for n in x.shape),
    "empty": lambda x, _: (0, *x.shape),
}
_SLICES = {
    "step": {"steps": cycled(1, 2, 3), "dense": cycled(1), "long-step": cycled(64, 1)},
    "start": {"": cycled(0, 0, 1), "offset": cycled(1, 2, 0), "from-0": cycled(0)},
    "cut": {"": cycled(0), "short": cycled(1, 0, 2), "empty": cycled(-1, 0)},
}
_PAD_WIDTHS: Domain = {
    "": cycled((2, 1), (0, 3), (1, 0)),
    "space": lambda x, _: [(int(axis > 1),) * 2 for axis in range(len(x.shape))],
    "after": lambda x, _: [(0, int(axis == len(x.shape) - 1)) for axis in range(len(x.shape))],
    "random": lambda x, random: random.integers(0, 2, (len(x.shape), 2)).tolist(),
}
_PARTS: Domain = {"": [1, 4], "halves": [None], "with-empty": [0, 2, 0], "nine": [1, 2] * 4}
_SHIFTS: Domain = {"": 1, "backward": -2, "past-the-end": 41, "past-the-start": -41, "none": 0}

_TRIANGLE: dict[str, Any] = {
    "options": {"k": {"": 0, "above": 1, "below": -2, "beyond": 40, "far-below": -40}},
    "crop": crops.triangle,
}

LAYOUT = [
    _view(
        "contiguous",
        "the same values, stored densely",
        signatures.unary,
        move=lambda x: x,
        crop=crop_alike,
    ),
    _view(
        "reshape",
        "in C order",
        signatures.reshape,
        move=lambda x, shape: np.reshape(x, shape),
        options={"shape": _RESHAPES},
        crop=crops.reshape,
        writable=True,
    ),
    _view(
        "transpose",
        "axes in the given order",
        signatures.transpose,
        move=np.transpose,
        options={"axes": _PERMUTATIONS},
        crop=crops.transpose,
        writable=True,
    ),
    _view(
        "broadcast_to",
        "repeated along new or unit axes",
        signatures.broadcast_to,
        move=np.broadcast_to,
        options={"shape": _EXPANSIONS},
        crop=crops.broadcast_to,
    ),
    _view(
        "slice",
        "x[start:stop:step] on every axis; steps are positive",
        signatures.slice_,
        move=lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
        options=_SLICES,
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
        options={"axis": {**AXIS, "ends": (0, -1), "all": None}},
        crop=crops.flip,
        writable=True,
    ),
    _layout(
        "pad",
        "a (before, after) count of `value` on every axis",
        signatures.pad,
        move=_pad,
        options={"pad_width": _PAD_WIDTHS, "value": {"": 0, "filled": 2, "lowest": _lowest}},
        crop=crops.pad,
    ),
    _layout(
        "concatenate",
        "joined along an axis",
        signatures.concatenate,
        move=lambda *xs, axis: np.concatenate(xs, axis),
        options={"axis": AXIS, "lengths": _PARTS},
        samples=_concatenate_samples,
        crop=crops.concatenate,
        parts="pad",
    ),
    _layout(
        "stack",
        "joined along a new axis",
        signatures.stack,
        move=lambda *xs, axis: np.stack(xs, axis),
        options={"axis": AXIS, "others": {"": 2, "pair": 1, "alone": 0}},
        samples=_stack_samples,
        crop=crops.stack,
        parts="concatenate",
    ),
    _view(
        "tile",
        "repeated whole, with a count for every axis",
        signatures.tile,
        move=np.tile,
        options={"reps": {"": cycled(2, 1, 3), "inner": cycled(1, 2), "empty": cycled(1, 0)}},
        crop=crops.tile,
        inner_axes=_every_axis,
        parts="broadcast_to reshape",
    ),
    _view(
        "roll",
        "rotated along an axis",
        signatures.roll,
        move=np.roll,
        options={"shift": _SHIFTS, "axis": AXIS},
        crop=crop_alike,
        parts="slice concatenate",
    ),
    _layout(
        "take",
        "the elements at int32 indices from 0 to n - 1",
        signatures.take,
        move=np.take,
        options={"axis": AXIS, "picks": {"": (7,), "grid": (2, 3), "one": (), "empty": (0,)}},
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
        options={"axis": {**AXIS, "replicated": None}, "devices": {"": 2, "of-3": 3, "of-4": 4}},
        **_PLACEMENT,
    ),
    Movement(
        "transfer",
        "devices",
        "copied whole to one device, counted from 0",
        DTYPES,
        signatures.transfer,
        options={"device": {"": 1, "to-0": 0}},
        **_PLACEMENT,
    ),
]
