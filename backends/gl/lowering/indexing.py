"""Scatters and sorts.

In a scatter, each element of the result looks through its row's indices. That needs no atomics,
which GLSL lacks for floats, and gives the same bits on every run.
"""

from collections.abc import Callable, Iterator
from functools import partial

from conformance import Node, Unsupported
from conformance.dtypes import FLOATS, ITEMSIZE, integer_range

from .. import primitives as p
from ..lengths import Number, Varying
from ..primitives import apply, reshape, widened
from ..representation import lowest
from .layout import gather


def _reduce_matches(
    reduction: str, indices: Node, values: Node, length: Number, other: float
) -> Node:
    """For each row and each index below `length`, the total of the values that are sent there."""
    rows, count = indices.shape
    wanted = p.positions((length, 1), 0)
    matches = apply("equal", reshape(p.cast(indices, "int32"), (rows, 1, count)), wanted)
    terms = apply(
        "where", matches, reshape(values, (rows, 1, count)), p.full((), other, values.dtype)
    )
    return reshape(p.reduce_rows(reduction, reshape(terms, (rows * length, count))), (rows, length))


def _scatter(x: Node, indices: Node, updates: Node) -> Node:
    """The last of several updates of one element wins."""
    last = _reduce_matches("max", indices, p.positions(indices.shape, 1), x.shape[1], -1)
    is_updated = apply("greater_equal", last, p.full((), 0, "int32"))
    return apply("where", is_updated, gather(updates, last, 1), x)


def _scatter_reduce(reduction: str, x: Node, indices: Node, updates: Node) -> Node:
    x, updates = widened(x), widened(updates)
    identity = -0.0 if reduction == "sum" else lowest(x.dtype)
    totals = _reduce_matches(reduction, indices, updates, x.shape[1], identity)
    pairs = p.concatenate(*(reshape(z, (x.size, 1)) for z in (x, totals)), axis=1)
    return reshape(p.reduce_rows(reduction, pairs), x.shape)


def _scattering(rule: Callable[..., Node]) -> Callable[..., Node]:
    def lowered(x: Node, indices: Node, updates: Node, axis: int) -> Node:
        if isinstance(indices.size, Varying):
            raise Unsupported("a scatter whose number of updates varies")
        if indices.size == 0:
            return x
        rows = (p.as_rows(z, [axis]) for z in (x, indices, updates))
        return p.from_rows(rule(*rows), x.shape, axis)

    return lowered


def _keys(x: Node, descending: bool) -> Node:
    """Integers in the order wanted. Floats go by their bits, so that no subnormal is flushed."""
    keys = x
    if x.dtype in FLOATS:
        dtype = f"int{8 * ITEMSIZE[x.dtype]}"
        bits, greatest = p.bitcast(x, dtype), p.full((), integer_range(dtype)[1], dtype)
        is_negative = apply("less", bits, p.full((), 0, dtype))
        keys = apply("where", is_negative, apply("bitwise_xor", bits, greatest), bits)
        keys = apply("where", apply("isnan", x), greatest, keys)
    return apply("bitwise_not", keys) if descending else keys


def _bitonic_masks(length: int) -> Iterator[int]:
    """Two sorted runs are merged by comparing mirror images, then ever nearer neighbours.

    Every comparison sorts upwards, so the length need not be a power of two.
    """
    for level in range((length - 1).bit_length()):
        yield (2 << level) - 1
        yield from (1 << distance for distance in reversed(range(level)))


def _sorted(x: Node, axis: int, descending: bool, count: Number, gives_indices: bool) -> Node:
    """The first `count` in order along an axis: their values, or their indices."""
    rows = p.as_rows(x, [axis])
    length = rows.shape[1]
    if isinstance(length, Varying):
        raise Unsupported("a sort whose length varies, since the passes depend on it")
    keys, order = _keys(rows, descending), p.offsets(rows.shape, p.strides(rows.shape))
    for mask in _bitonic_masks(length):
        order = p.exchange(keys, order, mask)
    order = p.narrow(order, 1, 0, count)
    if gives_indices:
        return p.from_rows(apply("remainder", order, p.uniform(length, "int32")), x.shape, axis)
    return p.from_rows(p.lookup(rows, order), x.shape, axis)


RULES: dict[str, Callable[..., Node]] = {
    "scatter": _scattering(_scatter),
    "scatter_add": _scattering(partial(_scatter_reduce, "sum")),
    "scatter_max": _scattering(partial(_scatter_reduce, "max")),
    "sort": lambda x, axis, descending: _sorted(x, axis, descending, x.shape[axis], False),
    "argsort": lambda x, axis, descending: _sorted(x, axis, descending, x.shape[axis], True),
    "topk": lambda x, k, axis, largest: _sorted(x, axis, largest, k, False),
    "argtopk": lambda x, k, axis, largest: _sorted(x, axis, largest, k, True),
}
