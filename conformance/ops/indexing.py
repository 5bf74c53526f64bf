"""Reading and writing at int32 or int64 indices, which run from 0 to n - 1."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..graph.dtypes import DTYPES, FORMATS, ITEMSIZE, NUMBERS, Array, Shape, bits
from ..graph.node import Node, tensor
from ..graph.random import Random
from ..numerics.expected import Expected, any_along, as_operand
from . import layout_crops
from .constants import tensor_constant
from .crops import Box, Crop, InnerRanges, narrowed, whole
from .derivatives import Decomposition, Pullback
from .gradients.tape import Tape, shares_of_tie
from .kinds.movement import INDEXED, Movement
from .nodes import op
from .options import AXIS, Options
from .record import Context, Op, Operand, Sample
from .signatures import Signature, axis_of, check_shape, common_dtype
from .steps import greatest_where, positions_along, reshaped

_INDICES = ("int32", "int64")


def check_indices(indices: Node, length: int) -> None:
    if indices.dtype not in _INDICES:
        raise ValueError(f"the indices must be int32 or int64, not {indices.dtype}")
    if not length:
        raise ValueError("the indexed axis is empty")


def _gather_signature(x: Node, indices: Node, *, axis: int = 0) -> Signature:
    axis = axis_of(x, axis)
    check_indices(indices, x.shape[axis])
    shape = (*x.shape[:axis], *(indices.shape[axis : axis + 1] or (1,)), *x.shape[axis + 1 :])
    check_shape("the indices", indices, shape)
    return shape, x.dtype, {"axis": axis}


def _embedding_signature(table: Node, indices: Node) -> Signature:
    if len(table.shape) != 2:
        raise ValueError(f"the table must be a matrix, not {table.shape}")
    check_indices(indices, table.shape[0])
    return (*indices.shape, table.shape[1]), table.dtype, {}


def _scatter_signature(x: Node, indices: Node, updates: Node, *, axis: int = 0) -> Signature:
    shape, _, attrs = _gather_signature(x, indices, axis=axis)
    check_shape("the updates", updates, shape)
    return x.shape, common_dtype(x, updates), attrs


INDEX_DTYPES = {"": "int32", "int64": "int64"}
_OPTIONS: Options = {
    "axis": AXIS,
    "count": {"": 2, "one": 1, "many": 14, "empty": 0},  # of indices along the axis
    "index": INDEX_DTYPES,
}


def _gather_samples(x: Node, random: Random, axis: int, count: int, index: str) -> Sample:
    at = axis_of(x, axis)
    indices = Operand((*x.shape[:at], count, *x.shape[at + 1 :]), index, (0, x.shape[at] - 1))
    return Sample([x, indices], {"axis": axis})


def _embedding_samples(x: Node, random: Random, picks: Shape, index: str) -> Sample:
    rows, _ = x.shape
    return Sample([x, Operand(picks, index, (0, rows - 1))])


def _crop_gather(node: Node, box: Box, inner: InnerRanges) -> Crop:
    axis = node.attrs["axis"]
    return [narrowed(box, axis, inner.get(axis, whole(node.args[0])[axis])), box], {}


def _targets(node: Node, indices: Array) -> Array:
    """The flat position in a scatter's result that each update goes to."""
    places = np.arange(node.size).reshape(node.shape)
    axis = node.attrs["axis"]
    return np.take_along_axis(places, np.clip(indices, 0, node.shape[axis] - 1), axis)


def _scatter_samples(x: Node, random: Random, **options: Any) -> Sample:
    (_, indices), attrs = _gather_samples(x, random, **options)
    return Sample([x, indices, Operand(indices.shape, x.dtype)], attrs)


def _crop_scatter(node: Node, box: Box, inner: InnerRanges) -> Crop:
    axis = node.attrs["axis"]
    updates = narrowed(box, axis, whole(node.args[1])[axis])
    return [box, updates, updates], {}


