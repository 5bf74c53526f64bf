"""Attention and rotary embeddings. Other uses are imported by ONNX's own definitions."""

import math

from ....graph.node import Node
from ....ops import op
from ....ops.steps import reshaped
from .base import Declined, WithValues, rule, slice_axis, transpose
from .indexing import gather

_HEADS_FIRST = (0, 2, 1, 3)


def split_heads(x: Node, heads: int) -> Node:
    """From (batch, length, hidden) to (batch, heads, length, head size)."""
    if len(x.shape) == 4:
        return x
    return transpose(reshaped(x, (*x.shape[:2], heads, x.shape[2] // heads)), _HEADS_FIRST)


def joined_like(y: Node, x: Node) -> Node:
    """Undoes `split_heads(x)` on y."""
    if len(x.shape) == 4:
        return y
    return reshaped(transpose(y, _HEADS_FIRST), (*x.shape[:2], y.shape[1] * y.shape[3]))


@rule("Attention")
def attention(
    q: Node,
    k: Node,
    v: Node,
    mask: WithValues | None = None,
    *,
    is_causal: int = 0,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
) -> Node:
    operands = [split_heads(q, q_num_heads), *(split_heads(x, kv_num_heads) for x in (k, v))]
    if mask is not None:
        seen = mask.array if mask.node.dtype == "bool" else mask.array > -math.inf
        if is_causal or seen.shape[-1] != operands[1].shape[2] or not seen.any(axis=-1).all():
            raise Declined("its mask is short, is also causal, or hides a whole row")
        operands.append(mask.node)
    if scale is None:
        scale = 1 / math.sqrt(operands[0].shape[3])
    return joined_like(op("attention", *operands, causal=bool(is_causal), scale=scale), q)


@rule("RotaryEmbedding")
def rotary_embedding(
    x: Node,
    cos: Node,
    sin: Node,
    position_ids: WithValues | None = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Node:
    heads = split_heads(x, num_heads)
    length = heads.shape[3]
    turned = rotary_embedding_dim or length
    angles = []
    for table in (cos, sin):
        if position_ids is not None:
            table = gather(table, position_ids)
        table = slice_axis(table, 2, 0, turned // 2)
        angles.append(reshaped(table, (table.shape[0], 1, *table.shape[1:])))
    y = op("rotary", slice_axis(heads, 3, 0, turned), *angles, interleaved=bool(interleaved))
    if turned < length:
        y = op("concatenate", y, slice_axis(heads, 3, turned, length), axis=3)
    return joined_like(y, x)
