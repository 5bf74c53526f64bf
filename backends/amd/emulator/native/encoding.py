"""Splits an instruction into the micro-ops that interpreter.c runs, and packs them for it."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...instruction import AGPR, EXEC, NULL, OFF, SCC, VCC, VGPR, Instruction, Operand, Operation
from ...signatures import access_bits
from .. import access, steps
from ..values import Unimplemented
from ..waves import constant_bits, type_bits
from .opcodes import NUMBERS

Place = IntEnum("Place", "NOWHERE CONSTANT SCALAR VECTOR MASK", start=0)
Control = IntEnum(
    "Control", "STOP END JUMP_IF_ZERO JUMP_UNLESS_ZERO LOCATE_GLOBAL LOCATE_LDS", start=0
)

_OPERAND = struct.Struct("<4Q2H3Bx")
_MICRO_OP = struct.Struct(f"<4i4B4x{3 * _OPERAND.size}s{3 * _OPERAND.size}s")
MICRO_OP_SIZE = _MICRO_OP.size

FIRST_VGPR = 1
"""The row of v0 among a wave's vectors. The row before it holds a partial result."""
_TEMPORARY = AGPR  # a code that RDNA does not use

_JUMPS = {
    "s_branch": (Control.JUMP_IF_ZERO, NULL),
    "s_cbranch_scc0": (Control.JUMP_IF_ZERO, SCC),
    "s_cbranch_scc1": (Control.JUMP_UNLESS_ZERO, SCC),
    "s_cbranch_vccz": (Control.JUMP_IF_ZERO, VCC),
    "s_cbranch_vccnz": (Control.JUMP_UNLESS_ZERO, VCC),
    "s_cbranch_execz": (Control.JUMP_IF_ZERO, EXEC),
    "s_cbranch_execnz": (Control.JUMP_UNLESS_ZERO, EXEC),
}


class _MicroOp(NamedTuple):
    opcode: int
    results: Sequence[Operand] = ()
    sources: Sequence[Operand] = ()
    is_scalar: bool = False
    raw: bool = False  # floats come and go as their bits
    offset: int = 0
    length: int = 0
    is_store: bool = False


class Encoded(NamedTuple):
    data: bytes
    vgprs: int  # how many a wave needs for it. The interpreter reads every operand as a pair.


@lru_cache(maxsize=1 << 15)
def encode(instruction: Instruction) -> Encoded:
    """An instruction that the fast path lacks becomes a STOP."""
    try:
        parts = _micro_ops(instruction.operations)
        advances = [0] * (len(parts) - 1) + [len(instruction.data)]
        data = b"".join(map(_pack, parts, advances))
    except Unimplemented:
        return Encoded(STOP, 0)
    codes = [operand.code for part in parts for operand in (*part.results, *part.sources)]
    return Encoded(data, max((code - VGPR + 2 for code in codes if VGPR <= code < AGPR), default=0))


def _micro_ops(operations: Sequence[Operation]) -> list[_MicroOp]:
    if not operations:
        raise Unimplemented
    operation = operations[0]
    if steps.has_no_effect(operation):
        return [_MicroOp(NUMBERS["nothing"], is_scalar=True)]
    if operation.name == "s_endpgm":
        return [_MicroOp(Control.END)]
    if operation.name in _JUMPS:
        control, code = _JUMPS[operation.name]
        tested = Operand(code, "scc" if code == SCC else "b32")
        return [_MicroOp(control, (), [tested], True, offset=steps.branch_distance(operation))]
    if operation.encoding in ("SMEM", "GLOBAL", "DS"):
        return _access(operation)
    if len(operations) == 2:
        return _together(*map(_computation, operations))
    return _packed(operation) if operation.name.startswith("v_pk_") else [_computation(operation)]


