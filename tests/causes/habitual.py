"""Adapters over NumPy, with faults that a run is to name by their causes, and cases for them."""

import numpy as np

from conformance import Capabilities, Case, Graph, op, tensor
from conformance.backends.numpy import NumpyBackend
from conformance.graph.node import evaluate


def right(node, args, **attrs):
    """The node's op by NumPy, in the dtypes of these operands."""
    leaves = [tensor(n, x.shape, x.dtype.name) for n, x in enumerate(args)]
    return NumpyBackend().compile(Graph(op(node.op, *leaves, **{**node.attrs, **attrs})))(*args)


class OpByOp:
    def probe(self):
        return Capabilities("a test", features=("outputs", "schedules"))

    def compile(self, graph):
        def kernel(*inputs):
            def value(node, args):
                if node.op == "input":
                    return inputs[node.attrs["index"]]
                if node.op == "constant":
                    return np.array(node.attrs["value"], node.dtype)
                return self.step(graph, node, args)

            with np.errstate(all="ignore"):
                results = tuple(np.array(x, order="C") for x in evaluate(graph.outputs, value))
            return results if graph.returns_tuple else results[0]

        return kernel


class Narrow(OpByOp):
    """int64 is computed as int32, int32 products go through float32, and 8 bits saturate."""

    def step(self, graph, node, args):
        def through(dtype):
            source = args[0].dtype
            return right(node, [x.astype(dtype) if x.dtype == source else x for x in args])

        if args[0].dtype == "int64":
            return through("int32").astype(node.dtype)
        if node.dtype == "int32" and node.op in ("multiply", "square"):
            return through("float32").astype("int32")
        if node.dtype in ("int8", "uint8") and node.op in ("add", "subtract", "multiply"):
            limits = np.iinfo(node.dtype)
            return through("int64").clip(limits.min, limits.max).astype(node.dtype)
        return right(node, args)


class Assorted(OpByOp):
    def step(self, graph, node, args):
        result = right(node, args)
        if node.op == "sqrt" or (node.op == "exp" and node.args[0].op == "flip"):
            return result * 2
        if graph.seed is not None and "axis" in node.attrs:  # as if a barrier were missing
            return result + 1
        if node.op == "tanh":
            raise RuntimeError("Exception from core.cpp:117:\nException from node.cpp:9:\nno Tanh")
        return result


def chain(x, names):
    for name in names.split():
        x = op(name, x, **{"axis": 0} if name in ("flip", "sum", "max", "min") else {})
    return x


def cases():
    def floats(name, outputs, **options):
        graph = Graph([chain(tensor(0, (4, 8), "float32"), each) for each in outputs], **options)
        inputs = [[np.linspace(1, 2, 32, dtype="float32").reshape(4, 8)]]
        return Case(f"assorted/{name}/float32/chain", graph, inputs)

    yield floats("sum", ["abs sqrt negative sum"])
    yield floats("log", ["abs", "square log", "log1p sqrt exp"])
    yield floats("exp", ["abs flip exp negative"])
    yield floats("cos", ["cos tanh abs"])
    yield floats("abs", ["abs exp flip"])
    for name in ("sum", "max", "min"):
        yield floats(f"seeded-{name}", [f"abs {name} negative"], seed=3)

    def integers(family, name, dtype, *after):
        x, y = tensor(0, (64,), dtype), tensor(1, (64,), dtype)
        limits, node = np.iinfo(dtype), op(name, x, y)
        for each in after:
            node = op(each, node, y)

        def inputs(random):
            return [random.integers(limits.min, limits.max, (64,)).astype(dtype) for _ in "xy"]

        return Case(f"{family}/{name}/{dtype}/wide", Graph(node), inputs)

    for dtype in ("int8", "uint8", "int32", "int64"):
        yield from (integers("drafted", name, dtype) for name in ("add", "multiply"))
        yield integers("held-out", "subtract", dtype, "maximum")
        yield integers("held-out", "multiply", dtype, "add", "minimum")
