"""Convolutions and pooling."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....graph.dtypes import Array
from ....graph.node import Node, constant
from ....ops import op
from .base import Context, Declined, Ints, apply, rule

Padding = list[tuple[int, int]]


@dataclass(frozen=True)
class _Windows:
    """Where the windows lie, with ONNX's defaults and its `auto_pad` worked out."""

    lengths: Ints  # of the input's space axes
    window: Ints
    stride: Ints
    dilation: Ints
    padding: Padding
    overhang: Ints  # past the padding, for the last window of `ceil_mode`

    @property
    def whole_padding(self) -> Padding:
        return [(a, b + more) for (a, b), more in zip(self.padding, self.overhang, strict=True)]

    def sums(self, x: Node) -> Node:
        channels = x.shape[1]
        ones = op("broadcast_to", constant(1, x.dtype), shape=(channels, 1, *self.window))
        options = {"stride": self.stride, "dilation": self.dilation, "groups": channels}
        return op("conv", x, ones, padding=self.whole_padding, **options)

    def counts(self, with_padding: bool) -> Array:
        """How many elements each window holds."""
        each_axis = []
        for axis, length in enumerate(self.lengths):
            inside = np.pad(np.ones(length), self.padding[axis], constant_values=with_padding)
            inside = np.pad(inside, (0, self.overhang[axis]))
            span = _span(self.window[axis], self.dilation[axis])
            views = np.lib.stride_tricks.sliding_window_view(inside, span)
            each_axis.append(views[:: self.stride[axis], :: self.dilation[axis]].sum(axis=1))
        return np.asarray(functools.reduce(np.multiply.outer, each_axis))


def _span(window: int, dilation: int) -> int:
    return (window - 1) * dilation + 1


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def _pairs(pads: Ints, count: int) -> Padding:
    return [(pads[axis], pads[axis + count]) if pads else (0, 0) for axis in range(count)]


def _windows(
    x: Node,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    /,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    auto_pad: str = "NOTSET",
    **others: Any,
) -> _Windows:
    """Its keywords are the attributes that all these operators have: a rule's `placement`."""
    if others:
        raise Declined(f"its rule does not know the attribute {min(others)}")
    lengths = x.shape[2:]
    strides, dilations = strides or [1] * len(lengths), dilations or [1] * len(lengths)
    padding, overhang = _pairs(pads, len(lengths)), []
    for axis, (length, stride) in enumerate(zip(lengths, strides, strict=True)):
        span = _span(kernel_shape[axis], dilations[axis])
        if auto_pad.startswith("SAME"):
            total = (math.ceil(length / stride) - 1) * stride + span - length
            padding[axis] = _halves(max(total, 0), auto_pad)
        slack = length + sum(padding[axis]) - span
        more = -slack % stride if ceil_mode and auto_pad == "NOTSET" else 0
        overhang.append(more if slack + more < padding[axis][0] + length else 0)
    return _Windows(lengths, kernel_shape, strides, dilations, padding, overhang)


@rule("Conv")
def conv(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    kernel_shape: Ints = (),
    group: int = 1,
    **placement: Any,
) -> Node:
    at = _windows(x, weight.shape[2:], **placement)
    operands = [x, weight] if bias is None else [x, weight, bias]
    options = {"stride": at.stride, "dilation": at.dilation, "padding": at.padding}
    return op("conv", *operands, groups=group, **options)


@rule("ConvTranspose")
def conv_transpose(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    kernel_shape: Ints = (),
    auto_pad: str = "NOTSET",
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    **placement: Any,
) -> Node:
    at = _windows(x, weight.shape[2:], **placement)
    padding, extra = list(at.padding), list(output_padding or [0] * len(at.lengths))
    if auto_pad.startswith("SAME") and not output_shape:
        output_shape = [n * stride for n, stride in zip(at.lengths, at.stride, strict=True)]
    for axis, wanted in enumerate(output_shape[-len(at.lengths) :]):
        full = (at.lengths[axis] - 1) * at.stride[axis] + _span(at.window[axis], at.dilation[axis])
        surplus = full + extra[axis] - wanted
        padding[axis] = _halves(max(surplus, 0), auto_pad)
        extra[axis] += max(-surplus, 0)
    operands = [x, weight] if bias is None else [x, weight, bias]
    options = {"stride": at.stride, "dilation": at.dilation, "groups": group}
    return op("conv_transpose", *operands, padding=padding, output_padding=extra, **options)


@rule("MaxPool")
def max_pool(
    x: Node, *, kernel_shape: Ints, ceil_mode: int = 0, storage_order: int = 0, **placement: Any
) -> Node:
    at = _windows(x, kernel_shape, ceil_mode, **placement)
    options = {"window": at.window, "stride": at.stride, "dilation": at.dilation}
    return op("max_pool", x, padding=at.whole_padding, **options)


@rule("AveragePool")
def average_pool(
    x: Node,
    *,
    context: Context,
    kernel_shape: Ints,
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **placement: Any,
) -> Node:
    at = _windows(x, kernel_shape, ceil_mode, **placement)
    counted = bool(count_include_pad)
    if max(at.dilation) > 1 or (counted and any(at.overhang)):
        return op("divide", at.sums(x), context.table(at.counts(counted).astype(x.dtype)))
    options = {"window": at.window, "stride": at.stride, "padding": at.whole_padding}
    return op("avg_pool", x, count_padding=counted, **options)


@rule("LpPool")
def lp_pool(
    x: Node, *, kernel_shape: Ints, ceil_mode: int = 0, p: int = 2, **placement: Any
) -> Node:
    at = _windows(x, kernel_shape, ceil_mode, **placement)
    return apply("power", at.sums(apply("power", op("abs", x), p)), 1 / p)


@rule("GlobalLpPool")
def global_lp_pool(x: Node, *, p: int = 2) -> Node:
    total = op("sum", apply("power", op("abs", x), p), axis=range(2, len(x.shape)), keepdims=True)
    return apply("power", total, 1 / p)
