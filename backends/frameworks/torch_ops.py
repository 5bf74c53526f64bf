"""Each op as PyTorch's own function."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from conformance.ops import OPS

from ..composites import Table, quantized
from .evaluation import COMMON_SPELLINGS, method
from .torch_layers import LAYERS, pad

_SAME_NAME = """
    negative abs sign square bitwise_not floor ceil trunc reciprocal sqrt rsqrt
    exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    erf erfc logit isnan isinf isfinite signbit logical_not relu sigmoid
    add subtract multiply divide floor_divide remainder fmod copysign logaddexp atan2 hypot
    minimum maximum not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor where clip matmul
"""
_ACTIVATIONS = "relu6 leaky_relu elu silu gelu softsign mish hardsigmoid hardswish"


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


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
    for axis in [n % x.ndim for n in dim] if keepdim else ():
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
    return taken.reshape((*x.shape[:axis], *indices.shape, *x.shape[axis:][1:]))


def _matmul_wide(x: Any, y: Any, dtype: str) -> Any:
    """PyTorch has kernels for some pairs of matrices. Its users widen any other operands."""
    wide, is_cuda = getattr(torch, dtype), x.device.type == "cuda"
    if x.ndim == y.ndim == 2 and min(*x.shape, *y.shape) > 0:
        # cuBLAS takes only whole tiles.
        fits = not is_cuda or (x.shape[0] > 16 and y.shape[0] % 16 == y.shape[1] % 16 == 0)
        if fits and (x.dtype, wide) == (torch.int8, torch.int32) and x.device.type != "mps":
            return torch._int_mm(x, y)
        if fits and is_cuda and x.dtype == torch.float8_e4m3fn and dtype != "float64":
            one = torch.ones((), device=x.device)
            return torch._scaled_mm(x.contiguous(), y.T.contiguous().T, one, one, out_dtype=wide)
    return x.to(wide) @ y.to(wide)


def _updated(x: Any, positions: Any, values: Any) -> Any:
    return x.flatten().index_put((positions.flatten(),), values.flatten()).reshape(x.shape)


def _in_place(name: str) -> Callable[..., Any]:
    return lambda x: getattr(x.clone(), f"{name}_")()


TABLE: Table = {
    **LAYERS,
    **quantized(torch, cast),
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(functional, name) for name in _ACTIVATIONS.split()},
    "constant": lambda value, dtype, device: torch.tensor(
        value, dtype=getattr(torch, dtype), device=device
    ),
    "scalar_argument": lambda value, dtype, device: torch.scalar_tensor(
        value, dtype=getattr(torch, dtype), device=device
    ),
    "strided_argument": lambda x: x,
    "arange": lambda start, stop, step, dtype, device: torch.arange(
        start, stop, step, dtype=getattr(torch, dtype), device=device
    ),
    "flat_indices": lambda x: torch.arange(x.numel(), device=x.device).reshape(x.shape),
    "updated": _updated,
    "matmul_wide": _matmul_wide,
    "einsum": lambda *xs, equation: torch.einsum(equation, *xs),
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

_HAVE_METHODS = [name for name in _SAME_NAME.split() if hasattr(torch.Tensor, name)]
SPELLINGS: dict[str, Table] = {
    **COMMON_SPELLINGS,
    # x.where(condition, y) has its operands in another order.
    "as a method": {name: method(name) for name in _HAVE_METHODS if name != "where"},
    "in place, on a copy": {
        name: _in_place(name)
        for name in _HAVE_METHODS
        if hasattr(torch.Tensor, f"{name}_") and OPS[name].family == "unary"
    },
    "by another function": {
        "where": lambda condition, x, y: x.where(condition, y),
        "square": lambda x: x**2,
        "reciprocal": lambda x: 1 / x,
        "floor_divide": lambda x, y: torch.div(x, y, rounding_mode="floor"),
        "relu": lambda x: x.clamp(min=0),
        "broadcast_to": lambda x, shape: x.expand(shape),
        "tile": lambda x, reps: x.repeat(reps),
        "embedding": lambda table, indices: table[indices],
        "gather": lambda x, indices, axis: torch.take_along_dim(x, indices.long(), axis),
    },
}
