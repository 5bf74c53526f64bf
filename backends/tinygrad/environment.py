"""Starts tinygrad on one device with the toolchain, and says what its code depends on."""

import contextlib
import ctypes
import enum
import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from conformance import Unavailable
from conformance.support import cache as user_cache
from conformance.support import machine, toolchain
from conformance.support.toolchain import tinymesa

SETUP_REMEDY = "run `conformance setup`, or install clang and LLVM 20"

SERIES = "0.14."  # the releases whose private API we use

_OLDEST = "0.12"  # the first with `shrink_to` and `pad_to`, which dynamic sizes need
_SETTING = re.compile(rb"""(?:getenv|ContextVar)\(['"](\w+)""")
# Read by Mesa and clang rather than by tinygrad.
_OTHER_SETTINGS = ("GALLIVM_", "LP_NATIVE_", "NIR_", "NAK_", "CCC_")
# These differ from run to run, and either leave the code alone or are in the key in another form.
_IDLE_SETTINGS = {"CC", "DEBUG", "NO_COLOR", "PYTEST_XDIST_WORKER_COUNT", "XDG_CACHE_HOME"}
# Results are published, so settings that hold a path or an address are left out of them.
_PLAIN_VALUE = re.compile(r"[\w,=+-]*")
_OUR_SETTINGS = {"DEV", "PARALLEL", "CCACHE", "TRACEMETA"}  # `start` decides these
# The instruction sets that change which code a compiler makes for floats.
_CPU_FEATURES = {
    "x86_64": ("sse4_1", "avx", "avx2", "fma", "f16c", "avx512f", "avx512_bf16", "avx512_fp16"),
    "aarch64": ("fphp", "asimdhp", "bf16", "sve"),
}


def start(dev: str) -> None:
    """Import tinygrad with `dev` as its device. Raises `Unavailable`."""
    # tinygrad's own cache is keyed by source alone, so it would outlive a change of compiler.
    settings = {"DEV": dev, "PARALLEL": "0", "CCACHE": "0", "TRACEMETA": "0"}
    if compiler := clang():
        settings["CC"] = _as_one_word(compiler)
    os.environ.update(settings)
    if library := toolchain.libllvm():
        os.environ.setdefault("LLVM_PATH", str(library))
        os.environ.setdefault("RT_PATH", str(library.with_name("libgcc_s.so.1")))
    if folder := tinymesa.locate():
        os.environ.setdefault("MESA_PATH", str(folder))
    if dawn := packaged_dawn():
        os.environ.setdefault("WEBGPU_PATH", str(dawn))
    if "__getattr__" in vars(enum.EnumType):
        # Only Python 3.11 has this spare hook. It slows each `Ops.ADD`, and so all code generation.
        del enum.EnumType.__getattr__  # type: ignore[attr-defined]
    imported_already = "tinygrad" in sys.modules
    try:
        from tinygrad import helpers
    except ImportError as error:
        raise Unavailable(f"tinygrad cannot be imported: {error}", "pip install tinygrad") from None
    _require_release(_OLDEST)
    if not dev.isidentifier():  # 0.12 would take CPU:LLVM for a second CPU, and run clang
        _require_release("0.13", f" for {dev}")
    if imported_already and hasattr(helpers, "DEV"):
        helpers.getenv.cache_clear()
        helpers.DEV.value, helpers.CCACHE.value = dev, 0
    if ":LVP" in dev.upper():
        # Mesa links against LLVM by a name that the loader only knows once it is loaded.
        with contextlib.suppress(KeyError, OSError):  # opening the renderer says what is missing
            ctypes.CDLL(os.environ["LLVM_PATH"], ctypes.RTLD_GLOBAL)


def is_other_series() -> bool:
    return not _release(package_folder().parent).startswith((SERIES, "unknown"))


def _require_release(oldest: str, purpose: str = "") -> None:
    release = _release(package_folder().parent)
    if release != "unknown" and Version(release).release < Version(oldest).release:
        reason = f"tinygrad {release} is too old: {oldest} or later is needed{purpose}"
        raise Unavailable(reason, f"pip install 'tinygrad>={oldest}'")


