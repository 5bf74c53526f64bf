"""Quantized values. Each element of a scale or a zero point serves a block of the data."""

from collections.abc import Callable

from conformance import Node
from conformance.dtypes import integer_range

from .. import primitives as p
from ..lengths import Shape, floor_divide
from ..primitives import apply, cast, reshape
from .layout import stack
from .matmul import matmul


def _over_blocks(x: Node, shape: Shape) -> Node:
    """As float32, with each element repeated until `x` has this shape."""
    lengths = [n for a, b in zip(x.shape, shape, strict=True) for n in (a, floor_divide(b, a))]
    steps = [step for stride in p.strides(x.shape) for step in (stride, 0)]
    return reshape(p.view(cast(x, "float32"), lengths, steps), shape)


def _quantize(x: Node, scale: Node, zero_point: Node) -> Node:
    steps = apply("rint", apply("divide", cast(x, "float32"), _over_blocks(scale, x.shape)))
    limits = (p.full((), limit, "float32") for limit in integer_range(zero_point.dtype))
    return apply("clip", apply("add", steps, _over_blocks(zero_point, x.shape)), *limits)


def _dequantize(q: Node, scale: Node, zero_point: Node) -> Node:
    steps = apply("subtract", cast(q, "float32"), _over_blocks(zero_point, q.shape))
    return apply("multiply", steps, _over_blocks(scale, q.shape))


def _quantized_matmul(x: Node, weights: Node, scale: Node, zero_point: Node, bits: int) -> Node:
    if bits == 4:
        low = apply("bitwise_and", weights, p.full((), 15, "uint8"))
        high = apply("right_shift", weights, p.full((), 4, "uint8"))
        weights = reshape(stack(low, high, axis=2), (weights.shape[0], 2 * weights.shape[1]))
    return matmul(x, p.transpose(_dequantize(weights, scale, zero_point), (1, 0)))


RULES: dict[str, Callable[..., Node]] = {
    "quantize": _quantize,
    "dequantize": _dequantize,
    "quantized_matmul": _quantized_matmul,
}
