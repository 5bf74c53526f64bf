"""`torch[:DEVICE]` and `torch-compile[:DEVICE]`: PyTorch, eager and compiled by Inductor."""

import os
import shutil
from dataclasses import replace

from conformance import Capabilities, Graph, Kernel, Unavailable
from conformance.dtypes import DTYPES, FLOAT8

from . import require

# PyTorch has these only as storage, with next to no arithmetic.
_SHELL_DTYPES = ("uint16", "uint32", "uint64")


class TorchBackend:
    def __init__(self, device: str = "cpu") -> None:
        self._device = device.lower()

    def probe(self) -> Capabilities:
        torch = require("torch", "torch", oldest="2.5")
        from .torch_ops import TABLE

        try:
            sample = torch.ones(1, device=self._device)
            sample.cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = f"PyTorch cannot use {self._device!r}: {str(error).splitlines()[0]}"
            raise Unavailable(reason, "name a device that this build of PyTorch has") from error
        # Else cuDNN rounds the operands of a float32 convolution to 10 bits.
        torch.backends.cudnn.conv.fp32_precision = "ieee"
        on_cpu = sample.device.type == "cpu"
        return Capabilities(
            device=str(sample.device),
            driver=torch.backends.cpu.get_cpu_capability() if on_cpu else "",
            versions={"torch": torch.__version__},
            kind="software" if on_cpu else "hardware",
            deviations=["../torch.toml"],
            ops=TABLE.keys() - {"constant"} | {"tensor_constant"},
            dtypes=[dtype for dtype in (*DTYPES, *FLOAT8) if dtype not in _SHELL_DTYPES],
            may_decline=True,
            features=("outputs", "updates", "dynamic", "gradients"),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .torch_program import Program

        return Program(graph, self._device, compiled=False)


class TorchCompileBackend(TorchBackend):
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
        if eager.kind == "software" and not any(
            map(shutil.which, (os.environ.get("CXX", "g++"), "clang++", "cl"))
        ):
            raise Unavailable("Inductor needs a C++ compiler", "install g++, or set CXX")
        return replace(
            eager,
            compiler="Inductor",
            deviations=[*eager.deviations, "inductor.toml"],
            features=(*eager.features, "replay", "schedules"),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .torch_program import Program

        return Program(graph, self._device, compiled=True)
