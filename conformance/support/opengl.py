"""Asks the system for an OpenGL driver that has compute shaders."""

import subprocess
import sys
from typing import Any

VERSION = 430  # the first with compute shaders

_PROBE = """
import moderngl
context = moderngl.create_context(**{settings!r})
print(context.info["GL_RENDERER"], context.info["GL_VERSION"], sep=", ")
"""


def context_settings() -> dict[str, Any]:
    """The arguments of `moderngl.create_context` for a context that needs no window."""
    headless = {"backend": "egl"} if sys.platform == "linux" else {}
    return {"require": VERSION, "standalone": True, **headless}


def system_driver() -> str:
    """The device and version of the system's driver, or "" if it gives no context.

    Another process asks, since a broken driver may crash, and a process can load only one driver.
    """
    command = [sys.executable, "-P", "-c", _PROBE.format(settings=context_settings())]
    try:
        probe = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        return ""
    return probe.stdout.strip() if probe.returncode == 0 else ""
