"""Rewrites a graph in the few primitives that shaders are made of."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from conformance import Graph, Node, Unsupported, op
from conformance.dtypes import FLOATS, Shape

from . import primitives as p
from .primitives import apply, cast, full, reshape
from .representation import accumulator


def lower(graph: Graph) -> Node:
    """The graph's output, from primitives in which no empty node is ever read."""
    lowered: dict[Node, Node] = {}
    for node in graph.nodes:
        args = [lowered[arg] for arg in node.args]
        if node.size == 0:
            result = full(node.shape, 0, node.dtype)
        elif not args:
            result = node
        elif node.op in _RULES:
            result = _RULES[node.op](*args, **node.attrs)
        elif node.attrs:
            raise Unsupported(f"no {node.op}")
        else:
            result = apply(node.op, *args)
        # A rule may leave its result in the accumulator's dtype, and with unit axes.
        lowered[node] = reshape(cast(result, node.dtype), node.shape)
    return lowered[graph.output]


# Layout


def _slice(x: Node, start: Shape, stop: Shape, step: Shape) -> Node:
    strides = p.strides(x.shape)
    shape = [len(range(*span)) for span in zip(start, stop, step, strict=True)]
    steps = [n * stride for n, stride in zip(step, strides, strict=True)]
    offset = sum(n * stride for n, stride in zip(start, strides, strict=True))
    return p.view(x, shape, steps, offset)


def _flip(x: Node, axis: Shape) -> Node:
    strides = p.strides(x.shape)
    steps = [-stride if i in axis else stride for i, stride in enumerate(strides)]
    return p.view(x, x.shape, steps, sum((x.shape[i] - 1) * strides[i] for i in axis))


def _stack(*xs: Node, axis: int) -> Node:
    shape = (*xs[0].shape[:axis], 1, *xs[0].shape[axis:])
    return p.concatenate(*(reshape(x, shape) for x in xs), axis=axis)


def _tile(x: Node, reps: Shape) -> Node:
    shape = [n for pair in zip(reps, x.shape, strict=True) for n in pair]
    return p.view(x, shape, [step for stride in p.strides(x.shape) for step in (0, stride)])


def _roll(x: Node, shift: int, axis: int) -> Node:
    length = x.shape[axis]
    split = -shift % length
    return p.concatenate(p.narrow(x, axis, split, length), p.narrow(x, axis, 0, split), axis=axis)


def _take(x: Node, indices: Node, axis: int) -> Node:
    if x.size == 0:
        raise Unsupported("take from an empty axis, where no index is valid")
    return op("take", x, indices, axis=axis)


def _triangle(keep: str, x: Node, k: int) -> Node:
    rows, columns = (p.positions(x.shape, len(x.shape) - back) for back in (2, 1))
    diagonal = p.uniform(max(-x.size, min(k, x.size)), "int32")
    inside = apply(keep, apply("subtract", columns, rows), diagonal)
    return apply("where", inside, x, full((), 0, x.dtype))


# Reductions and normalisations. Each is written for the rows of a matrix.


def _as_rows(x: Node, axes: Sequence[int]) -> Node:
    """A matrix with the elements along `axes` in each row."""
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = [math.prod(x.shape[axis] for axis in group) for group in (kept, axes)]
    return reshape(p.transpose(x, [*kept, *axes]), shape)


def _reduction(rule: Callable[..., Node]) -> Callable[..., Node]:
    def lowered(x: Node, axis: int | Shape, keepdims: bool = False, **attrs: int) -> Node:
        rows = _as_rows(x, [axis] if isinstance(axis, int) else axis)
        return rule(cast(rows, accumulator(x.dtype)), **attrs)

    return lowered


def _along_axis(rule: Callable[..., Node]) -> Callable[..., Node]:
    def lowered(x: Node, axis: int, **attrs: float) -> Node:
        rows = rule(cast(_as_rows(x, [axis]), accumulator(x.dtype)), **attrs)
        before, after = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
        return p.transpose(reshape(rows, (before, after, x.shape[axis])), (0, 2, 1))

    return lowered


def _reduce(reduction: str, x: Node) -> Node:
    if x.size == 0:
        return full((x.shape[0], 1), int(reduction in ("prod", "min")), x.dtype)  # min is `all`
    while x.shape[1] > 1:
        x = p.fold(x, reduction)
    return x


def _mean(x: Node, ddof: int = 0) -> Node:
    return apply("divide", _reduce("sum", x), p.uniform(x.shape[1] - ddof, x.dtype))


def _centred(x: Node) -> Node:
    return apply("subtract", x, _mean(x))


def _var(x: Node, ddof: int) -> Node:
    return _mean(apply("square", _centred(x)), ddof)


def _first(reduction: str, reaches: str, x: Node) -> Node:
    found = apply(reaches, x, _reduce(reduction, x))
    if x.dtype in FLOATS:
        found = apply("logical_or", found, apply("isnan", x))
    last = p.uniform(x.shape[1] - 1, "int32")
    return _reduce("min", apply("where", found, p.positions(x.shape, 1), last))


