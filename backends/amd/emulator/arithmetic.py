"""Floating-point instructions: the vector unit's, and those of RDNA4's scalar unit."""

import operator

import numpy as np

from . import floats
from .floats import fma16, fma32, fma64, mirrored, to_integer
from .values import F32, F64, I32, U32, Function, Value, rules, select

_BASIC: dict[str, Function] = {
    "{s,v}_add_f{16,32,64} v_pk_add_f16": operator.add,
    "{s,v}_sub_f{16,32}": operator.sub,
    "v_subrev_f{16,32}": lambda a, b: b - a,
    "{s,v}_mul_f{16,32,64} v_pk_mul_f16": operator.mul,
    "v_{fma,fmaak,fmamk,pk_fma}_f16": fma16,
    "v_fma_f32 {s,v}_{fmaak,fmamk}_f32 v_fma_mix_f32 v_fma_mix{lo,hi}_f16": fma32,
    "v_fma_f64": fma64,
    "{s,v}_floor_f{16,32,64}": np.floor,
    "{s,v}_ceil_f{16,32,64}": np.ceil,
    "{s,v}_trunc_f{16,32,64}": np.trunc,
    "{s,v}_rndne_f{16,32,64}": np.rint,
    "v_fract_f{32,64}": floats.fraction,
    "v_ldexp_f{16,32,64}": lambda x, exponent: np.ldexp(x, I32(exponent)),
    "v_frexp_mant_f{16,32,64}": lambda x: np.frexp(x)[0],
    "v_frexp_exp_{i16_f16,i32_f32,i32_f64}": lambda x: np.frexp(x)[1] * np.isfinite(x),
}
_ACCUMULATING = {"{s,v}_fmac_f16": fma16, "{s,v}_fmac_f32": fma32}

_CONVERSIONS: dict[str, Function] = {
    "{s,v}_cvt_{f16_f32,f32_f16}": lambda x: x * F32(1),  # which quiets a NaN
    "{s,v}_cvt_f32_{i32,u32,f64} v_cvt_f16_{i16,u16}": F32,
    "v_cvt_f64_{i32,u32,f32}": F64,
    "s_cvt_hi_f32_f16": lambda pair: floats.from_half(pair >> 16) * F32(1),
    "{s,v}_cvt_i32_{f32,f64}": to_integer(-(2**31), 2**31 - 1),
    "{s,v}_cvt_u32_{f32,f64}": to_integer(0, 2**32 - 1),
    "v_cvt_i16_f16": to_integer(-(2**15), 2**15 - 1),
    "v_cvt_u16_f16": to_integer(0, 2**16 - 1),
    "v_cvt_floor_i32_f32": lambda x: to_integer(-(2**31), 2**31 - 1)(np.floor(x)),
    "v_cvt_f32_ubyte0": lambda x: F32(x & 0xFF),
    "v_cvt_f32_ubyte1": lambda x: F32(x >> 8 & 0xFF),
    "v_cvt_f32_ubyte2": lambda x: F32(x >> 16 & 0xFF),
    "v_cvt_f32_ubyte3": lambda x: F32(x >> 24),
    "{s,v}_cvt_pk_rtz_f16_f32": (
        lambda a, b: U32(floats.to_half_towards_zero(a)) | U32(floats.to_half_towards_zero(b)) << 16
    ),
}


def _extrema(high: str, low: str, suffix: str, larger: Function) -> dict[str, Function]:
    """The instructions built on one meaning of maximum."""
    smaller = mirrored(larger)

    def median(a: Value, b: Value, c: Value) -> Value:
        middle = larger(smaller(a, b), smaller(larger(a, b), c))
        return select((a != a) | (b != b) | (c != c), smaller(smaller(a, b), c), middle)

    table: dict[str, Function] = {
        f"{{s,v,v_pk}}_{high}{suffix}_f{{16,32,64}}": larger,
        f"{{s,v,v_pk}}_{low}{suffix}_f{{16,32,64}}": smaller,
        f"v_{high}3{suffix}_f{{16,32}}": lambda a, b, c: larger(larger(a, b), c),
        f"v_{low}3{suffix}_f{{16,32}}": lambda a, b, c: smaller(smaller(a, b), c),
        f"v_{high}{low}{suffix}_f{{16,32}}": lambda a, b, c: smaller(larger(a, b), c),
        f"v_{low}{high}{suffix}_f{{16,32}}": lambda a, b, c: larger(smaller(a, b), c),
    }
    return table if high == "maximum" else {**table, f"v_med3{suffix}_f{{16,32}}": median}


_EXTREMA = (
    _extrema("max", "min", "", floats.maximum_ieee)  # RDNA3
    | _extrema("max", "min", "_num", floats.maximum_number)  # RDNA4
    | _extrema("maximum", "minimum", "", floats.maximum)
)

_TRANSCENDENTALS: dict[str, Function] = {
    "{rcp,rcp_iflag}": lambda x: 1 / x,
    "sqrt": np.sqrt,
    "rsq": lambda x: 1 / np.sqrt(x),
    "exp": np.exp2,
    "log": np.log2,
    # The argument is in turns.
    "sin": lambda x: np.sin(2 * np.pi * np.fmod(x, 1)),
    "cos": lambda x: np.cos(2 * np.pi * np.fmod(x, 1)),
}
TRANSCENDENTAL = rules(
    {
        f"{{v,v_s}}_{name}_f{bits}": floats.approximated(function, bits)
        for name, function in _TRANSCENDENTALS.items()
        for bits in (16, 32, 64)
    }
)

RULES = (
    rules(_BASIC | _CONVERSIONS | _EXTREMA)
    | rules(_ACCUMULATING, reads=("result",))
    | rules({"v_pack_b32_f16": lambda a, b: U32(a) | U32(b) << 16}, raw=True)
    | TRANSCENDENTAL
)
