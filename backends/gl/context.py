"""Opens the process's one OpenGL context, on the system's driver or on the fetched Mesa."""

import functools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conformance import Unavailable
from conformance.support import cache, opengl, toolchain

if TYPE_CHECKING:
    from moderngl import Context

_EGL_DEVICES = 8  # Mesa lists its software device after the machine's GPUs

_FETCH = "run `conformance setup --mesa` to fetch Mesa's llvmpipe (Linux on x86-64)"
_REMEDIES = {
    "linux": f"install a GPU driver with EGL, or {_FETCH}",
    "darwin": "use Linux or Windows: OpenGL on macOS stops at 4.1",
}


def open_context(device: int | None = None) -> tuple["Context", str]:
    """The context, and where its driver is from: "system" or "conda-forge".

    `device` is a position in EGL's list of devices. Raises `Unavailable`.
    """
    return _open_once(device)


@functools.cache
def _open_once(device: int | None) -> tuple["Context", str]:
    choice = os.environ.get("CONFORMANCE_GL", "")
    if choice not in ("", "system", "bundled"):
        raise Unavailable(
            f"CONFORMANCE_GL is {choice!r}", "set it to system or bundled, or unset it"
        )
    if device is not None and sys.platform != "linux":
        raise Unavailable("a device can be chosen only through EGL, on Linux", "use `-b gl`")
    _require_moderngl()
    if not cache.enabled():
        os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    prefix = toolchain.mesa()
    if not choice:
        # A device that was asked for by number is never replaced by the fetched llvmpipe.
        use_system = device is not None or prefix is None or opengl.system_driver()
        choice = "system" if use_system else "bundled"
    if choice == "system":
        return _open_system(device), "system"
    if prefix is None:
        raise Unavailable("CONFORMANCE_GL is bundled, but Mesa has not been fetched", _FETCH)
    return _open_bundled(prefix, device), "conda-forge"


def _require_moderngl() -> None:
    try:
        import moderngl  # noqa: F401
    except ImportError as error:
        remedy = "run `pip install moderngl`, which needs a C++ compiler where it has no wheel"
        raise Unavailable(
            f"moderngl cannot be imported: {error}",
            _REMEDIES["darwin"] if sys.platform == "darwin" else remedy,
        ) from error


def _create(**settings: Any) -> "Context":
    import moderngl

    context = moderngl.create_context(**opengl.context_settings(), **settings)
    context.gc_mode = "auto"  # a buffer or program is deleted with its last reference
    return context


def _open_system(device: int | None) -> "Context":
    try:
        return _create(device_index=device)
    except Exception as error:  # moderngl raises plain Exceptions
        if device is not None:
            raise Unavailable(
                f"EGL device {device} gives no OpenGL 4.3 context: {error}",
                "choose another: `eglinfo` lists the devices, which are numbered from 0",
            ) from error
        remedy = _REMEDIES.get(sys.platform, "install your GPU's own driver")
        raise Unavailable(f"the system gives no OpenGL 4.3 context: {error}", remedy) from error


def _open_bundled(prefix: Path, device: int | None) -> "Context":
    libraries = {"libgl": str(prefix / "lib/libGL.so.1"), "libegl": str(prefix / "lib/libEGL.so.1")}
    os.environ["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(
        prefix / "share/glvnd/egl_vendor.d/50_mesa.json"
    )
    # Two versions of Mesa that share a cache truncate its index under each other, and get SIGBUS.
    os.environ["MESA_SHADER_CACHE_DIR"] = str(cache.directory() / prefix.name)
    os.environ.setdefault("MESA_SHADER_CACHE_MAX_SIZE", "256M")
    errors = []
    for index in range(_EGL_DEVICES) if device is None else [device]:
        try:
            return _create(device_index=index, **libraries)
        except Exception as error:
            errors.append(error)
    raise Unavailable(
        f"the fetched Mesa gives no OpenGL 4.3 context: {errors[0]}",
        "install the system's Mesa with EGL",
    )


def check_errors(context: "Context", doing: str) -> None:
    """OpenGL only notes a bad call, and moderngl does not ask."""
    if (error := context.error) != "GL_NO_ERROR":
        raise RuntimeError(f"{error} while {doing}")
