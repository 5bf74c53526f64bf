"""What does each level cost, beside the standard level of an earlier commit?

    python benchmarks/against_release.py [-b BACKEND] [--commit aa02de8] [--shard I/N] [LEVEL...]

The commit is installed in a virtual environment of its own. Each side runs its own catalogue, first
with an empty cache and then again. Run `conformance setup` first, and keep the machine quiet.
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from scaling import measure, show

from conformance.support import cache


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
    parser.add_argument("levels", nargs="*", metavar="LEVEL", default=["quick", "standard"])
    parser.add_argument("-b", "--backend", default="tinygrad:CPU", help="default: %(default)s")
    parser.add_argument("--commit", default="aa02de8", help="default: %(default)s")
    parser.add_argument("--shard", default="1/1", metavar="I/N", help="measure a part of each run")
    args = parser.parse_args()
    arguments = ["-b", args.backend, "--shard", args.shard]
    with tempfile.TemporaryDirectory() as folder:
        print(f"The standard level of {args.commit}, cold and warm", flush=True)
        before = cold_and_warm(install(args.commit, Path(folder)), arguments)
    for level in args.levels:
        print(f"\nThe {level} level of this tree, cold and warm", flush=True)
        now = cold_and_warm(sys.executable, [*arguments, "--level", level])
        for state, old, new in zip(("cold", "warm"), before, now, strict=True):
            print(f"  {state}: {new.cpu_seconds / old.cpu_seconds:.2f} times the CPU time")


if __name__ == "__main__":
    main()
