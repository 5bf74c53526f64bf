"""Where the compilers and drivers are. `conformance setup` fetches the pinned ones."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..cache import digest, digest_files, directory, stamp

_SYSTEM_CLANGS = ("clang-20", "clang")
_LARGEST_SCRIPT = 1 << 20


class FetchError(Exception):
    """A part of the toolchain cannot be had here."""


class Pin(NamedTuple):
    name: str
    version: str
    build: str
    sha256: str


@dataclass(frozen=True)
class Bundle:
    """Pinned packages that are installed together, in a folder of their own."""

    name: str
    pins: tuple[Pin, ...]

    @property
    def prefix(self) -> Path:
        """The folder, which exists only once it is complete. New pins get a new one."""
        return directory() / "toolchain" / f"{self.name}-{digest(self.pins)[:12]}"

    def installed(self) -> Path | None:
        return self.prefix if os.access(self.prefix, os.X_OK) else None

    def version(self, package: str) -> str:
        return next(pin.version for pin in self.pins if pin.name == package)


@dataclass(frozen=True)
class Clang:
    command: tuple[str, ...]
    version: str
    origin: str  # "CC", "conda-forge" or "system"
    fingerprint: str  # changes whenever the code that it generates might

    def __str__(self) -> str:
        return f"clang {self.version} ({self.origin})"


@cache
def bundle(name: str) -> Bundle:
    """The bundle "llvm" (clang, lld and libLLVM) or "mesa" (llvmpipe with EGL)."""
    pins = tomllib.loads(Path(__file__).with_name("pins.toml").read_text(encoding="utf-8"))
    return Bundle(name, tuple(Pin(*row) for row in pins[name]))


def mesa() -> Path | None:
    """The prefix of the fetched Mesa, if there is one."""
    return bundle("mesa").installed()


def _fetched(relative: str) -> Path | None:
    path = bundle("llvm").prefix / relative
    return path if os.access(path, os.R_OK) else None


def libllvm() -> Path | None:
    """The fetched LLVM library, if there is one."""
    return _fetched("lib/libLLVM.so.20.1")


def lld() -> Path | None:
    """The fetched linker, or else the system's."""
    found = _fetched("bin/ld.lld") or shutil.which("ld.lld")
    return Path(found) if found else None


def clang() -> Clang | None:
    """The user's `CC` if it answers as clang, or else the fetched clang, or else the system's."""
    if chosen := identify(_split_command(os.environ.get("CC", "")), "CC"):
        return chosen
    if path := _fetched("bin/clang-20"):
        # The pins say what this is, which saves every worker from starting it to ask.
        fingerprint = digest(stamp(path), os.environ.get("CCC_OVERRIDE_OPTIONS"))
        return Clang((str(path),), bundle("llvm").version("clang-20"), "conda-forge", fingerprint)
    return next(filter(None, (identify([name], "system") for name in _SYSTEM_CLANGS)), None)


def _split_command(text: str) -> list[str]:
    if shutil.which(text):  # a path, which may have spaces in it
        return [text]
    try:
        return shlex.split(text, posix=os.name == "posix")
    except ValueError:
        return []


def identify(words: list[str], origin: str) -> Clang | None:
    """Describe a command, if it is clang or a wrapper around it."""
    if not words or not (program := shutil.which(words[0])):
        return None
    command = (str(Path(program).absolute()), *words[1:])
    # With -###, clang prints its version and the job that it would run. That names the real
    # program and every flag, whatever wrappers lie between.
    dry_run = [
        "-###",
        "-fdebug-compilation-dir=.",
        "-fcoverage-compilation-dir=.",
        "-c",
        "-xc",
        "-",
    ]
    try:
        done = subprocess.run(
            [*command, *dry_run], input="", capture_output=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    answer = done.stdout + done.stderr
    if done.returncode or not (version := re.search(r"clang version (\S+)", answer)):
        return None
    programs = re.findall(r'^ "([^"]+)"', answer, re.MULTILINE)
    files = [Path(shutil.which(word) or word) for word in (*command, *programs)]
    contents = [
        stamp(file) if file.stat().st_size > _LARGEST_SCRIPT else digest_files([file])
        for file in files
        if os.access(file, os.R_OK) and file.is_file()
    ]
    return Clang(command, version[1], origin, digest(command, answer, contents))
