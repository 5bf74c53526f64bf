"""Rounding to any float format, and the exact errors of float64 arithmetic.

A number with more precision than float64 is a pair: a value, and the small residual that the
value leaves. Residuals below float64's smallest subnormal are lost.
"""

import numpy as np

from ..graph.dtypes import Array, FloatFormat

_EXPONENT_BITS = np.int64(0x7FF << 52)


def ulp(value: Array, format: FloatFormat) -> Array:
    """The gap between the format's numbers around each value; at a power of two, the smaller."""
    magnitude = np.asarray(np.maximum(np.abs(value), 2 * format.smallest_normal))
    pattern = magnitude.view(np.int64)
    pattern -= 1
    pattern &= _EXPONENT_BITS
    magnitude *= format.epsilon
    return magnitude


def toward(value: Array, residual: Array) -> Array:
    """The next float64 in the residual's direction, or the value if the residual is zero."""
    return np.where(residual == 0, value, np.nextafter(value, np.copysign(np.inf, residual)))


def outward(value: Array, residual: Array) -> Array:
    """The float64 at or just beyond the pair's sum. Its `ulp` is the gap in which the sum lies."""
    return np.where(np.signbit(residual) == np.signbit(value), toward(value, residual), value)


def _to_odd(value: Array, residual: Array | None) -> Array:
    """Fold the residual into the last bit, so that rounding again is as good as rounding once."""
    if residual is None or not residual.any():
        return value
    return np.where(value.view(np.int64) & 1, value, toward(value, residual))


def nearest(value: Array, format: FloatFormat, residual: Array | None = None) -> Array:
    """Round to nearest, ties to even, in one step. The result is still float64."""
    if format.precision == 53:
        return value
    value = _to_odd(value, residual)
    if format.precision == 24 and format.max_exponent == 127:
        return value.astype(np.float32).astype(np.float64)
    gap = ulp(value, format)
    rounded = np.rint(value / gap) * gap
    return np.where(np.abs(rounded) > format.largest, np.copysign(np.inf, value), rounded)


def neighbours(value: Array, format: FloatFormat, residual: Array | None) -> tuple[Array, Array]:
    """The format's numbers on either side of each value: both the same, if it is one itself."""
    value = _to_odd(value, residual)
    gap = ulp(value, format)
    steps = value / gap
    return np.floor(steps) * gap, np.ceil(steps) * gap


def sum_residual(x: Array, y: Array) -> Array:
    """What x + y loses in float64 (Knuth's two-sum)."""
    total = x + y
    part = total - x
    return finite_or_zero((x - (total - part)) + (y - part))


def product_residual(x: Array, y: Array) -> Array:
    """What x * y loses in float64 (Dekker's product, scaled so that no step overflows)."""
    (x, x_exponent), (y, y_exponent) = np.frexp(x), np.frexp(y)
    (x_high, x_low), (y_high, y_low) = _halves(x), _halves(y)
    lost = ((x_high * y_high - x * y) + x_high * y_low + x_low * y_high) + x_low * y_low
    return finite_or_zero(np.ldexp(lost, x_exponent + y_exponent))


def quotient_residual(x: Array, y: Array) -> Array:
    """What x / y loses in float64."""
    (x, x_exponent), (y, y_exponent) = np.frexp(x), np.frexp(y)
    quotient = x / y
    lost = ((x - quotient * y) - product_residual(quotient, y)) / y
    return finite_or_zero(np.ldexp(lost, x_exponent - y_exponent))


def root_residual(x: Array) -> Array:
    """What sqrt(x) loses in float64."""
    half_exponent = np.frexp(x)[1] // 2
    x = np.ldexp(x, -2 * half_exponent)
    root = np.sqrt(x)
    lost = ((x - root * root) - product_residual(root, root)) / (2 * root)
    return finite_or_zero(np.ldexp(lost, half_exponent))


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def finite_or_zero(x: Array) -> Array:
    finite = np.isfinite(x)
    return np.asarray(x) if finite.all() else np.where(finite, x, 0.0)
