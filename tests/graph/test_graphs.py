"""What `op` and `Graph` accept and refuse, and that no walk over a graph recurses."""

import json
import pickle

import numpy as np
import pytest

from conformance import Call, Case, Graph, Result, Size, Update, bind, constant, op, tensor
from conformance.ops import graph_from_json, graph_to_json

A, B = tensor(0, (4, 6), "float32"), tensor(1, (4, 6), "float32")
N = Size("n", 0, 4)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: op("sqr", A), "no op named 'sqr'. Did you mean 'sqrt'"),
        (lambda: op("add", A), "add: .*missing"),
        (lambda: op("add", A, 1.0), "an operand is a node, not 1.0"),
        (lambda: op("add", A, tensor(1, (4, 6), "int32")), "one dtype"),
        (lambda: op("add", A, tensor(1, (5,), "float32")), "broadcast"),
        (lambda: op("sqrt", tensor(0, (4,), "int32")), "not defined for int32"),
        (lambda: op("sum", A, axis=2), "out of bounds"),
        (lambda: op("sum", A, axes=1), "unexpected keyword"),
        (lambda: op("max", tensor(0, (0,), "float32")), "empty axis"),
        (lambda: op("var", tensor(0, (1,), "float32"), ddof=1), "more than 1"),
        (lambda: op("matmul", A, B), "do not fit"),
        (lambda: op("matmul_wide", A, op("transpose", B), dtype="float16"), "not a wider"),
        (lambda: op("where", A, A, B), "must be bool"),
        (lambda: op("cast", A, dtype="int4"), "not one of these names"),
        (lambda: op("bitcast", A, dtype="int64"), "same width"),
        (lambda: op("reshape", A, shape=(5, 5)), "cannot become"),
        (lambda: op("slice", A, start=(0, 0), stop=(5, 6)), "not inside"),
        (lambda: op("concatenate"), "concatenate: "),
        (lambda: op("take", A, B), "must be int32"),
        (lambda: op("shard", A, axis=0, devices=3), "split evenly"),
        (lambda: tensor(0, (-1,), "float32"), "negative length"),
        (lambda: tensor(0, (1,), np.float32), "not one of these names"),
        (lambda: Graph(B), r"numbered 0, 1, 2 and so on, not \[1\]"),
        (lambda: Graph(op("add", A, tensor(0, (6,), "float32"))), r"not \[0, 0\]"),
        (lambda: Graph([]), "needs an output"),
        (lambda: Graph("a"), "outputs are nodes"),
        (lambda: Graph(tensor(0, (N, Size("n", 1, 4)), "int8")), "one name"),
        (lambda: Update(op("exp", A), B), "through exp"),
        (lambda: Update(op("broadcast_to", A, shape=(2, 4, 6)), B), "through broadcast_to"),
        (lambda: Update(op("transpose", A), B), "cannot write"),
        (lambda: Size("n", 3, 2), "cannot be from 3 to 2"),
        (lambda: Case("a/b/c/d", Graph(A), list, calls=[Call({"n": 1})]), "not among"),
        (lambda: Case("a/b/c/d", Graph(A), list, calls=[Call(reuse={0: Result(0)})]), "exist"),
        (lambda: graph_from_json({"nodes": [{}]}), "not a graph"),
    ],
)
def test_what_is_refused(build, words):
    with pytest.raises(ValueError, match=words):
        build()


def program():
    rows = op("slice", A, start=(0, 0), stop=(N, 6))
    total = op("sum", op("add", rows, constant(float("-nan"), "float32")), axis=0)
    flat = op("reshape", rows, shape=(6 * N,))
    return Graph([total, flat], [Update(op("flip", B), op("add", A, B))], replay=True, seed=3)


def test_a_graph_says_which_features_it_needs():
    assert Graph(output=A).features == set()
    assert program().features == {"outputs", "updates", "replay", "dynamic", "schedules"}
    assert Graph(op("transfer", A, device=1)).features == {"devices"}
    assert len({Graph(A), Graph([A]), Graph(A, replay=True), Graph(A, seed=0), Graph([A, A])}) == 4


def test_binding_fixes_the_shapes():
    assert [node.shape for node in program().results] == [(6,), (24,), (4, 6)]
    assert [node.shape for node in bind(program(), {"n": 1}).results] == [(6,), (6,), (4, 6)]


def test_json_and_pickle_give_an_equal_graph():
    text = json.dumps(graph_to_json(program()), allow_nan=False)
    assert graph_from_json(json.loads(text)) == pickle.loads(pickle.dumps(program())) == program()


def residual_steps(count):
    x = tensor(0, (4,), "int32")
    for _ in range(count):
        x = op("add", x, op("negative", x))
    return Graph(x)


def test_shared_nodes_are_named():
    assert str(residual_steps(2)) == (
        "t1 = add(a, negative(a)); add(t1, negative(t1)) where a: int32[4]"
    )


def test_a_deep_graph_is_walked_printed_and_pickled():
    graph = residual_steps(3_000)
    assert len(str(graph)) < 200_000
    assert pickle.loads(pickle.dumps(graph)) == graph_from_json(graph_to_json(graph)) == graph
    assert graph.fold({"add": max, "negative": lambda x: x + 1}, [0]) == 3_000


def test_the_limit_on_a_graph_is_stated():
    with pytest.raises(ValueError, match="may have 20,000 nodes, not 20,001"):
        residual_steps(10_000)
