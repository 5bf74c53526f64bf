"""A program that installs conda packages. `fetch` sends it a line of JSON and reads lines back.

It has a process to itself, which never shuts Python down. rattler's threads cannot be joined, and
Python can crash if it exits while they are in it:
https://github.com/PyO3/pyo3-async-runtimes/issues/40
"""

import asyncio
import json
import os
import signal
import sys
import threading
from pathlib import Path

import rattler

from . import Pin

_SUBDIR = "linux-64"
_DOWNLOAD_SECONDS = 1800


def install(pins: list[list[str]], channel: str, staging: str, prefix: str, packages: str) -> None:
    base_url = rattler.Channel(channel).base_url
    on_terminal = sys.stderr.isatty()
    # rattler's other callbacks do nothing, and mypy takes their empty bodies for abstract.
    reporter = _LineReporter(len(pins))  # type: ignore[abstract]
    installation = rattler.install(
        [_record(Pin(*pin), base_url) for pin in pins],
        target_prefix=Path(staging),
        alternative_target_prefix=Path(prefix),
        cache_dir=Path(packages),
        client=rattler.Client(timeout=_DOWNLOAD_SECONDS),
        show_progress=on_terminal,
        reporter=None if on_terminal else reporter,
    )
    asyncio.run(installation)


def _record(pin: Pin, base_url: str) -> rattler.RepoDataRecord:
    package = rattler.PackageRecord(
        pin.name,
        pin.version,
        rattler.BuildString(pin.build),
        build_number=0,
        subdir=_SUBDIR,
        sha256=bytes.fromhex(pin.sha256),
    )
    file_name = f"{pin.name}-{pin.version}-{pin.build}.conda"
    url = f"{base_url.rstrip('/')}/{_SUBDIR}/{file_name}"
    return rattler.RepoDataRecord(package, file_name, url, base_url)


class _LineReporter(rattler.InstallerReporter):
    """Progress for a log, where rattler's bars would show nothing."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0

    def on_link_start(self, operation: int, package_name: str) -> int:
        self._done += 1
        _send(progress=f"  [{self._done}/{self._total}] {package_name}")
        return operation


def _send(**message: str) -> None:
    os.write(sys.stdout.fileno(), f"{json.dumps(message)}\n".encode())  # whole, from any thread


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    request = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        install(**request)
    except Exception as error:  # rattler's errors have no common base
        _send(error=str(error).strip())
        os._exit(1)
    os._exit(0)
