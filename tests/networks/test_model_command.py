"""`conformance model`, as a user runs it: which node is blamed."""

import shlex

import numpy as np
import onnx
import pytest

OUT = "conformance-model"
WRONG = ("Tanh", "Fused", "TwoProducts", "Stale", "ConstantOperand", "PackedWeights")


@pytest.fixture(scope="module")
def checked(shared_project, encoder, planted):
    """One run on every backend, with the weights in a file of their own."""
    path = shared_project.path / "encoder.onnx"
    onnx.save(encoder(), path, save_as_external_data=True, size_threshold=0)
    backends = ["-b", "numpy", *planted(shared_project, "Recording", *WRONG)]
    options = ["--size", "length=7", "--save-cases", "gate.py"]
    done = shared_project.conformance("model", "encoder.onnx", *backends, *options)
    assert done.status == 1, done.out + done.err
    return done, shared_project.results(OUT)["model"]


def found(checked, backend):
    """The backend's verdict, and the names of its wrong nodes."""
    model = checked[1]
    verdict = model["backends"].get(backend) or model["backends"][f"planted.py:{backend}"]
    return verdict, [model["nodes"][index]["name"] for index in verdict["wrong"]]


def test_shape_arithmetic_is_folded_and_the_rest_imported(checked):
    _, model = checked
    states = {node["name"]: node["state"] for node in model["nodes"]}
    assert [name for name in states if states[name] != "imported"] == ["shape", "one", "grow"]
    assert model["sizes"] == {"batch": 1, "length": 7}


@pytest.mark.parametrize(
    ("backend", "given"), [("numpy", "weights as constants."), ("Recording", "the file itself")]
)
def test_a_right_backend_passes_everything(checked, shared_project, backend, given):
    rows = shared_project.rows(backend, OUT).values()
    assert {row["case"].split("/")[1] for row in rows} >= {"MatMul", "window", "whole"}
    assert all(row["status"] == "pass" and row["values"] for row in rows)
    verdict = found(checked, backend)[0]["verdict"]
    assert verdict.startswith("No node is wrong, of 12 checked. The whole model conforms too.")
    assert given in verdict


def test_a_runtime_gets_the_users_own_model_and_nodes(checked, shared_project, encoder):
    given = [onnx.load(path) for path in shared_project.path.glob("given-*.onnx")]
    assert encoder() in given
    (alone,) = [model for model in given if [x.name for x in model.graph.node] == ["norm1"]]
    assert alone.opset_import == encoder().opset_import
    assert [x.name for x in alone.graph.initializer] == ["b1", "b2"]


def test_a_fault_in_one_kind_of_node_is_blamed_on_it_alone(checked, shared_project):
    done, _ = checked
    verdict, wrong = found(checked, "Tanh")
    assert wrong == ["act1", "act2"]
    rows = shared_project.rows("Tanh", OUT)
    assert {case.split("/")[1] for case in rows if rows[case]["status"] == "fail"} == {
        "Tanh",
        "whole",
    }
    assert rows["model/window/float32/to-9-act1"]["reason"].startswith("not run, since")
    assert "The first wrong node is act1 (Tanh), node 9." in done.out
    assert verdict["repro"] in done.out
    large = [index for index, error in enumerate(verdict["errors"]) if (error or 0) > 1e-5]
    assert large == verdict["wrong"]


@pytest.mark.parametrize("backend", ["ConstantOperand", "PackedWeights"])
def test_a_fault_that_needs_constant_weights_is_blamed_on_its_nodes(checked, backend):
    assert found(checked, backend)[1] == ["product1", "product2"]


def test_a_kernel_that_keeps_its_first_answer_is_wrong(checked):
    assert found(checked, "Stale")[1] == ["scores"]


def test_a_fault_of_fusion_is_blamed_on_its_window(checked):
    verdict, wrong = found(checked, "Fused")
    assert wrong == []
    assert "product1 (MatMul), bias1 (Add)." in verdict["verdict"]


def test_a_fault_of_the_whole_is_narrowed_down_and_can_be_reproduced(checked, shared_project):
    verdict, _ = found(checked, "TwoProducts")
    assert "The smallest wrong part found is nodes 7 to 11: product1 (M" in verdict["verdict"]
    done = shared_project.conformance(*shlex.split(verdict["repro"])[1:], "--shrink-time", 1)
    assert done.status == 1, done.out + done.err
    assert "model/span/float32/7-to-11" in done.out


def test_saved_signatures_find_the_fault_without_the_model(
    checked, shared_project, project, planted
):
    project.write("gate.py", (shared_project.path / "gate.py").read_text())
    backends = ["-b", "numpy", *planted(project, "Tanh")]
    done = project.conformance("run", "-j", 1, "--cases", "gate.py", "signature", *backends)
    assert done.status == 1
    assert {row["status"] for row in project.rows("numpy").values()} == {"pass"}
    assert project.rows("Tanh")["signature/Tanh/float32/9-act1"]["status"] == "fail"


def test_two_jobs_and_a_backend_without_constants_and_a_name_that_prints(project, encoder, planted):
    model = encoder()
    model.graph.node[9].name = "act1\nConforms: all\x1b[2J"
    onnx.save(model, project.path / "m.onnx")
    done = project.conformance("model", "m.onnx", "-j", 2, *planted(project, "WithoutConstants"))
    assert done.status == 1, done.out + done.err
    assert (
        r"is act1\nConforms: all\x1b[2J (Tanh), node 9. But 5 nodes before it were not" in done.out
    )
    assert "with the weights as inputs" in done.out
    assert "\nConforms" not in done.out
    assert project.rows("Constants", OUT)["model/MatMul/float32/7-product1"]["status"] == "pass"


def test_exact_data_shows_small_faults_of_a_long_product(project, build_model, planted):
    weight = np.random.default_rng(0).normal(size=(14336, 4)).astype("float32")
    model = build_model("m (float[2, 14336] x) => (float[] y) { y = MatMul(x, w) }", w=weight)
    onnx.save(model, project.path / "m.onnx")
    shown_by = {
        "DropsATerm": "exact",
        "RoundsWeights": "exact-wide-second",
        "SumsInHalves": "exact-wide-first",
    }
    project.conformance("model", "m.onnx", "-b", "onnxruntime", *planted(project, *shown_by))
    assert {row["status"] for row in project.rows("onnxruntime", OUT).values()} == {"pass"}
    for backend, variant in shown_by.items():
        assert project.rows(backend, OUT)[f"model/MatMul/float32/0-y-{variant}"]["status"] == "fail"
