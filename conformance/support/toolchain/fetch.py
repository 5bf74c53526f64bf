"""Installs a bundle of pinned conda packages into the user's cache."""

import asyncio
import platform
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

import filelock
import rattler

from ...numerics.display import counted
from . import Bundle, Pin

_SUBDIR = "linux-64"
_DOWNLOAD_SECONDS = 1800
_SETTLE_SECONDS = 0.25


class FetchError(Exception):
    """The bundle cannot be had here."""


def fetch(bundle: Bundle, say: Callable[[str], None], channel: str) -> None:
    """Install the bundle unless it is there. Its folder appears whole or not at all."""
    if bundle.installed():
        return
    if (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"):
        raise FetchError("the pinned packages are for Linux on x86-64 with glibc")
    try:
        bundle.prefix.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{bundle.prefix}.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            say("Waiting for another `conformance setup` to finish.")
            lock.acquire()
        try:
            if not bundle.installed():
                _install(bundle, say, channel)
        finally:
            lock.release()
    except Exception as error:  # rattler's errors have no common base
        raise FetchError(str(error).strip()) from error


def _install(bundle: Bundle, say: Callable[[str], None], channel: str) -> None:
    # Finished downloads outlive an interruption; a half-linked prefix does not.
    work = Path(f"{bundle.prefix}.partial")
    staging = work / "prefix"
    shutil.rmtree(staging, ignore_errors=True)
    base_url = rattler.Channel(channel).base_url
    say(f"Fetching {counted(len(bundle.pins), 'package')} for {bundle.name} from {channel}.")
    on_terminal = sys.stderr.isatty()
    # rattler's other callbacks do nothing, and mypy takes their empty bodies for abstract.
    reporter = _LineReporter(len(bundle.pins), say)  # type: ignore[abstract]
    installation = rattler.install(
        [_record(pin, base_url) for pin in bundle.pins],
        target_prefix=staging,
        alternative_target_prefix=bundle.prefix,
        cache_dir=work / "packages",
        client=rattler.Client(timeout=_DOWNLOAD_SECONDS),
        show_progress=on_terminal,
        reporter=None if on_terminal else reporter,
    )
    try:
        asyncio.run(installation)
    finally:
        # rattler's threads cannot be joined, and Python can crash if it exits while they are in it:
        # https://github.com/PyO3/pyo3-async-runtimes/issues/40
        time.sleep(_SETTLE_SECONDS)
    staging.rename(bundle.prefix)
    shutil.rmtree(work, ignore_errors=True)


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

    def __init__(self, total: int, say: Callable[[str], None]) -> None:
        self._total, self._say = total, say
        self._done = 0

    def on_link_start(self, operation: int, package_name: str) -> int:
        self._done += 1
        self._say(f"  [{self._done}/{self._total}] {package_name}")
        return operation
