"""The types of an instruction's operands, worked out from its mnemonic.

A type is as the mnemonics spell it, such as f32, u16 or b128. "2xf16" is a packed pair, and "mask"
has a bit for each lane. tinygrad's operand tables are not used, because they are under test.
"""

import re
from functools import cache

from .instruction import UnknownForm
from .targets import Family

HALVES = ("f16", "i16", "u16", "b16")  # these take half a register

_TYPE = re.compile(r"(?<=_)(?:bf|fp|iu|[bfiu])\d+(?=_|$)")

# As a rule, the first type in a mnemonic is the result's and the last is every source's. These are
# the exceptions, as "result source...", with D and S standing for those two types.
_EXCEPTIONS = {
    r"v_cmpx?_class_.*": "mask S u32",
    r"v_cmpx?_.*": "mask S S",
    r"v_cndmask_.*": "D S S mask",
    r"v_(add|sub|subrev)_co_ci_u32|v_(addc|subb|subbrev)_co_u32": "D S S mask",
    r"v_(lshl|lshr|ashr)rev_.64": "D u32 S",
    r"v_lshl_add_u64": "D S u32 S",
    r"v_ldexp_f16": "D S i16",
    r"v_ldexp_.*|v_trig_preop_f64": "D S i32",
    r"v_mad_(co_)?[iu](32|64)_[iu](16|32)": "D S S D",
    r"v_cvt_f32_ubyte.": "D u32",
    r"v_cvt_pk_?(rtz_f16|norm_.16|b?.16)_.*": "b32 S S",
    r"v_cvt_pk_f32_(fp|bf)8": "b64 u32",
    r"v_dot2(acc|c)?_f32_b?f16": "D 2xf16 2xf16 D",
    r"v_dot2(c)?_.32_.16": "D 2xu16 2xu16 D",
    r"v_fma_mix_f32": "f32 f32 f32 f32",
    r"v_fma_mix(lo|hi)_f16": "f16 f32 f32 f32",
    r"v_pk_mov_b32": "2xb32 2xb32 2xb32",
    r"s_(lshl|lshr|ashr|bfe|bitcmp.)_.*": "D S u32",
    r"s_(bfm|bitset.)_.*|s_pack_.*|s_cvt_hi_f32_f16": "D u32 u32",
}
_NAMED_SIZES = {"byte": 8, "ubyte": 8, "sbyte": 8, "short": 16, "ushort": 16, "sshort": 16}
_MATRIX = re.compile(r"v_(?:wmma|mfma)_([a-z]+\d+)_(\d+)x(\d+)x(\d+)(?:_(\d+)b)?_([a-z]+\d+).*")


@cache
def signature(name: str, family: Family) -> tuple[str, ...]:
    """The type of the result, then of the sources. An instruction may use fewer sources."""
    if matrix := _MATRIX.fullmatch(name):
        return _matrix_signature(matrix, family)
    # Anything narrower than 16 bits, or 24 bits wide, is a part of a 32-bit operand.
    types = [
        t if _bits(t) in (16, 32, 64) else "i32" if t[0] == "i" else "u32"
        for t in _TYPE.findall(name)
    ] or ["b32"]
    for pattern, exception in _EXCEPTIONS.items():
        if re.fullmatch(pattern, name):
            return tuple(exception.replace("D", types[0]).replace("S", types[-1]).split())
    if name.startswith("v_pk_"):
        return (f"2x{types[0]}",) * 4
    return types[0], types[-1], types[-1], types[-1]


def _matrix_signature(matrix: re.Match[str], family: Family) -> tuple[str, ...]:
    """Each matrix is spread evenly over a wave's lanes."""
    rows, columns, depth, blocks = (int(n or 1) for n in matrix.group(2, 3, 4, 5))
    # RDNA3 holds each factor twice, and gives a 16-bit result a whole register.
    lanes = 64 if family == "cdna" else 32
    copies, result_bits = (2, 32) if family == "rdna3" else (1, _bits(matrix[1]))
    result = f"b{blocks * rows * columns * result_bits // lanes}"
    factor = f"b{copies * blocks * rows * depth * _bits(matrix[6]) // lanes}"
    return result, factor, factor, result


def _bits(type_: str) -> int:
    return int(type_.lstrip("bfipux"))


@cache
def width(type_: str, family: Family) -> int:
    """How many 32-bit registers an operand of this type takes."""
    if type_ == "mask":
        return 2 if family == "cdna" else 1
    count, _, element = type_.rpartition("x")
    return max(1, int(count or 1) * _bits(element) // 32)


@cache
def access_bits(name: str) -> int:
    """How many bits a load or store moves for each address."""
    if not re.search("_(load|store|read|write)", name) or re.search("addtid|lds|block|buf", name):
        raise UnknownForm("of the memory instructions, only plain loads and stores are implemented")
    for word in name.split("_"):
        if size := re.fullmatch(r"[biu](\d+)", word):
            return int(size[1])
        if word.startswith("dword"):
            return 32 * int(word.partition("x")[2] or 1)
        if word in _NAMED_SIZES:
            return _NAMED_SIZES[word]
    raise UnknownForm("the mnemonic gives no size")
