"""Input classes that suit every dtype. `floats` and `integers` have those that suit one kind."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..graph.dtypes import FORMATS, ITEMSIZE, SIGNED, Array
from ..graph.random import Random
from . import floats, integers

Values = Callable[[Random, str, int], Array]  # from (random, dtype, count) to a flat array


def _has_sign(dtype: str) -> bool:
    return dtype in FORMATS or dtype in SIGNED


def within(low: float, high: float) -> Values:
    return partial(_within, low, high)


def _within(low: float, high: float, random: Random, dtype: str, count: int) -> Array:
    if dtype in FORMATS:
        return floats.uniform(random, dtype, count, low, high)
    return integers.between(random, dtype, count, int(low), int(high))


def whole(low: int, high: int) -> Values:
    """Integers from low to high, in any dtype. A bool is true or false whatever the range."""
    return partial(_whole, low, high)


def _whole(low: int, high: int, random: Random, dtype: str, count: int) -> Array:
    return random.integers(*((0, 1) if dtype == "bool" else (low, high)), count).astype(dtype)


positive = whole(1, 4)  # a stray zero wins a minimum
negative = whole(-4, -1)  # a stray zero wins a maximum; unsigned values are the four greatest
few = whole(0, 2)  # a comparison, or a test for zero, often goes either way


def exact(random: Random, dtype: str, count: int) -> Array:
    """Small integers, on which sums and products do not round. None is 0, so every term shows."""
    if not _has_sign(dtype):
        return positive(random, dtype, count)
    return random.choice(np.array([-4, -3, -2, -1, 1, 2, 3, 4], dtype), count)


def fractions(random: Random, dtype: str, count: int) -> Array:
    """As `exact`, but floats are eighths, for functions whose domain ends at 1."""
    values = exact(random, dtype, count)
    return (values / 8).astype(dtype) if dtype in FORMATS else values


def ordinary(random: Random, dtype: str, count: int) -> Array:
    """Floats use every bit, so that a step in too little precision shows."""
    return (within(-2, 2) if dtype in FORMATS else integers.ordinary)(random, dtype, count)


def distinct(random: Random, dtype: str, count: int) -> Array:
    """Positive integers that differ from place to place, as far as the dtype allows."""
    if dtype == "bool":
        return ordinary(random, dtype, count)
    period = 100 if ITEMSIZE[dtype] <= 2 else 2**20
    return np.asarray(random.permutation(count) % period + 1).astype(dtype)


def ties(random: Random, dtype: str, count: int) -> Array:
    """Nearly all are 2, so that whole rows of two operands are often equal."""
    return random.choice(np.array([1, *[2] * 14, 3], dtype), count)


def extremes(random: Random, dtype: str, count: int) -> Array:
    """The edges of the dtype: zeros, infinities and quiet NaNs, or the limits of integers."""
    if dtype not in FORMATS:
        return integers.extremes(random, dtype, count)
    format = FORMATS[dtype]
    sizes = [np.inf, np.nan, 0.0, format.largest, format.smallest_normal, format.smallest_subnormal]
    return floats.shuffled(random, floats.rounded([*sizes, *np.negative(sizes)], dtype), count)


def non_finite(random: Random, dtype: str, count: int) -> Array:
    """Integers have none, so they get their limits."""
    each = one_of(np.nan, np.nan, np.inf, -np.inf) if dtype in FORMATS else extremes
    return each(random, dtype, count)


def one_of(*options: float) -> Values:
    return partial(_one_of, options)


def _one_of(options: Sequence[float], random: Random, dtype: str, count: int) -> Array:
    return floats.shuffled(random, np.array(options, dtype), count)


def sprinkled(background: Values, rare: Values, one_in: int) -> Values:
    """One element in `one_in`, and at least one, is from `rare`."""
    return partial(_sprinkled, background, rare, one_in)


def _sprinkled(
    background: Values, rare: Values, one_in: int, random: Random, dtype: str, count: int
) -> Array:
    data, places = background(random, dtype, count), random.permutation(count)[::one_in]
    data[places] = rare(random, dtype, places.size)
    return data


def magnitudes(signed: Values, random: Random, dtype: str, count: int) -> Array:
    return np.abs(signed(random, dtype, count))


def indices(length: int) -> Values:
    """Positions on an axis, with both ends among them. They repeat only if they have to."""

    def values(random: Random, dtype: str, count: int) -> Array:
        inner = random.permutation(max(length - 2, 0))[:count] + 1
        chosen = np.resize([*{length - 1: None, 0: None}, *inner], count)
        return chosen[random.permutation(count)].astype(dtype)

    return values
