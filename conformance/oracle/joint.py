"""Limits on all of a result's errors together, after TOSA's rule for dot products.

An interval is a worst case, which no real kernel reaches in every element at once. So each error
is divided by the radius of its interval, and two statistics of those are limited as well:

- the *RMS error*, which shows narrow operands, a short accumulator or a lost term
- the *bias*: the factor by which all the values are too large, fitted by least squares.

The limits come from trials (see `numerics/trials.py`). For example, a float32 matmul of 14,336
terms has intervals of 6% of a typical value, so an answer that is 2% off is inside them. But no
trial has a bias of over 0.1%, so that answer fails.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..graph.dtypes import FORMATS, ITEMSIZE, Array
from ..numerics import rounding
from ..numerics.expected import Expected
from ..numerics.trials import Trial

_RANDOM_TRIALS = 10
_DEVIATIONS = 5  # standard deviations of the random trials' statistics, beyond their mean
_LEANING_MARGIN = 1.25
# With this many values, no limit is that many times the RMS error of the first trials.
_ENOUGH, _FAR_BEYOND = 32, 6


def _trials() -> Iterator[Trial]:
    """The random ones take a composite op's least accurate form, and the others take turns."""
    yield from (Trial("random", seed) for seed in range(_RANDOM_TRIALS))
    yield from (Trial("outward or inward", seed, form=-1 - seed) for seed in range(4))
    yield from (Trial("outward", form=-2), Trial("up"))


@dataclass(frozen=True)
class BoundedValues:
    """The elements that have a finite interval, and are not held to a point."""

    indices: Array
    value: Array
    radius: Array

    @staticmethod
    def of(expected: Expected) -> "BoundedValues":
        radius = np.maximum(expected.high - expected.value, expected.value - expected.low)
        counts = (expected.low < expected.high) & np.isfinite(radius) & ~expected.unchecked_mask
        indices = np.flatnonzero(counts)
        return BoundedValues(indices, expected.value[indices], radius[indices])

    @cached_property
    def weights(self) -> Array:
        """The bias is the sum of these times the scaled errors."""
        scaled = self.value / self.radius
        return np.asarray(scaled / max(float(scaled @ scaled), 2.0**-1022))

    def errors(self, values: Array) -> Array:
        """In radii. Where a trial has no answer, it counts as the worst that is acceptable."""
        errors = (values[self.indices] - self.value) / self.radius
        finite = np.isfinite(errors)
        return errors if finite.all() else np.where(finite, errors, np.copysign(1, self.value))

    def statistics(self, errors: Array) -> Array:
        """The RMS error and the bias."""
        return np.array([np.sqrt(errors @ errors / max(errors.size, 1)), errors @ self.weights])


@dataclass(frozen=True)
class Breach:
    """A statistic that is over its limit."""

    is_bias: bool
    measured: float
    limit: float
    sample: BoundedValues  # of which it is a statistic
    indices: Array  # of the elements that carry it


class JointLimits:
    """The limits for one result. Trials are costly, so none is run before it is needed.

    `run` gives the result's flat values in a trial. `undecided` marks the elements that come after
    a discontinuity whose side is unknown: their errors are rare and large, which trials may miss.
    """

    def __init__(
        self,
        expected: Expected,
        dtype: str,
        run: Callable[[Trial], Array],
        undecided: Callable[[], Array | None],
        rounds_to_nearest: bool,
    ) -> None:
        self._expected, self._dtype, self._run = expected, dtype, run
        self._all, self._undecided = BoundedValues.of(expected), undecided
        # Errors this small are always accepted. Any fault of interest in float32 is far larger.
        self._small_ulps = 0.6 if ITEMSIZE[dtype] < 4 or rounds_to_nearest else 16

    def breach(self, values: Array) -> Breach | None:
        """`values` are the flat output in float64, each within its interval."""
        measured = np.abs(self._all.statistics(self._all.errors(values)))
        if (measured <= self._small).all() or (measured <= self._plausible).all():
            return None
        errors = self.sample.errors(values)
        (rms, bias), (rms_limit, bias_limit) = self.sample.statistics(errors), self._limits
        if abs(bias) > bias_limit:
            carriers = errors * self.sample.weights * bias > 0
            return Breach(True, bias, bias_limit, self.sample, self.sample.indices[carriers])
        if rms > rms_limit:
            carriers = np.abs(errors) > rms_limit
            return Breach(False, rms, rms_limit, self.sample, self.sample.indices[carriers])
        return None

    def refuses(self, decoy: Array) -> bool:
        """Whether there would be a breach. One that is far beyond two trials needs no more."""
        rms = self._all.statistics(self._all.errors(decoy))[0]
        is_plain = self.sample is self._all and self._all.indices.size >= _ENOUGH
        if is_plain and rms > _FAR_BEYOND * self._usual_rms:
            return True
        return self.breach(decoy) is not None

    @cached_property
    def sample(self) -> BoundedValues:
        """The elements that the limits are about."""
        undecided = self._undecided()
        if undecided is None:
            return self._all
        return BoundedValues.of(self._expected.with_unchecked(undecided))

    def _of_small_errors(self, sample: BoundedValues) -> Array:
        errors = self._small_ulps * rounding.ulp(sample.value, FORMATS[self._dtype]) / sample.radius
        return sample.statistics(np.copysign(errors, sample.value))

    @cached_property
    def _small(self) -> Array:
        return self._of_small_errors(self._all)

    @cached_property
    def _plausible(self) -> Array:
        """What the first trial alone allows, which is enough for nearly every right answer."""
        first = self._all.statistics(self._all.errors(self._run(next(_trials()))))
        return np.hypot(first, [0, self._small[1]])

    @cached_property
    def _usual_rms(self) -> float:
        leaning = self._all.statistics(self._all.errors(self._run(Trial("outward"))))
        return float(max(self._plausible[0], leaning[0], self._small[0]))

    @cached_property
    def _limits(self) -> Array:
        sample, small = self.sample, self._of_small_errors(self.sample)
        each = np.array([sample.statistics(sample.errors(self._run(one))) for one in _trials()])
        random, leaning = each[:_RANDOM_TRIALS], each[_RANDOM_TRIALS:]
        by_chance = np.abs(random.mean(axis=0)) + _DEVIATIONS * random.std(axis=0, ddof=1)
        limits = np.hypot(by_chance, _LEANING_MARGIN * np.abs(leaning).max(axis=0))
        return np.array([max(limits[0], small[0]), np.hypot(limits[1], small[1])])
