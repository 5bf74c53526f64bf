"""What the oracle expects of a node: the true answer, and the interval of acceptable ones.

For example, the float32 exp(1) has the *value* 2.718281828..., and the *acceptance interval* of
3 ULP around it. A sum of small integers has a *point* for its interval. Where an op has no one
right answer, as for an integer divided by zero, the element is *unchecked*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from ..graph.dtypes import FORMATS, Array, dtype_of
from . import rounding, trial_steps
from .estimate import ErrorModel, Estimate

# Answers this small are mostly underflow, and say nothing of the scale of the others.
_TINY = FORMATS["float32"].smallest_normal


@dataclass(frozen=True)
class Expected:
    """Arrays of one shape: float64 for every float dtype, and the dtype's own otherwise.

    NaN at both ends of the interval demands a NaN. An interval is a point if `low is high`.
    """

    value: Array
    low: Array
    high: Array
    residual: Array | None = None  # the true answer is value + residual
    unchecked: Array | None = None  # where anything is accepted, so nothing is compared
    signed_zero: bool = True  # whether a zero answer must have the sign of `value`
    bit_exact: Array | None = None  # data that was only moved, in its own dtype
    nan_allowed: Array | None = None  # where NaN is right too; only a graph's result has this
    # Where the valid answers are no interval, as with the order of ties: from the flat output to
    # what that output is held to. Only a graph's result has this.
    for_output: "Callable[[Array], Expected] | None" = None
    rule: str = "exact"  # the bound in words, for a failure's message
    statistical: bool = False  # the interval is not a worst case, but very unlikely to be missed

    def __post_init__(self) -> None:
        shape, dtype = self.value.shape, self.value.dtype
        assert dtype == np.float64 or dtype.kind in "biu", f"a value of {dtype}"
        for end in (self.low, self.high):
            assert (end.shape, end.dtype) == (shape, dtype), "an end that is unlike the value"
        for mask in (self.unchecked, self.nan_allowed):
            assert mask is None or (mask.shape, mask.dtype.kind) == (shape, "b"), "a misshapen mask"
        for array in (self.residual, self.bit_exact):
            assert array is None or array.shape == shape, "an array of another shape"

    def check_intervals(self) -> None:
        """Assert that no interval is empty. That takes a pass, so only results are checked."""
        if not self.is_point:
            empty = (self.low > self.high) & ~self.unchecked_mask
            assert not empty.any(), f"an empty interval, by the rule {self.rule!r}"

    @staticmethod
    def exactly(array: Array, unchecked: Array | None = None) -> "Expected":
        array = np.asarray(array)
        if dtype_of(array) not in FORMATS:
            return Expected(array, array, array, unchecked=unchecked)
        value = array.astype(np.float64, copy=False)
        return Expected(
            value, value, value, unchecked=unchecked, bit_exact=array, rule="bit for bit"
        )

    @staticmethod
    def point(value: Array) -> "Expected":
        """A computed value that is the only acceptable one."""
        return Expected(value, value, value)

    @property
    def is_float(self) -> bool:
        return self.value.dtype.kind == "f"

    @property
    def is_point(self) -> bool:
        return self.low is self.high

    @property
    def unchecked_mask(self) -> Array:
        """`unchecked`, as an array even if every element is checked."""
        return np.zeros(self.value.shape, bool) if self.unchecked is None else self.unchecked

    @cached_property
    def centre(self) -> Array:
        """The operand that the next op's true answer is computed from."""
        if self.is_point:
            return self.low
        return np.where(self.low == self.high, self.low, np.clip(self.value, self.low, self.high))

    @cached_property
    def typical_size(self) -> float:
        """The median magnitude of the float answers that are not zero, tiny or infinite, or 1."""
        sizes = np.abs(self.value).ravel()
        sizes = sizes[(sizes > _TINY) & (sizes < np.inf)]
        return float(np.median(sizes)) if sizes.size else 1.0

    @cached_property
    def too_wide(self) -> Array | None:
        """Where the interval is too wide to tell the answer from zero or from a typical other."""
        if self.is_point or not self.is_float:
            return self.uncertain() if self.value.dtype == bool else None
        with np.errstate(invalid="ignore", over="ignore"):
            radius = self.high / 2 - self.low / 2
        wide = np.asarray(radius >= np.abs(self.value))
        return wide & (radius >= self.typical_size) if (radius[wide] > 0).any() else None

    def map(self, function: Callable[[Array], Array]) -> "Expected":
        """Rearrange every array in the same way."""
        low = function(self.low)
        return replace(
            self,
            value=low if self.value is self.low else function(self.value),
            low=low,
            high=low if self.is_point else function(self.high),
            residual=None if self.residual is None else function(self.residual),
            unchecked=None if self.unchecked is None else function(self.unchecked),
            nan_allowed=None if self.nan_allowed is None else function(self.nan_allowed),
            bit_exact=None,
            for_output=None,
        )

    def moved(self, function: Callable[[Array], Array]) -> "Expected":
        """As `map`, but data that is held to its bits still is."""
        bit_exact = None if self.bit_exact is None else function(self.bit_exact)
        return replace(self.map(function), bit_exact=bit_exact)

    def with_unchecked(self, *masks: Array | None) -> "Expected":
        """The same, with nothing demanded where any of the masks is set."""
        present = [mask for mask in (self.unchecked, *masks) if mask is not None and mask.any()]
        if not present:
            return self
        return replace(
            self, unchecked=np.broadcast_to(reduce(np.logical_or, present), self.value.shape)
        )

    def widened_to(self, value: Array) -> "Expected":
        """The same, with each interval widened to hold `value`."""
        if self.is_point and np.array_equal(self.low, value):
            return replace(self, bit_exact=None)
        low, high = np.minimum(self.low, value), np.maximum(self.high, value)
        same = low == high  # keep the sign of a zero, which minimum and maximum may not
        low, high = np.where(same, self.low, low), np.where(same, self.low, high)
        return replace(self, low=low, high=high, bit_exact=None)

    def flat(self) -> "Expected":
        return replace(self.moved(np.ravel), for_output=self.for_output)

    def answer(self, dtype: str) -> Array:
        """The right values, rounded to their dtype."""
        if self.bit_exact is not None:
            return self.bit_exact.copy()
        if self.is_float:
            return rounding.nearest(self.value, FORMATS[dtype], self.residual).astype(dtype)
        return self.value.astype(dtype)

    def uncertain(self) -> Array | None:
        """Where more than one value is acceptable."""
        return None if self.is_point else np.asarray(self.low < self.high)

    def unknown(self, *masks: Array) -> Array | None:
        """Where the value is uncertain or unchecked, or any of the masks is set."""
        return self.with_unchecked(self.uncertain(), *masks).unchecked

    def estimate(self, model: ErrorModel) -> Estimate:
        centre = self.centre
        if self.is_point:
            return Estimate(model, centre, np.zeros(()))
        radius = np.maximum(self.high - centre, centre - self.low)
        return Estimate(model, centre, np.where(self.low < self.high, radius, 0))


