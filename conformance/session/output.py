"""What every command that writes results needs: their description, and their files."""

import json
import platform
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from ..model.protocol import Capabilities, Unavailable
from ..results import BackendRecord, Platform, Results
from ..support.discovery import registered
from ..support.errors import UsageError
from ..support.privacy import scrub
from ..support.textfiles import write_text


def backend_record(found: Capabilities | Exception) -> BackendRecord:
    """A backend as results.json gives it, from what its probe returned or raised."""
    if isinstance(found, Unavailable):
        return {"available": False, "reason": scrub(found.reason), "remedy": scrub(found.remedy)}
    if isinstance(found, Exception):
        return {"available": False, "reason": scrub(f"its probe failed: {found}")}
    return {
        "available": True,
        "kind": found.kind,
        "device": scrub(found.device),
        "driver": scrub(found.driver),
        "compiler": scrub(found.compiler),
        "versions": {scrub(name): scrub(version) for name, version in found.versions.items()},
        "profile": found.profile,
    }


def platform_record(backends: Mapping[str, BackendRecord], label: str | None = None) -> Platform:
    """This machine. The default label is its system, its CPU and any hardware device."""
    system, cpu = scrub(_system()), scrub(_cpu())
    devices = [b.get("device", "") for b in backends.values() if b.get("kind") == "hardware"]
    return {
        "label": label or ", ".join(filter(None, dict.fromkeys([system, cpu, *devices]))),
        "os": system,
        "machine": platform.machine(),
        "cpu": cpu,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }


def check_writable(folder: Path, *names: str) -> None:
    """Raise UsageError unless these files can be written in the folder, or in a new one there."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if _exists(path))
    try:
        if not nearest.is_dir():
            raise UsageError(f"cannot write to {folder}: {nearest} is not a folder")
        tempfile.TemporaryFile(dir=nearest).close()
        for name in names:
            if (folder / name).is_dir():
                raise UsageError(f"cannot write {folder / name}: it is a folder")
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None


def report_files() -> list[str]:
    """The names of the files that `write_report` writes."""
    return ["results.json", *(entry.name for entry in registered("conformance.writers").values())]


def write_report(results: Results, folder: Path) -> list[str]:
    """Write results.json, then each registered writer's file. Returns the writers' tracebacks.

    Each file replaces its earlier version only when it is whole.
    """
    write_text(folder / "results.json", to_json(results))
    faults = []
    for entry in registered("conformance.writers").values():
        try:
            text = entry.load()(results)
        except Exception:
            faults.append(f"{entry.name} could not be made:\n{traceback.format_exc()}")
            # Left there, an earlier run's file would pass for this one's.
            (folder / entry.name).unlink(missing_ok=True)
        else:
            write_text(folder / entry.name, text)
    return faults


def to_json(results: Results) -> str:
    """Compact, with a line for each row, so that grep and diff work on it."""
    encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    parts = []
    for key, value in results.items():
        if isinstance(value, list):
            text = "[\n" + ",\n".join(map(encode, value)) + "]"
        elif isinstance(value, dict):
            text = "{\n" + ",\n".join(f"{encode(k)}:{encode(v)}" for k, v in value.items()) + "}"
        else:
            text = encode(value)
        parts.append(f"{encode(key)}:{text}")
    return "{" + ",\n".join(parts) + "}\n"


def _exists(path: Path) -> bool:
    with suppress(OSError):
        return path.exists() or path.is_symlink()
    return False


@cache
def _system() -> str:
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}"
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        return (
            f"{release['NAME'].removesuffix(' GNU/Linux')} {release.get('VERSION_ID', '')}".strip()
        )
    return f"{platform.system()} {platform.release()}"


@cache
def _cpu() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        with Path("/proc/cpuinfo").open(errors="replace") as lines:
            for line in lines:
                if line.startswith("model name"):
                    return " ".join(line.partition(":")[2].split())
    return platform.processor() or platform.machine()
