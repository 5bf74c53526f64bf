"""The quantized ops as plain arithmetic, which is how users of PyTorch and JAX write them."""

from collections.abc import Callable
from typing import Any

from ..composites import Table


def quantized(xp: Any, cast: Callable[[Any, str], Any]) -> Table:
    """`xp` is `torch` or `jax.numpy`."""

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
