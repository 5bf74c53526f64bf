"""Compiles C to a shared library with clang, and loads it."""

import _ctypes
import contextlib
import ctypes
import platform
import subprocess
import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from conformance.support import toolchain

# What steers the code is as in tinygrad's CPU device, so that the two can be compared.
CODE_FLAGS = ("-O2", "-fPIC", "-ffreestanding", "-fno-math-errno")
_NATIVE = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"


class CompileError(Exception):
    """clang's message."""


def command(clang: toolchain.Clang) -> list[str]:
    """The command that builds a library, without its files."""
    if platform.system() == "Darwin":
        linking = ["-shared"]
    else:  # with lld and no standard libraries, nothing else need be installed
        linker = toolchain.lld()
        linking = ["-shared", "-nostdlib", *([f"--ld-path={linker}"] if linker else [])]
    return [*clang.command, *CODE_FLAGS, _NATIVE, *linking]


def build(clang: toolchain.Clang, source: str) -> bytes:
    """A shared library from C source."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernels.so")
        done = subprocess.run(
            [*command(clang), "-x", "c", "-", "-o", library],
            input=source.encode(),
            capture_output=True,
        )
        if done.returncode:
            message = done.stderr.decode(errors="replace").strip()
            raise CompileError(message or f"clang ended with status {done.returncode}")
        return library.read_bytes()


def function(binary: bytes, name: str) -> Callable[..., None]:
    """A library's function, which keeps it loaded. Raises OSError or AttributeError."""
    loaded = load(binary)[name]
    loaded.restype = None
    return loaded


def link(binary: bytes, name: str) -> Callable[..., None]:
    """A library's kernel as a `host.Launch`. It has no groups."""
    kernel = function(binary, name)

    def launch(addresses: Sequence[int], groups: object, values: Sequence[int]) -> None:
        kernel(*map(ctypes.c_void_p, addresses), *map(ctypes.c_int64, values))

    return launch


@lru_cache(maxsize=16)
def load(binary: bytes) -> ctypes.CDLL:
    _load_support_routines()
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(binary)
        file.flush()
        library = ctypes.CDLL(file.name)
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return library


@cache
def _load_support_routines() -> None:
    """Some CPUs leave 16-bit floats to libgcc, and only a recent one knows bfloat16."""
    fetched = toolchain.libllvm()
    for name in (fetched.with_name("libgcc_s.so.1") if fetched else "libgcc_s.so.1", "libm.so.6"):
        with contextlib.suppress(OSError):  # a kernel that needs one then fails to load, by name
            ctypes.CDLL(str(name), ctypes.RTLD_GLOBAL)