def _expect_scatter(
    reduction: str | None, node: Node, args: Sequence[Expected], context: Context
) -> Expected:
    """`reduction` combines an element with its updates. None replaces the element."""
    x, indices, updates = args
    if not indices.value.size:
        return x
    # Every element and update in one vector, with a zero at its end.
    parts = [tensor(n, node.args[n].shape, node.dtype) for n in (0, 2)]
    pool = op("concatenate", *(reshaped(part, (part.size,)) for part in parts))
    pool = op("pad", pool, pad_width=[(0, 1)])
    (values,) = context.expect([pool], {parts[0]: x, parts[1]: updates})
    targets, rows = _grouped(_targets(node, indices.value).ravel())
    rows = np.where(rows < 0, -1, rows + node.size)

    axis = node.attrs["axis"]
    outside = (indices.value < 0) | (indices.value >= node.shape[axis])
    lanes = any_along(indices.unknown(outside), axis)
    if reduction is None:
        return _replaced(node, values, targets, rows, lanes)
    return _combined(reduction, node, values, targets, rows, context).with_unchecked(lanes)


def _combined(
    reduction: str, node: Node, values: Expected, targets: Array, rows: Array, context: Context
) -> Expected:
    neutral = values.value.size - 1 if reduction == "sum" else targets[:, None]
    rows = np.concatenate([targets[:, None], np.where(rows < 0, neutral, rows)], axis=1)
    if values.is_float:
        values = as_operand(values, context.model(node.dtype))
    terms = values.map(lambda a: a[rows])
    if reduction == "sum" and node.dtype in FORMATS and ITEMSIZE[node.dtype] == 2:
        terms = _with_narrow_sums(terms, node.dtype)
    pool, grouped = tensor(0, values.value.shape, node.dtype), tensor(1, rows.shape, node.dtype)
    sources = np.arange(node.size, dtype=np.int32) + targets.size
    sources[targets] = np.arange(targets.size)
    both = op("concatenate", op(reduction, grouped, axis=1), pool)
    result = op("take", both, tensor_constant(sources.reshape(node.shape)))
    return context.expect([result], {pool: values, grouped: terms})[0]


def _grouped(targets: Array) -> tuple[Array, Array]:
    """The distinct targets, and a row of the updates that go to each, filled up with -1."""
    order = np.argsort(targets, kind="stable")
    distinct, starts, counts = np.unique(targets[order], return_index=True, return_counts=True)
    places = np.arange(counts.max())
    found = order[np.minimum(starts[:, None] + places, order.size - 1)]
    return distinct, np.where(places < counts[:, None], found, -1)


def _with_narrow_sums(terms: Expected, dtype: str) -> Expected:
    """Updates are often added in place, so each partial sum may round to 16 bits."""
    format, sizes = FORMATS[dtype], np.nan_to_num(np.abs(terms.value), posinf=0)
    whole = (np.rint(sizes) == sizes).all(axis=1) & (sizes.sum(axis=1) <= 2.0**format.precision)
    roundings = np.where(whole, 0, np.count_nonzero(sizes, axis=1))
    error = roundings[:, None] * format.epsilon / 2 * sizes
    return replace(terms, low=terms.low - error, high=terms.high + error) if error.any() else terms


def _replaced(
    node: Node, values: Expected, targets: Array, rows: Array, lanes: Array | None
) -> Expected:
    """Of the updates to one element, any may be the one that stays."""
    rows = np.where(rows < 0, rows[:, :1], rows)

    def with_winners(winners: Array) -> Expected:
        sources = np.arange(node.size)
        sources[targets] = winners
        return values.moved(lambda a: a[sources.reshape(node.shape)]).with_unchecked(lanes)

    def choose(output: Array) -> Expected:
        got = output[targets, None]
        if values.bit_exact is not None:
            matches = bits(got) == bits(values.bit_exact)[rows]
            # Failing that, a NaN is held against a NaN, so that the symptom is its changed bits.
            is_lost = ~matches.any(axis=1, keepdims=True) & (got != got)
            matches |= is_lost & (values.low != values.low)[rows]
        else:
            got, low, high = got.astype(values.low.dtype), values.low[rows], values.high[rows]
            matches = (got >= low) & (got <= high) | (got != got) & (low != low)
        matches |= values.unchecked_mask[rows]
        return with_winners(rows[np.arange(targets.size), matches.argmax(axis=1)]).moved(np.ravel)

    contested = np.zeros(node.size, bool)
    contested[targets] = (rows != rows[:, :1]).any(axis=1)
    result = with_winners(rows.max(axis=1)).with_unchecked(contested.reshape(node.shape))
    return replace(result, for_output=choose)


