"""`conformance model`, as a user runs it."""

import shlex

import numpy as np
import onnx
import pytest

PLANTED = """
import numpy as np

from conformance.backends.numpy import NumpyBackend


class Planted(NumpyBackend):
    def compile(self, graph):
        kernel = super().compile(graph)
        if not self.is_wrong(graph):
            return kernel
        return lambda *inputs: kernel(*inputs) * np.float32(1.002)


class Tanh(NumpyBackend):
    table = NumpyBackend.table | {"tanh": lambda x: np.tanh(x) * np.float32(1.002)}


class Fused(Planted):
    def is_wrong(self, graph):
        return graph.output.op == "add" and graph.output.args[0].op == "matmul"


class Deep(Planted):
    def is_wrong(self, graph):
        return {"take", "softmax"} <= graph.ops
"""
OUT = "conformance-model"
GOOD = ("onnxruntime", "numpy")
BAD = ("planted.py:Tanh", "planted.py:Fused", "planted.py:Deep")


@pytest.fixture(scope="module")
def checked(shared_project, encoder):
    """One run on every backend, with the weights in a file of their own."""
    shared_project.write("planted.py", PLANTED)
    path = shared_project.path / "encoder.onnx"
    onnx.save(encoder(), path, save_as_external_data=True, size_threshold=0)
    backends = [word for name in (*GOOD, *BAD) for word in ("-b", name)]
    options = ["--size", "length=7", "--save-cases", "gate.py"]
    done = shared_project.conformance("model", "encoder.onnx", *backends, *options)
    assert done.status == 1, done.out + done.err
    return done, shared_project.results(OUT)["model"]


def names(model, indices):
    return [model["nodes"][index]["name"] for index in indices]


def test_shape_arithmetic_is_folded_and_the_rest_imported(checked):
    _, model = checked
    states = {node["name"]: node["state"] for node in model["nodes"]}
    assert [name for name in states if states[name] != "imported"] == ["shape", "one", "grow"]
    assert model["sizes"] == {"batch": 1, "length": 7}


@pytest.mark.parametrize("backend", GOOD)
def test_a_right_backend_passes_every_node_and_window_and_the_whole(
    checked, shared_project, backend
):
    _, model = checked
    rows = shared_project.rows(backend, OUT)
    assert (
        len(rows)
        == sum(len(node.get("cases", ())) for node in model["nodes"]) + len(model["windows"]) + 1
    )
    assert all(row["status"] == "pass" and row["values"] for row in rows.values())
    assert "of 12 checked. The whole model conforms too." in model["backends"][backend]["verdict"]


def test_a_fault_in_one_kind_of_node_is_blamed_on_it_alone(checked, shared_project):
    done, model = checked
    found = model["backends"]["planted.py:Tanh"]
    assert names(model, found["wrong"]) == ["act1", "act2"]
    failed = [
        case for case, row in shared_project.rows("Tanh", OUT).items() if row["status"] == "fail"
    ]
    assert {case.split("/")[1] for case in failed} == {"Tanh", "whole"}
    assert "The first wrong node is act1 (Tanh)" in done.out
    assert found["repro"] in done.out
    large = [index for index, error in enumerate(found["errors"]) if (error or 0) > 1e-5]
    assert large == found["wrong"]


def test_a_fault_of_fusion_is_blamed_on_its_window(checked):
    found = checked[1]["backends"]["planted.py:Fused"]
    assert found["wrong"] == []
    assert "product1 (MatMul), bias1 (Add)." in found["verdict"]


def test_a_fault_that_needs_the_whole_model_is_found(checked):
    _, model = checked
    assert model["backends"]["planted.py:Deep"]["case"] == model["whole"][0]


def test_the_repro_command_fails_on_the_same_node(checked, shared_project):
    command = shlex.split(checked[1]["backends"]["planted.py:Tanh"]["repro"])
    done = shared_project.conformance(*command[1:])
    assert done.status == 1, done.out + done.err
    assert "tanh(a)" in done.out


def test_saved_signatures_find_the_fault_without_the_model(checked, shared_project, project):
    project.write("gate.py", (shared_project.path / "gate.py").read_text())
    project.write("planted.py", PLANTED)
    backends = ["-b", "numpy", "-b", "planted.py:Tanh"]
    assert (
        project.conformance("run", "-j", 1, "--cases", "gate.py", "signature", *backends).status
        == 1
    )
    assert {row["status"] for row in project.rows("numpy").values()} == {"pass"}
    assert project.rows("Tanh")["signature/Tanh/float32/9-act1"]["status"] == "fail"


def test_a_node_that_is_not_imported_is_named_and_the_rest_checked(project, build_model):
    model = build_model("""
        <ir_version: 10, opset_import: ["": 20]>
        m (float[4, 3, 3] x) => (float[4] z) { e = Exp(x)  [hard] d = Det(e)  z = Neg(d) }
    """)
    onnx.save(model, project.path / "m.onnx")
    np.savez(project.path / "in.npz", x=np.linspace(-1, 1, 36).reshape(4, 3, 3) ** 3)
    done = project.conformance("model", "m.onnx", "-b", "numpy", "--inputs", "in.npz")
    assert done.status == 3, done.out + done.err
    assert "Not imported: hard (Det)" in done.out
    assert "Stale" not in done.out  # a model has too few cases to tell
    assert "numpy: 1 of 3 nodes not checked: Det." in done.out
    passed = {
        case.split("/")[1] for case, row in project.rows("numpy", OUT).items() if row["values"]
    }
    assert passed == {"Exp", "Neg", "whole"}


def test_a_file_that_is_no_model_gets_one_line_and_status_2(project):
    project.write("notes.onnx", "These are my notes.\n")
    done = project.conformance("model", "notes.onnx", "-b", "numpy")
    assert (done.status, done.out) == (2, "")
    assert done.err.splitlines() == [
        "conformance: notes.onnx is not an ONNX model, or is cut short"
    ]
