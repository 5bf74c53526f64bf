"""Each op as JAX's own function."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
from jax import lax, nn

from ..composites import Table, quantized
from .evaluation import COMMON_SPELLINGS, method
from .jax_layers import LAYERS

_NUMPY = """
    negative abs sign square bitwise_not floor ceil trunc rint reciprocal sqrt cbrt
    exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    isnan isinf isfinite signbit logical_not
    add subtract multiply divide floor_divide remainder fmod power copysign logaddexp atan2 hypot
    minimum maximum equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift
    where clip sum prod min max mean var std any all argmin argmax cumsum cumprod matmul
    reshape transpose broadcast_to flip tile roll take triu tril
"""
_NN = "relu relu6 leaky_relu elu sigmoid log_sigmoid silu softplus mish softmax log_softmax"


def cast(x: Any, dtype: str) -> Any:
    return x.astype(dtype)


def _pad(x: Any, pad_width: Sequence[tuple[int, int]], value: float) -> Any:
    return lax.pad(x, jnp.array(value, x.dtype), [(*pair, 0) for pair in pad_width])


def _layernorm(x: Any, axis: int, eps: float) -> Any:
    """By default `standardize` takes the variance in one pass, which cancels."""
    return nn.standardize(x, axis, variance=jnp.var(x, axis, keepdims=True), epsilon=eps)


TABLE: Table = {
    **LAYERS,
    **quantized(jnp, cast),
    **{name: getattr(jnp, name) for name in _NUMPY.split()},
    **{name: getattr(nn, name) for name in _NN.split()},
    "constant": jnp.array,
    "tensor_constant": lambda data, shape, dtype: jnp.frombuffer(data, dtype).reshape(shape),
    "arange": lambda start, stop, step, dtype: jnp.arange(start, stop, step, dtype),
    "flat_indices": lambda x: jnp.arange(x.size).reshape(x.shape),
    "updated": lambda x, positions, values: x.ravel().at[positions].set(values).reshape(x.shape),
    "einsum": lambda *xs, equation: jnp.einsum(equation, *xs),
    "cummax": lambda x, axis: lax.cummax(x, axis % x.ndim),
    "rsqrt": lax.rsqrt,
    **{name: getattr(jax.scipy.special, name) for name in ("erf", "erfc", "logit")},
    "gelu": lambda x: nn.gelu(x, approximate=False),
    "gelu_tanh": lambda x: nn.gelu(x, approximate=True),
    "softsign": nn.soft_sign,
    "hardsigmoid": nn.hard_sigmoid,
    "hardswish": nn.hard_swish,
    "logsumexp": nn.logsumexp,
    "matmul_wide": lambda x, y, dtype: jnp.matmul(x, y, preferred_element_type=dtype),
    "layernorm": _layernorm,
    "cast": cast,
    "bitcast": lambda x, dtype: lax.bitcast_convert_type(x, dtype),
    "contiguous": jnp.copy,
    "slice": lambda x, start, stop, step: lax.slice(x, start, stop, step),
    "pad": _pad,
    "concatenate": lambda *xs, axis: jnp.concatenate(xs, axis),
    "stack": lambda *xs, axis: jnp.stack(xs, axis),
}

_METHODS = "sum prod min max mean var std any all argmin argmax cumsum cumprod clip take"
SPELLINGS: dict[str, Table] = {
    **COMMON_SPELLINGS,
    "as a method": {name: method(name) for name in _METHODS.split()},
    "by another function": {
        "square": lambda x: x**2,
        "reciprocal": lambda x: 1 / x,
        "cast": lambda x, dtype: lax.convert_element_type(x, dtype),
        "where": lambda *xs: lax.select(*jnp.broadcast_arrays(*xs)),
        "slice": lambda x, start, stop, step: x[tuple(map(slice, start, stop, step))],
        "pad": lambda x, pad_width, value: jnp.pad(
            x, pad_width or 0, constant_values=x.dtype.type(value)
        ),
        "embedding": lambda table, indices: jnp.take(table, indices, axis=0),
    },
}
