"""Several outputs, updates, sizes and many calls, from a cases file to a verdict."""

import numpy as np
import pytest

from conformance import Graph, Update, op, tensor
from conformance.oracle import Oracle

CASES = """
from conformance import Call, Case, Graph, Result, Size, Update, constant, op, tensor

a, b = tensor(0, (8,), "int32"), tensor(1, (8,), "int32")
n = Size("n", 0, 8)

def data(graph):
    return lambda random: [random.integers(1, 99, x.shape, x.dtype) for x in graph.inputs]

def deep(steps, dtype):
    x = tensor(0, (4,), dtype)
    for _ in range(steps):
        x = op("maximum", x, op("flip", x))
    return Graph(x)

def cases():
    head, tail = (op("slice", a, start=(i,), stop=(i + 5,)) for i in (0, 3))
    again = [Call(), *(Call(reuse={0: Result(i, 1)}) for i in range(3))]
    zero = op("subtract", a, a)
    for name, graph, calls in [
        ("outputs", Graph([op("add", a, b), op("sum", a)]), ()),
        ("updates", Graph(op("sum", a), [Update(tail, head)]), again),
        ("twice", Graph(op("subtract", a, b), replay=True), [Call(), Call(reuse={1: 0})]),
        ("sizes", Graph(op("sum", tensor(0, (n,), "int32"))), [Call({"n": i}) for i in (3, 0, 8)]),
        ("residual", deep(30, "float32"), ()),
        ("deep", deep(1_500, "int32"), ()),
        ("undefined", Graph(op("floor_divide", a, zero)), ()),
    ]:
        yield Case(f"mine/{name}/int32/x", graph, data(graph), calls=calls)
"""

ADAPTERS = """
import dataclasses
import numpy as np
from conformance.backends.numpy import NumpyBackend

class Old(NumpyBackend):
    def probe(self):
        claims = super().probe()
        ops, dtypes = {*claims.ops, "erfinv"}, {"int32", "int4"}
        return dataclasses.replace(claims, features=(), ops=ops, dtypes=dtypes)

class Wrong(NumpyBackend):
    def compile(self, graph):
        right, returned = super().compile(graph), []

        def kernel(*inputs, **sizes):
            results = right(*inputs, **sizes)
            if graph.features == {"outputs"}:
                return results[0], results[1] + 1
            if graph.updates and any(inputs[0] is earlier for earlier in returned):
                return results[0], inputs[0]
            if graph.replay and returned:
                returned[0][:] = results
            returned.append(results[-1] if graph.returns_tuple else results)
            return results + 1 if sizes.get("n") == 0 else results

        return kernel
"""


@pytest.fixture(scope="module")
def rows(shared_project):
    shared_project.write("my_cases.py", CASES)
    shared_project.write("mine.py", ADAPTERS)
    backends = ["-b", "numpy", "-b", "mine.py:Old", "-b", "mine.py:Wrong"]
    done = shared_project.conformance("run", "--cases", "my_cases.py", "mine", *backends)
    assert done.status == 1, done.out + done.err
    return lambda backend: {
        case.split("/")[1]: row for case, row in shared_project.rows(backend).items()
    }


def test_the_control_runs_every_kind_of_program(rows):
    statuses = {name: row["status"] for name, row in rows("numpy").items()}
    assert statuses.pop("undefined") == "unjudged"
    assert set(statuses.values()) == {"pass"}
    assert rows("numpy")["updates"]["values"] == 4 * 9
    assert "no value has a defined answer" in rows("numpy")["undefined"]["reason"]


def test_a_feature_that_is_not_claimed_is_not_offered(rows):
    for name in ("outputs", "updates", "twice", "sizes"):
        assert rows("Old")[name]["status"] == "unsupported"
        assert "is not claimed" in rows("Old")[name]["reason"]


def test_a_claim_that_the_suite_lacks_is_only_noted(rows, shared_project):
    assert rows("Old")["deep"]["status"] == "pass"
    notes = " ".join(shared_project.results()["backends"]["mine.py:Old"]["notes"])
    assert "'erfinv', which the suite does not have. The nearest is 'erf" in notes
    assert "the dtype 'int4'" in notes


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("outputs", ["output 1: 1 of 1 values is wrong"]),
        ("updates", ["input a after its update", "on call 2 of 4"]),
        ("twice", ["a later call changed output 0 of call 1"]),
        ("sizes", ["on call 2 of 3, n = 0"]),
    ],
)
def test_a_fault_says_which_result_and_call_it_is_in(rows, name, words):
    row = rows("Wrong")[name]
    assert row["status"] == "fail"
    assert all(each in row["findings"][0]["message"] for each in words), row["findings"]


def test_updates_read_the_old_values_and_write_through_views():
    x, indices = tensor(0, (2, 3), "float32"), tensor(1, (2,), "int32")
    flat = op("reshape", op("transpose", x), shape=(6,))
    first_row = op("slice", op("bitcast", x, dtype="int32"), start=(0, 0), stop=(1, 3))
    updates = [
        Update(x, op("flip", x)),
        Update(op("take", flat, indices), op("sum", x, axis=1)),
        Update(first_row, op("flip", first_row)),
    ]
    inputs = [np.arange(6, dtype="float32").reshape(2, 3), np.array([1, 5], "int32")]
    (state,) = Oracle(Graph([], updates), inputs).answers()
    assert state.tolist() == [[2, 1, 0], [3, 1, 12]]


def test_a_place_that_one_update_writes_twice_is_not_compared():
    x, indices, values = (tensor(i, (3,), "int32") for i in range(3))
    graph = Graph([], [Update(op("take", x, indices), values)])
    inputs = [np.array(each, "int32") for each in ([7, 8, 9], [0, 0, 2], [1, 2, 3])]
    oracle = Oracle(graph, inputs)
    assert oracle.expected("strict").unchecked.tolist() == [True, False, False]
    assert oracle.judge([np.array([1, 8, 9], "int32")], "strict").findings
