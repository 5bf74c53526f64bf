"""Finds a driver with compute shaders, and opens the process's one OpenGL context on it."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import moderngl

from conformance import Unavailable
from conformance.support import cache, toolchain

_VERSION = 430
_EGL_DEVICES = 8  # Mesa lists its software device after the machine's GPUs
_SYSTEM = {"backend": "egl"} if sys.platform == "linux" else {}

_FETCH = "run `conformance setup --mesa` to fetch Mesa's llvmpipe (Linux on x86-64)"
_REMEDIES = {
    "linux": f"install a GPU driver with EGL, or {_FETCH}",
    "darwin": "use Linux or Windows: OpenGL on macOS stops at 4.1",
}


@functools.cache
def open_context() -> tuple[moderngl.Context, str]:
    """The context, and where its driver is from: "system" or "conda-forge"."""
    choice = os.environ.get("CONFORMANCE_GL", "")
    if choice not in ("", "system", "bundled"):
        raise Unavailable(
            f"CONFORMANCE_GL is {choice!r}", "set it to system or bundled, or unset it"
        )
    if not cache.enabled():
        os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    prefix = toolchain.mesa()
    if choice == "system" or (not choice and (prefix is None or _system_works())):
        return _open_system(), "system"
    if prefix is None:
        raise Unavailable("CONFORMANCE_GL is bundled, but Mesa has not been fetched", _FETCH)
    return _open_bundled(prefix), "conda-forge"


def _create(**settings: Any) -> moderngl.Context:
    context = moderngl.create_context(standalone=True, require=_VERSION, **settings)
    context.gc_mode = "auto"  # a buffer or program is deleted with its last reference
    return context


def _system_works() -> bool:
    """Ask in another process, since two drivers' libraries cannot be loaded into one."""
    script = f"import moderngl; moderngl.create_context({_VERSION}, True, **{_SYSTEM})"
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", script], capture_output=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return False
    return probe.returncode == 0


def _open_system() -> moderngl.Context:
    try:
        return _create(**_SYSTEM)
    except Exception as error:  # moderngl raises plain Exceptions
        remedy = _REMEDIES.get(sys.platform, "install your GPU's own driver")
        raise Unavailable(f"the system gives no OpenGL 4.3 context: {error}", remedy) from error


def _open_bundled(prefix: Path) -> moderngl.Context:
    libraries = {"libgl": str(prefix / "lib/libGL.so.1"), "libegl": str(prefix / "lib/libEGL.so.1")}
    os.environ["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(
        prefix / "share/glvnd/egl_vendor.d/50_mesa.json"
    )
    # Two versions of Mesa that share a cache truncate its index under each other, and get SIGBUS.
    os.environ["MESA_SHADER_CACHE_DIR"] = str(cache.directory() / prefix.name)
    os.environ.setdefault("MESA_SHADER_CACHE_MAX_SIZE", "256M")
    errors = []
    for device in range(_EGL_DEVICES):
        try:
            return _create(backend="egl", device_index=device, **libraries)
        except Exception as error:
            errors.append(error)
    raise Unavailable(
        f"the fetched Mesa gives no OpenGL 4.3 context: {errors[0]}",
        "install the system's Mesa with EGL",
    )


def check_errors(context: moderngl.Context, doing: str) -> None:
    """OpenGL only notes a bad call, and moderngl does not ask."""
    if (error := context.error) != "GL_NO_ERROR":
        raise RuntimeError(f"{error} while {doing}")
