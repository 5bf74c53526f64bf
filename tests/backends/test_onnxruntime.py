"""The ONNX Runtime adapter."""

import numpy as np
import pytest

from conformance import Graph, Size, Unsupported, op, tensor
from conformance.backends.frameworks.onnxruntime import OnnxRuntimeBackend
from conformance.graph.profile import PROFILES

SHOWS_TELEMETRY = """
import os, conformance
class Mine:
    probe = lambda self: conformance.Capabilities(repr(os.getenv("ORT_DISABLE_TELEMETRY")))
    compile = print
"""


def test_onnxruntime_conforms_at_the_smoke_level(project):
    done = project.conformance("run", "-j", 1, "--level", "smoke", "-b", "onnxruntime")
    assert done.status == 0, done.out
    passed = [case for case, row in project.rows("onnxruntime").items() if row["status"] == "pass"]
    assert {"conv", "attention", "index"} <= {case.split("/")[0] for case in passed}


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


def settings(provider="CPU", profile=None, **options):
    backend = OnnxRuntimeBackend(provider)
    backend.configure(options, profile and PROFILES[profile])
    backend.probe()
    return backend


def test_options_reach_the_session():
    """Only the optimiser has the fault of a transposed matrix times a vector."""
    x, y = np.arange(4, dtype="float32").reshape(2, 2), np.float32([1, 0])
    graph = Graph(
        op("matmul", op("transpose", tensor(0, (2, 2), "float32")), tensor(1, (2,), "float32"))
    )
    backend = settings(graph_optimization_level="ORT_DISABLE_ALL")
    assert backend.compile(graph)(x, y).tolist() == [0, 1]
    assert "'graph_optimization_level': 'ORT_DISABLE_ALL'" in backend.script(graph)
    with pytest.raises(ValueError, match="there is no option 'threads'"):
        settings(threads="3")
    with pytest.raises(ValueError, match="ORT_SEQUENTIAL or ORT_PARALLEL"):
        settings(execution_mode="fast")


@pytest.mark.parametrize(
    ("profile", "options", "asked"),
    [(None, {}, "0"), ("tf32", {}, "1"), (None, {"use_tf32": "1"}, "1")],
)
def test_cuda_is_asked_for_tf32_only_by_the_profile_or_an_option(
    monkeypatch, profile, options, asked
):
    """There may be no GPU, so this sees only what the provider would be given."""
    given = []
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(OnnxRuntimeBackend, "load", lambda self, model, **each: given.append(each))
    settings("cuda", profile, **options)
    assert given[0]["provider_options"] == {"use_tf32": asked}


def test_telemetry_is_off_in_any_adapters_process(project):
    del project.env["ORT_DISABLE_TELEMETRY"]
    project.write("mine.py", SHOWS_TELEMETRY)
    assert "'1'" in project.conformance("backends", "mine.py:Mine").out
