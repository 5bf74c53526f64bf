"""Writing an ONNX model, one node at a time. Values are known by their names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from ...graph.graph import Graph
from ...graph.size import Size
from ..conventions import SIZE_PREFIX
from ..tensors import element_type, to_tensor

Rule = Callable[..., str]  # takes the writer, a node, its operands' names and its attributes


class Writer:
    def __init__(self, opset: int, graph: Graph) -> None:
        self.opset = opset
        self.averaged = {node.args[0] for node in graph.nodes if node.op == "mean"}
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
        self._constants.append(to_tensor(np.array(value, dtype), name))
        return name

    def integers(self, values: Sequence[int | Size]) -> str:
        """A list such as a shape, which ONNX takes as an int64 tensor."""
        if not any(isinstance(value, Size) for value in values):
            return self.constant(values, "int64")
        return self("Concat", *map(self._integer, values), axis=0)

    def _integer(self, value: int | Size) -> str:
        if not isinstance(value, Size):
            return self.integers([value])
        scaled = self("Mul", SIZE_PREFIX + value.name, self.integers([value.scale]))
        return self("Add", scaled, self.integers([value.offset]))

    def cast(self, x: str, dtype: str) -> str:
        return self("Cast", x, to=element_type(dtype))

    def reshape(self, x: str, shape: Sequence[int]) -> str:
        return self("Reshape", x, self.integers(shape), allowzero=1)

    def model(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "case", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model_gen_version(graph, opset_imports=opsets)
