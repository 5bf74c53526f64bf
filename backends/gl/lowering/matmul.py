"""Matrix products."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import starmap

from conformance import Node

from .. import primitives as p
from ..primitives import cast, reshape
from ..representation import accumulator


def matmul(x: Node, y: Node, dtype: str | None = None) -> Node:
    """A vector counts as one row on the left, and as one column on the right."""
    wide = accumulator(dtype or x.dtype)
    x = reshape(cast(x, wide), x.shape if len(x.shape) > 1 else (1, *x.shape))
    y = reshape(cast(y, wide), y.shape if len(y.shape) > 1 else (*y.shape, 1))
    batch = p.broadcast_shape(x.shape[:-2], y.shape[:-2])
    (rows, depth), columns = x.shape[-2:], y.shape[-1]
    if depth == 0:
        return p.full((*batch, rows, columns), 0, wide)
    x, y = (
        reshape(p.broadcast_to(z, (*batch, *z.shape[-2:])), (math.prod(batch), *shape))
        for z, shape in ((x, (rows, depth)), (y, (depth, columns)))
    )
    return reshape(p.batched_matmul(x, y), (*batch, rows, columns))


def _einsum(*operands: Node, equation: str) -> Node:
    """Each operand is viewed with an axis for every label, and their product is summed."""
    sources, result = equation.split("->")
    terms = list(zip(operands, sources.split(","), strict=True))
    lengths = {label: n for x, labels in terms for label, n in zip(labels, x.shape, strict=True)}
    order = [*result, *(label for label in lengths if label not in result)]
    shape = [lengths[label] for label in order]
    if math.prod(shape) == 0:
        return p.full(tuple(shape[: len(result)]), 0, operands[0].dtype)

    def spread(x: Node, labels: str) -> Node:
        # A label that stands twice steps along both its axes, and so along the diagonal.
        strides = list(zip(labels, p.strides(x.shape), strict=True))
        steps = [sum(stride for own, stride in strides if own == label) for label in order]
        return p.view(p.widened(x), shape, steps)

    product = reduce(partial(p.apply, "multiply"), starmap(spread, terms))
    return p.reduce_rows("sum", p.as_rows(product, range(len(result), len(order))))


RULES: dict[str, Callable[..., Node]] = {"matmul": matmul, "matmul_wide": matmul, "einsum": _einsum}
