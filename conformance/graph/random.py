"""Random numbers that are the same on every platform and NumPy version."""

import hashlib
import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .dtypes import Array, Shape

T = TypeVar("T")


class Random:
    """A stream of random numbers, seeded by text.

    NumPy promises a stable stream for its bit generators but not for its distributions, so all
    here is made from raw words with exactly rounded arithmetic.
    """

    def __init__(self, seed: str) -> None:
        digest = hashlib.blake2b(seed.encode(), digest_size=16).digest()
        self._generator = np.random.PCG64(int.from_bytes(digest, "little"))

    def words(self, shape: int | Shape) -> Array:
        """Uniform uint64 values."""
        count = shape if isinstance(shape, int) else math.prod(shape)
        return np.asarray(self._generator.random_raw(count)).reshape(shape)

    def uniform(self, low: float, high: float, shape: int | Shape) -> Array:
        """float64 values in [low, high)."""
        unit = (self.words(shape) >> np.uint64(11)).view(np.int64) * 2.0**-53
        return np.asarray(low + (high - low) * unit)

    def integers(self, low: int, high: int, shape: int | Shape, dtype: str = "int64") -> Array:
        """Integers from low to high, both included."""
        words = self.words(shape)
        if high - low < 2**64 - 1:
            words %= np.uint64(high - low + 1)
        words += np.uint64(low % 2**64)
        return words.astype(dtype)

    def choice(self, values: Array, shape: int | Shape) -> Array:
        """Elements of a one-dimensional array, drawn with replacement."""
        return np.asarray(values[self.integers(0, len(values) - 1, shape)])

    def pick(self, options: Sequence[T]) -> T:
        """One of the options."""
        return options[int(self._generator.random_raw()) % len(options)]

    def permutation(self, count: int) -> Array:
        """The numbers below count, in a random order."""
        # The index in the low bits makes every key distinct, so any sort gives the same order.
        width = np.uint64(count.bit_length())
        keys = self.words(count) << width | np.arange(count, dtype=np.uint64)
        keys.sort()
        return (keys & np.uint64(2 ** int(width) - 1)).astype(np.intp)
