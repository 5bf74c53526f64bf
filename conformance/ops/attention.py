"""Scaled dot-product attention, and rotary position embedding."""

import math
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, FORMATS, Array, Shape
from ..graph.node import Node, constant
from ..graph.random import Random
from .constants import tensor_constant
from .crops import Box, Crop, InnerRanges, blocks_of, broadcast_box, whole
from .kinds.composite import Composite
from .nodes import op
from .options import Options, flag
from .record import Operand, Sample
from .signatures import Signature, check_broadcast, check_shape, common_dtype
from .steps import as_dtype, reshaped, sliced, swapped, widened, with_scalar


def _attention_signature(
    q: Node,
    k: Node,
    v: Node,
    mask: Node | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> Signature:
    if any(len(x.shape) != 4 or not x.size for x in (q, k, v)):
        raise ValueError("q, k and v are each (batch, head, position, feature), and not empty")
    if q.shape[1] % k.shape[1]:
        raise ValueError(f"{q.shape[1]} heads cannot share {k.shape[1]} heads of keys evenly")
    check_shape("k", k, (q.shape[0], *k.shape[1:3], q.shape[3]))
    check_shape("v", v, (*k.shape[:3], v.shape[3]))
    if mask:
        if causal or mask.dtype not in ("bool", q.dtype):
            raise ValueError(f"a mask is bool or {q.dtype}, and cannot be given with `causal`")
        check_broadcast("the mask", mask, (*q.shape[:3], k.shape[2]))
    scale = 1 / math.sqrt(q.shape[3]) if scale is None else float(scale)
    if not 0 < scale < math.inf:
        raise ValueError(f"the scale must be positive, not {scale}")
    attrs = {"causal": bool(causal), "scale": scale}
    return (*q.shape[:3], v.shape[3]), common_dtype(q, k, v), attrs


def _attention(
    q: Node, k: Node, v: Node, mask: Node | None = None, *, causal: bool, scale: float
) -> list[Node]:
    if causal:
        mask = tensor_constant(np.tri(q.shape[2], k.shape[2], dtype=bool))

    def times(x: Node, cache: Node) -> Node:
        """The rows of the heads that share a head of the cache go through it together."""
        rows = reshaped(
            x, (*cache.shape[:2], x.shape[1] // cache.shape[1] * x.shape[2], x.shape[3])
        )
        return reshaped(op("matmul", rows, cache), (*x.shape[:3], cache.shape[3]))

    def weighted(scores: Node) -> Node:
        if mask and mask.dtype == "bool":
            # Not minus infinity, which a profile may leave out.
            lowest = constant(-FORMATS[scores.dtype].largest / 2, scores.dtype)
            scores = op("where", mask, scores, lowest)
        elif mask:
            scores = op("add", scores, as_dtype(mask, scores.dtype))
        return times(as_dtype(op("softmax", scores), v.dtype), v)

    def scaled_first(q: Node, k: Node) -> Node:
        q, k = (with_scalar("multiply", x, math.sqrt(scale)) for x in (q, k))
        return times(q, swapped(k))

    def scaled_after(q: Node, k: Node) -> Node:
        return with_scalar("multiply", times(q, swapped(k)), scale)

    # With scores in float32, as a fused kernel has them, and in the dtype, as eager code does.
    wide = widened(q), widened(k)
    scores = [scaled_after(*wide), scaled_first(*wide), scaled_first(q, k), scaled_after(q, k)]
    return [weighted(x) for x in scores]


def _undefined_rows(node: Node, q: Array, k: Array, v: Array, mask: Array | None = None) -> Array:
    """A kernel may skip what is masked, NaN included. A query with no key has no answer."""
    if not all(np.isfinite(x).all() for x in (q, k, v)):
        return np.ones((), bool)
    if mask is None:
        return np.zeros((), bool)
    attends = mask if mask.dtype == bool else mask > -np.inf
    return np.asarray(~np.atleast_1d(attends).any(axis=-1, keepdims=True))


_ATTENTION_OPTIONS: Options = {
    "keys": {"": None, "few-keys": 3, "many-keys": 33},  # None: as many as there are queries
    "mask": {name: name for name in ("", "causal", "boolean", "padding", "additive")},
    "sharing": {"": 1, "grouped": 2, "shared": None},  # how many heads share one of keys
    "width": {"": None, "narrow": 3},  # of the values
    "scale": {"": None, "scaled": 0.625},
}


def _attention_samples(
    x: Node,
    random: Random,
    keys: int | None,
    mask: str,
    sharing: int | None,
    width: int | None,
    **attrs: Any,
) -> Sample:
    batch, heads, queries, depth = x.shape
    cache = (batch, heads // sharing if sharing else 1, keys := keys or queries)
    masks = {
        "boolean": [Operand((queries, keys), "bool")],
        "padding": [Operand((batch, 1, 1, keys), "bool")],
        "additive": [Operand((heads, queries, keys), x.dtype)],
    }
    k, v = Operand((*cache, depth), x.dtype), Operand((*cache, width or depth), x.dtype)
    return Sample([x, k, v, *masks.get(mask, [])], attrs | {"causal": mask == "causal"})


def _crop_attention(node: Node, box: Box, inner: InnerRanges) -> Crop:
    q, k, _, *mask = node.args
    batch, heads, queries, features = box
    shared = blocks_of(heads, q.shape[1] // k.shape[1])
    if node.attrs["causal"] and queries.start:
        raise ValueError("the causal mask would move")
    keys, depth = whole(k)[2:]
    masks = [broadcast_box(each.shape, (batch, heads, queries, keys)) for each in mask]
    cache = (batch, shared, keys)
    return [(batch, heads, queries, depth), (*cache, depth), (*cache, features), *masks], {}


def _rotary_signature(x: Node, cos: Node, sin: Node, *, interleaved: bool = False) -> Signature:
    if not x.shape or x.shape[-1] % 2:
        raise ValueError(f"the last axis of {x.shape} does not hold pairs")
    check_shape("sin", sin, cos.shape)
    check_broadcast("cos", cos, (*x.shape[:-1], x.shape[-1] // 2))
    return x.shape, common_dtype(x, cos, sin), {"interleaved": bool(interleaved)}


def _rotary(x: Node, cos: Node, sin: Node, interleaved: bool) -> Node:
    length = x.shape[-1]
    if interleaved:
        a, b = sliced(x, -1, 0, length, 2), sliced(x, -1, min(1, length), length, 2)
    else:
        a, b = sliced(x, -1, 0, length // 2), sliced(x, -1, length // 2, length)
    first = op("subtract", op("multiply", a, cos), op("multiply", b, sin))
    second = op("add", op("multiply", a, sin), op("multiply", b, cos))
    return reshaped(op("stack", first, second, axis=-1 if interleaved else -2), x.shape)


# The axes of the cosines and sines before the last.
_TABLES = {
    "": lambda x, _: x.shape[-2:-1],
    "batched": lambda x, _: (*x.shape[:-3], 1, *x.shape[-2:-1]),
}


def _rotary_samples(x: Node, random: Random, rows: Shape, **attrs: bool) -> Sample:
    if not x.shape:
        raise ValueError("a scalar has no pairs")
    table = Operand((*rows, x.shape[-1] // 2), x.dtype, (-1, 1))
    return Sample([x, table, table], attrs)


def _crop_rotary(node: Node, box: Box, inner: InnerRanges) -> Crop:
    if len(box[-1]) % 2:
        raise ValueError("a pair would be split")
    pairs = range(box[-1].start // 2, box[-1].start // 2 + len(box[-1]) // 2)
    table = broadcast_box(node.args[1].shape, (*box[:-1], pairs))
    return [box, table, table], {}


ATTENTION = [
    Composite(
        "attention",
        "attention",
        "softmax(scale q k^T + mask) v, where neighbouring heads of q may share one of k and v",
        FLOATS,
        _attention_signature,
        definition=_attention,
        undefined=_undefined_rows,
        options=_ATTENTION_OPTIONS,
        shapes={"": (2, 4, 5, 8), "d6": (1, 2, 9, 6), "decode": (2, 6, 1, 16)},
        samples=_attention_samples,
        crop=_crop_attention,
        bound_text="as matmul, softmax and matmul, scaled before or after; scores may not overflow",
        parts="matmul softmax",
    ),
    Composite(
        "rotary",
        "attention",
        "(a cos - b sin, a sin + b cos), where a and b are halves of the last axis, or alternate",
        FLOATS,
        _rotary_signature,
        definition=_rotary,
        options={"interleaved": flag("interleaved"), "rows": _TABLES},
        shapes={"": (2, 3, 5, 12), "rank3": (3, 5, 8), "vector": (6,)},
        samples=_rotary_samples,
        crop=_crop_rotary,
        bound_text="as written",
        parts="multiply subtract concatenate",
    ),
]
