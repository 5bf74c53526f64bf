"""Scalars, strided arguments, sequences, fetching, ceiling mode and large tensors."""

import json
import pickle

import numpy as np
import pytest

from conformance import Capabilities, Graph, Size, Update, op, tensor
from conformance.backends.numpy import NumpyBackend
from conformance.ops import after, graph_from_json, graph_to_json, split_arguments
from conformance.oracle import Oracle
from conformance.support.discovery import find_backend
from conformance.worker import Worker
from conformance.worker.claims import unclaimed

A, V = tensor(0, (6,), "int64"), tensor(1, (2,), "int64")
MIDDLE = Update(op("slice", A, start=[2], stop=[4]), V)
REVERSED = Update(A, op("flip", after(MIDDLE)))
GAPS = op("strided_argument", op("slice", A, start=[1], stop=[6], step=[3]))
N = Size("n", 0, 2**40)
POOLED = op("reshape", op("cast", A, dtype="float32"), shape=(1, 1, 6))
# For each feature: a graph that needs it, and its results for a = 0 to 5 and b = 10, 20.
GRAPHS = {
    "scalars": (
        Graph(op("add", A, op("scalar_argument", tensor(1, (), "int64")))),
        [[10, 11, 12, 13, 14, 15]],
    ),
    "strided": (Graph(GAPS, [Update(GAPS, V)]), [[1, 4], [0, 10, 2, 3, 20, 5]]),
    "sequences": (
        Graph([op("sum", A), op("sum", after(MIDDLE))], [MIDDLE, REVERSED]),
        [15, 40, [5, 4, 20, 10, 1, 0]],
    ),
    "lazy": (Graph(op("sum", A), [MIDDLE], fetch="backward"), [15, [0, 1, 10, 20, 4, 5]]),
    "ceil_mode": (Graph(op("avg_pool", POOLED, window=4, ceil_mode=True)), [[[[1.5, 4.5]]]]),
    "large": (Graph(op("arange", start=N, stop=N + 2, dtype="int64")), [[2**40, 2**40 + 1]]),
}


def inputs_of(graph):
    return [np.resize([10, 20] if n else range(6), x.shape) for n, x in enumerate(graph.inputs)]


@pytest.mark.parametrize("feature", GRAPHS)
def test_the_oracle_and_the_control_give_the_answer(feature):
    graph, wanted = GRAPHS[feature]
    assert [x.tolist() for x in Oracle(graph, inputs_of(graph)).answers()] == wanted
    got = NumpyBackend().compile(graph)(*inputs_of(graph))
    assert [x.tolist() for x in (got if graph.returns_tuple else [got])] == wanted


@pytest.mark.parametrize("feature", GRAPHS)
def test_an_adapter_that_was_not_told_of_it_is_not_offered_it(feature):
    released = ("outputs", "updates", "replay", "dynamic", "devices", "schedules", "gradients")
    reason = unclaimed(Capabilities("", features=released), GRAPHS[feature][0])
    assert reason == f"the feature {feature} is not claimed"


@pytest.mark.parametrize("feature", GRAPHS)
def test_it_is_kept_by_json_and_pickle(feature):
    graph, _ = GRAPHS[feature]
    assert graph_from_json(json.loads(json.dumps(graph_to_json(graph)))) == graph
    assert pickle.loads(pickle.dumps(graph)) == graph.with_roots(graph.roots) == graph


def test_a_pool_without_ceiling_mode_does_not_mention_it():
    assert "ceil_mode" not in op("max_pool", POOLED, window=2, ceil_mode=False).attrs


def test_strided_arguments_split_off_from_the_rest():
    outer, inner = split_arguments(Graph(op("add", GAPS, V), [Update(GAPS, V)]))
    assert outer.outputs == (GAPS.args[0], V)
    view = tensor(0, (2,), "int64")
    assert inner == Graph(op("add", view, V), [Update(view, V)])


def test_an_update_goes_through_several_index_tensors():
    x, rows, columns = (
        tensor(0, (2, 3), "int64"),
        tensor(1, (2,), "int32"),
        tensor(2, (2,), "int64"),
    )
    graph = Graph([], [Update(op("index", x, rows, columns), op("negative", columns))])
    inputs = [np.zeros((2, 3), "int64"), np.int32([1, 0]), np.int64([2, 1])]
    assert Oracle(graph, inputs).answers()[0].tolist() == [[0, -1, 0], [0, 0, -2]]


LARGE = op("add", tensor(0, (70_001, 1), "int8"), tensor(1, (40_001,), "int8"))
LAST_ROW = Graph(op("slice", op("flip", LARGE, axis=1), start=(70_000, 0), stop=(70_001, 4)))


def test_only_slices_of_a_large_tensor_are_judged():
    x, y = (np.arange(node.size).astype("int8").reshape(node.shape) for node in LAST_ROW.inputs)
    oracle = Oracle(LAST_ROW, [x, y])
    assert oracle.judge(x[-1:] + y[:-5:-1], "strict").values == 4
    assert oracle.judge(x[:1] + y[:-5:-1], "strict").findings
    with pytest.raises(ValueError, match="only slices"):
        Oracle(Graph(op("sum", LARGE)), [x, y]).answers()


class Device:
    def probe(self):
        return Capabilities("a test", features={"large"}, kind="hardware")

    def compile(self, graph):
        raise RuntimeError("CUDA out of memory")


def test_a_large_tensor_is_unsupported_where_memory_is_lacking():
    with Worker(find_backend("numpy"), in_process=True, memory_limit=4) as worker:
        assert "5.2 GB of memory (see --memory-limit)" in worker.compile(LAST_ROW).unsupported
    with Worker(find_backend(f"{__file__}:Device"), in_process=True) as worker:
        assert "too little memory" in worker.compile(LAST_ROW).unsupported
        assert worker.compile(Graph(A)).findings
