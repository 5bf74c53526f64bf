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
    from ..support.toolchain.fetch import fetch

    def obtain(name: str) -> None:
        try:
            if name == "tinymesa":
                tinymesa.fetch(_say)
            else:
                fetch(toolchain.bundle(name), _say, args.channel)
        except toolchain.FetchError as error:
            print(f"Could not fetch {name}: {error}\n{_WITHOUT[name]}", file=sys.stderr)

    obtain("llvm")
    if (sys.platform, platform.machine()) == ("linux", "x86_64"):
        obtain("tinymesa")
    has_moderngl = importlib.util.find_spec("moderngl") is not None
    system_gl = opengl.system_driver()
    if args.mesa or (has_moderngl and not system_gl):
        obtain("mesa")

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


def _say(line: str) -> None:
    print(line, flush=True)
