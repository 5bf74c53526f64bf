"""The scalar unit's integer instructions. RDNA4 renamed some, and both names are here."""

import operator

import numpy as np

from . import integers
from .integers import shift_left, shift_right
from .values import I64, U32, U64, Function, Value, rules, select

_LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "and_not0": lambda a, b: ~a & b,
    "and_not1": lambda a, b: a & ~b,
    "or_not0": lambda a, b: ~a | b,
    "or_not1": lambda a, b: a | ~b,
}

_LEAVE_SCC: dict[str, Function] = {
    "s_mov_{b32,b64} s_movk_i32": lambda x: x,
    "s_{mul,mulk}_i32 s_mul_u64": operator.mul,
    "s_mul_hi_{i32,u32}": integers.multiply_high,
    "s_add_nc_u64": operator.add,
    "s_sub_nc_u64": operator.sub,
    "s_sext_i32_i8": lambda x: x << 24 >> 24,
    "s_sext_i32_i16": lambda x: x,
    "s_brev_b32": integers.reverse_bits,
    "s_clz_i32_{u32,u64}": integers.leading_zeros,
    "s_cls_i32 s_cls_i32_i64": integers.leading_signs,
    "s_ctz_i32_{b32,b64}": integers.trailing_zeros,
    "s_bfm_b32": lambda length, start: shift_left(shift_left(U32(1), length) - 1, start),
    "s_bfm_b64": lambda length, start: shift_left(shift_left(U64(1), length) - 1, start),
    "s_pack_ll_b32_b16": lambda a, b: a & 0xFFFF | b << 16,
    "s_pack_lh_b32_b16": lambda a, b: a & 0xFFFF | b & 0xFFFF0000,
    "s_pack_hl_b32_b16": lambda a, b: a >> 16 | b << 16,
    "s_pack_hh_b32_b16": lambda a, b: a >> 16 | b & 0xFFFF0000,
}

# SCC is whether the result is not zero.
_TEST_RESULT: dict[str, Function] = {
    **{f"s_{name}_{{b32,b64}}": function for name, function in _LOGIC.items()},
    "s_not_{b32,b64}": operator.invert,
    "s_lshl_{b32,b64}": shift_left,
    "s_lshr_{b32,b64} s_ashr_{i32,i64}": shift_right,
    "s_bfe_{i,u}{32,64}": lambda x, field: integers.bit_field(x, field, field >> 16 & 0x7F),
    "s_abs_i32": abs,
    "s_absdiff_i32": lambda a, b: abs(a - b),
    "s_bcnt0_i32_{b32,b64}": lambda x: np.bitwise_count(~x),
    "s_bcnt1_i32_{b32,b64}": np.bitwise_count,
}


def _shift_and_add(count: int) -> Function:
    def function(a: Value, b: Value) -> tuple[Value, Value]:
        total = (I64(a) << count) + b
        return total, total >> 32 != 0

    return function


# These give the result and SCC.
_SET_SCC: dict[str, Function] = {
    "s_{add,add_co}_u32": integers.add_with_carry,
    "s_{sub,sub_co}_u32": integers.subtract_with_borrow,
    "s_{add,add_co,addk,addk_co}_i32": integers.add_with_overflow,
    "s_{sub,sub_co}_i32": integers.subtract_with_overflow,
    "s_min_{i32,u32}": lambda a, b: (select(a < b, a, b), a < b),
    "s_max_{i32,u32}": lambda a, b: (select(a >= b, a, b), a >= b),
    **{f"s_lshl{count}_add_u32": _shift_and_add(count) for count in (1, 2, 3, 4)},
}
_CHAIN_SCC: dict[str, Function] = {
    "s_{addc,add_co_ci}_u32": integers.add_with_carry,
    "s_{subb,sub_co_ci}_u32": integers.subtract_with_borrow,
}
_UPDATE: dict[str, Function] = {
    "s_bitset0_{b32,b64}": lambda bit, old: old & ~shift_left(old.dtype.type(1), bit),
    "s_bitset1_{b32,b64}": lambda bit, old: old | shift_left(old.dtype.type(1), bit),
}


def _testing(function: Function) -> Function:
    return lambda *sources: (result := function(*sources), result != 0)


def _saving_exec(function: Function) -> Function:
    return lambda source, old: (old, new := function(source, old), new != 0)


RULES = (
    rules(_LEAVE_SCC)
    | rules({names: _testing(f) for names, f in _TEST_RESULT.items()}, writes=("scc",))
    | rules(_SET_SCC, writes=("scc",))
    | rules(_CHAIN_SCC, reads=("scc",), writes=("scc",))
    | rules(_UPDATE, reads=("result",))
    | rules({"s_cselect_{b32,b64}": lambda a, b, scc: select(scc, a, b)}, reads=("scc",))
    | rules(
        {"s_cmov_{b32,b64} s_cmovk_i32": lambda new, old, scc: select(scc, new, old)},
        reads=("result", "scc"),
    )
    | rules(
        {f"s_{name}_saveexec_b32": _saving_exec(f) for name, f in _LOGIC.items()},
        reads=("exec",),
        writes=("exec", "scc"),
    )
)
