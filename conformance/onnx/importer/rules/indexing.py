"""Gathering, scattering and sorting."""

import functools
import math

import numpy as np

from ....graph.node import Node
from ....ops import op
from ....ops.steps import as_dtype, reshaped
from .base import (
    Context,
    Declined,
    Ints,
    WithValues,
    along,
    apply,
    axis_of,
    positions,
    rule,
    slice_axis,
)

_SCATTERS = {"none": "scatter", "add": "scatter_add", "max": "scatter_max"}


@rule("Gather")
def gather(x: Node, indices: WithValues, *, axis: int = 0) -> Node:
    return op("take", x, positions(indices, x.shape[axis]), axis=axis)


@rule("GatherElements")
def gather_elements(x: Node, indices: WithValues, *, axis: int = 0) -> Node:
    for other, length in enumerate(indices.node.shape):
        if other != axis_of(x, axis):
            x = slice_axis(x, other, 0, length)
    return op("gather", x, positions(indices, x.shape[axis]), axis=axis)


def _row_numbers(indices: WithValues, lengths: Ints) -> Node:
    """From coordinates along the last axis, to numbers in those axes flattened."""
    terms = []
    for axis, length in enumerate(lengths):
        column = WithValues(slice_axis(indices.node, -1, axis, axis + 1), indices.array[..., axis])
        terms.append(apply("multiply", positions(column, length), math.prod(lengths[axis + 1 :])))
    return reshaped(functools.reduce(functools.partial(op, "add"), terms), indices.node.shape[:-1])


@rule("GatherND")
def gather_nd(x: Node, indices: WithValues, *, context: Context, batch_dims: int = 0) -> Node:
    end = batch_dims + indices.node.shape[-1]
    rows, count = _row_numbers(indices, x.shape[batch_dims:end]), math.prod(x.shape[:end])
    if batch_dims:
        starts = np.arange(0, count, math.prod(x.shape[batch_dims:end]), dtype=np.int32)
        shape = (*x.shape[:batch_dims], *[1] * (len(rows.shape) - batch_dims))
        rows = op("add", rows, context.table(starts.reshape(shape)))
    return op("take", reshaped(x, (count, *x.shape[end:])), rows, axis=0)


def _scatter(reduction: str, x: Node, indices: Node, updates: Node, axis: int) -> Node:
    if reduction not in _SCATTERS:
        raise Declined(f"no op scatters with the reduction {reduction}")
    return op(_SCATTERS[reduction], x, indices, updates, axis=axis)


@rule("ScatterElements", "Scatter")
def scatter_elements(
    x: Node, indices: WithValues, updates: Node, *, axis: int = 0, reduction: str = "none"
) -> Node:
    return _scatter(reduction, x, positions(indices, x.shape[axis]), updates, axis)


@rule("ScatterND")
def scatter_nd(x: Node, indices: WithValues, updates: Node, *, reduction: str = "none") -> Node:
    depth = indices.node.shape[-1]
    rows, width = _row_numbers(indices, x.shape[:depth]), math.prod(x.shape[depth:])
    places = op("broadcast_to", reshaped(rows, (rows.size, 1)), shape=(rows.size, width))
    table = reshaped(x, (math.prod(x.shape[:depth]), width))
    return reshaped(_scatter(reduction, table, places, reshaped(updates, places.shape), 0), x.shape)


@rule("TopK")
def top_k(
    x: Node, k: int | Ints, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Node, Node]:
    if np.asarray(k).item() == 0:
        nothing = slice_axis(x, axis, 0, 0)
        return nothing, as_dtype(nothing, "int64")
    options = {"k": np.asarray(k).item(), "axis": axis, "largest": bool(largest)}
    return op("topk", x, **options), as_dtype(op("argtopk", x, **options), "int64")


@rule("OneHot")
def one_hot(
    indices: Node, depth: float | Ints, values: Node, *, context: Context, axis: int = -1
) -> Node:
    count, at = int(np.asarray(depth).item()), as_dtype(indices, "int64")
    at = op("where", apply("less", at, 0), apply("add", at, count), at)
    at = reshaped(at, np.expand_dims(np.broadcast_to(0, at.shape), axis).shape)
    classes = along(context.table(np.arange(count, dtype=np.int64)), axis, at)
    return op(
        "where", op("equal", at, classes), slice_axis(values, 0, 1, 2), slice_axis(values, 0, 0, 1)
    )
