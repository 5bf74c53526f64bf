"""`conformance export`, a device that runs the folder, and `-b recorded:DIR`."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

OPS = ("abs", "negative", "sqrt", "floor", "ceil", "sign", "reciprocal", "relu", "exp", "cbrt")
DEVICE = '{"device": "Board 7", "versions": {"runtime": "3"}}'


def case_folder(project, name):
    return project.path / "bundle" / f"test_mine__{name}__float32__x"


def output(project, name, call=0):
    return case_folder(project, name) / f"test_data_set_{call}" / "output_0.pb"


def run_on_device(folder):
    """As any test runner for ONNX's layout would, with no part of this project."""
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for data in folder.glob("test_data_set_*"):
        tensor = onnx.load_tensor(data / "input_0.pb")
        (y,) = session.run(None, {tensor.name: numpy_helper.to_array(tensor)})
        reference = numpy_helper.to_array(onnx.load_tensor(data / "output_0.pb"))
        np.testing.assert_allclose(y, reference, rtol=1e-6)
        onnx.save_tensor(numpy_helper.from_array(y), data / "output_0.pb")


@pytest.fixture(scope="module")
def judged(shared_project):
    project = shared_project
    done = project.conformance("export", *project.cases(*OPS), "--out", "bundle")
    assert "Wrote 9 of 10 cases" in done.out, done.out + done.err
    for name in OPS[:6]:
        run_on_device(case_folder(project, name))
    shutil.copy(output(project, "negative", 0), output(project, "negative", 1))
    output(project, "sqrt").unlink()
    output(project, "floor").write_bytes(output(project, "floor").read_bytes()[:-3])
    elsewhere = onnx.TensorProto(dims=[9], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    elsewhere.external_data.add(key="location", value="mine.py")
    output(project, "ceil").write_bytes(elsewhere.SerializeToString())
    (case_folder(project, "sign") / "error.txt").write_text("out of memory\r\n", "utf-16")
    (case_folder(project, "relu") / "unsupported.txt").write_text("no kernel")
    (project.path / "bundle/device.json").write_text(DEVICE, "utf-8-sig")
    done = project.conformance("run", "--cases", "mine.py", "-b", "recorded:bundle")
    assert done.status == 1, done.out + done.err
    return {case.split("/")[1]: row for case, row in project.rows("bundle").items()}


def test_each_output_is_judged_and_what_is_missing_never_passes(judged):
    assert {name: row["status"] for name, row in judged.items()} == {
        "abs": "pass",
        "negative": "fail",  # its second answer is its first
        "sqrt": "not-run",
        "floor": "error",
        "ceil": "error",
        "sign": "error",
        "reciprocal": "not-run",  # whose output is still the reference's own
        "relu": "unsupported",
        "exp": "not-run",
        "cbrt": "unsupported",  # which ONNX lacks
    }
    assert "output_0.pb is damaged" in judged["floor"]["findings"][0]["message"]
    assert judged["sign"]["findings"][0]["message"].endswith(": out of memory")


def test_the_platform_is_the_device(judged, shared_project):
    results = shared_project.results()
    assert (results["platform"]["label"], results["platform"]["cpu"]) == ("Board 7", "")
    assert results["backends"]["recorded:bundle"]["versions"] == {"runtime": "3"}


def test_a_bundle_of_another_catalogue_is_refused(judged, shared_project):
    done = shared_project.conformance("run", "-b", "recorded:bundle", "--out", "other")
    assert done.status == 2
    assert "exported from another catalogue" in done.err


def test_a_devices_outputs_are_not_overwritten(judged, shared_project):
    before = output(shared_project, "abs").read_bytes()
    done = shared_project.conformance("export", "mine", "--cases", "mine.py", "--out", "bundle")
    assert done.status == 2
    assert output(shared_project, "abs").read_bytes() == before
