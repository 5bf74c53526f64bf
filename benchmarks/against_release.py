"""What do whole runs cost, beside those of an earlier commit?

    python benchmarks/against_release.py [--commit 7474c1f] [--shard I/N] [RUN...]

The commit is installed in a virtual environment of its own. Each side runs its own catalogue, first
with an empty cache of programs and then again. Run `conformance setup` first, and keep the machine
quiet: all three runs take over an hour on two cores.
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from scaling import measure, show

from conformance.support import cache

RUNS = {"smoke": ["--level", "smoke"], "device": ["-b", "tinygrad:CPU"], "default": []}


def install(commit, folder):
    """Returns the Python that has the commit."""
    source, python = folder / "source", folder / "venv" / "bin" / "python"
    subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", commit], check=True)
    venv.create(folder / "venv", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", source], check=True)
    return python


def cold_and_warm(python, arguments):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "toolchain").symlink_to(cache.directory() / "toolchain")
        caches = {"CONFORMANCE_CACHE_DIR": folder, "MESA_SHADER_CACHE_DIR": folder}
        return [show(measure(arguments, python, **caches)) for _ in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"{', '.join(RUNS)} (default: all)")
    parser.add_argument("--commit", default="7474c1f", help="default: %(default)s")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="measure a part of each run")
    args = parser.parse_args()
    if unknown := set(args.runs) - RUNS.keys():
        parser.error(f"there is no run {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as folder:
        earlier = install(args.commit, Path(folder))
        for name in args.runs or RUNS:
            print(f"\n{name}: {args.commit} cold and warm, then this tree", flush=True)
            arguments = [*RUNS[name], "--shard", args.shard]
            before, now = (cold_and_warm(python, arguments) for python in (earlier, sys.executable))
            for state, old, new in zip(("cold", "warm"), before, now, strict=True):
                print(f"  {state}: {new.cpu_seconds / old.cpu_seconds:.2f} times the CPU time")


if __name__ == "__main__":
    main()