def packaged_dawn() -> Path | None:
    """The WebGPU library in PyPI's dawn-python, where tinygrad looks only on Windows."""
    if not (spec := importlib.util.find_spec("pydawn")) or not spec.submodule_search_locations:
        return None
    folder = Path(spec.submodule_search_locations[0], "lib")
    suffix = "dylib" if sys.platform == "darwin" else "so"
    return next(folder.glob(f"libwebgpu_dawn_{platform.machine()}.{suffix}"), None)


@cache
def clang() -> toolchain.Clang | None:
    """Asked once, because `start` replaces CC."""
    return toolchain.clang()


def _as_one_word(compiler: toolchain.Clang) -> str:
    """tinygrad does not split CC, so a command such as `ccache clang` needs a script."""
    if len(compiler.command) == 1 or os.name != "posix":
        return compiler.command[0]
    path = user_cache.directory() / "wrappers" / user_cache.digest(compiler.command)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(f'#!/bin/sh\nexec {shlex.join(compiler.command)} "$@"\n')
        Path(file.name).chmod(0o755)
        Path(file.name).replace(path)
    return str(path)


def cpu_features() -> str:
    """Such as "+avx2 -f16c". Absent ones are listed too, so that a deviation can name either."""
    flags = machine.cpu_flags()
    names = _CPU_FEATURES.get(platform.machine(), ()) if flags else ()
    return " ".join(("+" if name in flags else "-") + name for name in names)


def package_folder() -> Path:
    import tinygrad

    return Path(tinygrad.__file__).parent


def versions() -> dict[str, str]:
    """The version of the tinygrad that was imported, and its commit if it is a checkout."""
    root = package_folder().parent
    found = {"tinygrad": _release(root)}
    if (root / ".git").exists():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            found["tinygrad commit"] = _git(root, "rev-parse", "HEAD")
            if _git(root, "status", "--porcelain", "--", "tinygrad"):
                found["tinygrad commit"] += " (modified)"
    return found


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()


@cache
def _release(root: Path) -> str:
    # Only from beside the package: an installed tinygrad says nothing of a checkout that hides it.
    for name in ("pyproject.toml", "setup.py"):
        with contextlib.suppress(OSError):
            text = (root / name).read_text(encoding="utf-8")
            if match := re.search(
                r"""name *= *['"]tinygrad['"].*?version *= *['"](.+?)['"]""", text, re.S
            ):
                return match[1]
    installed = metadata.distributions(name="tinygrad", path=[str(root)])
    return next((distribution.version for distribution in installed), "unknown")


def user_settings() -> str:
    """The variables in the environment that steer tinygrad, such as "BEAM=2 NOOPT=1"."""
    return " ".join(
        f"{name}={value}"
        for name, value in _settings()
        if name not in _OUR_SETTINGS and _PLAIN_VALUE.fullmatch(value)
    )


def fingerprint() -> str:
    """A name for tinygrad's source and the settings that steer it."""
    from tinygrad import helpers

    threads = getattr(helpers, "NUM_CPU_THREADS", None)  # kernels are split to suit the cores
    return user_cache.digest(
        user_cache.digest_files(_source_files()),
        _settings(),
        threads and threads.value,
        sys.version,
    )


def _source_files() -> list[Path]:
    return sorted(package_folder().rglob("*.py"))


def _settings() -> list[tuple[str, str]]:
    return sorted(
        (name, value)
        for name, value in os.environ.items()
        if name in _setting_names() or name.startswith(_OTHER_SETTINGS)
    )


@cache
def _setting_names() -> set[str]:
    """tinygrad has no list of its settings, so they are read from its source."""
    names = {
        name.decode()
        for path in _source_files()
        if "autogen" not in path.parts[-3:]  # large, and only bindings
        for name in _SETTING.findall(path.read_bytes())
    }
    return names - _IDLE_SETTINGS
