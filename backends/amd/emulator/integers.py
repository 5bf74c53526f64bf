"""Bit manipulation that the scalar and vector units share."""

import numpy as np

from .values import F64, I32, I64, U32, U64, Value, select

NONE_FOUND = U32(0xFFFFFFFF)


def shift_left(x: Value, count: Value) -> Value:
    """Only as many low bits of the count are read as the width needs."""
    return x << x.dtype.type(count & (8 * x.itemsize - 1))


def shift_right(x: Value, count: Value) -> Value:
    """Arithmetic if `x` is signed."""
    return x >> x.dtype.type(count & (8 * x.itemsize - 1))


def bit_field(x: Value, start: Value, length: Value) -> Value:
    """Sign-extended if `x` is signed."""
    bits = 8 * x.itemsize
    spare = bits - np.minimum(length, bits)
    field = shift_right(shift_left(shift_right(x, start), spare), spare)
    return select(length == 0, x.dtype.type(0), field)


def low_24(x: Value) -> Value:
    return x << 8 >> 8


def widened(x: Value) -> Value:
    return I64(x) if x.dtype.kind == "i" else U64(x)


def multiply_high(a: Value, b: Value) -> Value:
    return widened(a) * widened(b) >> 32


def _bit_length(x: Value) -> Value:
    if x.itemsize == 8:
        return select(x >> 32 != 0, 32 + _bit_length(U32(x >> 32)), _bit_length(U32(x)))
    return np.frexp(F64(x))[1]


def leading_zeros(x: Value) -> Value:
    return select(x == 0, NONE_FOUND, U32(8 * x.itemsize - _bit_length(x)))


def leading_signs(x: Value) -> Value:
    """How many top bits equal the sign bit, itself included."""
    return leading_zeros(x ^ x >> (8 * x.itemsize - 1))


def trailing_zeros(x: Value) -> Value:
    return select(x == 0, NONE_FOUND, U32(np.bitwise_count(~x & (x - 1))))


def reverse_bits(x: Value) -> Value:
    for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F), (8, 0x00FF00FF)):
        x = (x & mask) << shift | x >> shift & mask
    return x << 16 | x >> 16


def add_with_carry(a: Value, b: Value, carry: Value = None) -> tuple[Value, Value]:
    total = a + b
    if carry is None:
        return total, total < a
    carried = total + carry
    return carried, (total < a) | (carried < total)


def subtract_with_borrow(a: Value, b: Value, borrow: Value = None) -> tuple[Value, Value]:
    if borrow is None:
        return a - b, a < b
    return a - b - borrow, (a < b) | ((a == b) & borrow)


def add_with_overflow(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    return total, (a ^ total) & (b ^ total) < 0


def subtract_with_overflow(a: Value, b: Value) -> tuple[Value, Value]:
    difference = a - b
    return difference, (a ^ b) & (a ^ difference) < 0


def multiply_add_wide(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """a * b + c in 64 bits, and bit 64 of the exact answer."""
    product = widened(a) * widened(b)
    if c.dtype.kind == "u":
        return add_with_carry(product, c)
    total, overflow = add_with_overflow(product, c)
    return total, (total < 0) != overflow


def joined(low: Value, high: Value) -> Value:
    if low.ndim or high.ndim:
        return U64(high) << 32 | low
    return U64(int(high) << 32 | int(low))


def permute_bytes(high: Value, low: Value, selectors: Value) -> Value:
    """Selectors 0 to 7 pick a byte, 8 to 11 repeat a half's sign, 12 is 0x00 and the rest 0xff."""
    pair, result = joined(low, high), U32(0)
    for position in (0, 8, 16, 24):
        selector = selectors >> position & 0xFF
        byte = U32(pair >> U64(8 * (selector & 7))) & 0xFF
        if np.any(selector >= 8):
            sign = U32(pair >> U64(16 * (selector & 3) + 15)) & 1
            filled = select(selector < 12, sign, U32(selector > 12)) * 0xFF
            byte = select(selector < 8, byte, filled)
        result = result | byte << position
    return result


def median(a: Value, b: Value, c: Value) -> Value:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def dot_of_parts(a: Value, b: Value, bits: int, signs: int) -> Value:
    """The dot product of two words' bytes or nibbles. Bits 0 and 1 of `signs` make them signed."""
    a, b = (I32(x) if signs >> i & 1 else x for i, x in enumerate((a, b)))
    return sum(
        I64(a << shift >> (32 - bits)) * I64(b << shift >> (32 - bits))
        for shift in range(0, 32, bits)
    )
