"""Quantization, and the products of quantized values."""

from typing import Any

from ....graph.dtypes import FLOAT8, integer_range
from ....graph.node import Node, constant
from ....ops import op
from ....ops.steps import as_dtype, reshaped
from .base import Declined, along, apply, rule
from .elementwise import converted, dtype_named
from .windows import conv

_BYTES = ("int8", "uint8")


def _parameters(
    x: Node, scale: Node, zero_point: Node | None, dtype: str, axis: int, block_size: int
) -> list[Node]:
    """The scale and zero point with the data's rank, as this project's ops take them."""
    shape = [1] * len(x.shape)
    if block_size:
        shape = list(scale.shape)
        if shape[axis] * block_size != x.shape[axis] or dtype not in _BYTES:
            raise Declined("its last block is short, or its values are not 8-bit integers")
    elif scale.size > 1:
        shape[axis] = scale.size
    if zero_point is None:
        zero_point = op(
            "broadcast_to", constant(0, "int8" if dtype in FLOAT8 else dtype), shape=shape
        )
    return [reshaped(scale, shape), reshaped(zero_point, shape)]


@rule("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(
    x: Node,
    scale: Node,
    zero_point: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Node:
    dtype = (
        zero_point.dtype if zero_point else dtype_named(output_dtype) if output_dtype else "uint8"
    )
    if dtype in FLOAT8:  # whose zero point is always zero
        scale, _ = _parameters(x, scale, None, dtype, axis, block_size)
        return converted(op("divide", as_dtype(x, scale.dtype), scale), dtype, bool(saturate))
    scale, zero_point = _parameters(x, scale, zero_point, dtype, axis, block_size)
    if dtype in _BYTES:
        return op("quantize", as_dtype(x, scale.dtype), scale, zero_point)
    return _rounded(op("divide", as_dtype(x, scale.dtype), scale), zero_point)


def _rounded(steps: Node, zero_point: Node) -> Node:
    shifted = op("add", op("rint", as_dtype(steps, "float32")), as_dtype(zero_point, "float32"))
    return as_dtype(apply("clip", shifted, *integer_range(zero_point.dtype)), zero_point.dtype)


@rule("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    x: Node,
    scale: Node,
    zero_point: Node | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Node:
    scale = as_dtype(scale, dtype_named(output_dtype)) if output_dtype else scale
    if x.dtype in FLOAT8:
        scale, _ = _parameters(x, scale, None, x.dtype, axis, block_size)
        return op("multiply", as_dtype(x, scale.dtype), scale)
    scale, zero_point = _parameters(x, scale, zero_point, x.dtype, axis, block_size)
    if x.dtype in _BYTES:
        return op("dequantize", x, scale, zero_point)
    return op("multiply", as_dtype(_centred(x, zero_point), scale.dtype), scale)


@rule("DynamicQuantizeLinear")
def dynamic_quantize(x: Node) -> tuple[Node, Node, Node]:
    low, high = apply("minimum", op("min", x), 0), apply("maximum", op("max", x), 0)
    scale = apply("divide", op("subtract", high, low), 255)
    steps_to_zero = op("negative", op("divide", low, scale))
    zero_point = as_dtype(op("rint", apply("clip", steps_to_zero, 0, 255)), "uint8")
    return quantize(x, scale, zero_point), scale, zero_point


def _centred(x: Node, zero_point: Node | None, axis: int | None = None) -> Node:
    """As int32. A vector of zero points lies along `axis`, or by default the last."""
    if x.dtype in FLOAT8:
        raise Declined("it multiplies 8-bit floats")
    if zero_point is None:
        return as_dtype(x, "int32")
    return op("subtract", as_dtype(x, "int32"), _spread(as_dtype(zero_point, "int32"), axis, x))


def _spread(parameter: Node, axis: int | None, x: Node) -> Node:
    if parameter.size == 1:
        return reshaped(parameter, ())
    return (
        along(parameter, axis, x) if axis is not None and len(parameter.shape) == 1 else parameter
    )


@rule("MatMulInteger")
def matmul_integer(
    a: Node, b: Node, a_zero: Node | None = None, b_zero: Node | None = None
) -> Node:
    if a_zero is None and b_zero is None and a.dtype == b.dtype:
        return op("matmul_wide", a, b, dtype="int32")
    return op("matmul", _centred(a, a_zero, -2), _centred(b, b_zero))


@rule("ConvInteger")
def conv_integer(
    x: Node,
    weight: Node,
    x_zero: Node | None = None,
    weight_zero: Node | None = None,
    **windows: Any,
) -> Node:
    """In float64, which holds every sum exactly."""
    x, weight = _centred(x, x_zero), _centred(weight, weight_zero, 0)
    return as_dtype(conv(as_dtype(x, "float64"), as_dtype(weight, "float64"), **windows), "int32")


def _requantized(total: Node, first: Node, second: Node, scale: Node, zero_point: Node) -> Node:
    first, second, scale = (as_dtype(each, "float32") for each in (first, second, scale))
    factor = op("divide", op("multiply", first, second), scale)
    return _rounded(op("multiply", as_dtype(total, "float32"), factor), zero_point)


@rule("QLinearMatMul")
def qlinear_matmul(
    a: Node,
    a_scale: Node,
    a_zero: Node,
    b: Node,
    b_scale: Node,
    b_zero: Node,
    scale: Node,
    zero_point: Node,
) -> Node:
    total = matmul_integer(a, b, a_zero, b_zero)
    return _requantized(total, _spread(a_scale, -2, a), b_scale, scale, zero_point)


@rule("QLinearConv")
def qlinear_conv(
    x: Node,
    x_scale: Node,
    x_zero: Node,
    weight: Node,
    weight_scale: Node,
    weight_zero: Node,
    scale: Node,
    zero_point: Node,
    bias: Node | None = None,
    **windows: Any,
) -> Node:
    total = conv_integer(x, weight, x_zero, weight_zero, **windows)
    if bias is not None:
        total = op("add", total, along(bias, 1, total))
    return _requantized(total, x_scale, _spread(weight_scale, 1, total), scale, zero_point)
