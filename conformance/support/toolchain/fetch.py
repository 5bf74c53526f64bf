"""Installs a bundle of pinned conda packages into the user's cache."""

import json
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import filelock

from . import Bundle, FetchError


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
            held = lock.acquire(blocking=False)
        except filelock.Timeout:
            say("Waiting for another `conformance setup` to finish.")
            held = lock.acquire()
        with held:
            if not bundle.installed():
                _install(bundle, say, channel)
    except OSError as error:
        raise FetchError(str(error).strip()) from error


def _install(bundle: Bundle, say: Callable[[str], None], channel: str) -> None:
    # Finished downloads outlive an interruption; a half-linked prefix does not.
    work = Path(f"{bundle.prefix}.partial")
    staging = work / "prefix"
    shutil.rmtree(staging, ignore_errors=True)
    say(f"Fetching {bundle.name} from {channel}.")
    folders = {"staging": staging, "prefix": bundle.prefix, "packages": work / "packages"}
    request = json.dumps({"pins": bundle.pins, "channel": channel, **folders}, default=str)
    command = [sys.executable, "-P", "-m", f"{__package__}.installer"]
    problem = "the installer died"
    # It ends when its standard input is closed, so it never outlives this process.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as installer:
        assert installer.stdin
        assert installer.stdout
        installer.stdin.write(f"{request}\n".encode())
        installer.stdin.flush()
        for message in map(json.loads, installer.stdout):
            problem = message.get("error", problem)
            if "progress" in message:
                say(message["progress"])
    if installer.returncode:
        raise FetchError(problem)
    staging.rename(bundle.prefix)
    shutil.rmtree(work, ignore_errors=True)
