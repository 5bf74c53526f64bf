"""The constants that tempt a rewrite."""

from collections.abc import Sequence

from ..generator.values import extremes
from ..graph.dtypes import FORMATS, Array, integer_range
from ..graph.random import Random


def scalar(
    beside: Array, dtype: str, earlier: Sequence[float], wild: bool, random: Random
) -> float:
    """A constant to go with these values. A compiler's guards turn on such bounds and signs."""
    if dtype == "bool":
        return random.pick([False, True])
    bounds = [*earlier, *((beside.min().item(), beside.max().item()) if beside.size else ())]
    near = [int(value) for value in bounds if abs(value) < 2**64] or [0]
    is_tame = dtype in FORMATS and not wild
    value: float = random.pick(
        [
            *(random.pick([2, 3, 4, 5, 6, 7, 8, 16]) for _ in range(2)),
            *(random.pick([-2, -3, -4, -5, -7, -8]) for _ in range(2)),
            random.pick([0, 1, -1]),
            random.pick(near) + random.pick([-1, 0, 0, 1]),
            random.pick(near) * random.pick([-1, 1, 2]),
            random.pick([0.5, -0.25]) if is_tame else extremes(random, dtype, 1).item(),
        ]
    )
    if dtype in FORMATS:
        return float(value)
    least, greatest = integer_range(dtype)
    return min(max(value if least else abs(value), least), greatest)
