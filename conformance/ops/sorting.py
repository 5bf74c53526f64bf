"""Sorting, and the first k of a sort. NaN is the greatest value, and ties may go in any order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.dtypes import NUMBERS, Array
from ..graph.node import Node
from ..numerics.expected import Expected, any_along, as_operand
from .crops import Box, Crop, InnerRanges, narrowed, whole
from .derivatives import Decomposition
from .nodes import op
from .options import AXIS, Options, flag
from .record import Context, Op
from .signatures import Signature, axis_of

_SORT_OPTIONS: Options = {"axis": AXIS, "descending": flag("descending")}
_TOP_OPTIONS: Options = {
    "axis": AXIS,
    "k": {"": 2, "k1": 1, "k3": 3},
    "largest": flag("smallest", usual=True),
}


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    axis = node.attrs["axis"]
    if "k" not in node.attrs:
        return [box], {}
    row = inner.get(axis, whole(node.args[0])[axis])
    return [narrowed(box, axis, row)], {"k": len(box[axis])}


def _cost(node: Node) -> int:
    operand = node.args[0]
    return operand.size * int(operand.shape[node.attrs["axis"]]).bit_length()


def _expect(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    (x,), axis = args, node.attrs["axis"]
    if x.is_float:
        x = as_operand(x, context.model(node.args[0].dtype))
    rows = x.map(lambda a: np.moveaxis(a, axis, -1))
    unknown = any_along(rows.unchecked, -1)
    step = -1 if node.attrs.get("descending") or node.attrs.get("largest") else 1
    # The k-th value lies between the k-th of the intervals' low ends and of their high ends.
    value, low, high = (np.sort(a)[..., ::step] for a in (rows.centre, rows.low, rows.high))
    ranked = Expected(value, low, high, signed_zero=False)

    def arranged(result: Expected) -> Expected:
        kept = result.with_unchecked(unknown).map(lambda a: a[..., : node.shape[axis]])
        return kept.map(lambda a: np.moveaxis(a, -1, axis))

    if not node.op.startswith("arg"):
        return arranged(ranked)
    order = np.argsort(rows.centre, kind="stable")[..., ::step].astype(np.int32)

    def choose(output: Array) -> Expected:
        given = np.moveaxis(output.reshape(node.shape), axis, -1)
        valid = _is_an_order(given, rows, ranked)
        chosen = np.where(valid, given, order[..., : given.shape[-1]])
        return arranged(Expected.exactly(chosen)).map(np.ravel)

    return replace(
        arranged(Expected.exactly(order).with_unchecked(_tied(ranked))), for_output=choose
    )


def _overlap(x: Expected, y: Expected) -> Array:
    return np.asarray((x.low <= y.high) & (y.low <= x.high) | (x.low != x.low) & (y.low != y.low))


def _tied(ranked: Expected) -> Array:
    with_next = _overlap(ranked.map(lambda a: a[..., :-1]), ranked.map(lambda a: a[..., 1:]))
    tied = np.zeros(ranked.value.shape, bool)
    tied[..., :-1] |= with_next
    tied[..., 1:] |= with_next
    return tied


def _is_an_order(indices: Array, rows: Expected, ranked: Expected) -> Array:
    """For each row: whether its indices are distinct, and each leads to a value of its rank."""
    inside = np.clip(indices, 0, rows.value.shape[-1] - 1)
    picked = rows.map(lambda a: np.take_along_axis(a, inside, -1))
    right = (inside == indices) & _overlap(picked, ranked.map(lambda a: a[..., : inside.shape[-1]]))
    distinct = np.diff(np.sort(inside)).all(axis=-1, keepdims=True)
    return np.asarray(right.all(axis=-1, keepdims=True) & distinct)


def _sort(x: Node, *, axis: int = -1, descending: bool = False) -> Signature:
    return x.shape, x.dtype, {"axis": axis_of(x, axis), "descending": bool(descending)}


def _argsort(x: Node, *, axis: int = -1, descending: bool = False) -> Signature:
    return x.shape, "int32", _sort(x, axis=axis, descending=descending)[2]


def _topk(x: Node, *, k: int, axis: int = -1, largest: bool = True) -> Signature:
    axis = axis_of(x, axis)
    if not 1 <= k <= x.shape[axis]:
        raise ValueError(f"k must be from 1 to {x.shape[axis]}, not {k}")
    shape = (*x.shape[:axis], int(k), *x.shape[axis + 1 :])
    return shape, x.dtype, {"k": int(k), "axis": axis, "largest": bool(largest)}


def _argtopk(x: Node, *, k: int, axis: int = -1, largest: bool = True) -> Signature:
    shape, _, attrs = _topk(x, k=k, axis=axis, largest=largest)
    return shape, "int32", attrs


def _ordering(name: str, meaning: str, signature: Callable[..., Signature], **facts: Any) -> Op:
    return Op(
        name,
        "index",
        meaning,
        NUMBERS,
        signature,
        oracle=_expect,
        options=_TOP_OPTIONS if name.endswith("topk") else _SORT_OPTIONS,
        shapes={"": (2, 3, 4), "matrix": (3, 7), "vector": (17,)},
        crop=_crop,
        cost=_cost,
        inner_axes=lambda node: [node.attrs["axis"]] if "k" in node.attrs else (),
        bound_text="exact",
        **facts,
    )


def _gathered_by(name: str) -> Decomposition:
    return Decomposition(
        lambda tape, x, **attrs: op("gather", x, op(name, x, **attrs), axis=attrs["axis"]),
        exact=True,
    )


SORTS = [
    _ordering(
        "sort",
        "NaN is the greatest",
        _sort,
        derivative=_gathered_by("argsort"),
        parts="minimum maximum",
    ),
    _ordering("argsort", "the int32 indices of any order that sorts", _argsort, parts="sort equal"),
    _ordering(
        "topk", "the first k of a sort", _topk, derivative=_gathered_by("argtopk"), parts="sort"
    ),
    _ordering("argtopk", "the first k of an argsort", _argtopk, parts="argsort"),
]
