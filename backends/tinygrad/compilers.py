"""What is known about the compiler behind each of tinygrad's renderers."""

import ctypes
import importlib
import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from conformance.support import cache

from . import environment, spellings

_FOLDER = Path(__file__).with_name("deviations")
_AMD_FILE = Path(__file__).parents[1] / "amd" / "deviations.toml"

# The deviations files of a renderer, beyond the front end's. It has those of every class here that
# it inherits from.
_OWN_FILES = {
    "CStyleLanguage": "c-style",
    "ClangRenderer": "clang llvm-cpu",
    "LLVMRenderer": "llvm untyped-stores",
    "CPULLVMRenderer": "llvm-cpu",
    "NIRRenderer": "nir",
    "LVPRenderer": "lvp untyped-stores",
    "NAKRenderer": "nak",
    "X86Renderer": "x86 untyped-stores",
    "OpenCLRenderer": "opencl",
    "WGSLRenderer": "wgsl",
}
# Where a renderer lacks an op or a dtype, tinygrad emulates it. These files have those faults.
_EMULATIONS = {
    "EXP2": "software-exp2",
    "LOG2": "software-log2",
    "SIN": "software-sin",
    "SQRT": "software-sqrt",
    "FDIV": "reciprocal",
    "half": "emulated-float16",
    "__bf16": "emulated-bfloat16",
    "long": "emulated-int64",
}
# What each renderer is known to lack. This is written down rather than read from the renderer, so
# that one which loses its square root is not excused for the emulation that it then gets.
_LACKS = {
    "ClangRenderer": "EXP2 LOG2 SIN",
    "DSPRenderer": "EXP2 LOG2 SIN SQRT __bf16",
    "CPULLVMRenderer": "EXP2 LOG2 SIN SQRT" + ("" if sys.platform == "darwin" else " half"),
    "AMDLLVMRenderer": "SIN",
    "LVPRenderer": "EXP2 SQRT __bf16",
    "NAKRenderer": "SQRT __bf16",
    "X86Renderer": "EXP2 LOG2 SIN __bf16",
    "OpenCLRenderer": "FDIV",
    "WGSLRenderer": "FDIV __bf16 long",
}
_FLOAT16_IS_OPTIONAL = ("OpenCLRenderer", "WGSLRenderer")  # an extension of the device


@dataclass(frozen=True)
class Compiler:
    description: str
    fingerprint: str | None  # None if a change to it could go unnoticed, which rules out caching


def identify(device: Any) -> Compiler:
    compiler = type(device.renderer.compiler or device.compiler)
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
            case "Compiler":  # the driver compiles, so a Plan holds only source
                return Compiler("the driver's", "")
    return Compiler(compiler.__name__, None)


def deviation_files(renderer: Any) -> list[Path]:
    """The known faults of the front end, of its emulations, and of this renderer."""
    ancestors = [cls.__name__ for cls in type(renderer).__mro__]
    lacks = {*_lacks(renderer, ancestors), *os.environ.get("EMULATED_DTYPES", "").split(",")}
    names = [file for name, file in _EMULATIONS.items() if name in lacks]
    names += [file for name in ancestors[::-1] for file in _OWN_FILES.get(name, "").split()]
    files = [*sorted(_FOLDER.glob("frontend*.toml")), *(_FOLDER / f"{name}.toml" for name in names)]
    return [*files, _AMD_FILE] if "AMDLLVMRenderer" in ancestors else files


def _lacks(renderer: Any, ancestors: Sequence[str]) -> Collection[str]:
    """As the renderer states it, or as listed here. Only an unknown one is asked what it has."""
    if hasattr(renderer, "known_to_lack"):
        return list(renderer.known_to_lack)
    if listed := next((name for name in ancestors if name in _LACKS), None):
        optional = {"half"} if listed in _FLOAT16_IS_OPTIONAL else set()
        return {*_LACKS[listed].split(), *(optional - _native_dtypes(renderer))}
    return _EMULATIONS.keys() - {op.name for op in renderer.code_for_op} - _native_dtypes(renderer)


def claimed_dtypes(renderer: Any) -> set[str]:
    """Those that this tinygrad has. It emulates any that a renderer lacks, except float64."""
    from tinygrad import dtypes

    known = {ours for ours, theirs in spellings.DTYPES.items() if hasattr(dtypes, theirs)}
    return known if "double" in _native_dtypes(renderer) else known - {"float64"}


def _native_dtypes(renderer: Any) -> set[str]:
    """The names in C of the dtypes that a renderer has code for."""
    from tinygrad import device, dtypes

    if hasattr(renderer, "supported_dtypes"):
        return {dtype.name for dtype in renderer.supported_dtypes()}
    return {dtype.name for dtype in dtypes.all if device.is_dtype_supported(dtype)}  # until 0.12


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
