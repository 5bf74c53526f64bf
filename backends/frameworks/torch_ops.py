"""Each op as PyTorch's own function."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from ..composites import Table
from .torch_layers import LAYERS, pad

_SAME_NAME = """
    negative abs sign square bitwise_not floor ceil trunc reciprocal sqrt rsqrt
    exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    erf isnan isinf isfinite signbit logical_not relu sigmoid
    add subtract multiply divide floor_divide remainder fmod copysign logaddexp atan2 hypot
    minimum maximum not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor where clip matmul
"""
_ACTIVATIONS = "relu6 leaky_relu elu silu gelu softsign mish hardsigmoid hardswish"


def cast(x: Any, dtype: str) -> Any:
    return x.to(getattr(torch, dtype))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(x: Any, axis: tuple[int, ...], keepdims: bool, **options: Any) -> Any:
        if not axis:  # to PyTorch, no axes means all of them
            x, axis, keepdims = x.unsqueeze(0), (0,), False
        return function(x, dim=axis, keepdim=keepdims, **options)

    return reduce


def _prod(x: Any, dim: tuple[int, ...], keepdim: bool) -> Any:
    """`torch.prod` takes one axis, so the axes are merged first."""
    if len(dim) == 1:
        return torch.prod(x, dim[0], keepdim)
    product = torch.prod(x.movedim(dim, tuple(range(len(dim)))).flatten(0, len(dim) - 1), 0)
    for axis in dim if keepdim else ():
        product = product.unsqueeze(axis)
    return product


def _normalisation(function: Callable[..., Any]) -> Callable[..., Any]:
    def normalise(x: Any, axis: int, eps: float) -> Any:
        return function(x.movedim(axis, -1), (x.shape[axis],), eps=eps).movedim(-1, axis)

    return normalise


def _arg_reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis, keepdims: function(
        x.to(torch.uint8) if x.dtype == torch.bool else x, axis, keepdims
    )


def _take(x: Any, indices: Any, axis: int) -> Any:
    taken = torch.index_select(x, axis, indices.reshape(-1))
    return taken.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


TABLE: Table = {
    **LAYERS,
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(functional, name) for name in _ACTIVATIONS.split()},
    "constant": lambda value, dtype, device: torch.tensor(
        value, dtype=getattr(torch, dtype), device=device
    ),
    "rint": torch.round,
    "log_sigmoid": functional.logsigmoid,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    # Above the threshold it returns x. The default of 20 is too low for float64.
    "softplus": lambda x: functional.softplus(x, threshold=40),
    "power": torch.pow,
    "equal": torch.eq,
    "left_shift": torch.bitwise_left_shift,
    "right_shift": torch.bitwise_right_shift,
    "sum": _reduction(torch.sum),
    "prod": _reduction(_prod),
    "min": _reduction(torch.amin),
    "max": _reduction(torch.amax),
    "mean": _reduction(torch.mean),
    "var": lambda x, ddof, **attrs: _reduction(torch.var)(x, correction=ddof, **attrs),
    "std": lambda x, ddof, **attrs: _reduction(torch.std)(x, correction=ddof, **attrs),
    "any": _reduction(torch.any),
    "all": _reduction(torch.all),
    "logsumexp": _reduction(torch.logsumexp),
    "argmin": _arg_reduction(torch.argmin),
    "argmax": _arg_reduction(torch.argmax),
    "cumsum": lambda x, axis: torch.cumsum(x, axis),
    "cumprod": lambda x, axis: torch.cumprod(x, axis),
    "cummax": lambda x, axis: torch.cummax(x, axis).values,
    "softmax": lambda x, axis: torch.softmax(x, axis),
    "log_softmax": lambda x, axis: torch.log_softmax(x, axis),
    "layernorm": _normalisation(functional.layer_norm),
    "rms_norm": _normalisation(functional.rms_norm),
    "cast": cast,
    "bitcast": lambda x, dtype: x.view(getattr(torch, dtype)),
    "contiguous": lambda x: x.contiguous(),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes: x.permute(axes),
    "broadcast_to": lambda x, shape: x.broadcast_to(shape),
    "slice": lambda x, start, stop, step: x[
        tuple(slice(a, b, c) for a, b, c in zip(start, stop, step, strict=True))
    ],
    "flip": lambda x, axis: torch.flip(x, axis),
    "pad": pad,
    "concatenate": lambda *xs, axis: torch.cat(xs, axis),
    "stack": lambda *xs, axis: torch.stack(xs, axis),
    "tile": lambda x, reps: torch.tile(x, reps),
    "roll": lambda x, shift, axis: torch.roll(x, shift, axis),
    "take": _take,
    "triu": lambda x, k: torch.triu(x, k),
    "tril": lambda x, k: torch.tril(x, k),
}
