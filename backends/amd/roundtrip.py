"""The static checks: every instruction must survive two round trips.

`rebuild`: tinygrad decodes it and encodes it again from the fields.
`reassemble`: our printer writes it out from those fields, and LLVM assembles that text.
`disassembly`, which is informational: our text is the same as LLVM's.
"""

from collections.abc import Iterable, Sequence

from .decoder import LONGEST, Decoded
from .instruction import LITERAL, Instruction, Listing, words
from .llvm import Assembler, AssemblyError, Disassembler
from .parser import parse
from .printer import print_instruction
from .signatures import HALVES
from .targets import family_of

_SIZES = range(4, LONGEST + 1, 4)
_REMEMBERED = 300_000  # distinct instructions, at about 1 kB each


class RoundTrips:
    """Reads kernels for one processor, and checks each distinct instruction once."""

    def __init__(self, arch: str) -> None:
        self._family = family_of(arch)
        self._assembler = Assembler(arch)
        self._disassembler = Disassembler(arch)
        self._known: dict[bytes, Instruction] = {}

    def read(self, kernels: Iterable[tuple[str, bytes]]) -> list[Listing]:
        """Check some kernels, each a name and its code, with one call of the assembler."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        new: dict[bytes, Instruction] = {}
        listings = [Listing(name, self._split(code, new)) for name, code in kernels]
        self._reassemble([instruction for instruction in new.values() if instruction.text])
        self._known |= new
        return listings

    def _split(self, code: bytes, new: dict[bytes, Instruction]) -> dict[int, Instruction]:
        instructions, offset = {}, 0
        while offset < len(code):
            # No instruction is the beginning of another, so a match is this instruction.
            for size in _SIZES:
                data = code[offset : offset + size]
                if instruction := self._known.get(data) or new.get(data):
                    break
            else:
                instruction = self._inspect(data)
                if instruction.operations:  # otherwise its size is a guess
                    new[instruction.data] = instruction
            instructions[offset] = instruction
            offset += len(instruction.data)
        return instructions

    def _inspect(self, code: bytes) -> Instruction:
        """Decode, rebuild and print the first instruction. Whatever goes wrong is a finding."""
        llvm_text, llvm_size = self._disassembler.disassemble(code)
        try:
            decoded = Decoded(code, self._family)
            if decoded.size > len(code):
                raise ValueError("the code ends in the middle of it")
            if llvm_size and decoded.size != llvm_size:
                raise ValueError(f"the decoder reads {decoded.size} of its {llvm_size} bytes")
        except Exception as error:
            problem = f"cannot be decoded ({type(error).__name__}: {error})"
            problems = {"rebuild": problem, "reassemble": "cannot be printed, as it is not decoded"}
            return Instruction(code[: llvm_size or 4], llvm_text=llvm_text, problems=problems)

        instruction = Instruction(code[: decoded.size], llvm_text=llvm_text)
        problems = instruction.problems
        try:
            if (rebuilt := decoded.rebuild()) != instruction.data:
                problems["rebuild"] = f"is rebuilt as {words(rebuilt)}"
        except Exception as error:
            problems["rebuild"] = f"cannot be rebuilt ({type(error).__name__}: {error})"
        try:
            operations = parse(decoded, self._family)
            text = print_instruction(operations, self._family)
        except Exception as error:
            problems["reassemble"] = f"cannot be printed ({type(error).__name__}: {error})"
            return instruction
        instruction.operations = operations
        instruction.text = llvm_text if text == llvm_text else text  # one copy is enough
        if text != llvm_text:
            problems["disassembly"] = "is spelled differently"
        return instruction

    def _reassemble(self, batch: Sequence[Instruction]) -> None:
        """Assemble the texts together, and halve the batch until any culprit is alone."""
        if not batch:
            return
        try:
            data = self._assembler.assemble([instruction.text for instruction in batch])
            if data == b"".join(map(_as_assembled, batch)):
                return
            problem = f"assembles to {words(data)}"
        except AssemblyError as error:
            problem = f"does not assemble ({error})"
        if len(batch) == 1:
            batch[0].problems["reassemble"] = problem
        else:
            self._reassemble(batch[: len(batch) // 2])
            self._reassemble(batch[len(batch) // 2 :])


def _as_assembled(instruction: Instruction) -> bytes:
    """The bytes that the text should assemble to.

    These are the original ones, with one exception. LLVM's code generator sign-extends a 16-bit
    literal into a half that the hardware does not read, and no text makes its assembler do that.
    """
    data = instruction.data
    if data.endswith(b"\xff\xff") and any(
        source.code == LITERAL and source.type in HALVES and not source.high
        for source in instruction.operations[0].sources
    ):
        return data[:-2] + bytes(2)
    return data
