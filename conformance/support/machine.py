"""This machine's system and processor."""

import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def system_name() -> str:
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}"
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        name = release["NAME"].removesuffix(" GNU/Linux")
        return f"{name} {release.get('VERSION_ID', '')}".strip()
    return f"{platform.system()} {platform.release()}"


@cache
def cpu_name() -> str:
    if sys.platform == "darwin":
        with suppress(OSError, subprocess.SubprocessError):
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
    return _cpuinfo().get("model name") or platform.processor() or platform.machine()


def cpu_flags() -> frozenset[str]:
    """The processor's instruction sets, such as "f16c", as Linux names them. Empty elsewhere."""
    return frozenset((_cpuinfo().get("flags") or _cpuinfo().get("Features", "")).split())


def cpu_identity() -> str:
    """All that `-march=native` builds into code, for a cache's key."""
    wanted = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU impl", "CPU part")
    lines = [line for line in _cpuinfo_lines() if line.startswith(wanted)]
    # Where the features are not listed, entries at least stay with the machine that made them.
    return "\n".join(lines) or f"{platform.machine()} {platform.processor()} {platform.node()}"


def _cpuinfo() -> dict[str, str]:
    pairs = (line.partition(":") for line in _cpuinfo_lines())
    return {name.strip(): " ".join(value.split()) for name, _, value in pairs}


@cache
def _cpuinfo_lines() -> list[str]:
    """Those of the first processor, which a blank line ends."""
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as file:
        return list(iter(lambda: file.readline().strip(), ""))
    return []
