"""Steps that change nothing, which an optimiser removes, beside others that only keep the shape.

Each is applied to all three operands of `a @ b + c`, since a product absorbs what comes before it.
"""

from collections.abc import Callable, Iterator

import numpy as np

from conformance import Case, Node, constant, op
from conformance.generator.builder import Builder
from conformance.generator.values import exact
from conformance.ops import tensor_constant

from ..kit.shorthand import add, flipped, multiply, part, reshape, spread, total, transposed

_SIDE = 4


def _rejoined(x: Node, *spans: tuple[int, int]) -> Node:
    return op("concatenate", *(part(x, span) for span in spans), axis=0)


def _restacked(x: Node, axis: int) -> Node:
    return op("stack", *(reshape(part(x, (i, i + 1)), _SIDE) for i in range(_SIDE)), axis=axis)


def _padded_and_cut(x: Node, start: int) -> Node:
    return part(op("pad", x, pad_width=[(1, 1), (0, 0)]), (start, start + _SIDE))


def _permuted_twice(x: Node, second: tuple[int, ...]) -> Node:
    cube = op("transpose", reshape(x, 2, 2, 2, 2), axes=(1, 2, 0, 3))
    return reshape(op("transpose", cube, axes=second), *x.shape)


def _filled(x: Node, value: float) -> Node:
    return tensor_constant(np.full(x.shape, value, x.dtype))


def _taken(x: Node, *rows: int) -> Node:
    return op("take", x, tensor_constant(np.array(rows, "int32")), axis=0)


_NO_OPS: dict[str, Callable[[Node], Node]] = {
    "same-axes": lambda x: op("transpose", x, axes=(0, 1)),
    "same-shape": lambda x: spread(reshape(x, *x.shape), *x.shape),
    "same-dtype": lambda x: multiply(op("cast", x, dtype=x.dtype), 1),
    "whole-slice": lambda x: op("pad", part(x), pad_width=[(0, 0)] * 2),
    "one-copy": lambda x: op("concatenate", op("tile", x, reps=(1, 1)), axis=1),
    "sum-of-one": lambda x: total(reshape(x, _SIDE, 1, _SIDE), axis=1),
    "always-chosen": lambda x: op("where", constant(True, "bool"), x, op("negative", x)),
    "flipped-twice": lambda x: flipped(flipped(x)),
    "rejoined": lambda x: _rejoined(x, (0, 1), (1, 4)),
    "restacked": lambda x: _restacked(x, 0),
    "padded-and-cut": lambda x: _padded_and_cut(x, 1),
    "permuted-back": lambda x: _permuted_twice(x, (2, 0, 1, 3)),
    "taken-in-order": lambda x: _taken(x, 0, 1, 2, 3),
}
_NEAR_MISSES: dict[str, Callable[[Node], Node]] = {
    "transposed": transposed,
    "broadcast-by-zeros": lambda x: add(part(x, (0, 1)), _filled(x, 0)),
    "broadcast-by-ones": lambda x: multiply(_filled(x, 1), part(x, (0, 1))),
    "raised-by-ones": lambda x: multiply(x, tensor_constant(np.ones((1, 1, 1), x.dtype))),
    "raised-by-a-reciprocal": lambda x: multiply(
        op("divide", tensor_constant(np.ones((1, 1, 1), x.dtype)), op("sign", x)), x
    ),
    "from-zero": lambda x: op("subtract", _filled(x, 0), x),
    "flipped-two-ways": lambda x: op("flip", op("flip", x, axis=0), axis=1),
    "rejoined-backward": lambda x: _rejoined(x, (2, 4), (0, 2)),
    "rejoined-with-overlap": lambda x: _rejoined(x, (0, 2), (1, 3)),
    "restacked-across": lambda x: _restacked(x, 1),
    "shifted": lambda x: _padded_and_cut(x, 0),
    "permuted-again": lambda x: _permuted_twice(x, (1, 2, 0, 3)),
    "taken-out-of-order": lambda x: _taken(x, 0, 2, 1, 3),
}


def cases() -> Iterator[Case]:
    for form, step in (_NO_OPS | _NEAR_MISSES).items():
        new = Builder()
        a, b, c = (step(new.new((_SIDE, _SIDE))) for _ in range(3))
        output = add(op("matmul", a, b), c)
        yield from new.cases("fused/matmul", f"each-{form}", output, {"exact": exact})