def any_along(mask: Array | None, axis: int) -> Array | None:
    """Whether a mask is set anywhere along an axis, which is kept."""
    return None if mask is None else np.asarray(mask.any(axis=axis, keepdims=True))


def as_operand(x: Expected, model: ErrorModel) -> Expected:
    """`x` as arithmetic may read it: flushed, or unchecked, where the profile allows that."""
    profile = model.profile
    if model.flushes and model.trial and x.is_point:
        point = trial_steps.flushed(x.low, model)
        x = replace(x, value=point, low=point, high=point, bit_exact=None)
    elif model.flushes:
        x = _flushable(x, model)
    if profile.signed_zero == "optional":
        x = replace(x, signed_zero=False, bit_exact=None)
    if profile.nan == "optional":
        x = x.with_unchecked(np.isnan(x.low))
    if profile.infinity == "optional":
        x = x.with_unchecked(np.isinf(x.low) | np.isinf(x.high))
    return x


def _flushable(x: Expected, model: ErrorModel) -> Expected:
    """Extend each interval that reaches the subnormals to the zero of its sign."""
    least = model.format.smallest_normal
    # Hardware may flush before it rounds, so a true answer just below the limit counts too.
    above = (x.low > 0) & (np.minimum(x.low, x.value) < least)
    below = (x.high < 0) & (np.maximum(x.high, x.value) > -least)
    if above.any() or below.any():
        x = replace(x, low=np.where(above, 0.0, x.low), high=np.where(below, -0.0, x.high))
    return replace(x, bit_exact=None)


