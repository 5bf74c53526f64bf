"""PyTorch's ATen operators as nodes. Those that PyTorch can decompose into these need no rule.

A rule takes the dtype to compute in, and then the operator's arguments with a node for each tensor.
It returns a node for each result, which the caller casts to that result's dtype.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...graph.node import Node
from ...ops import op
from ...ops.steps import as_dtype, reshaped, sliced
from . import Untraceable, nodes
from .nodes import Operand, apply

Rule = Callable[..., Node | Sequence[Node | None]]

_SAME_NAME = """
    abs sign floor ceil trunc reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc relu sigmoid silu mish
    hardsigmoid hardswish floor_divide remainder fmod copysign logaddexp atan2 hypot minimum maximum
    isnan isinf signbit logical_not logical_and logical_or logical_xor
    bitwise_not bitwise_and bitwise_or bitwise_xor
"""
_RENAMED = {
    **{"neg": "negative", "sgn": "sign", "round": "rint", "mul": "multiply", "pow": "power"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), "left_shift"),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), "right_shift"),
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), "matmul"),
}
_POOL = ("window", "stride", "padding")
_REDUCTIONS = {"amax": "max", "amin": "min"} | {
    name: name for name in ("sum", "prod", "mean", "any", "all", "logsumexp")
}


def _scaled(dtype: str, x: Operand, factor: float) -> Operand:
    return x if factor == 1 else apply("multiply", dtype, x, factor)


def _div(dtype: str, x: Operand, y: Operand, rounding_mode: str | None = None) -> Node:
    if rounding_mode == "trunc" and "int" in dtype:
        x = apply("subtract", dtype, x, apply("fmod", dtype, x, y))
        rounding_mode = "floor"
    quotient = apply("floor_divide" if rounding_mode == "floor" else "divide", dtype, x, y)
    return op("trunc", quotient) if rounding_mode == "trunc" else quotient


def _addmm(dtype: str, bias: Node, x: Node, y: Node, beta: float = 1, alpha: float = 1) -> Node:
    product = nodes.as_node(_scaled(dtype, apply("matmul", dtype, x, y), alpha), dtype)
    return apply("add", dtype, product, _scaled(dtype, bias, beta)) if beta else product


def _softplus(dtype: str, x: Node, beta: float = 1, threshold: float = 20) -> Node:
    scaled = _scaled(dtype, x, beta)
    smooth = _scaled(dtype, apply("softplus", dtype, scaled), 1 / beta)
    return nodes.where(dtype, apply("greater", dtype, scaled, threshold), x, smooth)


def _reduce(
    name: str, dtype: str, x: Node, dim: Any = None, keepdim: bool = False, **attrs: Any
) -> Node:
    axis = None if dim == [] or not x.shape else dim
    return apply(name, dtype, x, axis=axis, keepdims=keepdim, **attrs)


def _moment(
    name: str, dtype: str, x: Node, dim: Any = None, correction: Any = None, keepdim: bool = False
) -> Node:
    return _reduce(name, dtype, x, dim, keepdim, ddof=1 if correction is None else int(correction))


def _position(name: str, dtype: str, x: Node, dim: Any = None, keepdim: bool = False) -> Node:
    return op(name, nodes.flat(x)) if dim is None else op(name, x, axis=dim, keepdims=keepdim)


def _extreme(name: str, dtype: str, x: Node, *where: Any, **more: Any) -> list[Node]:
    """The least or greatest element, and its position."""
    return [
        _reduce(name, dtype, x, *where, **more),
        _position(f"arg{name}", dtype, x, *where, **more),
    ]


def _along(name: str) -> Rule:
    return lambda dtype, x, dim, *options: apply(name, dtype, x, axis=dim)


def _sort(
    dtype: str, x: Node, dim: int = -1, descending: bool = False, stable: Any = None
) -> list[Node]:
    return [op(name, x, axis=dim, descending=descending) for name in ("sort", "argsort")]


def _topk(
    dtype: str, x: Node, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Node]:
    if not sorted:
        raise Untraceable("topk with sorted=False, whose results have no defined order")
    return [op(name, x, k=k, axis=dim, largest=largest) for name in ("topk", "argtopk")]


def _index_put(
    dtype: str, x: Node, indices: Sequence[Node | None], values: Node, accumulate: bool = False
) -> Node:
    positions = nodes.indexed(nodes.literal(nodes.numbering(x.shape)), indices)
    return nodes.scattered(x, positions, values, "scatter_add" if accumulate else "scatter")


def _scatter(name: str, dtype: str, x: Node, dim: int, index: Node, values: Operand) -> Node:
    updates = nodes.as_node(values, dtype)
    for axis, length in enumerate(index.shape if updates.shape else ()):
        updates = updates if updates.shape[axis] == length else sliced(updates, axis, 0, length)
    updates = nodes.broadcast(updates, index.shape)
    if np.array_equal(np.delete(x.shape, dim), np.delete(index.shape, dim)):
        return op(name, x, index, updates, axis=dim)  # a doubtful index spoils only its own row
    return _index_put(dtype, x, nodes.along_axis(index, dim), updates, name == "scatter_add")


def _convolution(dtype: str, x: Node, weight: Node, bias: Node | None, *options: Any) -> Node:
    stride, padding, dilation, is_transposed, output_padding, groups = options
    attrs = {"stride": stride, "padding": padding, "dilation": dilation}
    attrs |= {"output_padding": output_padding} if is_transposed else {}
    operands = [x, weight] if bias is None else [x, weight, bias]
    return op(
        "conv_transpose" if is_transposed else "conv", *operands, groups=groups, **_per_axis(attrs)
    )


def _pad(dtype: str, x: Node, widths: Sequence[int], value: float = 0) -> Node:
    """The widths are pairs from the last axis on, and a negative one cuts."""
    pairs = np.reshape([*widths, *[0] * (2 * len(x.shape) - len(widths))], (-1, 2))[::-1]
    cuts = np.maximum(-pairs, 0)
    kept = op("slice", x, start=cuts[:, 0].tolist(), stop=(x.shape - cuts[:, 1]).tolist())
    return op("pad", kept, pad_width=np.maximum(pairs, 0).tolist(), value=value)


def _pool(name: str, options: Sequence[str], dtype: str, x: Node, *given: Any) -> list[Node | None]:
    attrs = dict(zip(options, given, strict=False))
    if len(given) > len(options) and given[-1]:
        raise Untraceable("a pool with divisor_override")
    batched = x if len(x.shape) == 4 else reshaped(x, (1, *x.shape))
    return [op(name, batched, **_per_axis(attrs)), None]


def _per_axis(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """To PyTorch, a list of one stands for every axis, and an empty list for the default."""
    given = {name: x for name, x in attrs.items() if x != []}
    return {name: x[0] if isinstance(x, list) and len(x) == 1 else x for name, x in given.items()}


def product_of_one_term(dtype: str, x: Node, y: Node) -> Node:
    """Where einsum sums over a length of 1 it multiplies, but a kernel still uses its matmul."""
    return apply("matmul", dtype, *(reshaped(each, (*each.shape, 1, 1)) for each in (x, y)))


RULES: dict[str, Rule] = {
    **{name: partial(apply, name) for name in _SAME_NAME.split()},
    **{theirs: partial(apply, ours) for theirs, ours in _RENAMED.items()},
    **{theirs: partial(_reduce, ours) for theirs, ours in _REDUCTIONS.items()},
    **{name: partial(_moment, name) for name in ("var", "std")},
    **{name: partial(_position, name) for name in ("argmin", "argmax")},
    **{name: partial(_extreme, name) for name in ("min", "max")},
    **{name: _along(name) for name in ("cumsum", "cumprod")},
    **{name: partial(_scatter, name) for name in ("scatter", "scatter_add")},
    **dict.fromkeys(("_softmax", "_safe_softmax"), _along("softmax")),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _addmm),
    **dict.fromkeys(
        ("clone", "_to_copy", "convert_element_type"),
        lambda dtype, x, *options, **more: as_dtype(x, dtype),
    ),
    "_log_softmax": _along("log_softmax"),
    "log_sigmoid_forward": lambda dtype, x: [op("log_sigmoid", x), None],
    "gelu": lambda dtype, x, approximate="none": op(
        "gelu" if approximate == "none" else "gelu_tanh", x
    ),
    "softplus": _softplus,
    "add": lambda dtype, x, y, alpha=1: apply("add", dtype, x, _scaled(dtype, y, alpha)),
    "sub": lambda dtype, x, y, alpha=1: apply("subtract", dtype, x, _scaled(dtype, y, alpha)),
    "rsub": lambda dtype, x, y, alpha=1: apply("subtract", dtype, y, _scaled(dtype, x, alpha)),
    "div": _div,
    "clamp": nodes.clip,
    "where": nodes.where,
    "masked_fill": lambda dtype, x, mask, value: nodes.where(dtype, mask, value, x),
    "fill": lambda dtype, x, value: nodes.broadcast(nodes.as_node(value, dtype), x.shape),
    "zero": lambda dtype, x: nodes.broadcast(nodes.as_node(0, dtype), x.shape),
    "sort": _sort,
    "topk": _topk,
    "index": lambda dtype, x, indices: nodes.indexed(x, indices),
    "index_select": lambda dtype, x, dim, index: nodes.indexed(
        x, [*[None] * (dim % len(x.shape)), nodes.flat(index)]
    ),
    "embedding": lambda dtype, table, index, *options: nodes.indexed(table, [index]),
    "gather": lambda dtype, x, dim, index: nodes.indexed(x, nodes.along_axis(index, dim)),
    "index_put": _index_put,
    "constant_pad_nd": _pad,
    "convolution": _convolution,
    "max_pool2d_with_indices": partial(_pool, "max_pool", (*_POOL, "dilation", "ceil_mode")),
    "avg_pool2d": partial(_pool, "avg_pool", (*_POOL, "ceil_mode", "count_padding")),
}
