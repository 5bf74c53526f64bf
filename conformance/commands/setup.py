"""Fetch the pinned toolchain into the user's cache."""

import argparse
import importlib.util
import os
import platform
import sys

from ..support.errors import ExitStatus

_WITHOUT = {
    "llvm": "The system's clang and LLVM will be used. Backends that lack theirs are unavailable.",
    "mesa": "`gl` is unavailable unless the system has a driver for OpenGL 4.3.",
    "tinymesa": "`lvp` and `nak` are unavailable.",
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
    from ..support import cache, opengl, toolchain
    from ..support.toolchain import tinymesa

    _obtain("llvm", args.channel)
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        try:
            tinymesa.fetch(_say)
        except tinymesa.InstallError as error:
            _warn("tinymesa", error)
    has_moderngl = importlib.util.find_spec("moderngl") is not None
    system_gl = opengl.system_driver()
    if args.mesa or (has_moderngl and not system_gl):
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
    if not has_moderngl:
        drivers = ["none: moderngl is not installed, so `gl` is unavailable"]
    print(f"OpenGL      {'; '.join(drivers) or 'none'}")
    print(f"tinymesa    {tinymesa.locate() or 'none'}")
    print(f"Cache       {cache.directory()}")
    # A run can go on without the toolchain, so only what was asked for by name is a failure.
    return ExitStatus.NOT_CHECKED if args.mesa and not toolchain.mesa() else ExitStatus.CONFORMS


def _obtain(name: str, channel: str) -> None:
    from ..support import toolchain
    from ..support.toolchain.fetch import FetchError, fetch

    try:
        fetch(toolchain.bundle(name), _say, channel)
    except FetchError as error:
        _warn(name, error)


def _say(line: str) -> None:
    print(line, flush=True)


def _warn(name: str, error: Exception) -> None:
    print(f"Could not fetch {name}: {error}\n{_WITHOUT[name]}", file=sys.stderr)
