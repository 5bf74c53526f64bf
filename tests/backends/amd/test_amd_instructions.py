"""Each ALU instruction, against the answers in examples/, which follow from the ISA's definitions.

A line there is `instruction; ... | before -> after`. Every register that `after` leaves out must
keep its value. `v2:3` is a pair of registers, and `vcc` is each lane's bit. A value is an integer,
a float32, a float64 for a pair, or two halves as `high,low`, where a float is a float16.
"""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from conformance.backends.amd.emulator import dispatch, steps

REGISTERS = [*(f"v{n}" for n in range(8)), *(f"s{n}" for n in range(8)), "vcc", "scc"]
UNTOUCHED = 0xABCD1234

# Each thread has a record of 32 words, and a wave's scalars come from its first thread's record.
PROLOGUE = """
    v_mad_u32_u24 v20, s2, 64, v0
    v_lshlrev_b32 v20, 7, v20
    v_readfirstlane_b32 s22, v20
    s_load_b256 s[0:7], s[20:21], s22 offset:0x20
    s_load_b32 s8, s[20:21], s22 offset:0x44
    global_load_b128 v[0:3], v20, s[20:21]
    global_load_b128 v[4:7], v20, s[20:21] offset:16
    global_load_b32 v8, v20, s[20:21] offset:64
    v_cmp_ne_u32 vcc_lo, 0, v8
    s_cmp_lg_u32 s8, 0
    s_mov_b32 s23, exec_lo
"""
EPILOGUE = "\n".join(
    [
        "s_mov_b32 exec_lo, s23",
        *(f"v_mov_b32 v{8 + n}, s{n}" for n in range(8)),
        "v_cndmask_b32 v16, 0, 1, vcc_lo",
        "s_cselect_b32 s8, 1, 0",
        "v_mov_b32 v17, s8",
        *(f"global_store_b32 v20, v{n}, s[20:21] offset:{4 * n}" for n in range(18)),
    ]
)


class Example(NamedTuple):
    family: str
    instruction: str
    before: dict[str, str]
    after: dict[str, str]


def read_examples():
    for path in sorted(Path(__file__).with_name("examples").glob("*.txt")):
        families = ["rdna3", "rdna4"]
        for line in path.read_text().splitlines():
            line = line.partition("#")[0].strip()
            if line.startswith("["):
                families = line.strip("[]").split()
            elif line:
                instruction, _, states = line.rpartition(" | ")
                before, after = (
                    dict(pair.split("=") for pair in state.split()) for state in states.split("->")
                )
                yield from (Example(f, instruction.strip(), before, after) for f in families)


EXAMPLES = list(read_examples())


def bits(text, size):
    if "," in text:
        high, low = text.split(",")
        return bits(high, 2) << 16 | bits(low, 2)
    if re.fullmatch(r"-?(\d+|0x[0-9a-f]+)", text):
        return int(text, 0) % 256**size
    number = float.fromhex(text) if "p" in text else float(text)
    return int(np.array(number, f"f{size}").view(f"u{size}"))


def record(state):
    words = np.full(32, UNTOUCHED, np.uint32)
    words[16:18] = 0
    for name, text in state.items():
        first, size = REGISTERS.index(name.partition(":")[0]), 8 if ":" in name else 4
        words[first : first + size // 4] = np.array([bits(text, size)], f"u{size}").view(np.uint32)
    return words


def replace_nans(records, after):
    """Where the answer is `nan`, any quiet NaN will do."""
    for name, text in after.items():
        first = REGISTERS.index(name.partition(":")[0])
        if text == "nan":
            size = 8 if ":" in name else 4
            found, quiet = (
                records[..., first : first + size // 4].view(f"u{size}"),
                bits(text, size),
            )
            found[found & quiet == quiet] = quiet


def show(words):
    return {name: hex(word) for name, word in zip(REGISTERS, words, strict=False)}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda e: f"{e.family}-{e.instruction}")
def test_instruction(machines, example, monkeypatch):
    family, instruction, before, after = example
    text = "\n".join([PROLOGUE, *instruction.split(";"), EPILOGUE])
    wanted = record(before)
    changed = record(after) != record({})
    wanted[changed] = record(after)[changed]
    for flag in {"vcc", "scc"} & after.keys():
        wanted[REGISTERS.index(flag)] = int(after[flag])
    # One thread's values are held as NumPy scalars, and those of many as arrays, or in C.
    for groups, threads, native_waves in ((1, 1, 0), (2, 64, 0), (2, 64, 4)):
        monkeypatch.setattr(dispatch, "NATIVE_WAVES", native_waves)
        data = np.tile(record(before), (groups * threads, 1))
        found = machines(family).run(text, data, threads, groups)
        replace_nans(found, after)
        assert show(found[0]) == show(wanted)
        assert (found == wanted).all()


def test_every_rule_has_an_example():
    """Opcodes that share a function, such as an addition in each width, need only one."""
    tried = {name for e in EXAMPLES for name in re.findall(r"\b[sv]_\w+", e.instruction)}
    tried = {re.sub(r"_e(32|64)$|_dual", "", name) for name in tried}
    names_by_function = {}
    for name, rule in steps.RULES.items():
        if re.search(r"_(sin|cos|exp|log|iflag)_f64|not0_b", name):
            continue  # the table's patterns give some names that no processor has
        names_by_function.setdefault(rule.function, set()).add(name)
    assert [sorted(names) for names in names_by_function.values() if not names & tried] == []
