"""The C statement for each opcode of the fast path. A test compares each with its rule in NumPy.

`a`, `b` and `c` are the sources and `r`, `s` and `t` the results, implicit ones included, in the
order of that rule. Each is a `Value` of interpreter.c.
"""

from ..values import expand

_LOGIC = {
    "and": "a.u & b.u",
    "or": "a.u | b.u",
    "xor": "a.u ^ b.u",
    "xnor": "~(a.u ^ b.u)",
    "and_not1": "a.u & ~b.u",
    "or_not1": "a.u | ~b.u",
}
_ORDERINGS = {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">", "ne": "!=", "lg": "!="}
_FLOAT_TESTS = {
    **{name: f"a.X {_ORDERINGS[name]} b.X" for name in ("lt", "le", "eq", "ge", "gt")},
    **{f"n{name}": f"!(a.X {_ORDERINGS[name]} b.X)" for name in ("lt", "le", "ge", "gt")},
    "neq": "a.X != b.X",
    "lg": "a.X < b.X || a.X > b.X",
    "nlg": "!(a.X < b.X || a.X > b.X)",
    "o": "a.X == a.X && b.X == b.X",
    "u": "a.X != a.X || b.X != b.X",
}
_COMPARE = "{v_cmp,v_cmpx,s_cmp,s_cmpk}"
_NOT_ZERO = "; s.u = (r.u & result_mask) != 0"

_SCALAR = {
    **{f"s_{name}_{{b32,b64}}": f"r.u = {value}{_NOT_ZERO}" for name, value in _LOGIC.items()},
    **{
        f"s_{name}_saveexec_b32": f"r = b; s.u = {value}; t.u = (u32)s.u != 0"
        for name, value in _LOGIC.items()
    },
    "s_not_{b32,b64}": "r.u = ~a.u" + _NOT_ZERO,
    "s_lshl_{b32,b64}": "r.u = a.u << (b.u & count_mask)" + _NOT_ZERO,
    "s_lshr_{b32,b64}": "r.u = a.u >> (b.u & count_mask)" + _NOT_ZERO,
    "s_ashr_{i32,i64}": "r.i = a.i >> (b.u & count_mask)" + _NOT_ZERO,
    "s_bfe_u32": "r.i = bit_field(a.i, b.u, b.u >> 16 & 0x7F, 0)" + _NOT_ZERO,
    "s_bfe_i32": "r.i = bit_field(a.i, b.u, b.u >> 16 & 0x7F, 1)" + _NOT_ZERO,
    "s_abs_i32": "r.i = a.i < 0 ? -a.i : a.i" + _NOT_ZERO,
    "s_{add,add_co,addk,addk_co}_i32": "r.i = a.i + b.i; s.u = r.i != (i32)r.i",
    "s_{sub,sub_co}_i32": "r.i = a.i - b.i; s.u = r.i != (i32)r.i",
    "s_min_{i32,u32}": "r.i = least(a.i, b.i); s.u = a.i < b.i",
    "s_max_{i32,u32}": "r.i = greatest(a.i, b.i); s.u = a.i >= b.i",
    "s_cselect_{b32,b64}": "r = c.u ? a : b",
    "s_brev_b32": "r.u = __builtin_bitreverse32(a.u)",
    "s_sext_i32_i8": "r.i = (i8)a.u",
    "s_bitcmp0_b32": "r.u = ~a.u >> (b.u & 31) & 1",
    "s_bitcmp1_b32": "r.u = a.u >> (b.u & 31) & 1",
}

