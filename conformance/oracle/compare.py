"""Hold an output against what was expected of it, element by element."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..graph.dtypes import FORMATS, Array, bits, dtype_of
from ..numerics import rounding
from ..numerics.expected import Expected
from .joint import Breach

# How a float can be wrong. All but "inexact" and "flushed" count as an infinite error.
SYMPTOMS = {
    "inexact": "a finite value outside its bound",
    "flushed": "zero where the answer is not",
    "zero-sign": "a zero of the wrong sign",
    "nan-lost": "a number where NaN is right",
    "nan-made": "NaN where a number is right",
    "infinity-lost": "a finite value, or the other infinity, where an infinity is right",
    "infinity-made": "an infinity where a finite value is right",
    "nan-changed": "a NaN with other bits, where data is only moved",
}
_SYMPTOM = {name: index for index, name in enumerate(SYMPTOMS)}


@dataclass(frozen=True)
class Comparison:
    """Every array, those of `expected` included, is flat."""

    expected: Expected
    output: Array
    # Set if every element is in its interval, but their errors are too large together.
    jointly_wrong: Breach | None = None

    @cached_property
    def got(self) -> Array:
        return self.output.astype(np.float64) if self.expected.is_float else self.output

    @property
    def compared(self) -> int:
        """How many elements have a bound, however wide."""
        return self.output.size - int(np.count_nonzero(self.expected.unchecked_mask))

    @property
    def uninformative(self) -> Array:
        """Where any value would do, or any plausible one."""
        return self.expected.with_unchecked(self.expected.too_wide).unchecked_mask

    @cached_property
    def informative(self) -> int:
        """How many elements have a bound that a wrong answer would break."""
        return self.output.size - int(np.count_nonzero(self.uninformative))

    @cached_property
    def wrong(self) -> Array:
        """The indices of the wrong elements."""
        return np.flatnonzero(~self.right)

    @cached_property
    def right(self) -> Array:
        expected = self.expected
        if expected.bit_exact is not None:
            right = bits(self.output) == bits(expected.bit_exact)
        elif self.output.dtype == bool:  # any byte but 0 and 1 is wrong, though NumPy reads it True
            right = (bits(self.output) >= expected.low) & (bits(self.output) <= expected.high)
        else:
            right = (self.got >= expected.low) & (self.got <= expected.high)
            if expected.is_float:
                right |= np.isnan(self.got) & np.isnan(expected.low)
                if expected.nan_allowed is not None:
                    right |= np.isnan(self.got) & expected.nan_allowed
                if expected.signed_zero:
                    zeros = np.flatnonzero((self.got == 0) & (expected.value == 0))
                    right[zeros] &= np.signbit(self.got[zeros]) == np.signbit(expected.value[zeros])
        right |= expected.unchecked_mask
        if self.jointly_wrong:
            right[self.jointly_wrong.indices] = False
        return np.asarray(right)

    @cached_property
    def symptoms(self) -> Array:
        """How each wrong element is wrong, as an index into SYMPTOMS."""
        if not self.expected.is_float or self.jointly_wrong:
            return np.full(self.wrong.size, _SYMPTOM["inexact"])
        got = self.got[self.wrong]
        low, high = self.expected.low[self.wrong], self.expected.high[self.wrong]
        conditions = {
            "nan-changed": np.isnan(got) & np.isnan(low),
            "nan-lost": np.isnan(low),
            "nan-made": np.isnan(got),
            "infinity-lost": np.isinf(low) & (low == high),
            "infinity-made": np.isinf(got),
            "zero-sign": (got == 0) & (low <= 0) & (high >= 0),
            "flushed": got == 0,
        }
        indices = [_SYMPTOM[name] for name in conditions]
        return np.select(list(conditions.values()), indices, _SYMPTOM["inexact"])

    @cached_property
    def absolute(self) -> Array:
        """Each element's error: infinite for the wrong kind of value, and zero if not compared."""
        expected = self.expected
        if expected.is_float:
            error = self.got - expected.value
            if expected.residual is not None:
                error -= expected.residual
            error = rounding.finite_or_zero(np.abs(error))
            measurable = np.isin(self.symptoms, (_SYMPTOM["inexact"], _SYMPTOM["flushed"]))
            # The difference of two float64 values can itself overflow.
            error[self.wrong[~measurable | (error[self.wrong] == 0)]] = np.inf
        else:
            got, wanted = self.got[self.wrong], expected.value[self.wrong]
            larger, smaller = np.maximum(got, wanted), np.minimum(got, wanted)
            error = np.zeros(self.got.size)
            error[self.wrong] = np.maximum(larger.astype(np.uint64) - smaller.astype(np.uint64), 1)
        error[expected.unchecked_mask] = 0
        return error

    @cached_property
    def ulp(self) -> Array:
        """The errors in ULP of the output's dtype. An integer's ULP is 1."""
        if not self.expected.is_float:
            return self.absolute
        return np.asarray(self.absolute / self._unit(slice(None)))

    def bound(self, index: Array) -> Array:
        """How many ULP these elements were allowed on the side where they erred. NaN: no limit."""
        expected = self.expected
        if not expected.is_float:
            return np.zeros(index.size)
        value, low, high = expected.value[index], expected.low[index], expected.high[index]
        residual = 0 if expected.residual is None else expected.residual[index]
        above, below = np.abs(high - value - residual), np.abs(low - value - residual)
        got = self.got[index]
        allowed = np.select([got > high, got < low], [above, below], np.maximum(above, below))
        ulps = np.where(low < high, allowed, rounding.finite_or_zero(allowed)) / self._unit(index)
        # A lone acceptable value beside the answer is the answer, correctly rounded.
        return np.where((low == high) & (ulps > 0), np.maximum(ulps, 0.5), ulps)

    def _unit(self, index: Array | slice) -> Array:
        value, residual = self.expected.value[index], self.expected.residual
        if residual is not None and self.output.itemsize == 8:
            value = rounding.outward(value, residual[index])
        unit = rounding.ulp(value, FORMATS[dtype_of(self.output)])
        unit[np.isinf(unit)] = 1.0  # of a NaN
        return unit
