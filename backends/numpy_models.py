"""Convolution, attention, indexing and the like in NumPy, computed differently from the oracle."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from conformance.dtypes import Array, Shape

from .composites import Table

Pairs = Sequence[tuple[int, int]]


def _taps(window: Shape, counts: Shape, stride: Shape, dilation: Shape) -> Iterator[Any]:
    """Each place in the window, with the index of all that it meets as the window slides."""
    for tap in np.ndindex(*window):
        axes = zip(tap, counts, stride, dilation, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in axes))


def _shifts(
    x: Array, window: Shape, stride: Shape, padding: Pairs, dilation: Shape, fill: Any = 0
) -> list[Array]:
    x = np.pad(x, [(0, 0), (0, 0), *padding], constant_values=fill)
    axes = zip(x.shape[2:], window, stride, dilation, strict=True)
    counts = tuple((n - d * (k - 1) - 1) // s + 1 for n, k, s, d in axes)
    return [x[index] for _, index in _taps(window, counts, stride, dilation)]


def _channels(vector: Array, x: Array) -> Array:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _mixed(matrices: Array, x: Array) -> Array:
    """Each group of x's channels times its matrix."""
    groups, results, sources = matrices.shape
    product = matrices @ x.reshape(len(x), groups, sources, math.prod(x.shape[2:]))
    return np.asarray(product.reshape(len(x), groups * results, *x.shape[2:]))


def conv(x: Array, weight: Array, bias: Array | None = None, *, groups: int, **attrs: Any) -> Any:
    matrices = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    shifts = _shifts(x, weight.shape[2:], **attrs)
    total = sum(_mixed(matrices[..., tap], shifted) for tap, shifted in enumerate(shifts))
    return total if bias is None else total + _channels(bias, x)


def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: Shape,
    dilation: Shape,
    padding: Pairs,
    output_padding: Shape,
    groups: int,
) -> Any:
    axes = zip(x.shape[2:], weight.shape[2:], stride, dilation, output_padding, strict=True)
    space = [(n - 1) * s + d * (k - 1) + 1 + extra for n, k, s, d, extra in axes]
    total = np.zeros((len(x), weight.shape[1] * groups, *space), x.dtype)
    for tap, index in _taps(weight.shape[2:], x.shape[2:], stride, dilation):
        matrices = weight[..., *tap].reshape(groups, -1, weight.shape[1])
        total[index] += _mixed(matrices.swapaxes(1, 2), x)
    kept = [slice(before, n - after) for n, (before, after) in zip(space, padding, strict=True)]
    return total[:, :, *kept] + (0 if bias is None else _channels(bias, x))


def _overhang(x: Array, window: Shape, stride: Shape, padding: Pairs, dilation: Shape) -> Pairs:
    """The padding that ceiling mode adds, so that one more window fits where it can start."""
    extra = []
    for n, k, s, (before, after), d in zip(
        x.shape[2:], window, stride, padding, dilation, strict=True
    ):
        last_start = before + n + after - d * (k - 1) - 1
        extra.append((0, -last_start % s * (last_start + -last_start % s < before + n)))
    return extra


def _pool_shifts(
    x: Array, fill: Any, beyond: Any, ceil_mode: bool = False, **attrs: Any
) -> list[Array]:
    """`fill` stands in the padding, and `beyond` where a window hangs over that too."""
    extra = _overhang(x, **attrs) if ceil_mode else [(0, 0)] * (x.ndim - 2)
    x = np.pad(x, [(0, 0), (0, 0), *attrs["padding"]], constant_values=fill)
    attrs["padding"] = extra
    return _shifts(x, fill=beyond, **attrs)


def max_pool(x: Array, **attrs: Any) -> Any:
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return np.max(_pool_shifts(x, lowest, lowest, **attrs), axis=0)


def avg_pool(x: Array, count_padding: bool, **attrs: Any) -> Any:
    attrs["dilation"] = (1,) * (x.ndim - 2)
    counts = sum(_pool_shifts(np.ones_like(x), int(count_padding), 0, **attrs))
    return sum(_pool_shifts(x, 0, 0, **attrs)) / counts


def resize_nearest(x: Array, size: Shape, half_pixel: bool) -> Any:
    each = [
        ((np.arange(new) + half_pixel / 2) * old / new).astype(int)
        for old, new in zip(x.shape[2:], size, strict=True)
    ]
    return x[..., *np.ix_(*each)]


def resize_linear(x: Array, size: Shape, align_corners: bool) -> Any:
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        at = np.linspace(0, old - 1, new)
        if not align_corners:
            at = np.maximum((np.arange(new) + 0.5) * (old / new) - 0.5, 0)
        below = at.astype(int)
        a, b = (np.take(x, below + step, axis, mode="clip") for step in (0, 1))
        x = a + (b - a) * (at - below).astype(x.dtype).reshape(-1, *[1] * (x.ndim - axis - 1))
    return x


