"""LLVM's assembler and disassembler, through tinygrad's bindings."""

import ctypes
from collections.abc import Sequence

from tinygrad.device import CompileError
from tinygrad.runtime.autogen import llvm
from tinygrad.runtime.support.compiler_llvm import AMDLLVMCompiler

from .code_object import sections

# LLVM pads .text, but leaves a section of our own as it is.
_SECTION = ".assembled"


class AssemblyError(Exception):
    """LLVM rejected the text."""


class Assembler:
    def __init__(self, arch: str) -> None:
        self._compiler = AMDLLVMCompiler(arch)

    def assemble(self, lines: Sequence[str]) -> bytes:
        text = "\\0A".join([f".section {_SECTION},\\22ax\\22", *lines])
        try:
            elf = self._compiler.compile(f'module asm "{text}"')
        except CompileError as error:
            first_line = str(error).splitlines()[0]
            raise AssemblyError(first_line.rpartition(": ")[2]) from None
        return sections(elf)[_SECTION]


class Disassembler:
    def __init__(self, arch: str) -> None:
        llvm.LLVMInitializeAMDGPUTargetInfo()
        llvm.LLVMInitializeAMDGPUTargetMC()
        llvm.LLVMInitializeAMDGPUDisassembler()
        self._context = llvm.LLVMCreateDisasmCPU(
            b"amdgcn-amd-amdhsa",
            arch.encode(),
            None,
            0,
            llvm.LLVMOpInfoCallback(),
            llvm.LLVMSymbolLookupCallback(),
        )
        if not self._context:
            raise RuntimeError(f"this LLVM has no disassembler for {arch}")
        self._text = ctypes.create_string_buffer(512)

    def disassemble(self, code: bytes) -> tuple[str, int]:
        """The text and size of the first instruction. The size is 0 if there is none."""
        data = (ctypes.c_uint8 * len(code)).from_buffer_copy(code)
        size = llvm.LLVMDisasmInstruction(
            self._context, data, len(code), 0, self._text, len(self._text)
        )
        return (self._text.value.decode().strip() if size else ""), size
