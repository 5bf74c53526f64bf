"""Floating-point arithmetic as the ISA defines it: to nearest even, with subnormals.

Halves are held as float32, and rounded when they are written. That is a second rounding, but it is
harmless for a sum or a product, because float32 has more than twice the precision.
"""

import numpy as np

from .values import F32, F64, I32, I64, U16, U32, U64, Function, Value, anywhere, from_f64, select

_HALF_VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


def from_half(bits: Value) -> Value:
    return _HALF_VALUES.take(bits) if bits.ndim else _HALF_VALUES[bits]


def to_half(x: Value) -> Value:
    """The bits of the half nearest to a float32."""
    if x.size <= 256:
        return np.float16(x).view(U16)
    # NumPy takes twenty times longer over a value that overflows or underflows, and many here do.
    bits = x.view(U32)
    magnitude = bits & 0x7FFFFFFF
    rebiased = magnitude - ((127 - 15) << 23)
    normal = np.minimum((rebiased + 0xFFF + (magnitude >> 13 & 1)) >> 13, 0x7C00)
    # Floats just above 1/2 are as far apart as subnormal halves, so adding 1/2 does the rounding.
    subnormal = (magnitude.view(F32) + F32(0.5)).view(U32) & 0x7FF
    half = np.where(magnitude < (127 - 14) << 23, subnormal, normal)
    if anywhere(nan := magnitude > 0x7F800000):
        half = np.where(nan, 0x7E00 | magnitude >> 13 & 0x3FF, half)
    return U16(half | bits >> 16 & 0x8000)


def to_half_towards_zero(x: Value) -> Value:
    nearest = to_half(x)
    return nearest - U16(abs(from_half(nearest)) > abs(x))


def to_integer(low: int, high: int) -> Function:
    """Conversions truncate and saturate, and NaN gives 0."""
    return lambda x: I64(select(x == x, np.minimum(np.maximum(F64(x), low), high), F64(0)))


def _sum_and_error(a: Value, b: Value) -> tuple[Value, Value]:
    """A rounded sum and exactly what it lost (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _sum_to_odd(a: Value, b: Value) -> Value:
    """A sum whose last bit is set if it is inexact, so that rounding it again does no harm."""
    total, error = _sum_and_error(a, b)
    integer = I32 if total.itemsize == 4 else I64
    inexact = abs(error) > 0  # not if it is NaN
    rounded_outwards = inexact & ((error < 0) != (total < 0))
    return ((total.view(integer) - rounded_outwards) | inexact).view(total.dtype)


def fma16(a: Value, b: Value, c: Value) -> Value:
    return _sum_to_odd(a * b, c)  # the product is exact


def fma32(a: Value, b: Value, c: Value) -> Value:
    product = F64(a) * F64(b)  # exact
    total = product + c
    result = F32(total)
    # Rounding twice goes wrong only if the first lands on a tie, which has a short significand.
    short = from_f64(total) << 36 == 0
    if anywhere(short) and anywhere(short & (abs(total - result) > 0)):
        return F32(_sum_to_odd(product, F64(c)))
    return result


def _product_and_error(a: Value, b: Value) -> tuple[Value, Value]:
    """A rounded float64 product and exactly what it lost (Dekker)."""
    a_scaled, b_scaled = a * (2.0**27 + 1), b * (2.0**27 + 1)
    a_high, b_high = a_scaled - (a_scaled - a), b_scaled - (b_scaled - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def fma64(a: Value, b: Value, c: Value) -> Value:
    """Boldo and Melquiond's method, on operands scaled so that no step overflows or underflows."""
    (a_fraction, a_exponent), (b_fraction, b_exponent) = np.frexp(a), np.frexp(b)
    c_fraction, c_exponent = np.frexp(c)
    exponent = a_exponent + b_exponent
    # Past this gap, the smaller term matters only for its sign.
    gap = c_exponent - exponent
    limited = np.minimum(np.maximum(gap, -200), 200)
    exponent = select((gap > 200) & (c != 0), c_exponent - 200, exponent)
    product, product_error = _product_and_error(a_fraction, b_fraction)
    high, low = _sum_and_error(np.ldexp(c_fraction, limited), product)
    total, error = _sum_and_error(high, _sum_to_odd(low, product_error))
    result = np.ldexp(total, exponent)
    if anywhere(abs(result) <= 2.0**-1022):
        # A subnormal has just been rounded again. If that was a tie, the first error breaks it.
        lost = total - np.ldexp(result, -exponent)
        wrong = (abs(lost) == np.ldexp(1.0, -1075 - exponent)) & (lost * np.sign(error) > 0)
        result = select(wrong, np.ldexp(total + lost, exponent), result)
    ordinary = np.isfinite(total) & (product != 0)
    if anywhere(~ordinary):
        # With a zero, an infinity or a NaN about, nothing rounds, and the fractions stand in.
        result = select(ordinary, result, product + c)
    return result


def _larger(a: Value, b: Value) -> Value:
    """Of two numbers, with +0 above -0."""
    return select((a > b) | ((a == b) & np.signbit(b)), a, b)


def _signalling(x: Value) -> Value:
    quiet_bit = x.view(U32) >> 22 if x.itemsize == 4 else x.view(U64) >> 51
    return (x != x) & (quiet_bit & 1 == 0)


def maximum(a: Value, b: Value) -> Value:
    """NaN if either is."""
    return select((a != a) | (b != b), a + b, _larger(a, b))


def maximum_number(a: Value, b: Value) -> Value:
    """A NaN is passed over."""
    return select(b != b, select(a != a, a + b, a), _larger(a, b))


def maximum_ieee(a: Value, b: Value) -> Value:
    """RDNA3 in IEEE mode passes over a quiet NaN, but not a signalling one."""
    return select(_signalling(a) | _signalling(b), a + b, maximum_number(a, b))


def mirrored(larger: Function) -> Function:
    """The minimum that goes with a maximum."""
    return lambda a, b: -larger(-a, -b)


def clamp(x: Value) -> Value:
    """To [0, 1]. NaN gives 0."""
    return select(x > 0, np.minimum(x, 1), x.dtype.type(0))


def fraction(x: Value) -> Value:
    """x - floor(x), which never rounds up to 1."""
    return np.minimum(x - np.floor(x), np.nextafter(x.dtype.type(1), x.dtype.type(0)))


def is_of_class(fraction_bits: int) -> Function:
    """Tests a float's bits against a set of ten classes, from signalling NaN to +infinity."""

    def test(bits: Value, classes: Value) -> Value:
        sign = 1 << (8 * bits.itemsize - 1)
        magnitude, infinity = bits & (sign - 1), sign - (1 << fraction_bits)
        rank = U32(magnitude != 0) + (magnitude >> fraction_bits != 0) + (magnitude == infinity)
        index = select(bits >= sign, 5 - rank, 6 + rank)
        index = select(magnitude > infinity, U32(magnitude >> (fraction_bits - 1) & 1), index)
        return classes >> index & 1 != 0

    return test


def _flushed(x: Value) -> Value:
    subnormal = abs(x) < F32(2.0**-126)
    return select(subnormal, x * F32(0), x) if anywhere(subnormal) else x


def approximated(function: Function, bits: int) -> Function:
    """The model of a transcendental instruction: the exact result, rounded.

    The float32 ones flush subnormal operands and results, whatever the mode.
    """
    if bits == 32:
        return lambda x: _flushed(F32(function(F64(_flushed(x)))))
    return function if bits == 64 else lambda x: F32(function(F64(x)))
