"""What results say of the run's time, its platform and its backends."""

import platform
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from ..graph.exceptions import Unavailable
from ..graph.protocol import Capabilities
from ..oracle.profiles import find_profile
from ..results import BackendRecord, Platform, Run
from ..support import machine
from ..support.privacy import scrub
from ..worker import claims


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
    record: BackendRecord = {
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
    if found.lost:
        record["lost"] = dict(found.lost)
    return record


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
