"""Fetch the pinned toolchain into the user's cache."""

import argparse
import os
import subprocess
import sys

from ..support.errors import ExitStatus

# In a process of its own, since a broken driver may crash it.
_GL_PROBE = """
import sys, moderngl
options = {"backend": "egl"} if sys.platform == "linux" else {}
context = moderngl.create_context(standalone=True, require=430, **options)
assert context.version_code >= 430
print(context.info["GL_RENDERER"], context.info["GL_VERSION"], sep=", ")
"""

_WITHOUT = {
    "llvm": "The system's clang and LLVM will be used. Backends that lack theirs are unavailable.",
    "mesa": "`gl` is unavailable unless the system has a driver for OpenGL 4.3.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mesa",
        action="store_true",
        help="fetch Mesa's llvmpipe even if the system has OpenGL 4.3, and exit 3 if that fails",
    )
    parser.add_argument(
        "--channel",
        default="conda-forge",
        metavar="URL",
        help="a mirror of conda-forge to fetch from; the packages' hashes are checked as usual",
    )


def run(args: argparse.Namespace) -> int:
    from ..support import cache, toolchain

    _obtain("llvm", args.channel)
    system_gl = _system_gl()
    if args.mesa or not system_gl:
        _obtain("mesa", args.channel)

    clang = toolchain.clang()
    if (chosen := os.environ.get("CC")) and not (clang and clang.origin == "CC"):
        print(f"CC={chosen} does not answer as clang, so it is not used.")
    llvm_version = toolchain.bundle("llvm").version("libllvm20")
    mesa_version = toolchain.bundle("mesa").version("mesa-llvmpipe")
    drivers = [f"{system_gl} (system)"] if system_gl else []
    drivers += [f"llvmpipe, Mesa {mesa_version} (conda-forge)"] if toolchain.mesa() else []
    print(f"C compiler  {clang or 'none'}")
    print(
        f"LLVM        {f'{llvm_version} (conda-forge)' if toolchain.libllvm() else 'not fetched'}"
    )
    print(f"OpenGL      {'; '.join(drivers) or 'none'}")
    print(f"Cache       {cache.directory()}")
    # A run can go on without the toolchain, so only what was asked for by name is a failure.
    return ExitStatus.NOT_CHECKED if args.mesa and not toolchain.mesa() else ExitStatus.CONFORMS


def _obtain(name: str, channel: str) -> None:
    from ..support import toolchain
    from ..support.toolchain.fetch import FetchError, fetch

    try:
        fetch(toolchain.bundle(name), lambda line: print(line, flush=True), channel)
    except FetchError as error:
        print(f"Could not fetch {name}: {error}\n{_WITHOUT[name]}", file=sys.stderr)


def _system_gl() -> str:
    """The system's OpenGL driver, or "" if it has no compute shaders."""
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _GL_PROBE], capture_output=True, text=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return ""
    return probe.stdout.strip() if probe.returncode == 0 else ""
