"""Classes of float values. Each is `(random, dtype, count)` to a flat array.

Values are made from bit patterns and exactly rounded arithmetic, never from a library's
transcendental functions, so that they are the same on every platform.
"""

from collections.abc import Sequence

import numpy as np

from ..graph.dtypes import FORMATS, ITEMSIZE, Array, bits
from ..graph.random import Random


def rounded(values: Array | Sequence[float], dtype: str) -> Array:
    """ml_dtypes does not promise how it narrows a float64, so bfloat16 goes by way of float32."""
    with np.errstate(over="ignore"):
        array = np.asarray(values, np.float64)
        return (array.astype(np.float32) if dtype == "bfloat16" else array).astype(dtype)


def _pattern(value: float, dtype: str) -> int:
    return int(bits(rounded([value], dtype))[0])


def _unsigned(dtype: str) -> str:
    return f"uint{8 * ITEMSIZE[dtype]}"


def signed(random: Random, values: Array) -> Array:
    """The values, each with its sign flipped or not at random."""
    patterns = bits(values)
    flips = random.words(values.size).astype(patterns.dtype) << (8 * values.itemsize - 1)
    return np.asarray((patterns ^ flips).view(values.dtype))


def mixed(random: Random, *arrays: Array) -> Array:
    """Each element from one of the arrays."""
    chosen = random.integers(0, len(arrays) - 1, arrays[0].size)
    return np.asarray(np.stack(arrays)[chosen, np.arange(chosen.size)])


def uniform(random: Random, dtype: str, count: int, low: float = -8, high: float = 8) -> Array:
    return rounded(random.uniform(low, high, count), dtype)


def between(random: Random, dtype: str, count: int, low: float, high: float) -> Array:
    """Positive values from low to high, with every binade as likely as the next."""
    patterns = random.integers(_pattern(low, dtype), _pattern(high, dtype), count, _unsigned(dtype))
    return patterns.view(dtype)


def _huge_from(dtype: str) -> float:
    return 2.0**10 if dtype == "float16" else 2.0**16


def tiny(random: Random, dtype: str, count: int) -> Array:
    """Half are above epsilon squared, where a function first parts from its leading term."""
    format = FORMATS[dtype]
    near = max(format.epsilon**2, format.smallest_normal)
    parts = (between(random, dtype, count, low, 2**-6) for low in (near, format.smallest_normal))
    return signed(random, mixed(random, *parts))


def small(random: Random, dtype: str, count: int) -> Array:
    """From the tiny values up to 1, where a uniform draw has too few to meet a rare error."""
    return signed(random, between(random, dtype, count, 2**-6, 1))


def large(random: Random, dtype: str, count: int) -> Array:
    return signed(random, between(random, dtype, count, 8, _huge_from(dtype)))


def huge(random: Random, dtype: str, count: int) -> Array:
    """Half are below 2^70, around the limits of the integer types."""
    low, largest = _huge_from(dtype), FORMATS[dtype].largest
    parts = (between(random, dtype, count, low, high) for high in (min(2.0**70, largest), largest))
    return signed(random, mixed(random, *parts))


def wide(random: Random, dtype: str, count: int) -> Array:
    """Any normal number."""
    format = FORMATS[dtype]
    return signed(random, between(random, dtype, count, format.smallest_normal, format.largest))


def _few_bits(random: Random, count: int, most: int) -> Array:
    """Integers below 2^most, with every length as likely as the next."""
    return np.asarray(random.words(count) >> random.integers(64 - most, 63, count, "uint64"))


def subnormal(random: Random, dtype: str, count: int) -> Array:
    patterns = np.maximum(_few_bits(random, count, FORMATS[dtype].precision - 1), 1)
    return signed(random, patterns.astype(_unsigned(dtype)).view(dtype))


def special_values(dtype: str, signalling: bool = True) -> Array:
    """Zeros, infinities, and NaNs with payloads at either end, in both signs."""
    infinity, quiet = _pattern(np.inf, dtype), 1 << (FORMATS[dtype].precision - 2)
    payloads = [quiet, quiet + 1, 2 * quiet - 1] + ([1, quiet >> 1] if signalling else [])
    positive = [0, 0, infinity, infinity, *(infinity + payload for payload in payloads)]
    sign = _pattern(-0.0, dtype)
    return np.array([*positive, *(p + sign for p in positive)], _unsigned(dtype)).view(dtype)


def shuffled(random: Random, values: Array, count: int) -> Array:
    """The values repeated to fill the count, so that none is missed, in a random order."""
    return np.asarray(values[random.permutation(max(count, len(values)))[:count] % len(values)])


def special(random: Random, dtype: str, count: int) -> Array:
    return shuffled(random, special_values(dtype), count)


def nudged(random: Random, values: Array, most: int) -> Array:
    """The finite, non-zero values, moved up or down by fewer than 2^most steps, or not at all."""
    patterns = bits(values)
    steps = _few_bits(random, values.size, most).astype(patterns.dtype)
    moved = mixed(random, patterns + steps, patterns - steps).view(values.dtype)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(moved) & (values != 0), moved, values)


def near(random: Random, dtype: str, count: int, points: Sequence[float]) -> Array:
    """The points, their nearest neighbours, and values up to about 1% away."""
    centres = shuffled(random, rounded(points, dtype), count)
    reach = max(FORMATS[dtype].precision - 7, 3)
    return mixed(random, nudged(random, centres, 2), nudged(random, centres, reach))


def exact(random: Random, dtype: str, count: int) -> Array:
    """Squares, cubes, small integers and powers: where answers tend to be representable."""
    precision = FORMATS[dtype].precision
    roots = random.integers(1, 2 ** min(precision // 2, 12), count)
    small = random.integers(-(2 ** min(precision // 3, 5)), 2 ** min(precision // 3, 5), count)
    powers = [2.0**k for k in range(-10, 11)] + [10.0, 100.0]
    pools = (roots**2, roots**2 / 64, small, small**3, random.choice(np.array(powers), count))
    return rounded(mixed(random, *pools), dtype)


def halves(random: Random, dtype: str, count: int) -> Array:
    """Values halfway between two integers, and their neighbours."""
    ties = rounded(_few_bits(random, count, FORMATS[dtype].precision - 1) + 0.5, dtype)
    return signed(random, mixed(random, ties, nudged(random, ties, 1)))


def exhaustive(random: Random, dtype: str, count: int) -> Array:
    """Every bit pattern of a dtype of 8 or 16 bits, integers included."""
    patterns = np.arange(256 ** ITEMSIZE[dtype]).astype(_unsigned(dtype))
    return shuffled(random, patterns, count).view(dtype)
