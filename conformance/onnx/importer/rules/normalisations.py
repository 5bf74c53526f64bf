"""Softmax and the normalisations."""

import math
from functools import partial

import numpy as np

from ....graph.node import Node
from ....ops import op
from ....ops.steps import as_dtype, reshaped
from .base import RULES, Context, Declined, add_if_given, along, apply, axis_of, rule, slice_axis


def _rows(x: Node, axis: int) -> Node:
    """The tensor with all its axes from `axis` on merged into one."""
    axis = axis_of(x, axis)
    return reshaped(x, (*x.shape[:axis], math.prod(x.shape[axis:])))


def _softmax_like(name: str, x: Node, *, context: Context, axis: int | None = None) -> Node:
    """Before opset 13, these work on all the axes from `axis` on as if they were one."""
    if context.opset < 13:
        rows, axis = _rows(x, 1 if axis is None else axis), -1
    else:
        rows, axis = x, -1 if axis is None else axis
    y = _hardmax(context, rows, axis) if name == "hardmax" else op(name, rows, axis=axis)
    return reshaped(y, x.shape)


def _hardmax(context: Context, x: Node, axis: int) -> Node:
    places = along(context.table(np.arange(x.shape[axis], dtype=np.int32)), axis, x)
    return as_dtype(op("equal", places, op("argmax", x, axis=axis, keepdims=True)), x.dtype)


RULES.update(
    Softmax=partial(_softmax_like, "softmax"),
    LogSoftmax=partial(_softmax_like, "log_softmax"),
    Hardmax=partial(_softmax_like, "hardmax"),
)


def _scaled(x: Node, scale: Node, bias: Node | None) -> Node:
    return add_if_given(op("multiply", as_dtype(x, scale.dtype), scale), bias)


@rule("LayerNormalization")
def layer_normalization(
    x: Node,
    scale: Node,
    bias: Node | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Node, Node, Node]:
    y = reshaped(op("layernorm", _rows(x, axis), eps=epsilon), x.shape)
    axes, stashed = range(axis_of(x, axis), len(x.shape)), as_dtype(x, "float32")
    mean, variance = (op(name, stashed, axis=axes, keepdims=True) for name in ("mean", "var"))
    return _scaled(y, scale, bias), mean, op("rsqrt", apply("add", variance, epsilon))


@rule("RMSNormalization", "SimplifiedLayerNormalization")  # the second is ONNX Runtime's
def rms_normalization(
    x: Node, scale: Node, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Node:
    return _scaled(reshaped(op("rms_norm", _rows(x, axis), eps=epsilon), x.shape), scale, None)


@rule("GroupNormalization")
def group_normalization(
    x: Node, scale: Node, bias: Node, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Node:
    if scale.size == x.shape[1]:
        return op("group_norm", x, scale, bias, groups=num_groups, eps=epsilon)
    # Before opset 21, the scale and bias have a value for each group.
    groups = reshaped(x, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    return reshaped(op("group_norm", groups, scale, bias, groups=num_groups, eps=epsilon), x.shape)


@rule("InstanceNormalization")
def instance_normalization(x: Node, scale: Node, bias: Node, *, epsilon: float = 1e-5) -> Node:
    return group_normalization(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon)


@rule("BatchNormalization")
def batch_normalization(
    x: Node,
    scale: Node,
    bias: Node,
    mean: Node,
    variance: Node,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    is_test: int = 1,
) -> list[Node]:
    if not is_test:
        raise Declined("it is for training")
    if not spatial and len(x.shape) > 2:  # each element of a sample has parameters of its own
        flat = [reshaped(each, (each.size,)) for each in (scale, bias, mean, variance)]
        return [reshaped(batch_normalization(_rows(x, 1), *flat, epsilon=epsilon)[0], x.shape)]
    running = []
    if training_mode:
        axes = [0, *range(2, len(x.shape))]
        current = [op(name, as_dtype(x, mean.dtype), axis=axes) for name in ("mean", "var")]
        running = [
            op("add", apply("multiply", old, momentum), apply("multiply", new, 1 - momentum))
            for old, new in zip((mean, variance), current, strict=True)
        ]
        mean, variance = current
    vectors = [as_dtype(vector, x.dtype) for vector in (mean, variance, scale, bias)]
    return [op("batch_norm", x, *vectors, eps=epsilon), *running]


@rule("LRN")
def local_response_normalization(
    x: Node, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Node:
    widths = [((size - 1) // 2, size // 2) if axis == 1 else (0, 0) for axis in range(len(x.shape))]
    squares = op("pad", op("square", x), pad_width=widths)
    neighbours = [slice_axis(squares, 1, start, start + x.shape[1]) for start in range(size)]
    total = op("sum", op("stack", *neighbours), axis=0)
    base = apply("add", apply("multiply", total, alpha / size), bias)
    return op("divide", x, apply("power", base, beta))
