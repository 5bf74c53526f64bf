"""Updates as ordinary ops: where an update writes, and what its input holds afterwards.

For `Update(a[1:3], v)`, the positions are `flat_indices(a)[1:3]`, and the input afterwards is
`updated(a, positions, v)`. The oracle judges every update so, and an adapter may run it so.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import DTYPES, FLOAT8, Array
from ..graph.graph import Update
from ..graph.node import Node
from ..graph.random import Random
from ..numerics.expected import Expected
from .nodes import op
from .record import Context, Op, Operand, Sample
from .signatures import Signature, check_shape, common_dtype


def positions(update: Update) -> Node:
    """For each element of the target, its place in the flattened input, as int32."""
    places = op("flat_indices", update.input)
    for view in update.views:
        if view.op not in ("bitcast", "strided_argument"):  # neither moves an element
            places = op(view.op, places, *view.args[1:], **view.attrs)
    return places


def after(*updates: Update) -> Node:
    """The input of the last update, once these have been written in order.

    A graph that has these updates may read the node, and so read the buffer between two writes.
    """
    state = whole = updates[-1].input
    for update in updates:
        if update.input == whole:
            value = update.value
            stored = (
                value if value.dtype == whole.dtype else op("bitcast", value, dtype=whole.dtype)
            )
            state = op("updated", state, positions(update), stored)
    return state


def final_states(updates: Sequence[Update]) -> list[Node]:
    """What each updated input holds in the end, in the order of `Graph.updated`."""
    last = {update.input.attrs["index"]: number for number, update in enumerate(updates)}
    return [after(*updates[: number + 1]) for _, number in sorted(last.items())]


def _updated_signature(x: Node, positions: Node, values: Node) -> Signature:
    if positions.dtype != "int32":
        raise ValueError(f"the positions must be int32, not {positions.dtype}")
    check_shape("the values", values, positions.shape)
    return x.shape, common_dtype(x, values), {}


def _expect_updated(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    old, at, new = args
    outside = (at.value < 0) | (at.value >= node.size)
    unknown = at.unknown(outside)
    if unknown is not None and unknown.any():
        return old.with_unchecked(np.ones((), bool))  # a write to an unknown place may spoil any

    def write(whole: Array, part: Array) -> Array:
        whole = np.array(whole, order="C")
        whole.reshape(-1)[at.value] = part
        return whole

    unchecked = write(old.unchecked_mask, new.unchecked_mask)
    # Of two writes to one place, either may win.
    unchecked |= np.bincount(at.value.ravel(), minlength=node.size).reshape(node.shape) > 1
    if old.bit_exact is not None and new.bit_exact is not None:
        return Expected.exactly(write(old.bit_exact, new.bit_exact)).with_unchecked(unchecked)
    parts = write(old.value, new.value), write(old.low, new.low), write(old.high, new.high)
    result = Expected(*parts, signed_zero=old.signed_zero and new.signed_zero)
    return replace(result, rule=new.rule, statistical=new.statistical).with_unchecked(unchecked)


def _updated_samples(x: Node, random: Random) -> Sample:
    if not x.size:
        raise ValueError("there is nothing to write over")
    return Sample([x, Operand((2,), "int32", (0, x.size - 1)), Operand((2,), x.dtype)])


def _expect_flat_indices(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    return Expected.exactly(np.arange(node.size, dtype=np.int32).reshape(node.shape))


UPDATES = [
    Op(
        "flat_indices",
        "state",
        "each element's place in the flattened x, as int32",
        DTYPES + FLOAT8,
        lambda x: (x.shape, "int32", {}),
        oracle=_expect_flat_indices,
        bound_text="exact",
        feature="sequences",
    ),
    Op(
        "updated",
        "state",
        "x, with the values at these places of the flattened x",
        DTYPES + FLOAT8,
        _updated_signature,
        oracle=_expect_updated,
        samples=_updated_samples,
        index_limits=lambda node: {1: node.size},
        keeps_values=True,
        bound_text="bit for bit",
        feature="sequences",
    ),
]