def batch_norm(x: Array, *vectors: Array, eps: float) -> Any:
    mean, variance, scale, bias = (_channels(vector, x) for vector in vectors)
    return (x - mean) / np.sqrt(variance + eps) * scale + bias


def group_norm(x: Array, scale: Array, bias: Array, groups: int, eps: float) -> Any:
    rows = x.reshape(len(x), groups, -1)
    rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + eps)
    return rows.reshape(x.shape) * _channels(scale, x) + _channels(bias, x)


def attention(
    q: Array, k: Array, v: Array, mask: Array | None = None, *, causal: bool, scale: float
) -> Any:
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) * scale
    if causal:
        mask = np.arange(k.shape[2]) <= np.arange(q.shape[2])[:, None]
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ v / weights.sum(-1, keepdims=True)


def rotary(x: Array, cos: Array, sin: Array, interleaved: bool) -> Any:
    half, result = x.shape[-1] // 2, np.empty_like(x)
    a = (..., slice(0, None, 2) if interleaved else slice(half))
    b = (..., slice(1, None, 2) if interleaved else slice(half, None))
    result[a], result[b] = x[a] * cos - x[b] * sin, x[b] * cos + x[a] * sin
    return result


def index(x: Array, *indices: Array, axes: Shape) -> Any:
    by_axis = dict(zip(axes, indices, strict=True))
    return x[tuple(by_axis.get(axis, slice(None)) for axis in range(x.ndim))]


def _scatter(write: Callable[[Array, Any, Array], None]) -> Callable[..., Array]:
    def scatter(x: Array, indices: Array, updates: Array, axis: int) -> Array:
        result = x.copy()
        places: list[Any] = list(np.indices(indices.shape, sparse=True))
        places[axis] = indices
        write(result, tuple(places), updates)
        return result

    return scatter


def argsort(x: Array, axis: int, descending: bool) -> Any:
    order = np.argsort(x.astype(np.float32) if x.dtype == "bfloat16" else x, axis)
    return np.flip(order, axis) if descending else order


def argtopk(x: Array, k: int, axis: int, largest: bool) -> Any:
    return np.take(argsort(x, axis, largest), np.arange(k), axis)


def _values_at(indices: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, **attrs: np.take_along_axis(x, indices(x, **attrs), attrs["axis"])


def _spread(blocks: Array, shape: Shape) -> Array:
    for axis, length in enumerate(shape):
        blocks = np.repeat(blocks, length // blocks.shape[axis], axis)
    return blocks


def quantize(x: Array, scale: Array, zero_point: Array) -> Any:
    codes = np.rint(x / _spread(scale, x.shape)) + _spread(zero_point, x.shape)
    return np.clip(codes, np.iinfo(zero_point.dtype).min, np.iinfo(zero_point.dtype).max)


def dequantize(q: Array, scale: Array, zero_point: Array) -> Any:
    return (q.astype(np.float32) - _spread(zero_point, q.shape)) * _spread(scale, q.shape)


def quantized_matmul(x: Array, weights: Array, scale: Array, zero_point: Array, bits: int) -> Any:
    if bits == 4:
        packed, weights = weights, np.empty((len(weights), x.shape[-1]), np.uint8)
        weights[:, 1::2], weights[:, ::2] = np.divmod(packed, 16)
    return x @ dequantize(weights, scale, zero_point).T


# The backend widens the 16-bit operands of these to float32.
COMPUTING: Table = {
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": max_pool,
    "avg_pool": avg_pool,
    "resize_linear": resize_linear,
    "batch_norm": batch_norm,
    "group_norm": group_norm,
    "attention": attention,
    "rotary": rotary,
    "scatter_add": _scatter(np.add.at),
    "scatter_max": _scatter(np.maximum.at),
    "cumprod": np.cumprod,
    "cummax": np.maximum.accumulate,
    "quantize": quantize,
    "dequantize": dequantize,
    "quantized_matmul": quantized_matmul,
}
MOVING: Table = {
    "tensor_constant": lambda data, shape, dtype: np.frombuffer(data, dtype).reshape(shape).copy(),
    "resize_nearest": resize_nearest,
    "gather": np.take_along_axis,
    "index": index,
    "embedding": lambda table, indices: np.take(table, indices, axis=0),
    "scatter": _scatter(np.ndarray.__setitem__),
    "sort": _values_at(argsort),
    "argsort": argsort,
    "topk": _values_at(argtopk),
    "argtopk": argtopk,
}
