"""Ops that are differentiated by way of an equal graph of simpler ops.

Each function takes the tape, then the op's operands and attributes.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph.dtypes import Shape
from ...graph.node import Node, constant
from .. import sliding
from ..building import op
from ..constants import tensor_constant
from ..pooling import windows_of
from ..steps import reshaped, sliced, with_scalar
from .tape import Tape


def _mean(tape: Tape, x: Node, axis: Shape, keepdims: bool = True, ddof: int = 0) -> Node:
    count = math.prod(x.shape[i] for i in axis) - ddof
    return with_scalar("multiply", op("sum", x, axis=axis, keepdims=keepdims), 1 / count)


def _variance(tape: Tape, x: Node, axis: Shape, **attrs: Any) -> Node:
    return _mean(tape, op("square", op("subtract", x, _mean(tape, x, axis))), axis, **attrs)


def _shifted(tape: Tape, x: Node, axis: int | Shape) -> tuple[Node, Node]:
    """x less its maximum, and the sum of the exponentials of that."""
    x = op("subtract", x, tape.detached(op("max", x, axis=axis, keepdims=True)))
    return x, op("sum", op("exp", x), axis=axis, keepdims=True)


def _logsumexp(tape: Tape, x: Node, axis: Shape, keepdims: bool) -> Node:
    """Libraries compute exp(x - result), which has the rounding error of the result in it."""
    result = tape.detached(op("logsumexp", x, axis=axis, keepdims=True))
    return op("sum", op("exp", op("subtract", x, result)), axis=axis, keepdims=keepdims)


def _softmax(tape: Tape, x: Node, axis: int) -> Node:
    x, total = _shifted(tape, x, axis)
    return op("divide", op("exp", x), total)


def _log_softmax(tape: Tape, x: Node, axis: int) -> Node:
    x, total = _shifted(tape, x, axis)
    return op("subtract", x, op("log", total))


def _rms_norm(tape: Tape, x: Node, axis: int, eps: float) -> Node:
    squares = with_scalar("add", _mean(tape, op("square", x), (axis,)), eps)
    return op("multiply", x, op("rsqrt", squares))


def _layernorm(tape: Tape, x: Node, axis: int, eps: float) -> Node:
    return _rms_norm(tape, op("subtract", x, _mean(tape, x, (axis,))), axis, eps)


def _cumprod(tape: Tape, x: Node, axis: int) -> Node:
    """By doubling, with no division, so that zeros need no care."""
    length = x.shape[axis]
    for shift in (2**power for power in range((length - 1).bit_length())):
        widths = [(shift * (each == axis), 0) for each in range(len(x.shape))]
        x = op(
            "multiply", x, op("pad", sliced(x, axis, 0, length - shift), pad_width=widths, value=1)
        )
    return x


def _prod(tape: Tape, x: Node, axis: Shape, keepdims: bool) -> Node:
    shape = op("prod", x, axis=axis, keepdims=keepdims).shape
    for each in axis:
        x = sliced(_cumprod(tape, x, each), each, x.shape[each] - 1, x.shape[each])
    return reshaped(x, shape)


def _greatest_where(chosen: Node, x: Node, axis: int) -> Node:
    """`chosen` has one more axis than x, just after `axis`, which takes its place."""
    spread = reshaped(x, (*x.shape[: axis + 1], 1, *x.shape[axis + 1 :]))
    return op("max", op("where", chosen, spread, constant(-math.inf, x.dtype)), axis=axis)


def _places(x: Node, axis: int, dtype: str) -> Node:
    shape = (x.shape[axis], *(1,) * len(x.shape[axis + 1 :]))
    return tensor_constant(np.arange(x.shape[axis], dtype=dtype).reshape(shape))


def _cummax(tape: Tape, x: Node, axis: int) -> Node:
    places = _places(x, axis, "int32")
    return _greatest_where(op("less_equal", reshaped(places, (*places.shape, 1)), places), x, axis)


def _scatter_max(tape: Tape, x: Node, indices: Node, updates: Node, axis: int) -> Node:
    indices = reshaped(indices, (*indices.shape[: axis + 1], 1, *indices.shape[axis + 1 :]))
    lands = op("equal", indices, _places(x, axis, indices.dtype))
    return op("maximum", x, _greatest_where(lands, updates, axis))


def _max_pool(tape: Tape, x: Node, **geometry: Any) -> Node:
    table, shape = windows_of(x, **geometry)
    return reshaped(op("max", sliding.patches(x, table, -math.inf), axis=2), shape)


def _by_indices(name: str) -> Callable[..., Node]:
    return lambda tape, x, **attrs: op("gather", x, op(name, x, **attrs), axis=attrs["axis"])


# Libraries have formulas of their own for these, so each gets a derivative's error on top.
ARITHMETIC: dict[str, Callable[..., Node]] = {
    "mean": _mean,
    "var": _variance,
    "std": lambda tape, x, **attrs: op("sqrt", _variance(tape, x, **attrs)),
    "logsumexp": _logsumexp,
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "layernorm": _layernorm,
    "rms_norm": _rms_norm,
    "prod": _prod,
    "cumprod": _cumprod,
}
SELECTIONS: dict[str, Callable[..., Node]] = {
    "cummax": _cummax,
    "scatter_max": _scatter_max,
    "max_pool": _max_pool,
    "sort": _by_indices("argsort"),
    "topk": _by_indices("argtopk"),
}
