"""From the cotangent of a node to that of one operand, as nodes whose bounds the oracle knows.

Each function takes the tape, the node, the operand's position and the cotangent. Its result may
still be broadcast.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...graph.dtypes import Array, Shape
from ...graph.node import Node, constant
from ...numerics.expected import Expected
from ..building import op
from ..constants import tensor_constant
from ..indexing import targets_of
from ..kinds.movement import Indexed, Movement
from ..registry import OPS
from ..steps import as_dtype, reshaped, swapped, with_scalar
from .slopes import slope
from .tape import Tape

Pullback = Callable[[Tape, Node, int, Node], Node]


def zeros(shape: Shape, dtype: str) -> Node:
    return op("broadcast_to", constant(0, dtype), shape=shape)


def summed_to(cotangent: Node, shape: Shape) -> Node:
    """The adjoint of broadcasting."""
    padded = (1,) * (len(cotangent.shape) - len(shape)) + shape
    axes = [axis for axis, length in enumerate(padded) if length != cotangent.shape[axis]]
    return reshaped(op("sum", cotangent, axis=axes) if axes else cotangent, shape)


def by_slope(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    if node.args.index(node.args[position]) != position:  # its first place has the whole slope
        return zeros(node.shape, node.dtype)
    model = tape.context.model(node.dtype)
    factor = slope(node, node.args[position], tape.values, model)
    # A constant factor, such as exp2's log(2), may come last, after a product that overflows.
    tape.run([cotangent])
    nearly_overflows = (
        np.abs(factor.value * tape.values[cotangent].value) > model.format.largest / 4
    )
    return op("multiply", cotangent, tape.hold(factor.with_unchecked(nearly_overflows), node.dtype))


def by_movement(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    """Moving labels in place of the operand shows where each of its elements went."""
    record, operand = OPS[node.op], node.args[position]
    assert isinstance(record, Movement)
    labels = [np.zeros(arg.shape, np.int32) for arg in node.args]
    labels[position] = np.arange(1, operand.size + 1, dtype=np.int32).reshape(operand.shape)
    if isinstance(record, Indexed):
        arguments = [Expected.exactly(labels[0]), tape.values[node.args[1]]]
        moved = record.expect(node, arguments, tape.context)
        if moved.unchecked is not None:  # some indices are not known
            unknown = Expected.exactly(np.zeros(operand.shape)).with_unchecked(np.ones((), bool))
            return tape.hold(unknown, node.dtype)
        sources = moved.value.ravel()
    else:
        fill = {"value": 0} if "value" in node.attrs else {}
        sources = np.ravel(record.move(*labels, **{**node.attrs, **fill}))
    used = np.flatnonzero(sources).astype(np.int32)
    parts = op("take", reshaped(cotangent, (node.size,)), tensor_constant(used))
    start = zeros((operand.size,), node.dtype)
    total = op("scatter_add", start, tensor_constant(sources[used] - 1), parts)
    return reshaped(total, operand.shape)


def _where(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    branches = [cotangent, constant(0, node.dtype)]
    return op("where", node.args[0], *(branches if position == 1 else reversed(branches)))


def _sum(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    shape = node.args[0].shape
    kept = [1 if axis in node.attrs["axis"] else length for axis, length in enumerate(shape)]
    return op("broadcast_to", reshaped(cotangent, kept), shape=shape)


def _cumsum(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("flip", op("cumsum", op("flip", cotangent, **node.attrs), **node.attrs), **node.attrs)


def _shares(contenders: Array, counts: Array) -> Expected:
    """A lone contender has the whole cotangent. One of several may have any part of it."""
    low, high = (contenders & (counts == 1)).astype(float), contenders.astype(float)
    return Expected(high / np.maximum(counts, 1), low, high, signed_zero=False)


def _extreme(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    x, axes = tape.values[node.args[0]], node.attrs["axis"]
    low, high = (x.low, x.high) if node.op == "max" else (-x.high, -x.low)
    contenders = high >= low.max(axis=axes, keepdims=True)
    unknown = np.isnan(low) if x.unchecked is None else np.isnan(low) | x.unchecked
    shares = _shares(contenders, np.asarray(contenders.sum(axis=axes, keepdims=True)))
    shares = shares.with_unchecked(np.asarray(unknown.any(axis=axes, keepdims=True)))
    return op("multiply", _sum(tape, node, 0, cotangent), tape.hold(shares, node.dtype))


def _matmul(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    x, y = node.args
    x = reshaped(x, (1, x.size)) if len(x.shape) == 1 else x
    y = reshaped(y, (y.size, 1)) if len(y.shape) == 1 else y
    cotangent = reshaped(as_dtype(cotangent, x.dtype), op("matmul", x, y).shape)
    if position == 0:
        result = summed_to(op("matmul", cotangent, swapped(y)), x.shape)
    else:
        result = summed_to(op("matmul", swapped(x), cotangent), y.shape)
    return reshaped(result, node.args[position].shape)


def _scatter_add(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("gather", cotangent, node.args[1], **node.attrs) if position else cotangent


def _scatter(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    indices = tape.values[node.args[1]]
    targets = targets_of(node, indices.value)
    counts = np.bincount(targets.ravel(), minlength=node.size)
    if position == 0:
        shares = Expected.exactly((counts == 0).astype(float).reshape(node.shape))
    else:
        order, last = np.arange(targets.size).reshape(targets.shape), np.zeros(node.size, int)
        np.maximum.at(last, targets, order)
        shares = _shares(np.ones(targets.shape, bool), counts[targets])
        shares = replace(shares, value=(last[targets] == order).astype(float))
    unknown = indices.with_unchecked(indices.uncertain()).unchecked
    shares = shares.with_unchecked(None if unknown is None else np.ones((), bool))
    read = _scatter_add(tape, node, position, cotangent)
    return op("multiply", read, tape.hold(shares, node.dtype))


PULLBACKS: dict[str, Pullback] = {
    "add": lambda tape, node, position, cotangent: cotangent,
    "subtract": lambda tape, node, position, cotangent: (
        op("negative", cotangent) if position else cotangent
    ),
    "negative": lambda tape, node, position, cotangent: op("negative", cotangent),
    "multiply": lambda tape, node, position, cotangent: op(
        "multiply", cotangent, node.args[1 - position]
    ),
    "square": lambda tape, node, position, cotangent: with_scalar(
        "multiply", op("multiply", cotangent, node.args[0]), 2
    ),
    "cast": lambda tape, node, position, cotangent: as_dtype(cotangent, node.args[0].dtype),
    "where": _where,
    "sum": _sum,
    "cumsum": _cumsum,
    "max": _extreme,
    "min": _extreme,
    "matmul": _matmul,
    "matmul_wide": _matmul,
    "scatter": _scatter,
    "scatter_add": _scatter_add,
}
