"""ONNX Runtime's attention operators, and its rotary embedding.

Inside a rule, q, k and v are (batch, heads, length, head size). With a cache, the keys are the past
ones followed by the new, and query i is at position `past + i`.
"""

import itertools
import math
from typing import Any

import numpy as np

from ....graph.dtypes import FORMATS, Array
from ....graph.node import Node, constant
from ....ops import op
from ....ops.steps import reshaped
from .attention import joined_like, rotary_embedding, split_heads
from .base import (
    Context,
    Declined,
    Ints,
    WithValues,
    add_if_given,
    apply,
    rule,
    slice_axis,
    transpose,
)
from .microsoft import matmul_integer_to_float

_MASKED = -10000.0  # what these operators add to the score of a masked key, by default
# Attributes that no rule follows, and the values at which they do nothing.
_INERT = {
    **dict.fromkeys(["do_rotary", "rotary_embedding_dim", "past_present_share_buffer"], (0,)),
    **dict.fromkeys(["qk_output", "sliding_window_cache", "kv_cache_bit_width"], (0,)),
    **dict.fromkeys(["k_quant_type", "v_quant_type"], ("NONE",)),
    "softcap": (0,),
    "smooth_softmax": (0, -1),
    "is_packed_batching": (0,),
}


def _refuse_others(attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if value not in _INERT.get(name, ()):
            raise Declined(f"its rule does not know the attribute {name} = {value}")


def _split(x: Node, lengths: Ints) -> list[Node]:
    edges = itertools.accumulate(lengths, initial=0)
    return [slice_axis(x, -1, start, stop) for start, stop in itertools.pairwise(edges)]


def _after(past: Node | None, new: Node) -> Node:
    return op("concatenate", past, new, axis=2) if past and past.size else new


def _causal(q: Node, k: Node, window: int = -1) -> Array:
    """Which keys each query sees: its own and those before it, up to `window` in all."""
    behind = np.arange(k.shape[2] - q.shape[2], k.shape[2])[:, None] - np.arange(k.shape[2])
    return (behind >= 0) & (behind < (window if window >= 0 else math.inf))


def _padding(mask: Node | None, q: Node, k: Node, masked: float, context: Context) -> Node | None:
    """What a mask adds to the scores. It marks each key, or gives each sequence's end and start."""
    if mask is None:
        return None
    batch, keys = q.shape[0], k.shape[2]
    if len(mask.shape) in (2, 3):
        kept = apply("greater", mask, 0)
    elif mask.shape in ((batch,), (2 * batch,)):
        at = context.table(np.arange(keys, dtype=mask.dtype))
        ends, *starts = (
            reshaped(slice_axis(mask, 0, first, first + batch), (batch, 1))
            for first in range(0, mask.size, batch)
        )
        kept = op("less", at, ends)
        if starts:
            kept = op("logical_and", kept, op("greater_equal", at, starts[0]))
    else:
        raise Declined(f"its rule does not know a mask of the shape {list(mask.shape)}")
    kept = reshaped(kept, (kept.shape[0], 1, math.prod(kept.shape[1:-1]), kept.shape[-1]))
    return apply("where", kept, constant(0, q.dtype), max(masked, -FORMATS[q.dtype].largest))


def _attend(
    q: Node,
    k: Node,
    v: Node,
    added: Node | None,
    seen: Array | None,
    scale: float,
    context: Context,
) -> Node:
    """`added` goes on the scores, and a key that is not `seen` counts for nothing."""
    scale = scale or 1 / math.sqrt(q.shape[3])
    if seen is None or seen.all():
        return op("attention", q, k, v, *filter(None, [added]), scale=scale)
    if added is not None:
        masked = apply("where", context.table(seen), added, -math.inf)
        return op("attention", q, k, v, masked, scale=scale)
    if np.array_equal(seen, np.tri(*seen.shape, dtype=bool)):
        return op("attention", q, k, v, causal=True, scale=scale)
    return op("attention", q, k, v, context.table(seen), scale=scale)


@rule("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    query: Node,
    key: Node | None = None,
    value: Node | None = None,
    bias: Node | None = None,
    mask: Node | None = None,
    attention_bias: Node | None = None,
    past_key: Node | None = None,
    past_value: Node | None = None,
    *,
    context: Context,
    num_heads: int,
    scale: float = 0.0,
    unidirectional: int = 0,
    mask_filter_value: float = _MASKED,
    **others: Any,
) -> tuple[Node, Node, Node]:
    _refuse_others(others)
    if key is None:  # (batch, length, heads, 3, head size)
        query, key, value = _unstacked(query)
    elif value is None:
        key, value = _unstacked(key)
    operands = [query, key, value]
    if bias is not None:  # keys and values that come split into heads have had theirs added
        hidden = query.shape[2]
        biases = _split(bias, [hidden, hidden, bias.size - 2 * hidden])
        pairs = zip(operands, biases, strict=True)
        operands = [op("add", x, b) if len(x.shape) == 3 else x for x, b in pairs]
    q, k, v = (split_heads(x, num_heads) for x in operands)
    if unidirectional and q.shape[2] > 1 and q.shape[2] != k.shape[2]:
        raise Declined("it is causal, with other numbers of new queries and keys")
    k, v = _after(past_key, k), _after(past_value, v)
    added = _padding(mask, q, k, mask_filter_value, context)
    added = add_if_given(added, attention_bias) if added else attention_bias
    y = _attend(q, k, v, added, _causal(q, k) if unidirectional else None, scale, context)
    return joined_like(y, query), k, v


def _unstacked(packed: Node) -> list[Node]:
    batch, length, heads, count, size = packed.shape
    apart = reshaped(transpose(packed, (0, 1, 3, 2, 4)), (batch, length, count * heads * size))
    return _split(apart, [heads * size] * count)


def _attend_to_projection(
    projected: Node,
    mask: Node | None,
    past: Node | None,
    attention_bias: Node | None,
    qkv_hidden_sizes: Ints = (),
    **attributes: Any,
) -> tuple[Node, Node | None]:
    """`past` and the second result hold the keys and the values, stacked."""
    q, k, v = _split(projected, qkv_hidden_sizes or [projected.shape[-1] // 3] * 3)
    cache = [past and reshaped(slice_axis(past, 0, n, n + 1), past.shape[1:]) for n in (0, 1)]
    y, k, v = multi_head_attention(q, k, v, None, mask, attention_bias, *cache, **attributes)
    return y, op("stack", k, v) if k.shape == v.shape else None


@rule("com.microsoft.Attention")
def attention(
    x: Node,
    weights: Node,
    bias: Node | None = None,
    mask: Node | None = None,
    past: Node | None = None,
    attention_bias: Node | None = None,
    *,
    context: Context,
    **attributes: Any,
) -> tuple[Node, Node | None]:
    projected = add_if_given(op("matmul", x, weights), bias)
    return _attend_to_projection(
        projected, mask, past, attention_bias, context=context, **attributes
    )


@rule("com.microsoft.QAttention")
def quantized_attention(
    x: Node,
    weights: Node,
    bias: Node,
    x_scale: Node,
    weight_scale: Node,
    mask: Node | None = None,
    x_zero: Node | None = None,
    weight_zero: Node | None = None,
    past: Node | None = None,
    *,
    context: Context,
    **attributes: Any,
) -> tuple[Node, Node | None]:
    parameters = x_scale, weight_scale, x_zero, weight_zero
    projected = matmul_integer_to_float(x, weights, *parameters, bias)
    return _attend_to_projection(projected, mask, past, None, context=context, **attributes)


@rule("com.microsoft.GroupQueryAttention")
def group_query_attention(
    query: Node,
    key: Node | None,
    value: Node | None,
    past_key: Node | None,
    past_value: Node | None,
    last_positions: Ints,
    total_length: int | Ints,
    cos: Node | None = None,
    sin: Node | None = None,
    position_ids: WithValues | None = None,
    attention_bias: Node | None = None,
    *,
    context: Context,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    causal: int = 1,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    qk_norm_epsilon: float = 1e-6,
    **others: Any,
) -> tuple[Node, Node, Node]:
    _refuse_others(others)
    heads = [num_heads, kv_num_heads, kv_num_heads]
    if key is None or value is None:
        query, key, value = _split(query, [query.shape[2] // sum(heads) * n for n in heads])
    q, k, v = map(split_heads, (query, key, value), heads)
    past, length = past_key.shape[2] if past_key else 0, q.shape[2]
    lengths = {np.asarray(total_length).item(), *(np.ravel(last_positions) + 1)}
    if lengths != {past + length}:
        raise Declined("its sequences are padded, or its cache is a buffer of fixed length")
    if do_rotary and cos and sin:
        if position_ids is None or not past:  # a first prompt counts on from its first id
            first = position_ids.array.flat[0] if position_ids else past
            places = np.arange(first, first + length)[None]
            position_ids = WithValues(context.table(places), places)
        q, k = (
            rotate(x, position_ids, cos, sin, context=context, interleaved=rotary_interleaved)
            for x in (q, k)
        )
    k, v = _after(past_key, k), _after(past_value, v)
    seen = _causal(q, k, local_window_size) if causal else None
    return joined_like(_attend(q, k, v, attention_bias, seen, scale, context), query), k, v


@rule("com.microsoft.RotaryEmbedding")
def rotate(
    x: Node,
    position_ids: WithValues,
    cos: Node,
    sin: Node,
    *,
    context: Context,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
    **others: Any,
) -> Node:
    _refuse_others(others if scale == 1 else {"scale": scale})
    if len(position_ids.node.shape) < 2:  # only the first position is given
        steps = np.arange(x.shape[-2], dtype=position_ids.array.dtype)[None]
        places = op("add", position_ids.node, context.table(steps))
        position_ids = WithValues(places, position_ids.array + steps)
    turned = rotary_embedding_dim or 2 * cos.shape[1]
    return rotary_embedding(
        x,
        cos,
        sin,
        position_ids,
        interleaved=interleaved,
        num_heads=num_heads or x.shape[-1] // turned,
        rotary_embedding_dim=turned,
    )
