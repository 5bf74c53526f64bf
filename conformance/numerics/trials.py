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

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..graph.dtypes import ITEMSIZE, Array
from ..graph.random import Random
from . import rounding
from .precision import DOUBLE

if TYPE_CHECKING:
    from .estimate import ErrorModel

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

    def rounded(self, value: Array, model: ErrorModel) -> Array:
        """The result of a correctly rounded step."""
        nearest = rounding.nearest(value, model.format)
        if self.leans and self.amplitude == 1 and not model.relaxed:
            return self.flushed(nearest, model)
        size = np.minimum(model.ulp(value) / 2, np.abs(value))
        return self.flushed(self.moved(value, np.where(nearest == value, 0, size)), model)

    def approximated(self, value: Array, tolerance: Array, model: ErrorModel) -> Array:
        """The result of a step that is within `tolerance`."""
        # 16-bit bounds reach a few percent, but real kernels stay near one rounding. Only a
        # shader's own float16 arithmetic, or a bound that the profile states, is taken at its word.
        is_native = model.relaxed and model.dtype == "float16"
        if ITEMSIZE[model.dtype] == 2 and not is_native and not model.profile.bounds:
            tolerance = np.clip(model.ulp(value) / 2, tolerance / 4, tolerance)
        return self.flushed(self.moved(value, tolerance), model)

    def flushed(self, value: Array, model: ErrorModel) -> Array:
        """Flushing is an error that leans."""
        if not (model.flushes and self.leans and self.amplitude):
            return value
        return np.where(np.abs(value) < model.format.smallest_normal, value * 0, value)

    def sum_error(self, count: Array | int, norm: Array, total: Array, repeats: Array) -> Array:
        """The size of a sum's error, in units of its accumulator's roundoff.

        `norm` is the terms' Euclidean norm, and `repeats` is from `chance_of_repeat`. This covers
        any order of summing, even by sign, and in a leaning trial an accumulator that truncates.
        """
        drift = np.abs(rounding.finite_or_zero(total)) if self.leans else 0
        return np.asarray(count * (norm * np.sqrt(1 + count * repeats) + drift) / 2)

    def formula(self, steps: Callable[..., Any], x: Array, model: ErrorModel) -> Array:
        """`steps(lib, x)`, with an error at each step."""
        lib = _Steps(self, model)
        return np.asarray(steps(lib, _Number(lib, x)).value)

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


class _Steps:
    """A formula's `lib`, in which each function has the error that the op of its name may have."""

    def __init__(self, trial: Trial, model: ErrorModel) -> None:
        self._trial, self._model = trial, model

    def __getattr__(self, name: str) -> Callable[..., _Number]:
        return partial(self._step, name)

    def sum(self, x: _Number) -> _Number:
        terms, total = x.value, DOUBLE.sum(x.value)
        repeats = chance_of_repeat(terms)[..., None]
        size = self._trial.sum_error(terms.shape[-1], norm(terms, DOUBLE.sum), total, repeats)
        total = self._trial.moved(total, self._model.accumulator.roundoff * size)
        return _Number(self, self._trial.rounded(total, self._model))

    def _step(self, name: str, *operands: Any) -> _Number:
        trial, model = self._trial, self._model
        values = [self._value_of(x) for x in operands]
        if (record := model.primitives.get(name)) is None or name == "where":
            return _Number(self, getattr(DOUBLE, name)(*values))
        value = np.asarray(record.evaluate(DOUBLE, *values))
        if (bound := record.bound(model.profile, model.dtype)).tolerance:
            value = trial.approximated(value, bound.tolerance(model, value, *values), model)
        elif bound.rounds:
            value = trial.rounded(value, model)
        return _Number(self, value)

    def _value_of(self, x: Any) -> Array:
        """A Python number is a constant, which the dtype may not hold."""
        if isinstance(x, _Number):
            return x.value
        if isinstance(x, int | float) and abs(x) <= self._model.format.largest:
            return self._trial.rounded(np.asarray(x, np.float64), self._model)
        return np.asarray(x)


class _Number(NDArrayOperatorsMixin):
    """An array in a formula, whose operators are steps too."""

    def __init__(self, lib: _Steps, value: Array) -> None:
        self._lib, self.value, self.shape = lib, value, value.shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *operands: Any, **_: Any) -> _Number:
        return getattr(self._lib, ufunc.__name__)(*operands)  # type: ignore[no-any-return]
