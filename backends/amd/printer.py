"""Prints operations in LLVM's assembly syntax."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from .instruction import (
    AGPR,
    EXEC,
    INLINE_FLOATS,
    INLINE_INTEGERS,
    LITERAL,
    M0,
    NULL,
    OFF,
    VCC,
    VGPR,
    Operand,
    Operation,
    UnknownForm,
)
from .signatures import HALVES, width
from .targets import Family

_FIRST_TTMP = 108
_PAIRS = {VCC: "vcc", EXEC: "exec"}
_CDNA_PAIRS = {**_PAIRS, 102: "flat_scratch", 104: "xnack_mask"}
_SPECIAL = {
    NULL: "null",
    M0: "m0",
    235: "src_shared_base",
    236: "src_shared_limit",
    237: "src_private_base",
    238: "src_private_limit",
    251: "src_vccz",
    252: "src_execz",
    253: "src_scc",
    OFF: "off",
}

_SELECTIONS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_SCALES = ("", "mul:2", "mul:4", "div:2")
_SCOPES = ("CU", "SE", "DEV", "SYS")
_HINTS = ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "NT_WB")
_DEPENDENCIES = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in (1, 2, 3, 4)),
    *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{n}" for n in (1, 2, 3)),
)
_SKIPS = ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")


def print_instruction(operations: Sequence[Operation], family: Family) -> str:
    return " :: ".join([_operation(operation, family) for operation in operations])


def _operation(operation: Operation, family: Family) -> str:
    name, encoding, results, sources, modifiers, suffix = operation
    # LLVM leaves some implicit operands unsaid.
    if encoding == "VOPD":
        name = name.replace("v_", "v_dual_", 1)
        sources = tuple(source for source in sources if source.type != "mask")
    elif name.startswith("v_cmpx") and family != "cdna":
        results = ()
    elif encoding == "FLAT":
        sources = sources[:-1]
    operands = [_operand(operand, family) for operand in results + sources]
    words: list[str] = []
    if "simm16" in modifiers:
        operands += _immediate(name, encoding, modifiers["simm16"], family)
    elif encoding == "SMEM":
        offset = modifiers["offset"]
        if sources[1].code == OFF:
            operands[-1] = "null" if family == "rdna3" and not offset else hex(offset)
        elif offset or family == "rdna4" or "imm" in modifiers:  # CDNA encodes "no offset" apart
            words.append(f"offset:{offset:#x}")
    if modifiers:
        words += _modifiers(operation)
    return " ".join(filter(None, [name + suffix, ", ".join(operands), *words]))


@lru_cache(maxsize=1 << 14)
def _operand(operand: Operand, family: Family) -> str:
    code = operand.code
    if code == LITERAL:
        text = hex(operand.literal & 0xFFFF if operand.type in HALVES else operand.literal)
    elif code in INLINE_INTEGERS:
        text = str(INLINE_INTEGERS[code])
    elif code in INLINE_FLOATS:
        digits = 17 if operand.type.endswith("64") else 8
        text = str(round(INLINE_FLOATS[code], digits))
    else:
        text = _register(code, width(operand.type, family), family)
    if operand.sign_extend:
        text = f"sext({text})"
    if operand.absolute:
        text = f"|{text}|"
    if operand.negate:
        # A minus sign on a number would make it another number.
        text = f"neg({text})" if text[0] in "-0123456789" else f"-{text}"
    return text


def _register(code: int, count: int, family: Family) -> str:
    pairs = _CDNA_PAIRS if family == "cdna" else _PAIRS
    if count == 2 and code in pairs:
        return pairs[code]
    if code & ~1 in pairs:
        return pairs[code & ~1] + ("_hi" if code & 1 else "_lo")
    if code in _SPECIAL:
        return "m0" if family == "cdna" and code == NULL else _SPECIAL[code]
    if NULL < code < VGPR:
        raise UnknownForm(f"the operand code {code} is not implemented")
    files = (("a", AGPR), ("v", VGPR), ("ttmp", _FIRST_TTMP), ("s", 0))
    prefix, number = next((prefix, code - first) for prefix, first in files if code >= first)
    return f"{prefix}{number}" if count == 1 else f"{prefix}[{number}:{number + count - 1}]"


def _modifiers(operation: Operation) -> Iterator[str]:
    """In the order that the assembler requires."""
    name, encoding, _, sources, modifiers, _ = operation

    def flags(field: str) -> str:
        bits = [modifiers[field] >> i & 1 for i in range(len(sources))]
        if encoding == "VOP3":  # the result has a flag too
            bits.append(modifiers[field] >> 3)
        return f"[{','.join(map(str, bits))}]"

    for field in ("offset", "offset0", "offset1", "cbsz", "abid", "blgp"):
        if modifiers.get(field) and encoding != "SMEM":
            yield f"{field}:{modifiers[field]}"
    yield from (f for f in ("glc", "slc", "dlc", "sc0", "nt", "sc1", "nv", "gds") if f in modifiers)
    if "th" in modifiers:
        kind = "LOAD" if "_load_" in name else "STORE"
        hint = _HINTS[modifiers["th"]]
        if hint == "LU" and (kind == "STORE" or modifiers.get("scope") == 3):
            hint = "BYPASS" if modifiers.get("scope") == 3 else "RT_WB"
        yield f"th:TH_{kind}_{hint}"
    if "scope" in modifiers:
        yield f"scope:SCOPE_{_SCOPES[modifiers['scope']]}"
    if table := modifiers.get("bitop3"):
        yield f"bitop3:{table if table <= 10 else hex(table)}"
    if "opsel" in modifiers:
        yield f"op_sel:{flags('opsel')}"
    usual_high = 0 if name.startswith("v_fma_mix") else (1 << len(sources)) - 1
    if modifiers.get("opsel_hi", usual_high) != usual_high:
        yield f"op_sel_hi:{flags('opsel_hi')}"
    if "neg" in modifiers:
        yield f"neg_lo:{flags('neg')}"
    if "neg_hi" in modifiers:
        yield f"neg_hi:{flags('neg_hi')}"
    if modifiers.get("clmp"):
        yield "clamp"
    yield _SCALES[modifiers.get("omod", 0)]
    for field in ("dst_sel", "dst_unused", "src0_sel", "src1_sel"):
        if field in modifiers:
            names = _UNUSED if field == "dst_unused" else _SELECTIONS
            yield f"{field}:{names[modifiers[field]]}"


def _immediate(name: str, encoding: str, value: int, family: Family) -> list[str]:
    """The operand, if any, that stands for the 16-bit field of SOPK and SOPP."""
    if name in ("s_endpgm", "s_code_end", "s_barrier") and value == 0:
        return []
    if name == "s_waitcnt":
        return [_wait_counts(value, family)]
    if name == "s_delay_alu":
        return [_delay(value)]
    if name == "s_sendmsg" and value == 3 and family != "cdna":
        return ["sendmsg(MSG_DEALLOC_VGPRS)"]
    if name == "s_barrier_wait" and value == 0xFFFF:
        return ["0xffff"]
    is_bits = encoding == "SOPK" or name.startswith(("s_wait", "s_clause", "s_set_inst"))
    return [hex(value) if is_bits else str(value)]


def _wait_counts(value: int, family: Family) -> str:
    """A counter at its greatest value is not waited for, and is left out."""
    if family == "cdna":
        memory = value & 15 | value >> 14 << 4
        counts = [("vm", memory, 63), ("exp", value >> 4 & 7, 7), ("lgkm", value >> 8 & 15, 15)]
    else:
        counts = [("vm", value >> 10, 63), ("exp", value & 7, 7), ("lgkm", value >> 4 & 63, 63)]
    waited = [count for count in counts if count[1] != count[2]] or counts
    return " ".join(f"{counter}cnt({count})" for counter, count, _ in waited)


def _delay(value: int) -> str:
    parts = (
        ("instid0", value & 15, _DEPENDENCIES),
        ("instskip", value >> 4 & 7, _SKIPS),
        ("instid1", value >> 7 & 15, _DEPENDENCIES),
    )
    return " | ".join(f"{part}({names[n]})" for part, n, names in parts if n) or "0"
