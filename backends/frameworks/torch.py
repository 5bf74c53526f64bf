"""`torch[:DEVICE]` and `torch-compile[:DEVICE]`: PyTorch, eager and compiled by Inductor."""

import functools
import importlib.metadata
import os
import platform
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance import Capabilities, Graph, Kernel, Profile, Unavailable
from conformance.dtypes import DTYPES, FLOAT8

from . import option_value, require

# PyTorch has these only as storage, with next to no arithmetic.
_STORAGE_ONLY = ("uint16", "uint32", "uint64")


class TorchBackend:
    """An option is a setting under `torch.backends`, as in `backends.mkldnn.enabled=false`."""

    _inductor: Mapping[str, Any] | None = None  # the options to compile with; None runs eagerly

    def __init__(self, device: str = "cpu") -> None:
        self._device = device.lower()
        self.configure({}, None)

    def configure(self, options: Mapping[str, str], profile: Profile | None) -> None:
        for name in options:
            if not name.startswith("backends."):
                raise ValueError(f"{name!r} is not a setting such as backends.cudnn.benchmark")
        self._settings = _precision_settings(profile or Profile("strict"))
        self._settings |= {name: option_value(text) for name, text in options.items()}

    def probe(self) -> Capabilities:
        os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"  # which would run missing ops on the CPU
        torch = require("torch", "torch", oldest="2.5")
        from .torch_ops import TABLE

        try:
            sample = torch.ones(1, device=self._device)
            sample.cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = f"PyTorch cannot use {self._device!r}: {str(error).splitlines()[0]}"
            raise Unavailable(reason, "name a device that this build of PyTorch has") from error
        for name, value in self._settings.items():
            _set(torch, name, value)
        return replace(
            _described(torch, sample.device),
            deviations=[Path(__file__).parents[1] / "torch.toml"],
            ops=TABLE.keys() - {"constant"} | {"tensor_constant"},
            dtypes=[name for name in (*DTYPES, *FLOAT8) if _has_dtype(torch, sample.device, name)],
            may_decline=True,
            features=(
                *("outputs", "updates", "sequences", "dynamic", "scalars", "strided"),
                *("gradients", "ceil_mode", "large"),
            ),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .torch_program import Program

        return Program(graph, self._device, self._inductor)


class TorchCompileBackend(TorchBackend):
    """Also takes Inductor's options, as in `inductor.max_autotune=true`."""

    def configure(self, options: Mapping[str, str], profile: Profile | None) -> None:
        own = {name: text for name, text in options.items() if name.startswith("inductor.")}
        self._inductor = {name.partition(".")[2]: option_value(text) for name, text in own.items()}
        super().configure({name: options[name] for name in options if name not in own}, profile)

    def probe(self) -> Capabilities:
        # The suite has a process on each core already, and each would start a pool of compilers.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        eager = super().probe()
        import torch

        def traced(x: torch.Tensor) -> torch.Tensor:
            return x + torch.compiler.is_compiling()

        if not torch.compile(traced, backend="eager")(torch.zeros(1)):
            reason = "torch.compile is switched off, and would run every graph eagerly"
            raise Unavailable(reason, "unset TORCH_COMPILE_DISABLE and TORCHDYNAMO_DISABLE")
        try:
            torch.compile(traced, options=self._inductor)
        except RuntimeError as error:  # its message goes on to list every option
            raise _bad_option(str(error).partition(", known options")[0]) from None
        return replace(
            eager,
            compiler=f"Inductor, {_inductor_compiler(eager)}".removesuffix(", "),
            deviations=[*eager.deviations, Path(__file__).with_name("inductor.toml")],
            features=(*eager.features, "replay", "schedules"),
        )


def _precision_settings(profile: Profile) -> dict[str, Any]:
    """A GPU trades precision for speed by default. It may do so only as far as the profile says."""

    def sums_in_16_bits(dtype: str) -> bool:
        return (profile.products_of(dtype).accumulator_bits or 24) <= {"float16": 11}.get(dtype, 8)

    return {
        "backends.cudnn.allow_tf32": profile.allows_tf32,
        "backends.cuda.matmul.allow_tf32": profile.allows_tf32,
        "backends.cuda.matmul.allow_fp16_reduced_precision_reduction": sums_in_16_bits("float16"),
        "backends.cuda.matmul.allow_bf16_reduced_precision_reduction": sums_in_16_bits("bfloat16"),
    }


def _set(torch: Any, name: str, value: Any) -> None:
    *path, last = name.split(".")
    try:
        owner = functools.reduce(getattr, path, torch)
        if callable(getattr(owner, last)):  # such as backends.cuda.enable_flash_sdp
            getattr(owner, last)(value)
        else:
            setattr(owner, last, value)
    except (AttributeError, RuntimeError, TypeError) as error:
        raise _bad_option(f"torch.{name} cannot be set to {value!r}: {error}") from None


def _bad_option(reason: str) -> Unavailable:
    return Unavailable(reason, "correct the --option")


def _has_dtype(torch: Any, device: Any, dtype: str) -> bool:
    """Apple's GPUs, for one, have no float64 and no 8-bit floats."""
    try:
        torch.empty(1, dtype=getattr(torch, dtype), device=device)
    except (RuntimeError, TypeError):
        return False
    return dtype not in _STORAGE_ONLY


def _described(torch: Any, device: Any) -> Capabilities:
    """With every version that a deviation's `when` might need."""
    name, driver, versions = str(device), "", {"torch": torch.__version__}
    if device.type == "cpu":
        driver = torch.backends.cpu.get_cpu_capability()
    elif device.type == "mps":
        driver = f"macOS {platform.mac_ver()[0]}"
    elif device.type == "cuda":
        name = f"{torch.cuda.get_device_name(device)} ({device})"
        driver = _first_line("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
        libraries = {"cuda": torch.version.cuda, "hip": torch.version.hip}
        libraries["cudnn"] = torch.backends.cudnn.version()
        versions |= {library: str(version) for library, version in libraries.items() if version}
    kind = "software" if device.type == "cpu" else "hardware"
    return Capabilities(name, driver, versions=versions, kind=kind)  # type: ignore[arg-type]


def _inductor_compiler(eager: Capabilities) -> str:
    """What compiles the code that Inductor writes, with its version."""
    if eager.kind == "hardware":
        triton = importlib.metadata.packages_distributions().get("triton", ())
        return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in triton)
    for command in filter(shutil.which, (os.environ.get("CXX", "g++"), "clang++", "cl")):
        return _first_line(command, "--version")
    raise Unavailable("Inductor needs a C++ compiler", "install g++, or set CXX")


def _first_line(*command: str) -> str:
    """Of what a program prints, or nothing if it is not installed."""
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0]
