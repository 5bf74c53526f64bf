"""What is known about the compiler behind each of tinygrad's renderers."""

import ctypes
import importlib
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from conformance.support import cache

from . import environment

# By the name of a class that the renderer inherits from.
_DEVIATION_FILES = {
    "CStyleLanguage": "c-style.toml",
    "ClangRenderer": "clang.toml",
    "LLVMRenderer": "llvm.toml",
    "CPULLVMRenderer": "llvm-cpu.toml",
    "NIRRenderer": "nir.toml",
    "LVPRenderer": "lvp.toml",
    "NAKRenderer": "nak.toml",
    "X86Renderer": "x86.toml",
}
# By an op or dtype that the renderer lacks, and that tinygrad makes up for with code of its own.
_STAND_IN_FILES = {
    "EXP2": "software-exp2.toml",
    "LOG2": "software-log2.toml",
    "SIN": "software-sin.toml",
    "SQRT": "software-sqrt.toml",
    "FDIV": "reciprocal.toml",
    "half": "emulated-float16.toml",
    "__bf16": "emulated-bfloat16.toml",
}


@dataclass(frozen=True)
class Compiler:
    description: str
    fingerprint: str | None  # None if a change to it could go unnoticed, which rules out caching


def identify(device: Any) -> Compiler:
    compiler = type(device.renderer.compiler)
    # A class from outside tinygrad is not covered by the digest of tinygrad's source.
    if all(_is_tinygrads(cls) for cls in (type(device), type(device.renderer), compiler)):
        match compiler.__name__:
            case "ClangCompiler" | "ClangJITCompiler" if clang := environment.clang():
                return Compiler(str(clang), clang.fingerprint)
            case "CPULLVMCompiler" | "AMDLLVMCompiler":
                return Compiler(_llvm_version(), cache.digest(_library("llvm")))
            case "LVPCompiler":
                description = f"{_mesa_version()} with {_llvm_version()}"
                return Compiler(description, cache.digest(_library("mesa"), _library("llvm")))
            case "NAKCompiler":
                return Compiler(f"NAK of {_mesa_version()}", cache.digest(_library("mesa")))
            case "X86Compiler":
                return Compiler("tinygrad's x86 assembler", "")
    return Compiler(compiler.__name__, None)


def deviation_files(renderer: Any) -> list[Path]:
    """The known faults of the front end, of its stand-ins, and of this renderer."""
    folder = Path(__file__).with_name("deviations")
    ancestors = {cls.__name__ for cls in type(renderer).__mro__}
    native = {each.name for each in (*renderer.code_for_op, *renderer.supported_dtypes())}
    names = [file for name, file in _STAND_IN_FILES.items() if name not in native]
    names += [file for name, file in _DEVIATION_FILES.items() if name in ancestors]
    return [*sorted(folder.glob("frontend*.toml")), *(folder / name for name in names)]


def _is_tinygrads(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return file is not None and Path(file).is_relative_to(environment.package_folder())


def _bindings(name: str) -> Any:
    return importlib.import_module(f"tinygrad.runtime.autogen.{name}")


def _library(name: str) -> object:
    path = Path(_bindings(name).dll._name)
    return cache.stamp(path) if path.exists() else str(path)


def _llvm_version() -> str:
    parts = [ctypes.c_uint() for _ in range(3)]
    try:
        _bindings("llvm").dll.LLVMGetVersion(*map(ctypes.byref, parts))
    except AttributeError:
        return "LLVM 15 or older"
    return "LLVM " + ".".join(str(part.value) for part in parts)


def _mesa_version() -> str:
    try:
        return f"Mesa (tinymesa {metadata.version('tinymesa')})"
    except metadata.PackageNotFoundError:
        return "Mesa"
