"""Scaled dot-product attention, and the rotary embedding."""

import math
from collections.abc import Callable

from conformance import Node

from .. import primitives as p
from ..lengths import floor_divide
from ..primitives import apply, reshape, widened
from .layout import stack
from .matmul import matmul
from .reductions import softmax


def _attention(
    q: Node, k: Node, v: Node, mask: Node | None = None, *, causal: bool, scale: float
) -> Node:
    """The queries of all the heads that share a key head are the rows of one matrix."""
    (batch, heads, queries, depth), (_, groups, keys, _) = q.shape, k.shape
    rows = floor_divide(heads, groups) * queries
    products = matmul(reshape(q, (batch, groups, rows, depth)), p.transpose(k, (0, 1, 3, 2)))
    scores = apply("multiply", products, p.uniform(scale, products.dtype))
    scores = reshape(scores, (batch, heads, queries, keys))
    if causal:
        mask = apply("less_equal", *(p.positions((queries, keys), axis) for axis in (1, 0)))
    if mask is not None and mask.dtype == "bool":
        scores = apply("where", mask, scores, p.full((), -math.inf, scores.dtype))
    elif mask is not None:
        scores = apply("add", scores, widened(mask))
    weights = softmax(reshape(scores, (batch * heads * queries, keys)))
    return matmul(reshape(weights, (batch, groups, rows, keys)), widened(v))


def _rotary(x: Node, cos: Node, sin: Node, interleaved: bool) -> Node:
    leading, half = x.shape[:-1], floor_divide(x.shape[-1], 2)
    axis = len(leading) + interleaved  # along which the two members of a pair lie
    pairs = reshape(widened(x), (*leading, half, 2) if interleaved else (*leading, 2, half))
    a, b = (reshape(p.narrow(pairs, axis, i, i + 1), (*leading, half)) for i in (0, 1))
    cos, sin = widened(cos), widened(sin)
    return stack(
        apply("subtract", apply("multiply", a, cos), apply("multiply", b, sin)),
        apply("add", apply("multiply", a, sin), apply("multiply", b, cos)),
        axis=axis,
    )


RULES: dict[str, Callable[..., Node]] = {"attention": _attention, "rotary": _rotary}
