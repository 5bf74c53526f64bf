"""Small generated models."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from conformance.networks.reading import read_model

# Two layers of a transformer's feed-forward half, with the shape arithmetic that exporters write.
ENCODER = """
encoder (int64[batch, length] ids, int64[batch, length] attention_mask) => (float[] out) {
    [embed] x0 = Gather(table, ids)
    [keep] kept = Cast<to = 1>(attention_mask)
    [shape] shape = Shape(ids)
    [one] one = Constant<value_ints = [1]>()
    [grow] column = Concat<axis = 0>(shape, one)
    [column] mask = Reshape(kept, column)
    [masked] x1 = Mul(x0, mask)
    [product1] p1 = MatMul(x1, w1)
    [bias1] q1 = Add(p1, b1)
    [act1] a1 = Tanh(q1)
    [norm1] x2 = LayerNormalization(a1, b1, b2)
    [product2] p2 = MatMul(x2, w2)
    [bias2] q2 = Add(p2, b2)
    [act2] a2 = Tanh(q2)
    [scores] out = Softmax(a2)
}
"""


def build(text, opset=20, **weights):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "mine": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


@pytest.fixture(scope="session")
def build_model():
    return build


@pytest.fixture(scope="session")
def encoder():
    """Makes the model anew, since saving its weights apart changes it."""

    def make():
        random = np.random.default_rng(0)
        shapes = {"table": (50, 24), "w1": (24, 24), "w2": (24, 24), "b1": (24,), "b2": (24,)}
        weights = {name: random.normal(0, 0.4, n).astype("float32") for name, n in shapes.items()}
        return build(ENCODER, **weights)

    return make


@pytest.fixture(scope="session")
def planted():
    """Puts planted.py in a project, and returns the arguments that name some of its backends."""

    def arguments(project, *names):
        shutil.copy(Path(__file__).with_name("planted_backends.py"), project.path / "planted.py")
        return [word for name in names for word in ("-b", f"planted.py:{name}")]

    return arguments


@pytest.fixture
def imported(tmp_path):
    """From a model's text to the model on made-up inputs."""

    def run(text, opset=20, sizes=None, **weights):
        onnx.save(build(text, opset, **weights), tmp_path / "small.onnx")
        return read_model(tmp_path / "small.onnx", None, sizes or {}).network

    return run
