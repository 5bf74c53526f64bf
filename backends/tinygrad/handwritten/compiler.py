"""Compiles the user's file, for this CPU if it can, or else for the other architecture."""

import platform
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.support import toolchain
from conformance.support.errors import UsageError

from .. import libraries

SUFFIXES = (".c", ".s", ".S")
HOST = platform.machine().replace("arm64", "aarch64")

_SUPPORT = Path(__file__).with_name("support.c")
# With the extensions that unicorn has.
_EMULATED = {"x86_64": "-march=x86-64-v2", "aarch64": "-march=armv8.2-a+fp16+dotprod"}


@dataclass(frozen=True)
class Build:
    architecture: str
    binary: bytes  # a shared library, or if it is to be emulated, a static executable
    emulated: bool
    warnings: str


def build(
    clang: toolchain.Clang,
    file: Path,
    function: str,
    lengths: Sequence[int],
    emulate: bool = False,
) -> Build:
    """`lengths` become the macros LENGTH0, LENGTH1 and so on. Raises UsageError.

    With `emulate`, even code for this CPU is built for the emulator.
    """
    macros = [f"-DLENGTH{position}={length}" for position, length in enumerate(lengths)]
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        code, binary = Path(folder, "kernel.o"), Path(folder, "kernel")
        for architecture in dict.fromkeys([HOST, *_EMULATED]):
            emulated = emulate or architecture != HOST
            command = _static_command(clang, architecture) if emulated else libraries.command(clang)
            compiled = _run([*command, "-Qunused-arguments", *macros, "-c", file, "-o", code])
            if compiled.returncode:
                failures.append((compiled.stderr.count("error:"), architecture, compiled.stderr))
                continue
            if emulated:
                command += [f"-Wl,--defsym=_start={function}", str(_SUPPORT)]
            linked = _run([*command, "-Qunused-arguments", code, "-o", binary])
            if f"symbol not found: {function}" in linked.stderr:
                raise missing_function(file, function)
            if linked.returncode:
                hint = " (emulated code has no C library and no threads)" if emulated else ""
                raise UsageError(f"{file} does not link{hint}:\n{linked.stderr.strip()}")
            return Build(architecture, binary.read_bytes(), emulated, compiled.stderr.strip())
    # For the architecture that the author did not mean, nearly every line is an error.
    _, architecture, message = min(failures, key=lambda failure: failure[0])
    raise UsageError(f"{file} does not compile for {architecture}:\n{message.strip()}")


def missing_function(file: Path, function: str) -> UsageError:
    return UsageError(
        f"{file} has no function `{function}`. It must not be static, and in assembly it needs"
        f" `.globl {function}`. --function gives another name."
    )


def _static_command(clang: toolchain.Clang, architecture: str) -> list[str]:
    target = [f"--target={architecture}-linux-gnu", _EMULATED[architecture], "-nostdlibinc"]
    linking = ["-static", "-nostdlib", f"--ld-path={toolchain.lld() or 'ld.lld'}"]
    return [*clang.command, *libraries.CODE_FLAGS, *target, *linking]


def _run(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
