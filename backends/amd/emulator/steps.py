"""Binds an instruction's operands to the rule for its opcode, giving a function of the waves."""

from collections.abc import Callable, Sequence

import numpy as np

from ..instruction import EXEC, LITERAL, SCC, VCC, Operand, Operation, signed
from . import access, arithmetic, compare, floats, integers, lanes, scalar, vector
from .access import Step
from .values import F32, F64, U16, U32, Function, Rule, Unimplemented, Value, expand
from .waves import Reader, Waves, Writer, reader, writer

RULES = scalar.RULES | vector.RULES | arithmetic.RULES | compare.RULES
_FLOAT_DOTS = expand("v_{dot2,dot2acc}_f32_f16")
_INTEGER_DOTS = expand("v_dot4_{i32_iu8,u32_u8} v_dot8_{i32_iu4,u32_u4}")

APPROXIMATE = frozenset([*arithmetic.TRANSCENDENTAL, *lanes.FLOAT_WMMA, *_FLOAT_DOTS])
"""Opcodes whose exact results the ISA does not give."""

BRANCHES: dict[str, Reader] = {
    "s_branch": lambda waves: np.True_,
    "s_cbranch_scc0": lambda waves: ~waves.registers[SCC],
    "s_cbranch_scc1": lambda waves: waves.registers[SCC],
    "s_cbranch_vccz": lambda waves: waves.registers[VCC] == 0,
    "s_cbranch_vccnz": lambda waves: waves.registers[VCC] != 0,
    "s_cbranch_execz": lambda waves: waves.registers[EXEC] == 0,
    "s_cbranch_execnz": lambda waves: waves.registers[EXEC] != 0,
}
BARRIERS = ("s_barrier", "s_barrier_wait")

# Timing and caches are not modelled: every instruction is complete before the next begins.
_NO_EFFECT = expand(
    "s_nop v_nop s_clause s_delay_alu s_sleep s_setprio s_set_inst_prefetch_distance s_waitcnt "
    "s_waitcnt_{depctr,vscnt,vmcnt,lgkmcnt,expcnt} s_wait_{alu,idle} s_wait_{load,store,ds,km}cnt "
    "s_wait_{load,store}cnt_dscnt s_barrier_signal buffer_gl{0,1}_inv global_{inv,wb}"
)
_CONTROL = frozenset([*BRANCHES, *BARRIERS, "s_endpgm", "s_code_end"])
_DEALLOCATE_VGPRS = 3
_IMPLICIT = {"scc": Operand(SCC, "scc"), "exec": Operand(EXEC, "b32")}


def has_no_effect(operation: Operation) -> bool:
    if operation.name == "s_sendmsg":
        return operation.modifiers["simm16"] == _DEALLOCATE_VGPRS
    return operation.name in _NO_EFFECT


def branch_distance(branch: Operation) -> int:
    """In bytes, from the instruction after the branch."""
    return 4 * signed(branch.modifiers["simm16"], 16)


def bind(operations: Sequence[Operation]) -> Step | None:
    """What an instruction does to registers and memory: None if nothing. Raises Unimplemented."""
    operation = operations[0]
    name = operation.name
    if name in _CONTROL or has_no_effect(operation):
        return None
    if operation.encoding in ("SMEM", "GLOBAL", "SCRATCH", "DS"):
        return access.bind(operation)
    if name in lanes.BINDERS:
        return lanes.BINDERS[name](operation)
    if len(operations) == 1:
        return _single(*_computation(operation))
    (first, (write_first,)), (second, (write_second,)) = map(_computation, operations)

    def dual(waves: Waves) -> None:
        """Both halves read their sources before either writes."""
        x, y = first(waves), second(waves)
        write_first(waves, x)
        write_second(waves, y)

    return dual


def _single(compute: Reader, writers: Sequence[Writer]) -> Step:
    if len(writers) == 1:
        write = writers[0]
        return lambda waves: write(waves, compute(waves))

    def step(waves: Waves) -> None:
        for index, value in enumerate(compute(waves)):
            writers[index](waves, value)

    return step


