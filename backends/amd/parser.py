"""Turns the decoder's fields into operations, with a function for each microcode format."""

import re
from collections.abc import Callable, Mapping
from functools import cache

from .decoder import Decoded
from .instruction import (
    AGPR,
    EXEC,
    LITERAL,
    NULL,
    OFF,
    VCC,
    VGPR,
    Operand,
    Operation,
    UnknownForm,
    signed,
)
from .signatures import HALVES, access_bits, signature
from .targets import Family

Fields = Mapping[str, int]

_CARRY_OUT = re.compile(r"v_(add|sub)\w*_co_\w+")
_SDWA_FIELDS = ("clmp", "omod", "dst_sel", "dst_unused", "src0_sel", "src1_sel")
_CACHE_FIELDS = ("glc", "slc", "dlc", "sc0", "nt", "sc1", "th", "scope", "nv", "gds")

# Programs use the same few operands over and over.
_operand = cache(Operand)


def parse(decoded: Decoded, family: Family) -> tuple[Operation, ...]:
    encoding = decoded.encoding.removesuffix("_LIT").removesuffix("_SDST")
    fields = decoded.numbers()
    if encoding == "VOPD":
        return tuple(_dual(decoded.mnemonic(f"op{x}"), x, fields, family) for x in "xy")
    if encoding not in _FORMATS:
        raise UnknownForm(f"the {encoding} format is not implemented")
    mnemonic = decoded.mnemonic()
    name = mnemonic.removesuffix("_e32").removesuffix("_e64")
    return (_FORMATS[encoding](name, encoding, fields, family),)


def _source(code: int, type_: str, fields: Fields) -> Operand:
    if code == LITERAL and "literal" not in fields:
        raise UnknownForm("an operand is a literal, but the decoder read none")
    return _operand(code, type_, fields["literal"] if code == LITERAL else 0)


def _with_constant(name: str, sources: list[Operand], fields: Fields) -> tuple[Operand, ...]:
    """fmamk multiplies by a literal and fmaak adds one, and no operand field says so."""
    if "fmamk" in name or "fmaak" in name:
        sources.insert(1 if "fmamk" in name else 2, _source(LITERAL, sources[0].type, fields))
    return tuple(sources)


def _present(fields: Fields, names: tuple[str, ...]) -> dict[str, int]:
    return {name: fields[name] for name in names if fields.get(name)}