def correctly_rounded(value: Array, residual: Array | None, model: ErrorModel) -> Expected:
    if model.trial and _is_in_range(value, model):
        return as_operand(Expected.point(trial_steps.rounded(value, model)), model)
    if model.relaxed:
        low, high = rounding.neighbours(value, model.format, residual)
        result = _as_result(Expected(value, low, high, residual), model)
    else:
        nearest = rounding.nearest(value, model.format, residual)
        result = as_operand(Expected(value, nearest, nearest, residual), model)
    if model.may_widen:
        result = result.widened_to(rounding.nearest(value, FORMATS["float32"], residual))
    return unrounded_too(result) if model.may_not_round else result


def unrounded_too(x: Expected) -> Expected:
    """The same, with each interval widened to hold the true answer."""
    return x.widened_to(x.value if x.residual is None else rounding.toward(x.value, x.residual))


def within(value: Array, residual: Array | None, tolerance: Array, model: ErrorModel) -> Expected:
    """Accept what is within `tolerance` of the answer. An infinite tolerance accepts anything."""
    finite = np.isfinite(value)
    if not finite.all():
        tolerance = np.where(finite, tolerance, 0.0)
    if model.trial and _is_in_range(value, model):
        point = Expected.point(trial_steps.approximated(value, tolerance, model))
        return as_operand(point.with_unchecked(np.isinf(tolerance)), model)
    if residual is None:
        low, high = value - tolerance, value + tolerance
    else:
        low = _add_rounding_up(value, residual - tolerance)
        high = -_add_rounding_up(-value, -residual - tolerance)
    if not value.all():  # adding a tolerance of zero loses the sign of a zero
        is_zero = (low == 0) & (high == 0)
        low, high = np.where(is_zero, value, low), np.where(is_zero, value, high)
    return _as_result(
        Expected(value, low, high, residual).with_unchecked(np.isinf(tolerance)), model
    )


def _is_in_range(value: Array, model: ErrorModel) -> bool:
    """Whether nothing overflows. If something does, a trial falls back on the interval."""
    return bool(np.abs(rounding.finite_or_zero(value)).max(initial=0) <= model.format.largest)


def _as_result(x: Expected, model: ErrorModel) -> Expected:
    if model.profile.infinity == "required":
        return as_operand(_overflowing(x, model), model)
    largest = model.format.largest
    return as_operand(x, model).with_unchecked((x.low < -largest) | (x.high > largest))


def _add_rounding_up(x: Array, y: Array) -> Array:
    return rounding.toward(x + y, np.maximum(rounding.sum_residual(x, y), 0))


def _overflowing(x: Expected, model: ErrorModel) -> Expected:
    """Let the ends of the interval that round to an infinity be that infinity."""
    largest = model.format.largest
    if not ((x.high > largest).any() or (x.low < -largest).any()):
        return x
    limit = largest + 2.0 ** (model.format.max_exponent - model.format.precision)
    finite = FORMATS["float32"].largest if model.may_widen else largest
    finite = np.inf if model.may_not_round else finite
    low = np.where(x.low > finite, np.inf, np.where(x.low <= -limit, -np.inf, x.low))
    high = np.where(x.high < -finite, -np.inf, np.where(x.high >= limit, np.inf, x.high))
    return replace(x, low=low, high=high)
