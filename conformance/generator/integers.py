"""Classes of integer and boolean values. Each is `(random, dtype, count)` to a flat array."""

from functools import cache

import numpy as np

from ..graph.dtypes import ITEMSIZE, Array, integer_range
from ..graph.random import Random
from .floats import shuffled


def between(random: Random, dtype: str, count: int, low: int, high: int) -> Array:
    """From low to high, as far as the dtype reaches."""
    least, greatest = integer_range(dtype)
    return random.integers(max(low, least), min(high, greatest), count, dtype)


def ordinary(random: Random, dtype: str, count: int) -> Array:
    return between(random, dtype, count, -100, 100)


def past_float64(random: Random, dtype: str, count: int) -> Array:
    """Odd 64-bit integers just above 2^53, which float64 cannot tell from their neighbours."""
    return random.integers(2**53, 2**53 + 2**8, count, dtype) | 1


def anything(random: Random, dtype: str, count: int) -> Array:
    return random.integers(*integer_range(dtype), count, dtype)


def wide(random: Random, dtype: str, count: int) -> Array:
    """Every length in bits is as likely as the next."""
    shifts = random.integers(0, 8 * ITEMSIZE[dtype] - 2, count, dtype)
    return np.asarray(anything(random, dtype, count) >> shifts)


@cache
def extreme_values(dtype: str) -> Array:
    """The ends of the range, and of every narrower type's, the floats' integers included."""
    least, greatest = integer_range(dtype)
    edges = [sign * 2**k for k in (0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64) for sign in (1, -1)]
    around = {edge + step for edge in edges for step in (-2, -1, 0, 1)}
    return np.array(sorted(value for value in around if least <= value <= greatest), dtype)


def extremes(random: Random, dtype: str, count: int) -> Array:
    return shuffled(random, extreme_values(dtype), count)


def upper_half(random: Random, dtype: str, count: int) -> Array:
    """Unsigned values that a signed reading takes for negative."""
    greatest = integer_range(dtype)[1]
    return random.integers(greatest // 2 + 1, greatest, count, dtype)
