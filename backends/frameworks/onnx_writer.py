"""Writing an ONNX model, one node at a time. Values are known by their names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from conformance import Size

OPSET = 26

Rule = Callable[..., str]  # takes the writer, a node, its operands' names and its attributes


def element_type(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def size_input(name: str) -> str:
    """The model's input for a size that comes with each call: an int64 vector of one element."""
    return f"size_{name}"


class Writer:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node with one output."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, value: Any, dtype: str) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def integers(self, values: Sequence[int | Size]) -> str:
        """A list such as a shape, which ONNX takes as an int64 tensor."""
        if not any(isinstance(value, Size) for value in values):
            return self.constant(values, "int64")
        return self("Concat", *map(self._integer, values), axis=0)

    def _integer(self, value: int | Size) -> str:
        if not isinstance(value, Size):
            return self.integers([value])
        scaled = self("Mul", size_input(value.name), self.integers([value.scale]))
        return self("Add", scaled, self.integers([value.offset]))

    def cast(self, x: str, dtype: str) -> str:
        return self("Cast", x, to=element_type(dtype))

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self("Reshape", x, self.integers(shape), allowzero=1)

    def model(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "case", inputs, outputs, self._constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
