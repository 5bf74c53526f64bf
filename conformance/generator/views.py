"""The kinds of view. Each makes an operand of a given shape out of a tensor of another.

A view raises ValueError for a shape that it does not suit.
"""

import math
from collections.abc import Callable

import numpy as np

from ..graph.dtypes import Array, Shape
from ..graph.node import Node
from ..graph.random import Random
from ..ops import OPS, Movement, op

Source = Callable[[Shape], Node]  # makes the tensor that is viewed, in the shape that is asked for
View = Callable[[Source, Shape], Node]


def _permuted_by(source: Source, shape: Shape, axes: list[int]) -> Node:
    if len(shape) < 2 or min(axes) < 0:
        raise ValueError(f"{shape} has too few axes")
    stored = tuple(shape[axes.index(axis)] for axis in range(len(shape)))
    return op("transpose", source(stored), axes=axes)


def transposed(source: Source, shape: Shape) -> Node:
    """The last two axes are swapped."""
    rank = len(shape)
    return _permuted_by(source, shape, [*range(rank - 2), rank - 1, rank - 2])


def permuted(source: Source, shape: Shape) -> Node:
    """The last axis is stored first. From rank 3, this is not its own inverse."""
    return _permuted_by(source, shape, [*range(1, len(shape)), 0])


def channels_last(source: Source, shape: Shape) -> Node:
    """The second axis is stored last."""
    return _permuted_by(source, shape, [0, len(shape) - 1, *range(1, len(shape) - 1)])


def swapped(source: Source, shape: Shape) -> Node:
    """The two axes before the last are swapped, as attention's heads and positions are."""
    rank = len(shape)
    return _permuted_by(source, shape, [*range(rank - 3), rank - 2, rank - 3, rank - 1])


def _steps(shape: Shape) -> list[int]:
    if not shape:
        raise ValueError("a scalar has no strides")
    return [2] if len(shape) == 1 else [3, *[1] * (len(shape) - 2), 2]


def strided(source: Source, shape: Shape) -> Node:
    """Every third element along the first axis, and every second along the last."""
    stored = tuple(np.multiply(shape, _steps(shape)).tolist())
    return op("slice", source(stored), start=[0] * len(shape), stop=stored, step=_steps(shape))


def gapped(source: Source, shape: Shape) -> Node:
    """A corner of a larger tensor, so that its rows have gaps. A vector is a matrix's column."""
    larger = (*(n + 1 for n in shape[:-1]), shape[-1] + 3) if len(shape) > 1 else (*shape, 3)
    return corner(source(larger), shape)


def corner(stored: Node, shape: Shape, far: bool = False) -> Node:
    """The block at the start of every axis, or at the end. Axes that `shape` lacks are dropped."""
    block = (*shape, *(1,) * (len(stored.shape) - len(shape)))
    start = [whole - n if far else 0 for whole, n in zip(stored.shape, block, strict=True)]
    view = op("slice", stored, start=start, stop=np.add(start, block).tolist())
    return view if block == shape else op("reshape", view, shape=shape)


def offset(source: Source, shape: Shape) -> Node:
    """Dense, but one element into its buffer, and so not aligned for vectors."""
    size = math.prod(shape)
    view = op("slice", source((size + 1,)), start=(1,), stop=(size + 1,))
    return view if len(shape) == 1 else op("reshape", view, shape=shape)


def flipped(source: Source, shape: Shape) -> Node:
    """Along the first and the last axis."""
    return op("flip", source(shape), axis=sorted({0, len(shape) - 1}))


def _broadcast(source: Source, shape: Shape, which: int) -> Node:
    if not (long_axes := [axis for axis, length in enumerate(shape) if length > 1]):
        raise ValueError(f"{shape} has no axis to repeat along")
    axis = long_axes[which]
    return op("broadcast_to", source((*shape[:axis], 1, *shape[axis + 1 :])), shape=shape)


def repeated(source: Source, shape: Shape) -> Node:
    """The first axis has a stride of zero."""
    return _broadcast(source, shape, 0)


def expanded(source: Source, shape: Shape) -> Node:
    """The last axis has a stride of zero."""
    return _broadcast(source, shape, -1)


def nested(source: Source, shape: Shape) -> Node:
    """A view of a view of a view: flipped, permuted, then strided from an offset."""
    stop = tuple(np.add(np.multiply(shape, _steps(shape)), 1).tolist())

    def reversed_rows(stored: Shape) -> Node:
        return op("flip", source(stored), axis=-1)

    view = permuted(reversed_rows, stop) if len(shape) > 1 else reversed_rows(stop)
    return op("slice", view, start=[1] * len(shape), stop=stop, step=_steps(shape))


_KINDS = (permuted, strided, gapped, offset, flipped, repeated)
_VARIATIONS = (transposed, channels_last, swapped, expanded, nested)
VIEWS: dict[str, View] = {view.__name__: view for view in (*_KINDS, *_VARIATIONS)}
KINDS = tuple(view.__name__ for view in _KINDS)


def stored(operand: Node, seen: Array, random: Random) -> tuple[Node, Array]:
    """The leaf under an operand, and data for it which the operand shows as `seen`.

    Elements that the operand hides get values like those that it shows. An op on the way that
    changes values, such as a product with a constant, is passed over.
    """
    path = [operand]
    while path[0].args:
        path.insert(0, path[0].args[0])
    leaf = path[0]
    if leaf is operand:
        return leaf, seen
    places = np.arange(leaf.size).reshape(leaf.shape)
    for node in path[1:]:
        if isinstance(record := OPS[node.op], Movement):
            padding = {"value": -1} if "value" in node.attrs else {}
            places = np.asarray(record.move(places, **{**node.attrs, **padding}))
    array = np.resize(seen, leaf.size)[random.permutation(leaf.size)]
    shown, first = np.unique(places, return_index=True)
    array[shown[shown >= 0]] = seen.ravel()[first[shown >= 0]]
    return leaf, array.reshape(leaf.shape)
