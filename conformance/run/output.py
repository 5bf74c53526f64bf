"""What every command that writes results needs: their description, and their files."""

import json
import platform
import tempfile
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..graph.exceptions import Unavailable
from ..graph.protocol import Capabilities
from ..oracle.profiles import find_profile
from ..results import BackendRecord, Platform, Results, Run
from ..results.publishing import published
from ..support import machine
from ..support.discovery import registered
from ..support.errors import UsageError
from ..support.privacy import scrub
from ..support.textfiles import write_text
from ..worker import claims

PYTEST_LOG = "pytest.html"


class Stopwatch:
    """Started with a command."""

    def __init__(self) -> None:
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    def read(self) -> Run:
        return {
            "started": self._started.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "seconds": round(time.monotonic() - self._clock, 1),
            "version": version("backend-conformance"),
        }


def backend_record(found: Capabilities | Exception) -> BackendRecord:
    """A backend as results.json gives it, from what its probe returned or raised."""
    if isinstance(found, Unavailable):
        return {"available": False, "reason": found.reason, "remedy": found.remedy}
    if isinstance(found, Exception):
        return {"available": False, "reason": f"its probe failed: {found}"}
    return {
        "available": True,
        "kind": found.kind,
        "device": found.device,
        "driver": found.driver,
        "compiler": found.compiler,
        "versions": dict(found.versions),
        "profile": str(found.profile),
        "profile_rules": find_profile(found.profile).rules(),
        "features": sorted(found.features),
        "notes": list(claims.notes(found)),
    }


def platform_record(backends: Mapping[str, BackendRecord], label: str | None = None) -> Platform:
    """This machine. The default label is its system, its CPU and any hardware device."""
    system, cpu = machine.system_name(), machine.cpu_name()
    devices = [b.get("device", "") for b in backends.values() if b.get("kind") == "hardware"]
    return {
        "label": label or scrub(", ".join(filter(None, dict.fromkeys([system, cpu, *devices])))),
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
    """The names of a report's files."""
    writers = registered("conformance.writers").values()
    return ["results.json", *(entry.name for entry in writers), PYTEST_LOG]


def report_folder(out: Path, index: int) -> Path:
    """Where the report of a run's platform goes, counting from 0."""
    return out / f"platform-{index + 1}" if index else out


def write_reports(reports: Sequence[Results], out: Path) -> list[str]:
    """Write results.json and each registered writer's file. Returns the writers' tracebacks.

    The earlier run's files go first, so that none of them can pass for this run's, even if the
    disk is full. Raises UsageError.
    """
    texts, faults = {}, []
    for index, results in enumerate(map(published, reports)):
        folder = report_folder(out, index)
        texts[folder / "results.json"] = to_json(results)
        for entry in registered("conformance.writers").values():
            try:
                texts[folder / entry.name] = entry.load()(results)
            except Exception:
                faults.append(f"{entry.name} could not be made:\n{traceback.format_exc()}")
    _remove_reports(out)
    for path, text in texts.items():
        write_text(path, text)
    return faults


def _remove_reports(out: Path) -> None:
    """Other files in these folders are the user's."""
    others = [path for path in out.glob("platform-*") if path.name[len("platform-") :].isdecimal()]
    try:
        for folder in filter(Path.is_dir, [out, *others]):
            for name in report_files():
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot replace {error.filename}: {error.strerror}") from None
    for folder in others:
        with suppress(OSError):
            folder.rmdir()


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