_INTEGER = {
    "{s,v}_mov_{b16,b32,b64} s_movk_i32 s_sext_i32_i16": "r = a",
    "v_readfirstlane_b32": "r = sources[0][enabled ? __builtin_ctz(enabled) : 0]",
    "v_cndmask_{b16,b32}": "r.u = c.u ? b.u : a.u",
    **{f"v_{name}_{{b16,b32}}": f"r.u = {value}" for name, value in _LOGIC.items()},
    "v_not_{b16,b32}": "r.u = ~a.u",
    "v_or3_b32": "r.u = a.u | b.u | c.u",
    "v_xor3_b32": "r.u = a.u ^ b.u ^ c.u",
    "v_and_or_b32": "r.u = a.u & b.u | c.u",
    "v_bfi_b32": "r.u = a.u & b.u | ~a.u & c.u",
    "v_bfe_u32": "r.i = bit_field(a.i, b.u, c.u & 31, 0)",
    "v_bfe_i32": "r.i = bit_field(a.i, b.u, c.u & 31, 1)",
    "v_{lshlrev,pk_lshlrev}_b{16,32,64}": "r.u = b.u << (a.u & count_mask)",
    "v_{lshrrev,pk_lshrrev}_b{16,32,64}": "r.u = b.u >> (a.u & count_mask)",
    "v_{ashrrev,pk_ashrrev}_i{16,32,64}": "r.i = b.i >> (a.u & count_mask)",
    "v_lshl_or_b32": "r.u = a.u << (b.u & 31) | c.u",
    "v_lshl_add_u32": "r.u = (a.u << (b.u & 31)) + c.u",
    "v_add_lshl_u32": "r.u = (a.u + b.u) << (c.u & 31)",
    "v_alignbit_b32": "r.u = (a.u << 32 | b.u) >> (c.u & 31)",
    "v_perm_b32": "r.u = permute_bytes(a.u << 32 | b.u, c.u)",
    "v_pack_b32_f16 s_pack_ll_b32_b16": "r.u = a.u & 0xFFFF | b.u << 16",
    "{s,v}_clz_i32_u32": "r.i = a.u ? __builtin_clz(a.u) : -1",
    "{s_add_nc,v_add_nc,v_pk_add}_{i,u}{16,32,64}": "r.u = a.u + b.u",
    "{s_sub_nc,v_sub_nc,v_pk_sub}_{i,u}{16,32,64}": "r.u = a.u - b.u",
    "v_subrev_nc_u32": "r.u = b.u - a.u",
    "v_add3_u32": "r.u = a.u + b.u + c.u",
    "v_xad_u32": "r.u = (a.u ^ b.u) + c.u",
    "{s_add,s_add_co,v_add_co}_u32": "r.u = a.u + b.u; s.u = r.u >> 32",
    "{s_addc,s_add_co_ci,v_add_co_ci}_u32": "r.u = a.u + b.u + c.u; s.u = r.u >> 32",
    "{s_sub,s_sub_co,v_sub_co}_u32": "r.u = a.u - b.u; s.u = r.u >> 63",
    "{s_subb,s_sub_co_ci,v_sub_co_ci}_u32": "r.u = a.u - b.u - c.u; s.u = r.u >> 63",
    "v_subrev_co_ci_u32": "r.u = b.u - a.u - c.u; s.u = r.u >> 63",
    "s_{mul,mulk}_i32 s_mul_u64 v_{mul,pk_mul}_lo_{u16,u32}": "r.u = a.u * b.u",
    "{s,v}_mul_hi_{i32,u32}": "r.u = a.u * b.u >> 32",
    "v_{mad,pk_mad}_{i16,u16} v_mad_{i32_i16,u32_u16}": "r.u = a.u * b.u + c.u",
    "v_mul_u32_u24": "r.i = low_24(a.i, 0) * low_24(b.i, 0)",
    "v_mul_i32_i24": "r.i = low_24(a.i, 1) * low_24(b.i, 1)",
    "v_mad_u32_u24": "r.i = low_24(a.i, 0) * low_24(b.i, 0) + c.i",
    "v_mad_i32_i24": "r.i = low_24(a.i, 1) * low_24(b.i, 1) + c.i",
    "v_{mad,mad_co}_u64_u32": "r.u = a.u * b.u + c.u; s.u = r.u < c.u",
    "v_{mad,mad_co}_i64_i32": "r.u = a.u * b.u + c.u; s.u = (__int128)a.i * b.i + c.i < 0",
    "v_{min,pk_min}_{i,u}{16,32}": "r.i = least(a.i, b.i)",
    "v_{max,pk_max}_{i,u}{16,32}": "r.i = greatest(a.i, b.i)",
    "v_min3_{i,u}{16,32}": "r.i = least(least(a.i, b.i), c.i)",
    "v_max3_{i,u}{16,32}": "r.i = greatest(greatest(a.i, b.i), c.i)",
    "v_med3_{i,u}{16,32}": "r.i = greatest(least(a.i, b.i), least(greatest(a.i, b.i), c.i))",
    **{
        f"{_COMPARE}_{name}_{kind}{{16,32,64}}": f"r.u = a.{kind} {sign} b.{kind}"
        for name, sign in _ORDERINGS.items()
        for kind in "iu"
    },
}

