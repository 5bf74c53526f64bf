"""Activations, normalisations and quantized ops, for array libraries that lack them."""

import math
from collections.abc import Callable
from typing import Any

Table = dict[str, Callable[..., Any]]


def in_float32(
    function: Callable[..., Any], is_narrow: Callable[[Any], bool], cast: Callable[[Any, str], Any]
) -> Callable[..., Any]:
    """The function, with its 16-bit float operands widened first."""
    return lambda *xs, **attrs: function(
        *(cast(x, "float32") if is_narrow(x) else x for x in xs), **attrs
    )


def composites(xp: Any) -> Table:
    """The composite ops in terms of the Array API namespace `xp`."""

    def sigmoid(x: Any) -> Any:
        return 1 / (1 + xp.exp(-x))

    def softplus(x: Any) -> Any:
        return xp.logaddexp(x, xp.zeros_like(x))

    def hardsigmoid(x: Any) -> Any:
        return xp.clip(x / 6 + 0.5, 0, 1)

    def gelu_tanh(x: Any) -> Any:
        return x / 2 * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    def logsumexp(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
        top = xp.max(x, axis=axis, keepdims=True)
        top = xp.where(xp.isfinite(top), top, xp.zeros_like(top))
        result = top + xp.log(xp.sum(xp.exp(x - top), axis=axis, keepdims=True))
        return result if keepdims else xp.squeeze(result, axis=axis)

    def less_maximum(x: Any, axis: int) -> Any:
        return x - xp.max(x, axis=axis, keepdims=True) if x.shape[axis] else x

    def softmax(x: Any, axis: int) -> Any:
        weights = xp.exp(less_maximum(x, axis))
        return weights / xp.sum(weights, axis=axis, keepdims=True)

    def log_softmax(x: Any, axis: int) -> Any:
        shifted = less_maximum(x, axis)
        return shifted - xp.log(xp.sum(xp.exp(shifted), axis=axis, keepdims=True))

    def rms_norm(x: Any, axis: int, eps: float) -> Any:
        return x / xp.sqrt(xp.mean(x * x, axis=axis, keepdims=True) + eps)

    def layernorm(x: Any, axis: int, eps: float) -> Any:
        return rms_norm(x - xp.mean(x, axis=axis, keepdims=True), axis, eps)

    return {
        "logit": lambda x: xp.log(x / (1 - x)),
        "rsqrt": lambda x: 1 / xp.sqrt(x),
        "relu6": lambda x: xp.clip(x, 0, 6),
        "leaky_relu": lambda x: xp.where(x > 0, x, 0.01 * x),
        "elu": lambda x: xp.where(x > 0, x, xp.expm1(x)),
        "sigmoid": sigmoid,
        "log_sigmoid": lambda x: -softplus(-x),
        "silu": lambda x: x * sigmoid(x),
        "gelu_tanh": gelu_tanh,
        "softplus": softplus,
        "softsign": lambda x: x / (1 + xp.abs(x)),
        "mish": lambda x: x * xp.tanh(softplus(x)),
        "hardsigmoid": hardsigmoid,
        "hardswish": lambda x: x * hardsigmoid(x),
        "logsumexp": logsumexp,
        "softmax": softmax,
        "log_softmax": log_softmax,
        "layernorm": layernorm,
        "rms_norm": rms_norm,
    }


def quantized(xp: Any, cast: Callable[[Any, str], Any]) -> Table:
    """The quantized ops as plain arithmetic, which is how users of PyTorch and JAX write them."""

    def blockwise(function: Callable[..., Any], x: Any, *parameters: Any) -> Any:
        """Splits each axis into blocks, along which the scale and the zero point broadcast."""
        counts = parameters[0].shape
        blocks = [
            n for whole, count in zip(x.shape, counts, strict=True) for n in (count, whole // count)
        ]
        spaced = [n for count in counts for n in (count, 1)]
        result = function(x.reshape(blocks), *(each.reshape(spaced) for each in parameters))
        return result.reshape(x.shape)

    def quantize(x: Any, scale: Any, zero_point: Any) -> Any:
        steps = xp.round(cast(x, "float32") / cast(scale, "float32"))
        limits = xp.iinfo(zero_point.dtype)
        return xp.clip(steps + zero_point, limits.min, limits.max)

    def dequantize(q: Any, scale: Any, zero_point: Any) -> Any:
        return (cast(q, "int32") - zero_point) * scale

    def matmul(x: Any, weights: Any, scale: Any, zero_point: Any, bits: int) -> Any:
        if bits == 4:
            halves = xp.stack([weights & 15, weights >> 4], -1)
            weights = halves.reshape(weights.shape[0], x.shape[-1])
        return x @ blockwise(dequantize, weights, scale, zero_point).T

    return {
        "quantize": lambda *operands: blockwise(quantize, *operands),
        "dequantize": lambda *operands: blockwise(dequantize, *operands),
        "quantized_matmul": matmul,
    }
