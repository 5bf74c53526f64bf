"""An instruction as a mnemonic, typed operands and modifiers.

The printer and the emulator both work from this form. So when the printed text assembles to the
original bytes, that also vouches for the operands that the emulator uses.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

# Operand codes. SGPRs come first, and the codes from 128 to 248 are inline constants.
VCC = 106
NULL = 124
M0 = 125  # CDNA has it at 124, and has no null
EXEC = 126
SCC = 253
LITERAL = 255
VGPR = 256
AGPR = 512  # CDNA's accumulators; this code is ours
OFF = 768  # an address part that is left out; ours too

INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0), start=240))
INLINE_FLOATS[248] = 0.15915494309189532  # 1 / (2 pi), as the hardware has it


class UnknownForm(Exception):
    """The instruction is of a kind that this project cannot read."""


class Operand(NamedTuple):
    code: int
    type: str  # see signatures.py
    literal: int = 0  # if the code is LITERAL
    negate: bool = False
    absolute: bool = False
    high: bool = False  # the upper half of the register, for a 16-bit type
    sign_extend: bool = False  # SDWA only


class Operation(NamedTuple):
    """What one mnemonic does. A dual-issue instruction is two of these."""

    name: str  # without _e32 or _e64
    encoding: str  # the microcode format, such as VOP3
    results: tuple[Operand, ...]
    sources: tuple[Operand, ...]
    modifiers: Mapping[str, int]
    suffix: str = ""  # what LLVM adds to the name to choose this encoding


@dataclass(slots=True, eq=False)
class Instruction:
    """One distinct instruction, wherever it occurs."""

    data: bytes
    operations: tuple[Operation, ...] = ()  # empty if it could not be read
    text: str = ""  # ours
    llvm_text: str = ""
    problems: dict[str, str] = field(default_factory=dict)  # by check

    def __str__(self) -> str:
        return self.text or self.llvm_text or f".byte {', '.join(map(hex, self.data))}"


@dataclass(frozen=True)
class Listing:
    """The whole of one kernel's .text."""

    name: str
    instructions: dict[int, Instruction]  # by offset

    def __str__(self) -> str:
        lines = [f"{offset:5x}:  {i}" for offset, i in self.instructions.items()]
        padding = 0
        while padding + 1 < len(lines) and lines[-padding - 1].endswith(("s_code_end", "s_nop 0")):
            padding += 1
        if padding:
            lines[-padding:] = [f"        ; and {padding} words of padding"]
        return "\n".join([f"{self.name}:", *lines])


def signed(value: int, bits: int) -> int:
    """The two's complement reading of a field."""
    return value - (value >> (bits - 1) << bits)


def words(data: bytes) -> str:
    """Bytes as the 32-bit words that disassemblers show."""
    return " ".join(data[i : i + 4][::-1].hex() for i in range(0, len(data), 4)) or "nothing"
