import pytest

from conformance import Graph, Random, op, tensor
from conformance.dtypes import FORMATS
from conformance.ops import OPS, Operand


def _sampled(name, dtype, random):
    record = OPS[name]
    x = tensor(0, random.pick(list(record.shapes.values())), dtype)
    operands, attrs = record.sample(x, random)
    limits = {x: None} if any(not isinstance(each, Operand) for each in operands) else {}
    args = []
    for each in operands:
        if isinstance(each, Operand):
            limits[node := tensor(len(limits), each.shape, each.dtype)] = each.limits
        args.append(node if isinstance(each, Operand) else each)
    graph = Graph(op(name, *args, **attrs))
    inputs = []
    for node in graph.inputs:
        if node.dtype in FORMATS:
            values = random.uniform(*limits[node] or (-2, 2), node.shape)
        else:
            values = random.integers(
                *limits[node] or (0, 1 if node.dtype == "bool" else 9), node.shape
            )
        inputs.append(values.astype(node.dtype))
    return graph, inputs


@pytest.fixture
def samples():
    """`samples(name, dtype, count)` gives graphs of one op with random options, and inputs."""

    def some(name, dtype, count):
        found = []
        for seed in range(20 * count):
            try:
                graph, inputs = _sampled(name, dtype, Random(f"{name} {seed}"))
            except ValueError:
                continue
            if graph.output.size and all(x.size for x in inputs):
                found.append((graph, inputs))
            if len(found) == count:
                return found
        raise AssertionError(f"{name} has too few samples in {dtype}")

    return some
