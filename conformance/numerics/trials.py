"""Monte Carlo arithmetic: a *trial* computes a graph as an inexact but conforming backend might.

A trial works in float64 and adds an error to the result of every step that may have one. There
are two sorts:

- In a *random* trial each error is noise whose standard deviation is the step's bound. The noise
  is a hash of the value, since a real backend makes the same error whenever it meets the same
  value, and such errors do not average out.
- In a *leaning* trial all the errors of a step point one way, as those of a truncating accumulator
  or of a biased approximation do. A correctly rounded step cannot lean, so it really rounds.

For example, take the float16 sum of exp(x) over 100 elements. A random trial moves each exp by
about half a ULP either way, and the sum by a tenth of that, besides its own rounding. A leaning
trial moves every exp up by half a ULP, and so the sum too.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..graph.dtypes import Array
from ..graph.random import Random
from . import rounding

# "up" and "outward" are the same at every step. The last two choose a sign for each step.
Direction = Literal["random", "up", "outward", "up or down", "outward or inward"]

_MANTISSA = np.uint64(2**52 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SAMPLE = 128  # terms of a sum, among which repeated values are counted


@dataclass
class Trial:
    """One run. It draws signs as it goes, so it serves for one pass over a graph."""

    direction: Direction
    seed: int = 0
    amplitude: float = 1  # of the errors, as a multiple of their bounds
    form: int = -1  # which form of a composite op's definition is computed
    _random: Random = field(init=False)

    def __post_init__(self) -> None:
        self._random = Random(f"{self.direction} {self.seed}")
        self._salt = self._random.words(1)[0]

    @property
    def leans(self) -> bool:
        return self.direction != "random"

    def moved(self, value: Array, size: Array | float) -> Array:
        """The values, each with an error of about this size."""
        point = value + self.amplitude * size * self._directions(value)
        # A result that cannot change sign must not, or a square root after it would be NaN.
        crossed = (np.signbit(point) != np.signbit(value)) & (size <= np.abs(value))
        return np.where(np.isfinite(value), np.where(crossed, value * 0, point), value)

    def sum_error(self, count: Array | int, norm: Array, total: Array, repeats: Array) -> Array:
        """The size of a sum's error, in units of its accumulator's roundoff.

        `norm` is the terms' Euclidean norm, and `repeats` is from `chance_of_repeat`. This covers
        any order of summing, even by sign, and in a leaning trial an accumulator that truncates.
        """
        drift = np.abs(rounding.finite_or_zero(total)) if self.leans else 0
        return np.asarray(count * (norm * np.sqrt(1 + count * repeats) + drift) / 2)

    def _directions(self, value: Array) -> Array | float:
        if self.direction == "random":
            # Real errors are the same for x, -x and 2x, but for the sign and the scale.
            with np.errstate(over="ignore"):
                mixed = ((np.asarray(value).view(np.uint64) & _MANTISSA) + self._salt) * _ODD
                mixed = np.asarray((mixed ^ (mixed >> np.uint64(29))) * _ODD)
            return np.asarray(mixed.view(np.int64) * np.copysign(math.sqrt(3) / 2**63, value))
        sign = self._random.pick([1.0, -1.0]) if " or " in self.direction else 1.0
        return np.copysign(1, value) * sign if "outward" in self.direction else sign


def chance_of_repeat(terms: Array) -> Array:
    """For each row, the chance that two of its terms have the same magnitude, other than zero.

    Equal terms round alike, so their errors add up like one term's.
    """
    if (count := terms.shape[-1]) > _SAMPLE:
        terms = terms[..., np.unique(Random("repeats").integers(0, count - 1, _SAMPLE))]
    count = terms.shape[-1]
    ordered, places = np.sort(np.abs(terms), axis=-1), np.arange(count)
    is_new = (np.diff(ordered, prepend=-1) != 0) | (ordered == 0)
    earlier = places - np.maximum.accumulate(places * is_new, axis=-1)
    return np.asarray(2 * earlier.sum(axis=-1) / max(count, 1) ** 2)


def norm(terms: Array, total: Callable[[Array], Array]) -> Array:
    """The root of `total` of the squares of the finite terms along the last axis."""
    terms = rounding.finite_or_zero(terms)
    scale = np.abs(terms).max(axis=-1, keepdims=True, initial=2.0**-1022)
    return np.asarray(scale * np.sqrt(total(np.square(terms / scale))))
