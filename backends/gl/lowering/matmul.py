"""Matrix products."""

import math
from collections.abc import Callable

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


RULES: dict[str, Callable[..., Node]] = {"matmul": matmul, "matmul_wide": matmul}
