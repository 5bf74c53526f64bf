"""Convolutions, pooling, attention and indexing as PyTorch's own functions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from conformance import Unsupported

from ..composites import Table
from .evaluation import by_tensors

Padding = Sequence[tuple[int, int]]


def _index(x: Any, *indices: Any, axes: Sequence[int]) -> Any:
    """PyTorch takes an index of rank 0 for a plain number, which moves the others' axes."""
    if any(each.ndim for each in indices):
        indices = torch.atleast_1d(indices)
    return by_tensors(x, *indices, axes=axes)


def pad(x: Any, pad_width: Padding, value: float) -> Any:
    """Pads the last axes. A negative width cuts."""
    widths = [width for pair in reversed(pad_width) for width in pair]
    return torch.constant_pad_nd(x, widths, value)


def _function(name: str, x: Any) -> Any:
    """Such as `conv2d`, for the number of spatial axes that x has."""
    return getattr(functional, f"{name}{x.ndim - 2}d")


def _split_padding(padding: Padding, most: Sequence[float] = ()) -> tuple[list[int], Padding]:
    """PyTorch pads both ends alike. Returns the padding that it can add itself, and the rest."""
    even = [int(min(*pair, n)) for pair, n in zip(padding, most or [math.inf] * 3, strict=False)]
    return even, [(a - n, b - n) for (a, b), n in zip(padding, even, strict=True)]


def _padded(x: Any, widths: Padding, value: float) -> Any:
    return pad(x, widths, value) if any(a or b for a, b in widths) else x


def _conv(x: Any, *weights: Any, padding: Padding, **attrs: Any) -> Any:
    even, rest = _split_padding(padding)
    return _function("conv", x)(_padded(x, rest, 0), *weights, padding=even, **attrs)


def _conv_transpose(x: Any, *weights: Any, padding: Padding, **attrs: Any) -> Any:
    even, rest = _split_padding(padding)
    y = _function("conv_transpose", x)(x, *weights, padding=even, **attrs)
    return _padded(y, [(-before, -after) for before, after in rest], 0)


def _decline_uneven(rest: Padding) -> None:
    if any(a or b for a, b in rest):
        raise Unsupported("PyTorch pads a pool evenly, and by at most half a window")


def _max_pool(x: Any, window: Sequence[int], padding: Padding, **attrs: Any) -> Any:
    even, rest = _split_padding(padding, [n // 2 for n in window])
    if attrs.get("ceil_mode"):
        _decline_uneven(rest)
    least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    return _function("max_pool", x)(_padded(x, rest, least), window, padding=even, **attrs)


def _avg_pool(
    x: Any, window: Sequence[int], padding: Padding, count_padding: bool, **attrs: Any
) -> Any:
    even, rest = _split_padding(padding, [n // 2 for n in window])
    if attrs.get("ceil_mode") or not count_padding:
        _decline_uneven(rest)
    pool = _function("avg_pool", x)
    return pool(_padded(x, rest, 0), window, padding=even, count_include_pad=count_padding, **attrs)


def _resize_linear(x: Any, size: Sequence[int], align_corners: bool) -> Any:
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    return functional.interpolate(x, size, mode=mode, align_corners=align_corners)


def _attention(q: Any, k: Any, v: Any, mask: Any = None, *, causal: bool, scale: float) -> Any:
    if mask is not None:
        mask = mask.broadcast_to((*q.shape[:3], k.shape[2]))
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=q.shape[1] != k.shape[1]
    )


LAYERS: Table = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "resize_nearest": lambda x, size, half_pixel: functional.interpolate(
        x, size, mode="nearest-exact" if half_pixel else "nearest"
    ),
    "resize_linear": _resize_linear,
    "batch_norm": functional.batch_norm,
    "group_norm": lambda x, scale, bias, groups, eps: torch.group_norm(x, groups, scale, bias, eps),
    "attention": _attention,
    "gather": lambda x, indices, axis: torch.gather(x, axis, indices.long()),
    "index": _index,
    "embedding": lambda table, indices: functional.embedding(indices, table),
    "scatter": lambda x, indices, updates, axis: x.scatter(axis, indices.long(), updates),
    "scatter_add": lambda x, indices, updates, axis: x.scatter_add(axis, indices.long(), updates),
    "scatter_max": lambda x, indices, updates, axis: x.scatter_reduce(
        axis, indices.long(), updates, "amax"
    ),
    "sort": lambda x, axis, descending: torch.sort(x, axis, descending).values,
    "argsort": lambda x, axis, descending: torch.argsort(x, axis, descending),
    "topk": lambda x, k, axis, largest: torch.topk(x, k, axis, largest).values,
    "argtopk": lambda x, k, axis, largest: torch.topk(x, k, axis, largest).indices,
}