def _add_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("gather", cotangent, node.args[1], **node.attrs) if position else cotangent


def _replace_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    indices = tape.values[node.args[1]]
    targets = _targets(node, indices.value)
    counts = np.bincount(targets.ravel(), minlength=node.size)
    if position == 0:
        shares = Expected.exactly((counts == 0).astype(float).reshape(node.shape))
    else:
        order, last = np.arange(targets.size).reshape(targets.shape), np.zeros(node.size, int)
        np.maximum.at(last, targets, order)
        shares = shares_of_tie(np.ones(targets.shape, bool), counts[targets])
        shares = replace(shares, value=(last[targets] == order).astype(float))
    shares = shares.with_unchecked(None if indices.unknown() is None else np.ones((), bool))
    read = _add_pullback(tape, node, position, cotangent)
    return op("multiply", read, tape.hold(shares, node.dtype))


def _scatter_max_graph(tape: Tape, x: Node, indices: Node, updates: Node, axis: int) -> Node:
    indices = reshaped(indices, (*indices.shape[: axis + 1], 1, *indices.shape[axis + 1 :]))
    lands = op("equal", indices, positions_along(x, axis, indices.dtype))
    return op("maximum", x, greatest_where(lands, updates, axis))


def _scatter(
    name: str, meaning: str, dtypes: tuple[str, ...], reduction: str | None, **facts: Any
) -> Op:
    return Op(
        name,
        "index",
        meaning,
        dtypes,
        _scatter_signature,
        oracle=partial(_expect_scatter, reduction),
        options=_OPTIONS,
        samples=_scatter_samples,
        crop=_crop_scatter,
        cost=lambda node: node.size + node.args[1].size,
        index_limits=lambda node: {1: node.shape[node.attrs["axis"]]},
        **facts,
    )


GATHERS = [
    Movement(
        "gather",
        "index",
        "NumPy's take_along_axis, without broadcasting",
        DTYPES,
        _gather_signature,
        move=np.take_along_axis,
        options=_OPTIONS,
        samples=_gather_samples,
        crop=_crop_gather,
        bound_text="bit for bit",
        parts="take",
        **INDEXED,
    ),
    Movement(
        "embedding",
        "index",
        "the table's row at each index",
        NUMBERS,
        _embedding_signature,
        move=lambda table, indices: table[indices],
        options={"picks": {"": (3, 4), "few": (4,), "empty": (0,)}, "index": INDEX_DTYPES},
        shapes={"": (7, 5), "wide": (3, 16)},
        samples=_embedding_samples,
        crop=layout_crops.take,
        bound_text="bit for bit",
        parts="take",
        **INDEXED,
    ),
]


SCATTERS = [
    _scatter(
        "scatter",
        "x, with each update put where gather would read; of repeated indices, any one wins",
        DTYPES,
        reduction=None,
        keeps_values=True,
        bound_text="bit for bit",
        parts="where",
        derivative=Pullback(_replace_pullback),
    ),
    _scatter(
        "scatter_add",
        "x, with every update added; integers wrap",
        NUMBERS,
        reduction="sum",
        adds=True,
        bound_text="as sum, but 16-bit partial sums may round",
        parts="sum",
        derivative=Pullback(_add_pullback),
    ),
    _scatter(
        "scatter_max",
        "the greatest of each element and its updates; NaN if any is",
        NUMBERS,
        reduction="max",
        bound_text="exact",
        parts="max maximum",
        derivative=Decomposition(_scatter_max_graph, exact=True),
    ),
]
