"""What is known about the compiler behind each of tinygrad's renderers."""

import ctypes
import importlib
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from conformance.support import cache

from . import environment

_FOLDER = Path(__file__).with_name("deviations")
_AMD_FILE = Path(__file__).parents[1] / "amd" / "deviations.toml"

# The deviations files of a renderer, beyond the front end's. It has those of every class here that
# it inherits from.
_OWN_FILES = {
    "CStyleLanguage": "c-style",
    "ClangRenderer": "clang",
    "LLVMRenderer": "llvm",
    "CPULLVMRenderer": "llvm-cpu",
    "NIRRenderer": "nir",
    "LVPRenderer": "lvp",
    "NAKRenderer": "nak",
    "X86Renderer": "x86",
}
# tinygrad has code of its own for an op or dtype that a renderer lacks, and these are its faults.
_STAND_INS = {
    "EXP2": "software-exp2",
    "LOG2": "software-log2",
    "SIN": "software-sin",
    "SQRT": "software-sqrt",
    "FDIV": "reciprocal",
    "half": "emulated-float16",
    "__bf16": "emulated-bfloat16",
}
# What each renderer is known to lack. This is written down rather than read from the renderer, so
# that one which loses its square root is not excused for the stand-in that it then gets.
_LACKS = {
    "ClangRenderer": "EXP2 LOG2 SIN",
    "DSPRenderer": "EXP2 LOG2 SIN SQRT __bf16",
    "CPULLVMRenderer": "EXP2 LOG2 SIN SQRT" + ("" if sys.platform == "darwin" else " half"),
    "AMDLLVMRenderer": "SIN",
    "LVPRenderer": "EXP2 SQRT __bf16",
    "NAKRenderer": "SQRT __bf16",
    "X86Renderer": "EXP2 LOG2 SIN __bf16",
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
    ancestors = [cls.__name__ for cls in type(renderer).__mro__]
    lacks = _lacks(renderer, ancestors)
    names = [file for name, file in _STAND_INS.items() if name in lacks]
    names += [file for name, file in _OWN_FILES.items() if name in ancestors]
    files = [*sorted(_FOLDER.glob("frontend*.toml")), *(_FOLDER / f"{name}.toml" for name in names)]
    return [*files, _AMD_FILE] if "AMDLLVMRenderer" in ancestors else files


def _lacks(renderer: Any, ancestors: Sequence[str]) -> Collection[str]:
    """As the renderer states it, or as listed here. Only an unknown one is asked what it has."""
    if hasattr(renderer, "known_to_lack"):
        return list(renderer.known_to_lack)
    if listed := next((name for name in ancestors if name in _LACKS), None):
        return _LACKS[listed].split()
    native = {each.name for each in (*renderer.code_for_op, *renderer.supported_dtypes())}
    return _STAND_INS.keys() - native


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
