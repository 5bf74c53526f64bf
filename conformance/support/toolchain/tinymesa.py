"""tinymesa, the build of Mesa's compilers that the `lvp` and `nak` backends load.

It cannot be a dependency of this package. Its only wheel for Linux on x86-64 needs glibc 2.32, and
a dependency's markers cannot test the C library, so pip would refuse to install us on musl and on
older systems. `conformance setup` puts it in the user's cache instead.
"""

import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..cache import directory
from . import FetchError

VERSION = "25.2.7.2"
_WHEEL_SHA256 = "a0b1d93405fc38202c03d0b76d0e4b72824116cce3e16e088690833bda39ba0c"


def _target() -> Path:
    return directory() / "toolchain" / f"tinymesa-{VERSION}"


def locate() -> Path | None:
    """The folder with its libraries: the user's own installation, or else the fetched one.

    The fetched one is put on `sys.path`, so that `importlib.metadata` knows its version.
    """
    if _target().is_dir() and str(_target()) not in sys.path:
        sys.path.append(str(_target()))
    package = importlib.util.find_spec("tinymesa")
    return Path(package.origin).parent if package and package.origin else None


def fetch(say: Callable[[str], None]) -> None:
    """Install it unless it is there. Its folder appears whole or not at all."""
    if locate():
        return
    say(f"Fetching tinymesa {VERSION} with pip.")
    try:
        _target().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_target().parent) as work:
            requirements, staging = Path(work, "requirements.txt"), Path(work, "tinymesa")
            requirements.write_text(f"tinymesa=={VERSION} --hash=sha256:{_WHEEL_SHA256}\n")
            _pip_install(requirements, staging)
            staging.rename(_target())
    except OSError as error:
        if not _target().is_dir():  # another `setup` may have finished first
            raise FetchError(str(error)) from error


def _pip_install(requirements: Path, target: Path) -> None:
    options = ["--quiet", "--no-user", "--no-deps", "--only-binary=:all:", f"--target={target}"]
    command = [sys.executable, "-P", "-m", "pip", "install", *options, "-r", str(requirements)]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        raise FetchError(
            f"its wheel is for Linux on x86-64 with glibc 2.32 or later. pip said:\n{done.stderr}"
        )
