"""Running error analysis: the bound of a formula whose every step has its own error.

A formula is a function of `lib` and its operands. With NumPy or mpmath as `lib` it gives the
answer. With an `ErrorModel` as `lib` and estimates as operands, it gives the bound.

For example, in float32 `lambda lib, x: lib.exp(x) - 1` at x = 0.001 gives 0.0010005 with an error
of 3.6e-7: the 3 ULP of exp, which are ULP of 1.001, and a far smaller rounding of the difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..graph.dtypes import FORMATS, ITEMSIZE, Array, Shape
from ..graph.profile import Profile
from . import rounding
from .bounds import Bound
from .precision import DOUBLE
from .trials import Trial

# The least bound of any formula, so that an equivalent one, such as x * 6 / 6 for x, conforms too.
LEAST_ULPS = 3
SATURATED = 20  # beyond it, tanh and erf are 1 in every dtype
_HUGE = FORMATS["float64"].largest
# Relaxed float64 need only be as precise as float32.
_RELAXED_DOUBLE = replace(FORMATS["float64"], precision=24, largest=(2 - 2.0**-23) * 2.0**1023)
_HARDWARE_TANH = 2.0**-11  # the error of a GPU's tanh instruction, which is enough for 16 bits


class Primitive(Protocol):
    """An elementwise op, as a step of a formula."""

    def evaluate(self, lib: Any, *operands: Any) -> Any: ...

    def bound(self, profile: Profile, dtype: str) -> Bound: ...


@dataclass(frozen=True)
class Estimate:
    """A computed number is within `error` of `value`."""

    model: ErrorModel
    value: Array
    error: Array

    __array_ufunc__ = None  # so that array * estimate comes here

    @property
    def shape(self) -> Shape:
        return self.value.shape

    def __neg__(self) -> Estimate:
        return Estimate(self.model, -self.value, self.error)

    def __abs__(self) -> Estimate:
        return Estimate(self.model, np.abs(self.value), self.error)

    def __gt__(self, other: float) -> Array:
        return self.value > other

    def __add__(self, other: Any) -> Estimate:
        other = self.model.lift(other)
        return self.model.rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: Any) -> Estimate:
        return self + -self.model.lift(other)

    def __rsub__(self, other: Any) -> Estimate:
        return self.model.lift(other) - self

    def __mul__(self, other: Any) -> Estimate:
        other = self.model.lift(other)
        error = self.error * (np.abs(other.value) + other.error) + other.error * np.abs(self.value)
        return self.model.rounded(self.value * other.value, error)

    def __truediv__(self, other: Any) -> Estimate:
        other = self.model.lift(other)
        least = np.abs(other.value) - other.error
        carried = (self.error + np.abs(self.value / other.value) * other.error) / least
        return self.model.step("divide", np.where(least > 0, carried, np.inf), self, other)

    def __rtruediv__(self, other: Any) -> Estimate:
        return self.model.lift(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


class ErrorModel:
    """The arithmetic of one dtype under one profile. Its functions work on estimates."""

    def __init__(
        self,
        profile: Profile,
        dtype: str,
        primitives: Mapping[str, Primitive],
        trial: Trial | None = None,
    ) -> None:
        self.profile, self.dtype, self.primitives = profile, dtype, primitives
        self.trial = trial  # if there is one, each result is a point and not an interval
        # A trial is noisier than float64, so it has no use for more precision than that.
        self.is_precise = trial is None
        self.relaxed = profile.base == "relaxed"  # then either neighbour is a correct rounding
        self.flushes = profile.subnormals == "optional"
        self.format = _RELAXED_DOUBLE if self.relaxed and dtype == "float64" else FORMATS[dtype]
        # One rounding errs by at most roundoff * abs(value) + underflow.
        self.roundoff = self.format.epsilon / (1 if self.relaxed else 2)
        self.underflow = (
            self.format.smallest_normal if self.flushes else self.format.smallest_subnormal
        )
        self.may_widen = False  # whether a result may stay in float32
        self.may_not_round = False  # whether it may have any greater precision
        self._overflowed: Any = False

    def of(self, dtype: str) -> ErrorModel:
        return ErrorModel(self.profile, dtype, self.primitives, self.trial)

    def for_result(self, is_intermediate: bool) -> ErrorModel:
        """A result that another op reads need never be stored, so it may keep more precision."""
        model = self.of(self.dtype)
        model.may_widen = is_intermediate and ITEMSIZE[self.dtype] == 2
        model.may_not_round = is_intermediate and self.profile.intermediate_rounding == "optional"
        return model

    @property
    def accumulator(self) -> ErrorModel:
        """Narrow floats are summed in float32."""
        return self.of("float32") if ITEMSIZE[self.dtype] < 4 else self

    def ulp(self, value: Array) -> Array:
        return rounding.ulp(value, self.format)

    def holds(self, value: Array) -> Array:
        """Whether each value is representable."""
        return np.asarray(rounding.nearest(value, self.format) == value)

    def tolerance(
        self, steps: Callable[..., Any], answer: Array, operands: Sequence[Any], may_overflow: bool
    ) -> Array:
        """How far from `answer` the formula `steps(self, *operands)` may land."""
        model = ErrorModel(self.profile, self.dtype, self.primitives)  # with no overflow noted
        error = steps(model, *map(model.lift, operands)).error
        # An error is NaN only beside an infinite operand, where the answer is an exact limit.
        error = np.fmax(error, LEAST_ULPS * self.ulp(answer))
        return np.where(model._overflowed, np.inf, error) if may_overflow else np.asarray(error)

    def lift(self, x: Any) -> Estimate:
        """An array is exact. A Python number is a constant, which the dtype may not hold."""
        if isinstance(x, Estimate):
            return x
        value = np.asarray(x, np.float64)
        is_literal = type(x) in (int, float)  # NumPy's scalars, which are data, subclass float
        exact = not is_literal or (2 * x == int(2 * x) and self.holds(value))
        error = 0.0 if exact else self.roundoff * abs(x) + self.underflow
        return Estimate(self, value, np.asarray(error))

    def rounded(self, value: Array, error: Array) -> Estimate:
        reach = np.abs(value) + error
        self._overflowed = self._overflowed | (reach > self.format.largest)
        own = self.roundoff * np.minimum(reach, _HUGE) + self.underflow
        return Estimate(self, value, error + own)

    def step(self, name: str, carried: Array, *operands: Estimate) -> Estimate:
        """Apply an op: the error `carried` over from its operands, plus the op's own."""
        values = [operand.value for operand in operands]
        value = np.asarray(self.primitives[name].evaluate(DOUBLE, *values))
        tolerance = self.primitives[name].bound(self.profile, self.dtype).tolerance
        if tolerance is None:
            return self.rounded(value, carried)
        reach = np.abs(value) + carried
        self._overflowed = self._overflowed | (reach > self.format.largest)
        # Take the bound at the largest possible answer, nudged so that it cannot count as exact.
        beyond = np.where(reach > 0, np.nextafter(np.minimum(reach, _HUGE / 2), np.inf), 0)
        own = tolerance(self, beyond, *values)
        error = carried + own + self.underflow
        return Estimate(self, value, np.where(np.isnan(value), np.inf, error))

    def exp(self, x: Estimate) -> Estimate:
        x = Estimate(self, np.minimum(x.value, 709.78), x.error)  # finite in float64
        return self.step("exp", -np.exp(x.value + x.error) * np.expm1(-x.error), x)

    def exp2(self, x: Estimate) -> Estimate:
        carried = -np.exp2(x.value + x.error) * np.expm1(-x.error * math.log(2))
        return self.step("exp2", np.where(np.isinf(x.error), np.inf, carried), x)

    def log(self, x: Estimate) -> Estimate:
        return self.step("log", _log_spread(x), x)

    def log1p(self, x: Estimate) -> Estimate:
        return self.step("log1p", _log_spread(Estimate(self, 1 + x.value, x.error)), x)

    def log2(self, x: Estimate) -> Estimate:
        return self.step("log2", _log_spread(x) / math.log(2), x)

    def sqrt(self, x: Estimate) -> Estimate:
        carried = np.fmin(x.error / np.sqrt(x.value), np.sqrt(x.error))
        result = self.step("sqrt", carried, x)
        # sqrt(0) is exact, though the relaxed bound, as 1 / rsqrt(x), is infinite there.
        return Estimate(self, result.value, np.where(x.value == 0, carried, result.error))

    def rsqrt(self, x: Estimate) -> Estimate:
        return self.step("rsqrt", np.expm1(_log_spread(x) / 2) / np.sqrt(x.value), x)

    def sin(self, x: Estimate) -> Estimate:
        return self.step("sin", x.error, x)

    def cos(self, x: Estimate) -> Estimate:
        return self.step("cos", x.error, x)

    def atan2(self, y: Estimate, x: Estimate) -> Estimate:
        return self.step("atan2", 2 * (x.error + y.error) / np.hypot(x.value, y.value), y, x)

    def tanh(self, x: Estimate) -> Estimate:
        return self._saturating("tanh", x, lambda near: np.cosh(near) ** -2)

    def erf(self, x: Estimate) -> Estimate:
        return self._saturating("erf", x, lambda near: 1.13 * np.exp(-near * near))

    def _saturating(self, name: str, x: Estimate, slope: Callable[[Array], Array]) -> Estimate:
        result = self.step(name, x.error * slope(np.maximum(np.abs(x.value) - x.error, 0)), x)
        # A saturated result must be exactly 1, so it errs only by the true value's distance from 1.
        error = np.where(abs(x) > SATURATED, np.exp(-np.abs(x.value)), result.error)
        return Estimate(self, result.value, error)

    def sigmoid(self, x: Estimate) -> Estimate:
        result = 1 / (1 + self.exp(-x))
        # Where exp overflows, or the divisor is too large to invert, the formula gives zero.
        vanishes = result.value <= self.format.smallest_normal
        error = np.where(vanishes, 2 * result.value, result.error)
        if self.profile.fast_idioms:  # (1 + tanh(x / 2)) / 2, which cancels for negative x
            of_tanh = _HARDWARE_TANH if ITEMSIZE[self.dtype] == 2 else 8 * self.roundoff
            error = error + np.where(x.value > -2 * SATURATED, of_tanh / 2, result.value)
        return Estimate(self, result.value, error)

    def floor(self, x: Estimate) -> Estimate:
        return self._stepped(np.floor, x)

    def trunc(self, x: Estimate) -> Estimate:
        return self._stepped(np.trunc, x)

    def _stepped(self, function: Callable[[Array], Array], x: Estimate) -> Estimate:
        spread = function(x.value + x.error) - function(x.value - x.error)
        return Estimate(self, function(x.value), spread)

    def where(self, condition: Array, x: Estimate, y: Estimate) -> Estimate:
        value = np.where(condition, x.value, y.value)
        return Estimate(self, value, np.where(condition, x.error, y.error))

    def maximum(self, x: Estimate, y: Any) -> Estimate:
        y = self.lift(y)
        return Estimate(self, np.maximum(x.value, y.value), np.maximum(x.error, y.error))

    def clip(self, x: Estimate, low: float, high: float) -> Estimate:
        clipped = (x.value + x.error < low) | (x.value - x.error > high)
        return Estimate(self, np.clip(x.value, low, high), np.where(clipped, 0, x.error))

    def max(self, x: Estimate) -> Estimate:
        error = np.broadcast_to(x.error, x.value.shape)
        return Estimate(self, DOUBLE.max(x.value), DOUBLE.max(error))

    def sum(self, x: Estimate) -> Estimate:
        """Along the last axis, in any order."""
        carried = DOUBLE.sum(np.broadcast_to(x.error, x.value.shape))
        magnitude = DOUBLE.sum(np.abs(x.value)) + carried
        accumulator = self.accumulator
        classical = x.shape[-1] * (accumulator.roundoff * magnitude + accumulator.underflow)
        return self.rounded(DOUBLE.sum(x.value), carried + classical)


def _log_spread(x: Estimate) -> Array:
    return np.where(x.error < x.value, -np.log1p(-x.error / x.value), np.inf)
