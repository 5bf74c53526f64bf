"""Runs a static executable's entry point under unicorn, on the same guarded buffers."""

import io
import math
import struct
from dataclasses import dataclass
from typing import Any

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const, x86_const

from conformance import Violation

from ..host import GuardedBuffer, HostKernel
from ..plan import Plan
from .compiler import Build

_PAGE = 1 << 12
_STACK = range(0x7000_0000, 0x7080_0000)
_RETURN = 0x6000_0000  # nothing is there: reaching it ends the emulation
_SPACING = 1 << 34  # between buffers, so that a wild address still says whose it is
_MARK = 0x5AFE_5AFE_5AFE_0000  # in the registers that a function must preserve


@dataclass(frozen=True)
class _Convention:
    """How a function is called, with registers by name."""

    constants: Any
    prefix: str
    arguments: tuple[str, ...]
    preserved: tuple[str, ...]
    stack: str
    counter: str

    def register(self, name: str) -> int:
        return int(getattr(self.constants, f"{self.prefix}_{name.upper()}"))


_CONVENTIONS = {
    "aarch64": _Convention(
        arm64_const,
        "UC_ARM64_REG",
        arguments=tuple(f"x{n}" for n in range(8)),
        preserved=(*(f"x{n}" for n in range(19, 30)), *(f"d{n}" for n in range(8, 16))),
        stack="sp",
        counter="pc",
    ),
    "x86_64": _Convention(
        x86_const,
        "UC_X86_REG",
        arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
        preserved=("rbx", "rbp", "r12", "r13", "r14", "r15"),
        stack="rsp",
        counter="rip",
    ),
}


class EmulatedKernel(HostKernel):
    """A Plan of one step, whose code is the build's."""

    def __init__(self, plan: Plan, build: Build) -> None:
        super().__init__(plan, lambda step: lambda *arguments: None)
        self._build = build
        self._convention = _CONVENTIONS[build.architecture]

    def launch(self, buffers: list[GuardedBuffer]) -> None:
        machine = _machine(self._build.architecture)
        entry = _load(machine, self._build.binary)
        starts = []
        for number, buffer in enumerate(buffers):
            base = (number + 1) * _SPACING
            access = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
            machine.mem_map_ptr(base, len(buffer.pages), access, buffer.pages.start)
            starts.append(base + buffer.address - buffer.pages.start)
        arguments = [starts[a.buffer] + a.offset for a in self.plan.steps[0].arguments]
        preserved = self._prepare_call(machine, arguments)

        strays: list[tuple[int, int]] = []
        machine.hook_add(
            unicorn.UC_HOOK_MEM_READ_UNMAPPED | unicorn.UC_HOOK_MEM_WRITE_UNMAPPED,
            lambda _, access, address, *rest: strays.append((access, address)),
        )
        try:
            machine.emu_start(entry, _RETURN)
        except unicorn.UcError as error:
            if strays:
                raise self._stray_access(*strays[0], starts) from None
            offset = self._read(machine, self._convention.counter) - entry
            message = f"the emulator stopped at byte {offset:+} of the function: {error}"
            raise Violation("error", message) from None
        if self._read(machine, self._convention.counter) != _RETURN:
            raise Violation("error", "the function stopped without returning")
        if changed := [name for name, was in preserved.items() if self._read(machine, name) != was]:
            raise Violation("error", f"changed {', '.join(changed)}, which it must preserve")

    def _prepare_call(self, machine: Any, arguments: list[int]) -> dict[str, int]:
        """Returns what some registers must hold when the function returns."""
        convention = self._convention
        top = _STACK.stop - _PAGE
        preserved = {name: _MARK + n for n, name in enumerate(convention.preserved)}
        preserved[convention.stack] = top
        registers = preserved | dict(zip(convention.arguments, arguments, strict=False))
        stacked = arguments[len(convention.arguments) :]
        if self._build.architecture == "aarch64":
            registers["lr"] = _RETURN
        else:
            stacked.insert(0, _RETURN)
            registers[convention.stack] -= 8
        machine.mem_map(_STACK.start, len(_STACK))
        machine.mem_write(registers[convention.stack], struct.pack(f"<{len(stacked)}Q", *stacked))
        for name, value in registers.items():
            machine.reg_write(convention.register(name), value)
        return preserved

    def _read(self, machine: Any, name: str) -> int:
        return int(machine.reg_read(self._convention.register(name)))

    def _stray_access(self, access: int, address: int, starts: list[int]) -> Violation:
        verb = "read" if access == unicorn.UC_MEM_READ_UNMAPPED else "wrote"
        number = round(address / _SPACING) - 1
        if not 0 <= number < len(starts):
            return Violation("memory", f"{verb} address {address:#x}, which is in no buffer")
        byte, size = address - starts[number], self.plan.sizes[number]
        side = "before the start" if byte < 0 else "past the end"
        name = self.plan.describe(number)
        return Violation("memory", f"{verb} {side} of {name}: byte {byte} of a buffer of {size}")


def _machine(architecture: str) -> Any:
    if architecture == "x86_64":
        return unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
    machine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
    machine.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
    return machine


def _load(machine: Any, executable: bytes) -> int:
    """Map a 64-bit ELF file's segments, and return its entry point."""
    elf = ELFFile(io.BytesIO(executable))
    segments = list(elf.iter_segments("PT_LOAD"))
    start = min(segment["p_vaddr"] for segment in segments) // _PAGE * _PAGE
    stop = max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)
    machine.mem_map(start, math.ceil((stop - start) / _PAGE) * _PAGE)
    for segment in segments:
        machine.mem_write(segment["p_vaddr"], segment.data())
    return int(elf["e_entry"])
