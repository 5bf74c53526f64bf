"""Sums, products, extremes and their positions, and the logical reductions."""

import numpy as np

from ..graph.dtypes import DTYPES, NUMBERS, Array, Shape
from ..graph.node import Node
from ..numerics import sums
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from ..numerics.intervals import over_intervals
from . import signatures
from .derivatives import Decomposition, Pullback
from .gradients.tape import Tape, shares_of_tie
from .kinds.reduction import Reduction, across_interval, on_estimates, reduced_axes
from .nodes import op
from .scans import cumprod_graph
from .steps import reshaped, sliced


def _product_extremes(rows: Array) -> tuple[Array, Array]:
    return np.zeros(()), np.maximum(np.abs(rows), 1).prod(axis=-1)


def _sum_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    shape = node.args[0].shape
    kept = [1 if axis in node.attrs["axis"] else length for axis, length in enumerate(shape)]
    return op("broadcast_to", reshaped(cotangent, kept), shape=shape)


def _extreme_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    x, axes = tape.values[node.args[0]], node.attrs["axis"]
    low, high = (x.low, x.high) if node.op == "max" else (-x.high, -x.low)
    contenders = high >= low.max(axis=axes, keepdims=True)
    unknown = np.isnan(low) | x.unchecked_mask
    shares = shares_of_tie(contenders, np.asarray(contenders.sum(axis=axes, keepdims=True)))
    shares = shares.with_unchecked(np.asarray(unknown.any(axis=axes, keepdims=True)))
    return op("multiply", _sum_pullback(tape, node, 0, cotangent), tape.hold(shares, node.dtype))


def _by_running_products(tape: Tape, x: Node, axis: Shape, keepdims: bool) -> Node:
    shape = op("prod", x, axis=axis, keepdims=keepdims).shape
    for each in axis:
        x = sliced(cumprod_graph(tape, x, each), each, x.shape[each] - 1, x.shape[each])
    return reshaped(x, shape)


def _extreme(name: str, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        result = across_interval(function, rows)
        if not model.relaxed:
            return result
        # WGSL lets min and max of two subnormals be either.
        least = model.format.smallest_normal
        open_ended = (np.abs(result.value) < least)[:, None] & (np.abs(rows.value) < least)
        candidates = np.where(open_ended, rows.value, result.value[:, None])
        return result.widened_to(candidates.min(axis=-1)).widened_to(candidates.max(axis=-1))

    return Reduction(
        name,
        "reduce",
        "NaN if any element is",
        DTYPES,
        signatures.filled_reduction,
        derivative=Pullback(_extreme_pullback, tied_axes=reduced_axes),
        floats=on_floats,
        integers=function,
        monotonic=True,
        parts=parts,
    )


def _logical(name: str, meaning: str, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        return across_interval(function, over_intervals(lambda x: Expected.exactly(x != 0), [rows]))

    return Reduction(
        name,
        "reduce",
        meaning,
        DTYPES,
        signatures.logical_reduction,
        floats=on_floats,
        integers=function,
        monotonic=True,
        parts=parts,
    )


def _position(name: str, greatest: bool, parts: str) -> Reduction:
    function = getattr(np, name)

    def on_floats(rows: Expected, model: ErrorModel) -> Expected:
        """Nothing is demanded of a row in which rounding could change the winner."""
        result = Expected.exactly(function(rows.centre, axis=-1).astype("int32"))
        if (uncertain := rows.uncertain()) is None:
            return result
        low, high = (rows.low, rows.high) if greatest else (-rows.high, -rows.low)
        contenders = high >= low.max(axis=-1, keepdims=True)
        return result.with_unchecked(
            (contenders.sum(axis=-1) > 1) & (contenders & uncertain).any(axis=-1)
        )

    meaning = f"the first {'greatest' if greatest else 'least'} element or NaN, as int32"
    return Reduction(
        name,
        "reduce",
        meaning,
        DTYPES,
        signatures.arg_reduction,
        floats=on_floats,
        integers=function,
        parts=parts,
    )


REDUCTIONS = [
    Reduction(
        "sum",
        "reduce",
        "integers wrap",
        NUMBERS,
        signatures.reduction,
        floats=on_estimates(sums.total),
        integers=np.sum,
        extremes=lambda rows: (np.minimum(rows, 0).sum(-1), np.maximum(rows, 0).sum(-1)),
        parts="add",
        adds=True,
        derivative=Pullback(_sum_pullback),
    ),
    Reduction(
        "prod",
        "reduce",
        "integers wrap",
        NUMBERS,
        signatures.reduction,
        floats=on_estimates(sums.product),
        integers=np.prod,
        extremes=_product_extremes,
        parts="multiply",
        derivative=Decomposition(_by_running_products),
    ),
    _extreme("min", parts="max minimum"),
    _extreme("max", parts="maximum"),
    _logical("any", "whether any element is not zero", parts="max logical_or"),
    _logical("all", "whether no element is zero", parts="min logical_and"),
    _position("argmin", greatest=False, parts="argmax min"),
    _position("argmax", greatest=True, parts="max equal"),
]
