"""`to_onnx`, and the base adapter on top of it."""

import numpy as np
import onnx
import pytest

from conformance import Graph, Unsupported, op, tensor
from conformance.onnx import to_onnx

# onnx's own evaluator stands for a runtime, and takes Abs for Neg.
ADAPTER = """
from conformance.onnx import OnnxBackend


class Evaluator(OnnxBackend):
    @staticmethod
    def load(model):
        from onnx.reference import ReferenceEvaluator

        session = ReferenceEvaluator(model.replace(b"Abs", b"Neg"))
        return lambda inputs: session.run(None, inputs)
"""


def applied(name, dtype, count=1):
    return Graph(op(name, *(tensor(index, (2, 2), dtype) for index in range(count))))


@pytest.mark.parametrize(
    ("graph", "opset"),
    [
        (applied("left_shift", "int32", 2), None),
        (applied("negative", "uint8"), None),
        (applied("sum", "int8"), None),
        (applied("matmul", "int8", 2), None),
        (applied("cbrt", "float32"), None),
        (applied("gelu", "float32"), 19),
    ],
)
def test_what_would_not_be_valid_is_unsupported(graph, opset):
    with pytest.raises(Unsupported):
        to_onnx(graph, opset=opset)


def test_a_model_has_the_opset_that_was_asked_for():
    model = to_onnx(applied("gelu", "float32"), opset=20)
    onnx.checker.check_model(model, full_check=True)
    assert [entry.version for entry in model.opset_import] == [20]
    with pytest.raises(ValueError, match="from 18 to"):
        to_onnx(applied("abs", "float32"), opset=11)


def test_repro_writes_a_model_its_inputs_and_a_script_that_needs_only_the_runtime(project):
    project.write("mine_onnx.py", ADAPTER)
    project.write("repro_abs_float32_2.onnx", "the user's own")
    _, *cases = project.cases("abs")
    done = project.conformance(
        "repro", "mine/abs/float32/x", *cases, "-b", "mine_onnx.py:Evaluator"
    )
    assert done.status == 1, done.out + done.err
    assert "It does not need this suite. The model is repro_abs_float32.onnx" in done.out
    script = project.path / "repro_abs_float32.py"
    assert "conformance" not in script.read_text()
    assert onnx.load(script.with_suffix(".onnx")).graph.node[0].op_type == "Abs"
    assert list(np.load(script.with_suffix(".npz"))) == ["x0"]

    project.conformance("repro", "mine/abs/float32/x", *cases, "-b", "mine_onnx.py:Evaluator")
    assert (project.path / "repro_abs_float32_2.onnx").read_text() == "the user's own"


def test_a_square_is_a_power_only_in_a_mean():
    squares = op("square", tensor(0, (4,), "float32"))
    models = [to_onnx(Graph(output)) for output in (squares, op("mean", squares))]
    assert [model.graph.node[0].op_type for model in models] == ["Mul", "Pow"]