def _computation(operation: Operation) -> tuple[Reader, list[Writer]]:
    """How to compute an ALU operation's results, and where they go."""
    name, results = operation.name, operation.results
    if name in _FLOAT_DOTS or name in _INTEGER_DOTS:
        return _dot(operation), [writer(results[0])]
    rule = rule_for(operation)
    if name.startswith("v_pk_"):
        return _packed(operation, rule.function), [writer(Operand(results[0].code, "u32"))]
    results, sources = operands(operation, rule)
    readers = [reader(source, rule.raw) for source in sources]
    return _applied(rule.function, readers), [writer(result) for result in results]


def operands(operation: Operation, rule: Rule) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
    """The results and the sources of the rule's function, implicit ones included."""
    results, sources = operation.results, operation.sources
    if operation.encoding == "SOPK":
        results, sources = _immediate_operands(operation)
    if rule.reads:
        sources += tuple(_IMPLICIT.get(what) or results[0] for what in rule.reads)
    if rule.writes:
        results += tuple(_IMPLICIT[what] for what in rule.writes)
    return results, sources


def rule_for(operation: Operation) -> Rule:
    name, modifiers = operation.name, operation.modifiers
    if name not in RULES:
        raise Unimplemented(name)
    if "omod" in modifiers:
        raise Unimplemented(f"{name} with an output multiplier")
    rule = RULES[name]
    if "clmp" not in modifiers:
        return rule
    if name in vector.CLAMPED:
        return vector.CLAMPED[name]
    if "f" not in operation.results[0].type:
        raise Unimplemented(f"{name} with clamp")
    return rule._replace(function=lambda *sources: floats.clamp(rule.function(*sources)))


def _applied(function: Function, readers: Sequence[Reader]) -> Reader:
    """Spelled out for each count of sources, as this is the emulator's inner loop."""
    match readers:
        case [a]:
            return lambda waves: function(a(waves))
        case [a, b]:
            return lambda waves: function(a(waves), b(waves))
    a, b, c = readers
    return lambda waves: function(a(waves), b(waves), c(waves))


def _immediate_operands(operation: Operation) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
    """SOPK's register is a result, a source or both, and its other source is a 16-bit number."""
    (register,), value = operation.results, operation.modifiers["simm16"]
    extended = signed(value, 16) % 2**32 if register.type == "i32" else value
    immediate = Operand(LITERAL, register.type, extended)
    if "movk" in operation.name:
        return (register,), (immediate,)
    return (() if "cmpk" in operation.name else (register,)), (register, immediate)


def halves(operation: Operation, sources: Sequence[Operand], upper: bool) -> list[Operand]:
    """The half of each packed source that goes into the lower or the upper result."""
    modifiers = operation.modifiers
    chosen = modifiers.get("opsel_hi", 7) if upper else modifiers.get("opsel", 0)
    negated = modifiers.get("neg_hi" if upper else "neg", 0)
    return [
        source._replace(
            type=source.type.removeprefix("2x"),
            high=bool(chosen >> i & 1),
            negate=bool(negated >> i & 1),
        )
        for i, source in enumerate(sources)
    ]


def _packed(operation: Operation, function: Function) -> Reader:
    encode: Callable[[Value], Value] = floats.to_half if operation.name.endswith("f16") else U16
    low, high = (
        _applied(function, [*map(reader, halves(operation, operation.sources, upper))])
        for upper in (False, True)
    )
    return lambda waves: U32(encode(low(waves))) | U32(encode(high(waves))) << 16


def _dot(operation: Operation) -> Reader:
    name, modifiers = operation.name, operation.modifiers
    if "clmp" in modifiers:
        raise Unimplemented(f"{name} with clamp")
    a, b, c = (*operation.sources, operation.results[0])[:3]
    negated = modifiers.get("neg", 0)
    if name in _INTEGER_DOTS:
        bits = 8 if "dot4" in name else 4
        return _applied(
            lambda a, b, c: integers.dot_of_parts(a, b, bits, negated) + c,
            [reader(Operand(source.code, "u32", source.literal)) for source in (a, b, c)],
        )
    (a0, b0), (a1, b1) = (map(reader, halves(operation, (a, b), upper)) for upper in (False, True))
    addend = reader(c._replace(negate=bool(negated >> 2)))
    return lambda w: F32(F64(a0(w)) * b0(w) + F64(a1(w)) * b1(w) + addend(w))