def _scalar(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    result_type, *types = signature(name, family)
    codes = [fields[field] for field in ("ssrc0", "ssrc1") if field in fields]
    sources = [_source(code, type_, fields) for code, type_ in zip(codes, types, strict=False)]
    has_result = "sdst" in fields and not name.startswith(("s_setpc", "s_barrier_signal"))
    results = (_operand(fields["sdst"], result_type),) if has_result else ()
    if name == "s_getpc_b64":
        sources = []
    return Operation(name, encoding, results, _with_constant(name, sources, fields), {})


def _immediate(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    results = (_operand(fields["sdst"], signature(name, family)[0]),) if "sdst" in fields else ()
    return Operation(name, encoding, results, (), {"simm16": fields["simm16"]})


def _short_vector(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """VOP1, VOP2 and VOPC: 32 bits, with VCC wherever a lane mask is needed."""
    if name == "v_nop":
        return Operation(name, encoding, (), (), {})
    result_type, *types = signature(name, family)
    codes = [fields[field] for field in ("src0", "vsrc1") if field in fields]
    if types[-1] == "mask":
        codes.append(VCC)
    sources = [_source(code, type_, fields) for code, type_ in zip(codes, types, strict=False)]
    if result_type != "mask":
        results = [_operand(fields["vdst"], result_type)]
    else:
        results = [_operand(EXEC if _writes_exec(name, family) else VCC, "mask")]
    if _CARRY_OUT.fullmatch(name):
        results.append(_operand(VCC, "mask"))
    if name == "v_readfirstlane_b32":
        results = [_operand(fields["vdst"] % VGPR, result_type)]
    if name == "v_accvgpr_mov_b32":
        results, sources = [_accumulator(results[0])], [_accumulator(sources[0])]
    if family != "cdna":
        results, sources = [*map(_half, results)], [*map(_half, sources)]
    one_encoding = re.search("fma[am]k|readfirstlane|accvgpr", name)
    operands = tuple(results), _with_constant(name, sources, fields)
    return Operation(name, encoding, *operands, {}, "" if one_encoding else "_e32")


def _writes_exec(name: str, family: Family) -> bool:
    return name.startswith("v_cmpx") and family != "cdna"


def _half(operand: Operand) -> Operand:
    """In RDNA's short encodings, the top bit of a 16-bit operand's VGPR number picks the half."""
    if operand.code >= VGPR + 128 and operand.type in HALVES:
        return operand._replace(code=operand.code - 128, high=True)
    return operand


def _accumulator(operand: Operand, chosen: int = 1) -> Operand:
    if chosen and VGPR <= operand.code < AGPR:
        return operand._replace(code=operand.code - VGPR + AGPR)
    return operand


def _sdwa(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """CDNA's short vector instructions with a second word, which selects bytes or halves."""
    plain = _short_vector(name, encoding, {**fields, "src0": fields["vsrc0"]}, family)
    results, sources = list(plain.results), list(plain.sources)
    count = 2 if "vsrc1" in fields else 1
    for i, source in enumerate(sources[:count]):
        sources[i] = source._replace(
            code=source.code - VGPR * fields[f"s{i}"],
            negate=bool(fields[f"src{i}_neg"]),
            absolute=bool(fields[f"src{i}_abs"]),
            sign_extend=bool(fields[f"src{i}_sext"]),
        )
    if fields.get("sd"):
        results[0] = _operand(fields["sdst"], "mask")
    modifiers = {field: fields[field] for field in _SDWA_FIELDS[: 4 + count] if field in fields}
    return Operation(name, encoding, tuple(results), tuple(sources), modifiers, "_sdwa")


def _long_vector(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """VOP3, and VOP3SD, which has a second result where VOP3 has `abs` and `opsel`."""
    result_type, *types = signature(name, family)
    # Opcodes are in blocks: those of VOPC and VOP2, of VOP1, then of three sources and of two.
    # gfx950 put some of its new ones in the wrong block.
    unary, ternary, binary = (320, 448, 640) if family == "cdna" else (384, 512, 768)
    opcode = fields["op"]
    if unary <= opcode < ternary or name.startswith("v_s_"):
        count = 1
    elif ternary <= opcode < binary or types[-1] == "mask" or "imum3" in name:
        count = min(3, len(types))
    else:
        count = 2
    if name.startswith("v_bitop3"):  # its truth table is in the fields that modify floats
        table = fields["omod"] << 6 | fields["abs"] << 3 | fields["neg"]
        fields = {**fields, "bitop3": table, "omod": 0, "abs": 0, "neg": 0}
    negate, absolute, high = fields["neg"], fields.get("abs", 0), fields.get("opsel", 0)
    sources = [_source(fields[f"src{i}"], types[i], fields) for i in range(count)]
    if negate or absolute or high:
        sources = [
            source._replace(
                negate=bool(negate >> i & 1),
                absolute=bool(absolute >> i & 1),
                high=bool(high >> i & 1),
            )
            for i, source in enumerate(sources)
        ]
    scalar = result_type == "mask" or name.startswith(("v_s_", "v_readlane"))
    code = EXEC if _writes_exec(name, family) else fields["vdst"] % VGPR + (0 if scalar else VGPR)
    results = [_operand(code, result_type, high=bool(high >> 3))]
    if "sdst" in fields:
        results.append(_operand(fields["sdst"], "mask"))
    modifiers = _present(fields, ("bitop3", "opsel", "clmp", "omod"))
    suffix = "_e64" if opcode < ternary or name == "v_cndmask_b16" else ""
    return Operation(name, encoding, tuple(results), tuple(sources), modifiers, suffix)


def _packed(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """VOP3P: pairs, mixed precision, dot products and matrices."""
    name = name.replace("v_mad_mix", "v_fma_mix")  # LLVM's name for CDNA's, which are fused
    result_type, *types = signature(name, family)
    count = 2 if name.startswith("v_pk_") and not re.search("fma|mad|imum3", name) else 3
    result = _operand(fields["vdst"], result_type, high=name == "v_fma_mixhi_f16")
    sources = [_source(fields[f"src{i}"], types[i], fields) for i in range(count)]
    modifiers = _present(fields, ("opsel", "neg", "neg_hi", "clmp"))
    modifiers["opsel_hi"] = (fields["opsel_hi"] | fields["opsel_hi2"] << 2) % (1 << count)
    if name.startswith("v_accvgpr"):
        reads = name.startswith("v_accvgpr_read")
        name = name.removesuffix("_b32") + "_b32"
        result, sources = _accumulator(result, not reads), [_accumulator(sources[0], reads)]
        modifiers = {}
    elif name.startswith("v_fma_mix"):
        # Here the bits of neg_hi mean abs, and those of opsel_hi mean that a source is a half.
        negate, absolute = modifiers.pop("neg", 0), modifiers.pop("neg_hi", 0)
        for i, source in enumerate(sources):
            is_half = bool(modifiers["opsel_hi"] >> i & 1)
            sources[i] = source._replace(
                type="f16" if is_half else "f32",
                negate=bool(negate >> i & 1),
                absolute=bool(absolute >> i & 1),
                high=is_half and bool(fields["opsel"] >> i & 1),
            )
    return Operation(name, encoding, (result,), tuple(sources), modifiers)


def _mfma(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    chosen = fields["acc_cd"], fields["acc"] & 1, fields["acc"] >> 1, fields["acc_cd"]
    codes = [fields[field] for field in ("vdst", "src0", "src1", "src2")]
    result, *sources = (
        _accumulator(_operand(code, type_), accumulator)
        for code, type_, accumulator in zip(codes, signature(name, family), chosen, strict=True)
    )
    modifiers = _present(fields, ("cbsz", "abid", "blgp"))
    return Operation(name, encoding, (result,), tuple(sources), modifiers)


def _dual(mnemonic: str, half: str, fields: Fields, family: Family) -> Operation:
    name = mnemonic.replace("v_dual_", "v_")
    result_type, *types = signature(name, family)
    codes = [fields[f"src{half}0"], fields[f"vsrc{half}1"], VCC]
    count = {"v_mov_b32": 1, "v_cndmask_b32": 3}.get(name, 2)
    sources = [_source(codes[i], types[i], fields) for i in range(count)]
    result = _operand(fields[f"vdst{half}"], result_type)
    return Operation(name, "VOPD", (result,), _with_constant(name, sources, fields), {})


def _scalar_memory(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """The sources are the base address and a register offset."""
    result = _operand(fields["sdata"], f"b{access_bits(name)}")
    offset = signed(fields["ioffset"], 24) if family == "rdna4" else signed(fields["offset"], 21)
    register = OFF if fields["soffset"] == NULL else fields["soffset"]
    if family == "cdna" and not fields["imm"]:
        register, offset = offset, 0
    elif family == "cdna" and not fields["soffset_en"]:
        register = OFF
    sources = _operand(fields["sbase"], "u64"), _operand(register, "u32")
    modifiers = {"offset": offset, **_present(fields, ("imm", *_CACHE_FIELDS))}
    return Operation(name, encoding, (result,), sources, modifiers)


def _vector_memory(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """Global, scratch and flat memory. The sources are a VGPR address, any data, an SGPR base."""
    if name in ("global_inv", "global_wb"):
        return Operation(name, encoding, (), (), _present(fields, _CACHE_FIELDS))
    if family == "rdna4":
        encoding, offset = encoding.removeprefix("V"), signed(fields["ioffset"], 24)
        address, stored = fields["vaddr"], fields["vsrc"]
    else:
        offset, address, stored = signed(fields["offset"], 13), fields["addr"], fields["data"]
    no_base = encoding == "FLAT" or fields["saddr"] == (0x7F if family == "cdna" else NULL)
    base = OFF if no_base else fields["saddr"]
    if encoding == "SCRATCH":
        sources = [_operand(address if fields["sve"] else OFF, "u32"), _operand(base, "u32")]
    else:
        sources = [_operand(address, "u64" if no_base else "u32"), _operand(base, "u64")]
    is_load = "_load_" in name
    data = _operand(fields["vdst"] if is_load else stored, f"b{access_bits(name)}")
    data = _accumulator(data, fields.get("acc", 0))
    if not is_load:
        sources.insert(1, data)
    modifiers = {"offset": offset, **_present(fields, _CACHE_FIELDS)}
    return Operation(name, encoding, (data,) if is_load else (), tuple(sources), modifiers)


def _lds(name: str, encoding: str, fields: Fields, family: Family) -> Operation:
    """The sources are the address, then any data."""
    bits = access_bits(name)
    count = 2 if re.search("2addr|read2|write2", name) else 1
    if count == 2:
        modifiers = {"offset0": fields["offset0"], "offset1": fields["offset1"]}
    else:
        modifiers = {"offset": fields["offset1"] << 8 | fields["offset0"]}
    modifiers |= _present(fields, _CACHE_FIELDS)
    address, accumulator = _operand(fields["addr"], "u32"), fields.get("acc", 0)
    if re.search("load|read", name):
        result = _accumulator(_operand(fields["vdst"], f"b{count * bits}"), accumulator)
        return Operation(name, encoding, (result,), (address,), modifiers)
    data = [_operand(fields[f"data{i}"], f"b{bits}") for i in range(count)]
    sources = address, *(_accumulator(operand, accumulator) for operand in data)
    return Operation(name, encoding, (), sources, modifiers)


_FORMATS: dict[str, Callable[[str, str, Fields, Family], Operation]] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC"), _scalar),
    **dict.fromkeys(("SOPK", "SOPP"), _immediate),
    **dict.fromkeys(("VOP1", "VOP2", "VOPC"), _short_vector),
    **dict.fromkeys(("VOP1_SDWA", "VOP2_SDWA", "VOPC_SDWA"), _sdwa),
    **dict.fromkeys(("VOP3", "VOP3SD"), _long_vector),
    **dict.fromkeys(("GLOBAL", "SCRATCH", "FLAT", "VGLOBAL", "VSCRATCH", "VFLAT"), _vector_memory),
    "VOP3P": _packed,
    "VOP3P_MFMA": _mfma,
    "SMEM": _scalar_memory,
    "DS": _lds,
}