def _computation(operation: Operation) -> _MicroOp:
    name = operation.name
    if name not in NUMBERS or operation.modifiers.keys() & {"clmp", "omod"}:
        raise Unimplemented
    if name == "v_readfirstlane_b32":
        return _MicroOp(NUMBERS[name], operation.results, operation.sources)
    rule = steps.rule_for(operation)
    results, sources = steps.operands(operation, rule)
    return _MicroOp(NUMBERS[name], results, sources, name.startswith(("s_", "v_s_")), rule.raw)


def _packed(operation: Operation) -> list[_MicroOp]:
    whole, (result,) = _computation(operation), operation.results
    low, high = (
        whole._replace(
            results=[Operand(result.code, result.type.removeprefix("2x"), high=upper)],
            sources=steps.halves(operation, operation.sources, upper),
        )
        for upper in (False, True)
    )
    return _together(low, high)


def _together(first: _MicroOp, second: _MicroOp) -> list[_MicroOp]:
    """Two computations that both read their sources before either writes."""
    (result,) = first.results
    if all(source.code != result.code for source in second.sources):
        return [first, second]
    held = result._replace(code=_TEMPORARY)
    move = _MicroOp(NUMBERS["v_mov_b32"], [result], [held], raw=True)
    return [first._replace(results=[held]), second, move]


def _access(operation: Operation) -> list[_MicroOp]:
    """One micro-op checks the address, and then one moves each word."""
    offsets, length = access.offsets(operation), access_bits(operation.name) // 8
    is_scalar, is_store = operation.encoding == "SMEM", not operation.results
    if operation.encoding == "DS":
        control, address = Control.LOCATE_LDS, [operation.sources[0], Operand(OFF, "u32")]
    else:
        control, address = Control.LOCATE_GLOBAL, [operation.sources[0], operation.sources[-1]]
    first = min(offsets)
    span = max(offsets) + length - first
    parts = [_MicroOp(control, (), address, is_scalar, False, first, span, is_store)]
    starts = [offset - first + start for offset in offsets for start in range(0, length, 4)]
    unit = f"{'i' if access.is_signed(operation) else 'u'}{8 * min(length, 4)}"
    for start, register in zip(starts, access.data_registers(operation), strict=True):
        if is_store:
            parts.append(_MicroOp(NUMBERS[f"store_{unit}"], (), [register], offset=start))
        else:
            parts.append(_MicroOp(NUMBERS[f"load_{unit}"], [register], (), is_scalar, offset=start))
    return parts


def _pack(part: _MicroOp, advance: int) -> bytes:
    return _MICRO_OP.pack(
        *(part.opcode, advance, part.offset, part.length),
        *(part.is_scalar, part.is_store, len(part.sources), len(part.results)),
        b"".join([_operand(source, part.raw, is_result=False) for source in part.sources]),
        b"".join([_operand(result, part.raw, is_result=True) for result in part.results]),
    )


@lru_cache(maxsize=1 << 14)
def _operand(operand: Operand, raw: bool, is_result: bool) -> bytes:
    code, type_, bits = operand.code, operand.type, type_bits(operand.type)
    constant = constant_bits(operand)
    if constant is not None:
        if type_ == "mask" and constant and not is_result:
            raise Unimplemented
        place, index = Place.NOWHERE if is_result else Place.CONSTANT, 0
    elif code >= VGPR:
        place, index = Place.VECTOR, 0 if code == _TEMPORARY else code - VGPR + FIRST_VGPR
    else:
        place, index = Place.MASK if type_ == "mask" else Place.SCALAR, code
    top = 1 << bits - 1
    keep = (top if operand.absolute else 2 * top) - 1
    flip, sign = top * operand.negate, top * type_.startswith("i")
    shift = 16 * (operand.high and bits == 16)
    is_half = type_ == "f16" and not raw
    return _OPERAND.pack(constant or 0, keep, flip, sign, place, index, bits, shift, is_half)


STOP = _pack(_MicroOp(Control.STOP), 0)
