"""Limits on an error, as the results that they allow."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import FORMATS, Array, integer_range
from ..numerics import rounding
from ..numerics.expected import Expected
from .effect import Effect


class Allowed(NamedTuple):
    """Another result than the right one."""

    name: str
    expected: Expected
    is_likely: bool = True  # if not, it is tried only when nothing else explains the values


def reach(effect: Effect, operands: Sequence[Expected], shape: Sequence[int]) -> Array:
    """The elements of an elementwise result where some operand may be in `input_range`."""
    result = np.full(shape, not effect.input_range)
    for x in operands if effect.input_range else ():
        least, most = np.asarray(x.low, np.float64), np.asarray(x.high, np.float64)
        for low, high in effect.input_range:
            result |= np.isnan(least) if math.isnan(low) else (low <= most) & (least <= high)
    return result


def allowed(
    effect: Effect, dtype: str, x: Expected, where: Array, unsure: Array | bool = False
) -> Iterator[Allowed]:
    """What the limits allow at the elements `where`, in place of `x`.

    First comes `x` with a wider interval, and then the special values, which no interval holds.
    `unsure` marks the elements whose true answer is not known, as their operands are not exact.
    """
    if not where.any():
        return
    if (wider := _widened(effect, dtype, x, where, unsure)) is not x:
        yield Allowed("wider", wider)
    if not x.is_float:
        return

    finite, placed = where & np.isfinite(x.value), bool(effect.input_range)
    specials = []
    if "flushed" in effect.symptom and "inexact" not in effect.symptom:
        near = finite & (x.value != 0) & (np.abs(x.value) <= ceiling(effect, dtype, x.value))
        specials.append(("zero", near, np.copysign(0.0, x.value), placed or effect.has_ceiling))
    if "infinity-made" in effect.symptom:
        specials.append(("other infinity", finite, np.copysign(np.inf, -x.value), False))
        specials.append(("infinity", finite, np.copysign(np.inf, x.value), placed))
    if "nan-made" in effect.symptom:
        specials.append(("NaN", where & ~np.isnan(x.value), np.array(np.nan), placed))
    for name, mask, value, is_likely in specials:
        if mask.any():
            special = Expected(value, value, value, signed_zero=name != "zero")
            yield Allowed(name, merged(mask, special, wider), is_likely)


def merged(mask: Array, inside: Expected, outside: Expected) -> Expected:
    """The first expectation where the mask is set, and the second elsewhere."""

    def pick(part: str) -> Array:
        return np.asarray(np.where(mask, getattr(inside, part), getattr(outside, part)))

    signed_zero = inside.signed_zero and outside.signed_zero
    result = Expected(pick("value"), pick("low"), pick("high"), signed_zero=signed_zero)
    return result.with_unchecked(pick("unchecked_mask"))


def ceiling(effect: Effect, dtype: str, value: Array) -> Array:
    """The largest absolute error that the limits allow beside each value."""
    unit = rounding.ulp(value, FORMATS[dtype]) if dtype in FORMATS else np.ones(value.shape)
    return np.asarray(np.fmin((effect.max_ulp or math.inf) * unit, effect.max_abs or math.inf))


def _widened(
    effect: Effect, dtype: str, x: Expected, where: Array, unsure: Array | bool
) -> Expected:
    symptoms = effect.symptoms
    if not effect.symptom and not effect.has_ceiling:
        return x.with_unchecked(where)
    result = x
    if "inexact" in symptoms:
        finite = where & np.isfinite(x.value)
        if not effect.has_ceiling:
            result = x.with_unchecked(finite)
        elif x.is_float:
            result = _wider_floats(effect, dtype, x, finite, unsure)
        else:
            result = _wider_integers(np.where(where, ceiling(effect, dtype, x.value), 0), x)
    if not x.is_float:
        return result
    if "nan-lost" in symptoms:
        result = result.with_unchecked(where & np.isnan(x.low))
    if "infinity-lost" in symptoms:
        result = result.with_unchecked(where & np.isinf(x.low) & (x.low == x.high))
    if "zero-sign" in symptoms and (where & (x.low <= 0) & (x.high >= 0)).any():
        result = replace(result, signed_zero=False, bit_exact=None)
    if "nan-changed" in symptoms and x.bit_exact is not None and np.isnan(x.low).any():
        result = replace(result, bit_exact=None)
    return result


def _wider_floats(
    effect: Effect, dtype: str, x: Expected, where: Array, unsure: Array | bool
) -> Expected:
    """A ceiling counts from the true answer, which may be at either end if it is not known."""
    residual = np.zeros(()) if x.residual is None else np.where(unsure, 0, x.residual)

    def moved(end: Array, direction: int) -> Array:
        start = np.where(unsure, end, x.value)
        beside = rounding.outward(start, residual) if dtype == "float64" else start
        step = residual + direction * ceiling(effect, dtype, beside)
        # Round toward the answer: in float64, rounding away would add to the ceiling.
        overshoot = np.fmax(-direction * rounding.sum_residual(start, step), 0)
        new = rounding.toward(start + step, -direction * overshoot)
        return np.where(where & (direction * new > direction * end), new, end)

    return replace(x, low=moved(x.low, -1), high=moved(x.high, 1), bit_exact=None)


def _wider_integers(steps: Array, x: Expected) -> Expected:
    """The distances are taken in uint64, which holds every one."""
    steps = np.minimum(steps, np.nextafter(2.0**64, 0)).astype(np.uint64)
    least, most = (np.uint64(end % 2**64) for end in integer_range(str(x.value.dtype)))
    low, high = x.low.astype(np.uint64), x.high.astype(np.uint64)
    low, high = low - np.minimum(steps, low - least), high + np.minimum(steps, most - high)
    return replace(x, low=low.astype(x.value.dtype), high=high.astype(x.value.dtype))