# For every width of float. X is the field that holds it, and QUIET_BIT is its place.
_ANY_FLOAT = {
    "{s,v,v_pk}_add": "r.X = a.X + b.X",
    "{s,v}_sub": "r.X = a.X - b.X",
    "v_subrev": "r.X = b.X - a.X",
    "{s,v,v_pk}_mul": "r.X = a.X * b.X",
    "{s,v}_floor": "r.X = __builtin_floor(a.X)",
    "{s,v}_ceil": "r.X = __builtin_ceil(a.X)",
    "{s,v}_trunc": "r.X = __builtin_trunc(a.X)",
    "{s,v}_rndne": "r.X = __builtin_rint(a.X)",
    "v_ldexp": "r.X = __builtin_ldexp(a.X, b.i)",
    "{s,v,v_pk}_max_num": "r.X = MAXIMUM_NUMBER(a.X, b.X)",
    "{s,v,v_pk}_min_num": "r.X = MINIMUM_NUMBER(a.X, b.X)",
    **{
        f"{{v,v_pk}}_{name}": "r.X = SIGNALLING(a, a.X, QUIET_BIT) || SIGNALLING(b, b.X, QUIET_BIT)"
        f" ? a.X + b.X : {function}(a.X, b.X)"
        for name, function in (("max", "MAXIMUM_NUMBER"), ("min", "MINIMUM_NUMBER"))
    },
    **{f"{_COMPARE}_{name}": f"r.u = {test}" for name, test in _FLOAT_TESTS.items()},
}
_TRANSCENDENTALS = {
    "{rcp,rcp_iflag}": "1 / x",
    "sqrt": "__builtin_sqrt(x)",
    "rsq": "1 / __builtin_sqrt(x)",
    "exp": "__builtin_exp2(x)",
    "log": "__builtin_log2(x)",
}
_MODELS = {
    "f16": "double x = a.f; r.f = {}",
    "f32": "double x = flushed(a.f); r.f = flushed({})",
    "f64": "double x = a.d; r.d = {}",
}

_FLOAT = {
    **{
        f"{names}_{widths}": statement.replace(".X", field).replace("QUIET_BIT", quiet_bit)
        for widths, field, quiet_bit in (("{f16,f32}", ".f", "22"), ("f64", ".d", "51"))
        for names, statement in _ANY_FLOAT.items()
    },
    **{
        f"{{v,v_s}}_{names}_{width}": model.format(value)
        for names, value in _TRANSCENDENTALS.items()
        for width, model in _MODELS.items()
    },
    "{s,v,v_pk}_{fma,fmac,fmaak,fmamk}_f16": "r.f = fma16(a.f, b.f, c.f)",
    "{s,v}_{fma,fmac,fmaak,fmamk,fma_mix}_f32 v_fma_mix{lo,hi}_f16": (
        "r.f = __builtin_fmaf(a.f, b.f, c.f)"
    ),
    "v_fma_f64": "r.d = __builtin_fma(a.d, b.d, c.d)",
    "{s,v}_cvt_{f16_f32,f32_f16}": "r.f = QUIET(a.f)",
    "{s,v}_cvt_f32_{i32,u32} v_cvt_f16_{i16,u16}": "r.f = a.i",
    "v_cvt_f32_ubyte0": "r.f = a.u & 0xFF",
    "v_cvt_f32_f64": "r.f = a.d",
    "v_cvt_f64_f32": "r.d = a.f",
    "v_cvt_f64_{i32,u32}": "r.d = a.i",
    "{s,v}_cvt_i32_f32": "r.i = to_integer(a.f, -0x1p31, 0x1p31 - 1)",
    "{s,v}_cvt_u32_f32": "r.i = to_integer(a.f, 0, 0x1p32 - 1)",
    "v_cvt_i16_f16": "r.i = to_integer(a.f, -0x1p15, 0x1p15 - 1)",
    "v_cvt_u16_f16": "r.i = to_integer(a.f, 0, 0x1p16 - 1)",
    "v_{cmp,cmpx}_class_f16": "r.u = b.u >> float_class(a.u, 16, 10) & 1",
    "v_{cmp,cmpx}_class_f32": "r.u = b.u >> float_class(a.u, 32, 23) & 1",
    "v_{cmp,cmpx}_class_f64": "r.u = b.u >> float_class(a.u, 64, 52) & 1",
    "v_cvt_i32_f64": "r.i = to_integer(a.d, -0x1p31, 0x1p31 - 1)",
    "v_cvt_u32_f64": "r.i = to_integer(a.d, 0, 0x1p32 - 1)",
}

# The parts into which encoding.py splits an access, and a step that does nothing.
_MICRO_OPS = {
    "nothing": "",
    **{f"load_u{bits}": f"r.u = load(at, {bits // 8})" for bits in (8, 16, 32)},
    **{f"load_i{bits}": f"r.i = (i{bits})load(at, {bits // 8})" for bits in (8, 16)},
    **{
        f"store_u{bits}": f"u8 *to = at; if (to) __builtin_memcpy(to, &a, {bits // 8})"
        for bits in (8, 16, 32)
    },
}

_TABLE = _MICRO_OPS | _SCALAR | _INTEGER | _FLOAT
_FIRST = 6  # after the members of `Control`

NUMBERS = {name: number for number, names in enumerate(_TABLE, _FIRST) for name in expand(names)}
CASES = "\n".join(
    f"case {number}: EACH_LANE_IN_TURN {{ {statement}; }} break;"
    for number, statement in enumerate(_TABLE.values(), _FIRST)
)
