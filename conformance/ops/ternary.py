"""The elementwise ops of three operands."""

from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import DTYPES, NUMBERS, Array, Shape
from ..graph.node import Node, constant
from ..graph.random import Random
from ..numerics.bounds import RELAXED_EXTREME
from ..numerics.expected import Expected
from . import signatures
from .derivatives import Pullback, stepped
from .gradients.tape import Tape
from .kinds.elementwise import Elementwise
from .nodes import op
from .record import Context, Operand, Sample


def _expect_where(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    """The result is as uncertain as the operand that is chosen, and no more."""
    condition, x, y = args

    def pick(for_x: Array, for_y: Array) -> Array:
        return np.where(condition.value, for_x, for_y)

    low = pick(x.low, y.low)
    high = low if x.is_point and y.is_point else pick(x.high, y.high)
    unchecked = pick(x.unchecked_mask, y.unchecked_mask)
    either = condition.uncertain()
    if condition.unchecked is not None:
        either = condition.unchecked if either is None else either | condition.unchecked
    if either is not None:
        low = np.where(either, np.minimum(x.low, y.low), low)
        high = np.where(either, np.maximum(x.high, y.high), high)
        unbounded = x.unchecked_mask | y.unchecked_mask | (x.low != x.low) | (y.low != y.low)
        unchecked = unchecked | (either & unbounded)
    signed_zero = x.signed_zero and y.signed_zero and either is None
    result = Expected(pick(x.value, y.value), low, high, signed_zero=signed_zero)
    return result.with_unchecked(unchecked)


def _where_samples(x: Node, random: Random, other: Shape) -> Sample:
    if x.dtype == "bool":
        dtype = random.pick(["int32", "float32"])
        return Sample([x, Operand(x.shape, dtype), Operand(other, dtype)])
    return Sample([Operand(x.shape, "bool"), x, Operand(other, x.dtype)])


def _where_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    branches = [cotangent, constant(0, node.dtype)]
    return op("where", node.args[0], *(branches if position == 1 else reversed(branches)))


TERNARY = [
    Elementwise(
        "where",
        "binary",
        "x where the condition holds, else y",
        DTYPES,
        signatures.where,
        oracle=_expect_where,
        derivative=Pullback(_where_pullback),
        samples=_where_samples,
        keeps_values=True,
        jumps=True,
    ),
    Elementwise(
        "clip",
        "binary",
        "minimum(maximum(x, low), high)",
        NUMBERS,
        signatures.clip,
        parts="minimum where",
        reference=lambda lib, x, low, high: lib.minimum(lib.maximum(x, low), high),
        relaxed=RELAXED_EXTREME,
        signed_zero=False,
        # Ties go to x. The values on either side of a tie allow every other share.
        derivative=stepped(
            lambda x, low, high: (low <= x) & (x <= high),
            lambda x, low, high: (x < low) & (low <= high),
            lambda x, low, high: np.maximum(x, low) > high,
        ),
    ),
]
