"""The data of a fuzzed graph: its inputs, and the constants that tempt a rewrite."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..graph.dtypes import FORMATS, Array, integer_range
from ..graph.random import Random
from ..ops import Operand

# exact: small whole numbers; ordinary: every bit in use; edges: the ends of each dtype as well.
Data = Literal["exact", "ordinary", "edges"]

_WHOLE_FLOATS = [(-4, 4), (-4, 4), (1, 4), (-4, -1), (1, 2), (-40, 40)]
_SMALL_INTEGERS = [(-4, 4), (1, 4), (-40, 40), (-40, 40), (-120, 120), (0, 63)]


def draw(operand: Operand, data: Data, random: Random) -> Array:
    """Values for an input, within its limits if it has any."""
    shape, dtype, limits = operand
    if dtype == "bool":
        return random.integers(0, 1, shape, dtype)
    if data == "edges" and not limits:
        usual = draw(operand, "ordinary", random)
        edge = random.choice(np.array(edges(dtype), dtype), shape)
        return np.asarray(np.where(random.integers(0, 2, shape, "bool"), usual, edge))
    if dtype in FORMATS and (limits or data == "ordinary"):
        low, high = limits or random.pick([(-4, 4), (-1, 1), (0.1, 4)])
        return random.uniform(low, high, shape).astype(dtype)
    small = random.pick(_WHOLE_FLOATS if dtype in FORMATS else _SMALL_INTEGERS)
    low, high = limits or (small if data == "exact" else (-30_000, 30_000))
    if dtype not in FORMATS:
        least, greatest = integer_range(dtype)
        low, high = max(low, least), min(high, greatest)
    values = random.integers(int(low), int(high), shape)
    if not limits and random.pick([False, True, True]):  # so that it can be a divisor
        values = np.where(values == 0, int(high), values)
    return np.asarray(values.astype(dtype))


def edges(dtype: str) -> list[float]:
    if dtype in FORMATS:
        format = FORMATS[dtype]
        positive = [
            0.0,
            math.inf,
            format.largest,
            format.smallest_normal,
            format.smallest_subnormal,
        ]
        return [math.nan, *positive, *(-value for value in positive)]
    least, greatest = integer_range(dtype)
    return [least, least + 1, 0, 1, greatest // 2, greatest // 2 + 1, greatest - 1, greatest]


def scalar(
    beside: Array, dtype: str, earlier: Sequence[float], data: Data, random: Random
) -> float:
    """A constant to go with these values. A compiler's guards turn on such bounds and signs."""
    if dtype == "bool":
        return random.pick([False, True])
    bounds = [*earlier, beside.min().item(), beside.max().item()]
    near = [int(value) for value in bounds if abs(value) < 2**64] or [0]
    value: float = random.pick(
        [
            random.pick([2, 3, 4, 5, 6, 7, 8, 16]),
            random.pick([2, 3, 4, 5, 6, 7, 8, 16]),
            random.pick([-2, -3, -4, -5, -7, -8]),
            random.pick([-2, -3, -4, -5, -7, -8]),
            random.pick([0, 1, -1]),
            random.pick(near) + random.pick([-1, 0, 0, 1]),
            random.pick(near) * random.pick([-1, 1, 2]),
            random.pick(edges(dtype) if data == "edges" or dtype not in FORMATS else [0.5, -0.25]),
        ]
    )
    if dtype in FORMATS:
        return float(value)
    least, greatest = integer_range(dtype)
    return min(max(value if least else abs(value), least), greatest)
