"""Each op as JAX's own function."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
from jax import lax, nn

from ..composites import Table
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


TABLE: Table = {
    **LAYERS,
    **{name: getattr(jnp, name) for name in _NUMPY.split()},
    **{name: getattr(nn, name) for name in _NN.split()},
    "constant": jnp.array,
    "tensor_constant": lambda data, shape, dtype: jnp.frombuffer(data, dtype).reshape(shape),
    "cummax": lax.cummax,
    "rsqrt": lax.rsqrt,
    "erf": jax.scipy.special.erf,
    "gelu": lambda x: nn.gelu(x, approximate=False),
    "gelu_tanh": lambda x: nn.gelu(x, approximate=True),
    "softsign": nn.soft_sign,
    "hardsigmoid": nn.hard_sigmoid,
    "hardswish": nn.hard_swish,
    "logsumexp": nn.logsumexp,
    "matmul_wide": lambda x, y, dtype: jnp.matmul(x, y, preferred_element_type=dtype),
    "layernorm": lambda x, axis, eps: nn.standardize(x, axis, epsilon=eps, algorithm="stable"),
    "cast": cast,
    "bitcast": lambda x, dtype: lax.bitcast_convert_type(x, dtype),
    "contiguous": jnp.copy,
    "slice": lambda x, start, stop, step: lax.slice(x, start, stop, step),
    "pad": _pad,
    "concatenate": lambda *xs, axis: jnp.concatenate(xs, axis),
    "stack": lambda *xs, axis: jnp.stack(xs, axis),
}
