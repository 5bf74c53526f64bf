"""Sums, products, extremes and their positions, and the logical reductions."""

from collections.abc import Callable
from functools import partial
from typing import Any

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
from .kinds.reduction import FloatRule, Reduction, across_interval, on_estimates, reduced_axes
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


def _extreme_of(function: Callable[..., Any], rows: Expected, model: ErrorModel) -> Expected:
    result = across_interval(function, rows)
    if not model.relaxed:
        return result
    # WGSL lets min and max of two subnormals be either.
    least = model.format.smallest_normal
    open_ended = (np.abs(result.value) < least)[:, None] & (np.abs(rows.value) < least)
    candidates = np.where(open_ended, rows.value, result.value[:, None])
    return result.widened_to(candidates.min(axis=-1)).widened_to(candidates.max(axis=-1))


def _truth_of(function: Callable[..., Any], rows: Expected, model: ErrorModel) -> Expected:
    return across_interval(function, over_intervals(lambda x: Expected.exactly(x != 0), [rows]))


def _position_of(function: Callable[..., Any], rows: Expected, model: ErrorModel) -> Expected:
    """Nothing is demanded of a row in which rounding could change the winner."""
    result = Expected.exactly(function(rows.centre, axis=-1).astype("int32"))
    if (uncertain := rows.uncertain()) is None:
        return result
    low, high = (rows.low, rows.high) if function is np.argmax else (-rows.high, -rows.low)
    contenders = high >= low.max(axis=-1, keepdims=True)
    is_contested = (contenders.sum(axis=-1) > 1) & (contenders & uncertain).any(axis=-1)
    return result.with_unchecked(is_contested)


def _comparing(name: str, meaning: str, floats: FloatRule, **facts: Any) -> Reduction:
    """An op of every dtype. `floats` is first given NumPy's function of the op's name."""
    function = getattr(np, name)
    floats = partial(floats, function)
    return Reduction(name, "reduce", meaning, DTYPES, floats=floats, integers=function, **facts)


_extreme = partial(
    _comparing,
    meaning="NaN if any element is",
    floats=_extreme_of,
    signature=signatures.filled_reduction,
    derivative=Pullback(_extreme_pullback, tied_axes=reduced_axes),
    monotonic=True,
)
_logical = partial(
    _comparing, floats=_truth_of, signature=signatures.logical_reduction, monotonic=True
)
_position = partial(_comparing, floats=_position_of, signature=signatures.arg_reduction)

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
    _position("argmin", "the first least element or NaN, as int32", parts="argmax min"),
    _position("argmax", "the first greatest element or NaN, as int32", parts="max equal"),
]
