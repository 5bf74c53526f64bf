"""The fast path in C gives the same bits as the rules in NumPy, for each opcode that it has."""

import inspect
import re
from functools import cache

import numpy as np

from conformance.backends.amd.emulator import bind, native, steps
from conformance.backends.amd.emulator.memory import GlobalMemory, PrivateMemory
from conformance.backends.amd.emulator.native.opcodes import NUMBERS
from conformance.backends.amd.emulator.waves import Waves, reader
from conformance.backends.amd.instruction import (
    EXEC,
    SCC,
    VCC,
    VGPR,
    Instruction,
    Listing,
    Operand,
    Operation,
)
from conformance.backends.amd.signatures import signature

WAVES = 128
WORDS = [0, 1, 2, 8, 31, 32, 63, 64, 0xFFFF, 0x80008, 0x800000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
FLOATS = [0x3F800000, 0xBF000000, 0x40200000, 0x4F000000, 0x7F800000, 0x7FA00000, 0xFFC00000]
DOUBLES = [0x3FF00000, 0xC0040000, 0x41E00000, 0x7FF00000, 0x7FF40000, 0x7FF80000]  # high words
HALVES = [0x3C00BC00, 0x7C00FC00, 0x7D007E00, 0x80000001, 0x7BFF4100]


@cache
def words(seed, shape):
    """Edges of every type, so that equal operands and pairs of special ones are common."""
    random = np.random.default_rng(seed)
    edges = random.choice(np.array([0] * 6 + WORDS + FLOATS + DOUBLES + HALVES, np.uint32), shape)
    return np.where(random.random(shape) < 0.6, edges, random.integers(0, 2**32, shape, np.uint32))


def random_waves():
    memory = {"GLOBAL": GlobalMemory(), "DS": PrivateMemory("LDS", 0, np.zeros((WAVES, 1), int))}
    waves = Waves(WAVES, 32, memory)
    for code in (*range(8), VCC, EXEC):
        waves.registers[code] = words(code, (WAVES, 1))
    waves.registers[VGPR : VGPR + 8] = words(VGPR, (8, WAVES, 32))
    waves.registers[SCC] = words(SCC, (WAVES, 1)) % 2 == 1
    waves.resume(None)
    return waves


def source_count(name):
    rule = steps.RULES[name]
    if re.search("(add|sub|subrev)_co(_ci)?_u32|^s_(add|sub)[cb]?_u32", name):
        return 3 if name.startswith("v_") and "_ci_" in name else 2
    if name.startswith("s_") and rule.writes:
        return 1 if re.search("_not_|_abs_|saveexec", name) else 2
    if isinstance(rule.function, np.ufunc):
        return rule.function.nin
    if "_cvt_" in name:
        return 1
    return len(inspect.signature(rule.function).parameters) - len(rule.reads)


def operation(name):
    """The opcode on registers. The result overlaps a source, and a float has its modifiers."""
    result_type, *types = signature(name, "rdna4")
    first = 0 if name.startswith(("s_", "v_s_")) else VGPR
    sources = [
        Operand(VCC if type_ == "mask" else first + 2 * i, type_)
        for i, type_ in enumerate(types[: source_count(name)])
    ]
    if first and sources[-1].type.startswith("f"):
        sources[-1] = sources[-1]._replace(negate=True, absolute=len(sources) == 3, high=True)
    results = [Operand(6 if result_type == "mask" else first + 2, result_type)]
    if name.startswith("s_") and "cmp" in name:
        results = []
    if re.match("v_.*_co_|v_mad_[iu]64", name):
        results.append(Operand(7, "mask"))
    modifiers = {"opsel": 1, "opsel_hi": 5} if name.startswith("v_pk_") else {}
    return Operation(name, "VOP3", tuple(results), tuple(sources), modifiers)


def state(waves, result):
    """Every register in use, with any NaN that the operation made in one form."""
    codes = [*range(8), VCC, EXEC, SCC, *range(VGPR, VGPR + 8)]
    found = {code: np.array(waves.spread(waves.registers[code]), np.uint32) for code in codes}
    if result and re.fullmatch(r"(2x)?f\d+", result.type):
        type_ = result.type.removeprefix("2x")
        parts = {"f16": [0xFFFF, 0xFFFF0000][: 1 + (type_ != result.type)]}.get(type_, [2**32 - 1])
        for high, part in enumerate(parts):
            nan = waves.spread(np.isnan(reader(Operand(result.code, type_, high=high))(waves)))
            for code in range(result.code, result.code + 1 + (type_ == "f64")):
                found[code][nan] |= np.uint32(part)
    return found


def differences(name):
    tested = operation(name)
    expected, found = random_waves(), random_waves()
    with np.errstate(all="ignore"):
        bind([tested])(expected)
    listing = Listing(name, {0: Instruction(bytes(4), (tested,))})
    places, _ = native.NativeKernel(listing, native.interpreter()).run(found, 0, 10)
    assert (places == 4).all(), f"{name} did not run"
    result = tested.results[0] if tested.results else None
    wanted, got = state(expected, result), state(found, result)
    return sum(int((wanted[code] != got[code]).sum()) for code in wanted)


def real_opcodes():
    """The tables' patterns also give names that no processor has."""
    from tinygrad.runtime.autogen.amd.rdna3 import enum as rdna3
    from tinygrad.runtime.autogen.amd.rdna4 import enum as rdna4

    formats = [v for m in (rdna3, rdna4) for k, v in vars(m).items() if k.endswith("Op")]
    return {re.sub("_e(32|64)$", "", x.name.lower()) for format_ in formats for x in format_}


def test_every_opcode_agrees_with_its_rule(machines):
    machines("rdna3")  # which starts tinygrad
    names = sorted(NUMBERS.keys() & steps.RULES.keys() & real_opcodes())
    assert len(names) > 400
    assert {name: count for name in names if (count := differences(name))} == {}
