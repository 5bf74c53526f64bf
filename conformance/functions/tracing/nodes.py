"""Building nodes with the conveniences of an array library: scalars, promotion and indexing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph.dtypes import FLOAT8, FORMATS, Array, dtype_of
from ...graph.node import Node, constant
from ...ops import op, tensor_constant
from ...ops.steps import as_dtype, reshaped, sliced

Operand = Node | float
# Exponents that libraries compute by cheaper and more accurate ops than `power`.
_POWERS = {2: "square", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}


def literal(array: Array) -> Node:
    if dtype_of(array) in FLOAT8:
        return op("bitcast", tensor_constant(array.view(np.uint8)), dtype=dtype_of(array))
    return tensor_constant(array)


def as_node(x: Operand, dtype: str) -> Node:
    """A scalar that `dtype` cannot hold is cast to it, so that a kernel may keep more of it."""
    if isinstance(x, Node):
        return as_dtype(x, dtype)
    with np.errstate(over="ignore"):
        rounded = constant(x, dtype)
    if dtype in FORMATS and math.isfinite(x) and rounded.attrs["value"] != x:
        return op("cast", constant(x, "float64"), dtype=dtype)
    return rounded


def apply(name: str, dtype: str, *operands: Operand, **attrs: Any) -> Node:
    """The op, computed in `dtype`."""
    if name == "power" and dtype in FORMATS and operands[1] in _POWERS:
        name, operands = _POWERS[operands[1]], operands[:1]  # type: ignore[index]
    if dtype == "bool":
        name = {"add": "logical_or", "multiply": "logical_and"}.get(name, name)
    elif dtype not in FORMATS and name in ("floor", "ceil", "trunc", "rint"):
        return as_node(operands[0], dtype)
    return op(name, *(as_node(x, dtype) for x in operands), **attrs)


def where(dtype: str, condition: Node, x: Operand, y: Operand) -> Node:
    return op("where", as_dtype(condition, "bool"), as_node(x, dtype), as_node(y, dtype))


def clip(dtype: str, x: Node, low: Operand | None = None, high: Operand | None = None) -> Node:
    x = x if low is None else apply("maximum", dtype, x, low)
    return x if high is None else apply("minimum", dtype, x, high)


def flat(x: Node) -> Node:
    return reshaped(x, (x.size,))


def broadcast(x: Node, shape: Sequence[int]) -> Node:
    x = reshaped(x, x.shape[max(0, len(x.shape) - len(shape)) :])  # as assignment allows
    return x if x.shape == tuple(shape) else op("broadcast_to", x, shape=shape)


def transposed(x: Node, axes: Sequence[int]) -> Node:
    return x if list(axes) == sorted(axes) else op("transpose", x, axes=axes)


def numbering(shape: Sequence[int]) -> Array:
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def at_positions(x: Node, positions: Array) -> Node:
    """The elements at these positions in the flattened x, in the shape of `positions`."""
    if not positions.size:
        return literal(np.zeros(positions.shape, x.dtype))
    if x.dtype in FLOAT8:  # few ops take them
        moved = at_positions(op("bitcast", x, dtype="uint8"), positions)
        return op("bitcast", moved, dtype=x.dtype)
    first, count = int(positions.flat[0]), positions.size
    if np.array_equal(positions.ravel(), np.arange(first, first + count)):
        part = x if count == x.size else sliced(flat(x), 0, first, first + count)
        return reshaped(part, positions.shape)
    return op("take", flat(x), tensor_constant(positions.astype(np.int32)))


def replaced(x: Node, positions: Array, values: Node) -> Node:
    """x, with the values written at these positions in the flattened x."""
    values = broadcast(as_dtype(values, x.dtype), positions.shape)
    sources = numbering(x.shape)
    sources.flat[positions.ravel()] = np.arange(values.size)
    if values.size == x.size:
        return at_positions(values, sources)
    sources.flat[positions.ravel()] = np.arange(x.size, x.size + values.size)
    return at_positions(op("concatenate", flat(x), flat(values)), sources)


def indexed(x: Node, indices: Sequence[Node | None]) -> Node:
    """NumPy's `x[indices]`, where each is an array of integers, or None for a whole axis."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    # The remainder turns an index from the end into one from the start.
    wrapped = [apply("remainder", "int64", index, x.shape[axis]) for axis, index in given.items()]
    return op("index", x, *wrapped, axes=list(given))


def along_axis(indices: Node, axis: int) -> list[Node]:
    """The indices for `indexed` that do what `take_along_axis` does."""
    grids = [tensor_constant(x) for x in np.indices(indices.shape, np.int32, sparse=True)]
    grids[axis] = indices
    return grids


def scattered(x: Node, positions: Node, values: Operand, name: str = "scatter") -> Node:
    """As `replaced`, but the positions are computed, and the op may add or take a maximum."""
    if not positions.size:
        return x
    updates = broadcast(as_node(values, x.dtype), positions.shape)
    return reshaped(op(name, flat(x), flat(positions), flat(updates)), x.shape)
