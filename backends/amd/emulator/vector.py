"""The vector unit's integer instructions. A packed one applies the same rule to each half."""

import operator

import numpy as np

from . import integers
from .integers import joined, low_24, shift_left, shift_right
from .values import I32, I64, U32, U64, Function, Rule, Value, rules, select

_BITS: dict[str, Function] = {
    "v_mov_{b16,b32} v_cvt_u32_u16 v_cvt_i32_i16": lambda x: x,
    "v_cndmask_{b16,b32}": lambda a, b, chosen: select(chosen, b, a),
    "v_not_{b16,b32}": operator.invert,
    "v_and_{b16,b32}": operator.and_,
    "v_or_{b16,b32}": operator.or_,
    "v_xor_{b16,b32}": operator.xor,
    "v_xnor_b32": lambda a, b: ~(a ^ b),
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_xor3_b32": lambda a, b, c: a ^ b ^ c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_lshlrev_{b16,b32,b64} v_pk_lshlrev_b16": lambda count, x: shift_left(x, count),
    "v_{lshrrev_b,ashrrev_i}{16,32,64} v_pk_{lshrrev_b16,ashrrev_i16}": (
        lambda count, x: shift_right(x, count)
    ),
    "v_lshl_or_b32": lambda x, count, c: shift_left(x, count) | c,
    "v_bfe_{i32,u32}": lambda x, start, length: integers.bit_field(x, start, length & 31),
    "v_bfi_b32": lambda mask, a, b: mask & a | ~mask & b,
    "v_bfm_b32": lambda length, start: shift_left(shift_left(U32(1), length) - 1, start),
    "v_alignbit_b32": lambda high, low, bits: joined(low, high) >> U64(bits & 31),
    "v_alignbyte_b32": lambda high, low, count: joined(low, high) >> U64(8 * (count & 3)),
    "v_perm_b32": integers.permute_bytes,
    "v_bfrev_b32": integers.reverse_bits,
    "v_clz_i32_u32": integers.leading_zeros,
    "v_cls_i32": integers.leading_signs,
    "v_ctz_i32_b32": integers.trailing_zeros,
    "v_bcnt_u32_b32": lambda x, c: np.bitwise_count(x) + c,
}

# With the clamp modifier, these saturate instead of wrapping.
_SATURABLE: dict[str, Function] = {
    "v_add_nc_{i,u}{16,32} v_pk_add_{i16,u16}": operator.add,
    "v_sub_nc_{i,u}{16,32} v_pk_sub_{i16,u16}": operator.sub,
    "v_subrev_nc_u32": lambda a, b: b - a,
    "v_{mad,pk_mad}_{i16,u16}": lambda a, b, c: a * b + c,
}

_ARITHMETIC: dict[str, Function] = {
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_lshl_add_u32": lambda x, count, c: shift_left(x, count) + c,
    "v_add_lshl_u32": lambda a, b, count: shift_left(a + b, count),
    "v_sad_u32": lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c,
    "v_mul_lo_{u16,u32} v_pk_mul_lo_u16": operator.mul,
    "v_mul_hi_{i32,u32}": integers.multiply_high,
    "v_mul_{i32_i24,u32_u24}": lambda a, b: low_24(a) * low_24(b),
    "v_mul_hi_{i32_i24,u32_u24}": lambda a, b: integers.multiply_high(low_24(a), low_24(b)),
    "v_mad_{i32_i24,u32_u24}": lambda a, b, c: low_24(a) * low_24(b) + c,
    "v_mad_{i32_i16,u32_u16}": lambda a, b, c: I32(a) * I32(b) + I32(c),
    "v_min_{i,u}{16,32} v_pk_min_{i16,u16}": np.minimum,
    "v_max_{i,u}{16,32} v_pk_max_{i16,u16}": np.maximum,
    "v_min3_{i,u}{16,32}": lambda a, b, c: np.minimum(np.minimum(a, b), c),
    "v_max3_{i,u}{16,32}": lambda a, b, c: np.maximum(np.maximum(a, b), c),
    "v_minmax_{i32,u32}": lambda a, b, c: np.maximum(np.minimum(a, b), c),
    "v_maxmin_{i32,u32}": lambda a, b, c: np.minimum(np.maximum(a, b), c),
    "v_med3_{i,u}{16,32}": integers.median,
    "v_cvt_pk_i16_i32": lambda a, b: _pair(a, b, -0x8000, 0x7FFF),
    "v_cvt_pk_u16_u32": lambda a, b: _pair(a, b, 0, 0xFFFF),
}

# These give a result and a lane mask.
_CARRYING: dict[str, Function] = {
    "v_add_{co,co_ci}_u32": integers.add_with_carry,
    "v_sub_{co,co_ci}_u32": integers.subtract_with_borrow,
    "v_subrev_{co,co_ci}_u32": lambda a, b, *borrow: integers.subtract_with_borrow(b, a, *borrow),
    "v_{mad,mad_co}_{i64_i32,u64_u32}": integers.multiply_add_wide,
}


def _pair(a: Value, b: Value, low: int, high: int) -> Value:
    return U32(np.clip(a, low, high)) & 0xFFFF | U32(np.clip(b, low, high)) << 16


def _saturating(function: Function) -> Function:
    def saturated(*sources: Value) -> Value:
        limits = np.iinfo(sources[0].dtype)
        return np.clip(function(*map(I64, sources)), limits.min, limits.max)

    return saturated


RULES = rules(_BITS | _SATURABLE | _ARITHMETIC | _CARRYING)
CLAMPED: dict[str, Rule] = rules({names: _saturating(f) for names, f in _SATURABLE.items()})
