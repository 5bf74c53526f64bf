"""`onnxruntime[:PROVIDER]`: ONNX Runtime, on one execution provider and no other."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance import Capabilities, Graph, Profile, Unavailable, op, tensor
from conformance.onnx import OnnxBackend, to_onnx
from conformance.onnx.adapter import FEATURES, Session
from conformance.onnx.conventions import OLDEST_OPSET
from conformance.onnx.models import require_onnx

from . import require

_SUFFIX = "ExecutionProvider"
_CPU = "CPUExecutionProvider"
_NEWEST_OPSET = 26  # which has the last of the operators that the exporter writes
_LEVELS = ("DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_ALL")
_FLAG = ("0", "1")
_THREADS = tuple(map(str, range(1025)))
# The attributes of SessionOptions that --option can set, and their values.
_SESSION_ATTRIBUTES = {
    "graph_optimization_level": (*(f"ORT_{level}" for level in _LEVELS), "ORT_ENABLE_LAYOUT"),
    "execution_mode": ("ORT_SEQUENTIAL", "ORT_PARALLEL"),
    "execution_order": ("DEFAULT", "PRIORITY_BASED", "MEMORY_EFFICIENT"),
    **dict.fromkeys(["intra_op_num_threads", "inter_op_num_threads"], _THREADS),
    **dict.fromkeys(["enable_mem_pattern", "enable_mem_reuse", "enable_cpu_mem_arena"], _FLAG),
    "use_deterministic_compute": _FLAG,
}
_TRIVIAL = Graph(op("contiguous", tensor(0, (1,), "float32")))


class OnnxRuntimeBackend(OnnxBackend):
    def __init__(self, provider: str = "CPU") -> None:
        self._wanted = provider
        self._session_options: dict[str, str] = {}
        self._provider_options: dict[str, str] = {}
        self._allows_tf32 = False

    def configure(self, options: Mapping[str, str], profile: Profile | None) -> None:
        """An option is an attribute of the session, a dotted entry of it, or the provider's."""
        self._allows_tf32 = bool(profile and profile.allows_tf32)
        for name, value in options.items():
            if (values := _SESSION_ATTRIBUTES.get(name)) and value not in values:
                choices = "a number of threads" if values is _THREADS else " or ".join(values)
                raise ValueError(f"{name} is {choices}, not {value!r}")
            if values or "." in name:
                self._session_options[name] = value
            elif self._wanted.lower() in ("cpu", _CPU.lower()):  # which would ignore it
                known = ", ".join(_SESSION_ATTRIBUTES)
                raise ValueError(f"there is no option {name!r}. Give a dotted one, or {known}")
            else:
                self._provider_options[name] = value

    @staticmethod
    def load(
        model: bytes,
        provider: str,
        provider_options: Mapping[str, str],
        session_options: Mapping[str, Any],
    ) -> Session:
        # `conformance repro` copies this function into its scripts, so it imports all it needs.
        import ctypes
        import os

        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import numpy as np
        import onnxruntime as ort

        options = ort.SessionOptions()
        for name, value in session_options.items():
            if "." in name:
                options.add_session_config_entry(name, value)
            else:
                kind = type(getattr(options, name))
                setattr(options, name, getattr(kind, str(value), None) or kind(int(value)))
        providers = [(provider, dict(provider_options))]
        session = ort.InferenceSession(model, options, providers, enable_fallback=False)
        session.disable_fallback()
        if provider not in session.get_providers():
            raise RuntimeError(f"{provider} did not start")

        # The bindings know only NumPy's own dtypes, so others go in and out as their bits.
        floats8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
        numbers = {name: number for number, name in enumerate(["bfloat16", *floats8], 16)}

        def to_runtime(x: Any) -> Any:
            if x.dtype.name not in numbers:
                return ort.OrtValue.ortvalue_from_numpy(x)
            bits, number = x.view(f"u{x.itemsize}"), numbers[x.dtype.name]
            return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, number)

        def to_numpy(y: Any) -> Any:
            if not y.is_tensor():
                return None
            if y.element_type() not in numbers.values():
                return y.numpy().copy()
            array = np.empty(y.shape(), list(numbers)[y.element_type() - 16])
            if array.size:
                ctypes.memmove(array.ctypes.data, y.data_ptr(), array.nbytes)
            return array

        def run(inputs: Mapping[str, Any]) -> list[Any]:
            feed = {name: to_runtime(x) for name, x in inputs.items()}
            return [to_numpy(y) for y in session.run_with_ort_values(None, feed)]

        return run

    def probe(self) -> Capabilities:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # which it reads as it loads
        runtime = require("onnxruntime", "onnxruntime", oldest="1.20")
        runtime.disable_telemetry_events()  # for the Windows builds that ignore the variable
        require_onnx()
        self._provider = provider = self._find_provider(runtime.get_available_providers())
        session_options = {
            "log_severity_level": 4,  # errors are raised as well as logged
            # Two threads reach the parallel kernels. By default there is one for every core.
            "intra_op_num_threads": 2,
            "session.intra_op.allow_spinning": "0",
        }
        provider_options = {}
        if provider == "CUDAExecutionProvider":
            provider_options["use_tf32"] = str(int(self._allows_tf32))
        elif "tensorrt" in provider.lower() and not self._allows_tf32:  # it has no such option
            os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
        self.settings = {
            "provider": provider,
            "provider_options": provider_options | self._provider_options,
            "session_options": session_options | self._session_options,
        }
        self.opset = self._newest_opset()
        if provider != _CPU:  # only now, since a provider need not take the trivial model
            self.settings["session_options"].setdefault("session.disable_cpu_ep_fallback", "1")
        return self.capabilities(
            provider,
            versions={"onnxruntime": runtime.__version__},
            kind="software" if provider == _CPU else "hardware",
            deviations=[Path(__file__).with_suffix(".toml")],
            features=(*FEATURES, "schedules"),
        )

    def settings_for(self, graph: Graph) -> Mapping[str, Any]:
        if graph.seed is None:
            return self.settings
        threads, level = divmod(graph.seed, len(_LEVELS))
        schedule = {
            "graph_optimization_level": f"ORT_{_LEVELS[level]}",
            "intra_op_num_threads": 1 + threads % 4,
        }
        chosen = self.settings["session_options"] | schedule | self._session_options
        return {**self.settings, "session_options": chosen}

    def lacks(self, error: Exception) -> str | None:
        if type(error).__name__ == "NotImplemented":
            return f"{self._provider} has no kernel for an operator with this dtype"
        if "fallback to CPU EP has been explicitly disabled" in str(error):
            return f"{self._provider} would leave a node to the CPU"
        return None

    def _find_provider(self, available: list[str]) -> str:
        names = {name.removesuffix(_SUFFIX): name for name in available}
        for short, name in names.items():
            if self._wanted.lower() in (short.lower(), name.lower()):
                return name
        raise Unavailable(
            f"this ONNX Runtime has no provider {self._wanted!r}, only {', '.join(names)}",
            "install a build that has it, such as onnxruntime-gpu",
        )

    def _newest_opset(self) -> int:
        """Found by loading a model, which also shows whether the provider starts."""
        for opset in range(_NEWEST_OPSET, OLDEST_OPSET - 1, -1):
            try:
                self.load(to_onnx(_TRIVIAL, opset).SerializeToString(), **self.settings)
            except Exception as error:
                problem = str(error)
            else:
                return opset
        raise Unavailable(problem, "check any --option, and the provider's driver and libraries")
