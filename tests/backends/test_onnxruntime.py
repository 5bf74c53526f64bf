"""The ONNX Runtime adapter."""

import numpy as np
import pytest

from conformance import Graph, Size, Unsupported, op, tensor
from conformance.backends.frameworks.onnxruntime import OnnxRuntimeBackend


def test_onnxruntime_conforms_at_the_smoke_level(project):
    done = project.conformance("run", "-j", 1, "--level", "smoke", "-b", "onnxruntime")
    assert done.status == 0, done.out
    passed = [case for case, row in project.rows("onnxruntime").items() if row["status"] == "pass"]
    assert len(passed) > 110
    assert {"conv", "attention", "index", "dynamic", "schedule"} <= {
        c.split("/")[0] for c in passed
    }


def test_a_provider_that_would_leave_the_work_to_the_cpu_passes_nothing(project):
    done = project.conformance("run", "unary/exp/float32/ordinary", "-b", "onnxruntime:azure")
    assert done.status == 3, done.out
    (row,) = project.rows("onnxruntime:azure").values()
    assert row["reason"] == "AzureExecutionProvider would leave a node to the CPU"


@pytest.fixture(scope="module")
def runtime():
    backend = OnnxRuntimeBackend()
    backend.probe()
    return backend


@pytest.mark.parametrize(
    ("name", "operator"), [("softmax", "Softmax"), ("layernorm", "LayerNormalization")]
)
def test_the_runtimes_own_operator_is_used(runtime, name, operator):
    kernel = runtime.compile(Graph(op(name, tensor(0, (2, 5), "float32"))))
    assert operator in kernel.listings["ONNX"]


def test_one_session_serves_every_size(runtime):
    n = Size("n", 1, 6)
    kernel = runtime.compile(
        Graph(op("slice", tensor(0, (13,), "int32"), start=(n,), stop=(2 * n + 1,)))
    )
    x = np.arange(13, dtype=np.int32)
    assert [kernel(x, n=n).tolist() for n in (1, 3)] == [[1, 2], [3, 4, 5, 6]]


def test_a_float64_attribute_that_onnx_would_round_is_declined(runtime):
    x = tensor(0, (1, 1, 2, 4), "float64")
    with pytest.raises(Unsupported, match="ONNX stores scale as a float32"):
        runtime.compile(Graph(op("attention", x, x, x, scale=0.1)))
