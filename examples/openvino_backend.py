"""OpenVINO's CPU plugin, as an example of an adapter for a runtime that reads ONNX.

    pip install --no-deps openvino    # its dependencies are NumPy and a telemetry package
    conformance run --level quick -b examples/openvino_backend.py:OpenVino

`OpenVinoAsShipped` keeps the plugin's default precision, which is bfloat16 on a CPU that has it.
"""

import sys

from conformance import Unavailable
from conformance.dtypes import DTYPES
from conformance.onnx import OnnxBackend


class OpenVino(OnnxBackend):
    opset = 21
    settings = {"EXECUTION_MODE_HINT": "ACCURACY"}  # noqa: RUF012

    @staticmethod
    def load(model, **config):
        import sys

        sys.modules["openvino_telemetry"] = None  # so that it cannot be imported
        import openvino

        core = openvino.Core()
        compiled = core.compile_model(core.read_model(model), "CPU", config)
        return lambda inputs: compiled(inputs).to_tuple()

    def probe(self):
        sys.modules["openvino_telemetry"] = None
        try:
            import openvino
        except ImportError as error:
            raise Unavailable(str(error), "pip install --no-deps openvino") from error
        return self.capabilities(
            openvino.Core().get_property("CPU", "FULL_DEVICE_NAME"),
            versions={"openvino": openvino.__version__},
            dtypes=set(DTYPES) - {"bfloat16"},  # which its bindings do not know
            profile="relaxed",
        )

    def lacks(self, error):
        if "No conversion rule found" in str(error):
            return "OpenVINO has no such operator"
        return None


class OpenVinoAsShipped(OpenVino):
    settings = {}  # noqa: RUF012
