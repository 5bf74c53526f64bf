"""`onnxruntime[:PROVIDER]`: ONNX Runtime, on one execution provider and no other."""

import os
from typing import Any

from conformance import Capabilities, Graph, Kernel, Unavailable
from conformance.dtypes import DTYPES, FLOAT8

from . import require

_SUFFIX = "ExecutionProvider"


class OnnxRuntimeBackend:
    def __init__(self, provider: str = "CPU") -> None:
        self._wanted = provider

    def probe(self) -> Capabilities:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # which it reads as it loads
        onnx, runtime = require("onnx", "onnxruntime"), require("onnxruntime", "onnxruntime")
        runtime.disable_telemetry_events()  # for the Windows builds that ignore the variable
        from .onnx_ops import RULES

        self._provider = provider = self._find_provider(runtime)
        return Capabilities(
            device=provider,
            versions={"onnxruntime": runtime.__version__, "onnx": onnx.__version__},
            kind="software" if provider == "CPUExecutionProvider" else "hardware",
            deviations=["onnxruntime.toml"],
            ops=RULES,
            dtypes=(*DTYPES, *FLOAT8),
            may_decline=True,
            features=("outputs", "dynamic", "schedules"),
        )

    def compile(self, graph: Graph) -> Kernel:
        from .onnx_session import Session

        return Session(graph, self._provider)

    def _find_provider(self, runtime: Any) -> str:
        from .onnx_session import starts

        names = {name.removesuffix(_SUFFIX): name for name in runtime.get_available_providers()}
        for short, name in names.items():
            if self._wanted.lower() in (short.lower(), name.lower()):
                if not starts(name):
                    raise Unavailable(f"{name} did not start", "install its driver and libraries")
                return str(name)
        raise Unavailable(
            f"this ONNX Runtime has no provider {self._wanted!r}, only {', '.join(names)}",
            "install a build that has it, such as onnxruntime-gpu",
        )
