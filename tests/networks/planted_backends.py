"""Backends with one fault each, for `conformance model`."""

import dataclasses
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from conformance import Capabilities, Unsupported
from conformance.backends.frameworks.onnxruntime import OnnxRuntimeBackend
from conformance.backends.numpy import NumpyBackend

OFF = np.float32(1.002)


class Planted(NumpyBackend):
    def compile(self, graph):
        kernel = super().compile(graph)
        if not self.is_wrong(graph):
            return kernel
        if graph.returns_tuple:
            return lambda *inputs: tuple(y * OFF for y in kernel(*inputs))
        return lambda *inputs: kernel(*inputs) * OFF


class Tanh(NumpyBackend):
    table = NumpyBackend.table | {"tanh": lambda x: np.tanh(x) * OFF}


class Fused(Planted):
    def is_wrong(self, graph):
        return graph.output.op == "add" and graph.output.args[0].op == "matmul"


class TwoProducts(Planted):
    """The model's two products are too far apart for a window."""

    def is_wrong(self, graph):
        return sum(node.op == "matmul" for node in graph.nodes) > 1


class Stale(NumpyBackend):
    def compile(self, graph):
        kernel, answers = super().compile(graph), []

        def first_answer(*inputs):
            answers.append(kernel(*inputs))
            return answers[0].copy()

        return first_answer if "softmax" in graph.ops else kernel


class ConstantOperand(Planted):
    def is_wrong(self, graph):
        return graph.ops == {"matmul", "tensor_constant"}


class PackedWeights(OnnxRuntimeBackend):
    """It reads a MatMul's second operand transposed, but only if that is an initializer."""

    def load(self, model, **settings):
        model = onnx.ModelProto.FromString(model)
        packed = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
        for weight in model.graph.initializer:
            if weight.name in packed:
                weight.raw_data = onnx.numpy_helper.to_array(weight).T.tobytes()
        return super().load(model.SerializeToString(), **settings)


class Recording(OnnxRuntimeBackend):
    def load(self, model, **settings):
        Path(f"given-{hash(model)}.onnx").write_bytes(model)
        return super().load(model, **settings)


class WithoutConstants:
    """It has only two ops, and its tanh is wrong."""

    def probe(self):
        return Capabilities(device="two ops")

    def compile(self, graph):
        table = {"matmul": np.matmul, "tanh": Tanh.table["tanh"]}
        return lambda *inputs: graph.fold(table, inputs)


class OneOpAtATime(NumpyBackend):
    def probe(self):
        return dataclasses.replace(super().probe(), may_decline=True)

    def compile(self, graph):
        if len(graph.ops - {"tensor_constant"}) > 1:
            raise Unsupported("too many ops")
        return super().compile(graph)


def with_matmul(function):
    return type("Matmul", (NumpyBackend,), {"table": NumpyBackend.table | {"matmul": function}})


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(x.dtype)


DropsATerm = with_matmul(lambda x, y: x[..., :-1] @ y[..., :-1, :])
RoundsWeights = with_matmul(lambda x, y: x @ rounded(y))
SumsInHalves = with_matmul(
    lambda x, y: np.cumsum(x[..., None] * y, axis=-2, dtype="float16")[..., -1, :].astype(x.dtype)
)