def _cumsum(x: Node) -> Node:
    totals = p.fold(x, "sum")
    return p.scan(x, _cumsum(totals) if totals.shape[1] > 1 else full(totals.shape, 0, x.dtype))


def _below_max(x: Node) -> Node:
    return apply("subtract", x, _reduce("max", x))


def _log_sum_exp(shifted: Node) -> Node:
    return apply("log", _reduce("sum", apply("exp", shifted)))


def _logsumexp(x: Node) -> Node:
    peak = _reduce("max", x)
    return apply(
        "where", apply("isinf", peak), peak, apply("add", peak, _log_sum_exp(_below_max(x)))
    )


def _softmax(x: Node) -> Node:
    weights = apply("exp", _below_max(x))
    return apply("divide", weights, _reduce("sum", weights))


def _log_softmax(x: Node) -> Node:
    return apply("subtract", _below_max(x), _log_sum_exp(_below_max(x)))


def _rms_norm(x: Node, eps: float) -> Node:
    spread = apply("add", _mean(apply("square", x)), p.uniform(eps, x.dtype))
    return apply("multiply", x, apply("rsqrt", spread))


# Matmul


def _matmul(x: Node, y: Node, dtype: str | None = None) -> Node:
    wide = accumulator(dtype or x.dtype)
    x = reshape(cast(x, wide), x.shape if len(x.shape) > 1 else (1, *x.shape))
    y = reshape(cast(y, wide), y.shape if len(y.shape) > 1 else (*y.shape, 1))
    *batch, rows, columns = shape = op("matmul", x, y).shape
    depth = x.shape[-1]
    if depth == 0:
        return full(shape, 0, wide)
    x = reshape(p.broadcast_to(x, (*batch, rows, depth)), (math.prod(batch), rows, depth))
    y = reshape(p.broadcast_to(y, (*batch, depth, columns)), (math.prod(batch), depth, columns))
    return _vector_product(x, y) if 1 in (rows, columns) else _matrix_product(x, y)


def _vector_product(x: Node, y: Node) -> Node:
    """With a single row or column, most of a tile would be padding."""
    left, right = reshape(x, (*x.shape, 1)), reshape(y, (y.shape[0], 1, *y.shape[1:]))
    return _reduce("sum", _as_rows(apply("multiply", left, right), [2]))


def _matrix_product(x: Node, y: Node) -> Node:
    """Pad to whole tiles, and make each chunk of a long depth one more matrix of the batch."""
    (batch, rows, depth), columns = x.shape, y.shape[2]
    chunks = p.ceil_divide(depth, p.MATMUL_CHUNK)
    chunk = 4 * p.ceil_divide(depth, 4 * chunks)
    x = p.pad(x, [(0, 0), (0, -rows % p.TILE_ROWS), (0, chunks * chunk - depth)])
    y = p.pad(y, [(0, 0), (0, chunks * chunk - depth), (0, -columns % p.TILE_COLUMNS)])
    height, width = x.shape[1], y.shape[2]
    x = p.transpose(reshape(x, (batch, height, chunks, chunk)), (0, 2, 1, 3))
    partials = p.tiled_matmul(
        reshape(x, (batch * chunks, height, chunk)), reshape(y, (batch * chunks, chunk, width))
    )
    partials = reshape(partials, (batch, chunks, height, width))
    partials = p.narrow(p.narrow(partials, 2, 0, rows), 3, 0, columns)
    return _reduce("sum", _as_rows(partials, [1]))


_RULES: dict[str, Callable[..., Node]] = {
    "cast": cast,
    "bitcast": partial(op, "bitcast"),
    "reshape": reshape,
    "transpose": p.transpose,
    "broadcast_to": p.broadcast_to,
    "slice": _slice,
    "flip": _flip,
    "pad": p.pad,
    "concatenate": p.concatenate,
    "stack": _stack,
    "tile": _tile,
    "roll": _roll,
    "take": _take,
    "triu": partial(_triangle, "greater_equal"),
    "tril": partial(_triangle, "less_equal"),
    "sum": _reduction(partial(_reduce, "sum")),
    "prod": _reduction(partial(_reduce, "prod")),
    "min": _reduction(partial(_reduce, "min")),
    "max": _reduction(partial(_reduce, "max")),
    "any": _reduction(lambda x: _reduce("max", cast(x, "bool"))),
    "all": _reduction(lambda x: _reduce("min", cast(x, "bool"))),
    "mean": _reduction(_mean),
    "var": _reduction(_var),
    "std": _reduction(lambda x, ddof: apply("sqrt", _var(x, ddof))),
    "argmin": _reduction(partial(_first, "min", "less_equal")),
    "argmax": _reduction(partial(_first, "max", "greater_equal")),
    "logsumexp": _reduction(_logsumexp),
    "cumsum": _along_axis(_cumsum),
    "softmax": _along_axis(_softmax),
    "log_softmax": _along_axis(_log_softmax),
    "layernorm": _along_axis(lambda x, eps: _rms_norm(_centred(x), eps)),
    "rms_norm": _along_axis(_rms_norm),
    "matmul": _matmul,
    "matmul_wide": _matmul,
}
