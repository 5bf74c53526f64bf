"""Convolutions, pooling, attention and indexing as JAX's own functions."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

from conformance import Unsupported

from ..composites import Table
from .evaluation import by_tensors

Ints = Sequence[int]
Padding = Sequence[tuple[int, int]]


def _per_channel(vector: Any, x: Any) -> Any:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _conv(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    stride: Ints,
    dilation: Ints,
    padding: Padding,
    groups: int,
    input_dilation: Ints | None = None,
) -> Any:
    y = lax.conv_general_dilated(
        x, weight, stride, padding, input_dilation, dilation, feature_group_count=groups
    )
    return y if bias is None else y + _per_channel(bias, y)


def _conv_transpose(
    x: Any,
    weight: Any,
    *bias: Any,
    stride: Ints,
    padding: Padding,
    output_padding: Ints,
    **attrs: Any,
) -> Any:
    """As `lax.conv_transpose` does it, but with groups: a convolution of the input with gaps."""
    window = weight.shape[2:]
    grouped = weight.reshape(attrs["groups"], -1, *weight.shape[1:]).swapaxes(1, 2)
    flipped = jnp.flip(grouped.reshape(-1, *grouped.shape[2:]), range(2, x.ndim))
    reach = np.multiply(attrs["dilation"], np.subtract(window, 1)).tolist()
    edges = zip(reach, padding, output_padding, strict=True)
    padding = [(n - before, n - after + more) for n, (before, after), more in edges]
    return _conv(
        x, flipped, *bias, stride=[1] * len(window), padding=padding, input_dilation=stride, **attrs
    )


def _pool(
    x: Any,
    start: Any,
    function: Any,
    window: Ints,
    stride: Ints,
    padding: Padding,
    dilation: Ints = (),
) -> Any:
    return lax.reduce_window(
        x,
        np.array(start, x.dtype),
        function,
        (1, 1, *window),
        (1, 1, *stride),
        ((0, 0), (0, 0), *padding),
        window_dilation=(1, 1, *dilation) if dilation else None,
    )


def _max_pool(x: Any, **attrs: Any) -> Any:
    least = jnp.iinfo(x.dtype).min if jnp.issubdtype(x.dtype, jnp.integer) else -np.inf
    return _pool(x, least, lax.max, **attrs)


def _avg_pool(x: Any, count_padding: bool, **attrs: Any) -> Any:
    """`reduce_window` adds in its operand's dtype, so 16-bit floats are widened, as `mean` does."""
    x = x.astype(jnp.promote_types(x.dtype, "float32"))
    count = _pool(jnp.ones_like(x), 0, lax.add, **attrs)
    return _pool(x, 0, lax.add, **attrs) / (
        int(np.prod(attrs["window"])) if count_padding else count
    )


def _resize(x: Any, size: Ints, method: str, half_pixel: bool) -> Any:
    if not half_pixel:
        raise Unsupported("jax.image.resize puts pixels' centres at halves only")
    return jax.image.resize(x, (*x.shape[:2], *size), method, antialias=False)


def _attention(q: Any, k: Any, v: Any, mask: Any = None, *, causal: bool, scale: float) -> Any:
    if k.shape != v.shape:
        raise Unsupported("jax.nn.dot_product_attention takes keys and values of one shape")
    masks = {} if mask is None else {"mask" if mask.dtype == bool else "bias": mask}
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return nn.dot_product_attention(q, k, v, scale=scale, is_causal=causal, **masks).swapaxes(1, 2)


def _at(x: Any, indices: Any, axis: int) -> Any:
    places = list(jnp.indices(indices.shape, sparse=True))
    places[axis] = indices
    return x.at[tuple(places)]


def _topk(x: Any, k: int, axis: int, largest: bool) -> Any:
    if not largest:
        raise Unsupported("lax.top_k finds only the largest")
    return [jnp.moveaxis(y, -1, axis) for y in lax.top_k(jnp.moveaxis(x, axis, -1), k)]


LAYERS: Table = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "resize_nearest": lambda x, size, half_pixel: _resize(x, size, "nearest", half_pixel),
    "resize_linear": lambda x, size, align_corners: _resize(x, size, "linear", not align_corners),
    "attention": _attention,
    "gather": jnp.take_along_axis,
    "index": by_tensors,
    "embedding": lambda table, indices: table[indices],
    "scatter": lambda x, indices, updates, axis: _at(x, indices, axis).set(updates),
    "scatter_add": lambda x, indices, updates, axis: _at(x, indices, axis).add(updates),
    "scatter_max": lambda x, indices, updates, axis: _at(x, indices, axis).max(updates),
    "sort": jnp.sort,
    "argsort": jnp.argsort,
    "topk": lambda x, **attrs: _topk(x, **attrs)[0],
    "argtopk": lambda x, **attrs: _topk(x, **attrs)[1],
}
