"""Graphs with features, on the backends that are built on tinygrad."""

import numpy as np
import pytest

from conformance import Call, Case, Graph, Result, Size, Update, constant, op, tensor
from conformance.backends.tinygrad.refusals import refusal
from conformance.backends.tinygrad.script import script
from conformance.ops import after, tensor_constant
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

A, B = (tensor(index, (4, 6), "int32") for index in range(2))
ROWS = tensor(0, (Size("n", 1, 4), 6), "int32")
BY_ROWS = op("shard", A, axis=0, devices=2)
HALF = Update(op("slice", A, start=[0, 0], stop=[2, 6]), op("slice", B, start=[2, 0], stop=[4, 6]))
AGAIN = Update(A, op("add", after(HALF), A))
WIDE = Size("n", 0, 2**34)


def case(graph, calls=(), **values):
    """On small distinct integers, except for the inputs that are given by name."""

    def inputs(random):
        return [
            np.array(values[str(x)], x.dtype)
            if str(x) in values
            else (np.arange(x.size) * random.pick([2, 3, 5]) % 31).reshape(x.shape).astype(x.dtype)
            for x in graph.inputs
        ]

    return Case("mine/program/int32/small", graph, inputs, calls=calls)


def scalar(dtype):
    return op("scalar_argument", tensor(1, (), dtype))


PROGRAMS = {
    "outputs and a constant": case(
        Graph([op("add", A, tensor_constant(np.arange(6, dtype="int32"))), op("max", A), A])
    ),
    "old and new values": case(
        Graph([op("multiply", A, after(HALF, AGAIN)), after(HALF)], [HALF, AGAIN])
    ),
    "pending results": case(Graph(op("sum", after(HALF)), [HALF, AGAIN], fetch="backward")),
    "several index tensors": case(
        Graph(
            [], [Update(op("index", A, *[tensor(1, (2,), "int32")] * 2), tensor(2, (2,), "int32"))]
        ),
        b=[3, 1],
    ),
    "fed back": case(
        Graph(op("flip", A), replay=True), [Call(), *(Call(reuse={0: Result(n)}) for n in range(3))]
    ),
    "a replayed view": case(
        Graph(op("negative", op("strided_argument", op("transpose", A))), replay=True), [Call()] * 3
    ),
    "a 64-bit scalar": case(
        Graph(op("add", tensor(0, (2,), "int64"), scalar("int64"))), b=2**33 + 5
    ),
    "a float scalar": case(
        Graph(op("multiply", tensor(0, (2,), "float32"), scalar("float32"))), b=-1.5
    ),
    "a size as data": case(
        Graph(op("arange", start=WIDE, stop=WIDE + 4, dtype="int64")), [Call({"n": 2**33})]
    ),
    "dynamic": case(Graph(op("sum", ROWS, axis=0)), [Call({"n": 3}), Call({"n": 1})]),
    "shards": case(Graph(op("sum", BY_ROWS, axis=0))),
    "a schedule": case(Graph(op("max", tensor(0, (17, 17), "float32"), axis=1), seed=7)),
}


@pytest.fixture(scope="module")
def check():
    workers = {}

    def row(backend, case):
        if backend not in workers:
            workers[backend] = Checker(Worker(find_backend(backend)), use_deviations=False)
        return workers[backend].check(Reference(case)).row

    yield row
    for checker in workers.values():
        checker.worker.close()


@pytest.mark.parametrize("backend", ["lvp", "amd-rdna3"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_borrowed_renderer_runs_every_feature(check, backend, name):
    row = check(backend, PROGRAMS[name])
    assert row["status"] == "pass", row
    if name == "dynamic":
        assert row["checks"]["compiled-once"]
    if name == "a schedule":
        assert "PADTO(1, " in row["notes"][0]


def test_a_refusal_is_unsupported_and_the_same_words_from_inside_an_op_are_an_error(check):
    swap = Graph([], [Update(A, op("negative", B)), Update(B, op("negative", A))])
    assert check("lvp", case(swap))["status"] == "unsupported"
    assert check("lvp", case(Graph(op("flip", BY_ROWS, axis=0))))["status"] == "unsupported"
    # The reshape is within each shard, so it is the cumsum that moves items between them.
    graph = Graph(op("cumsum", op("reshape", BY_ROWS, shape=(4, 2, 3)), axis=0))
    assert check("lvp", case(graph))["status"] == "error"


@pytest.mark.parametrize(
    ("words", "needs_it", "does_not"),
    [
        (
            "padding not",
            *(op("pad", BY_ROWS, pad_width=w) for w in ([(1, 1), (0, 0)], [(0, 0), (1, 1)])),
        ),
        ("flipping not", *(op("flip", op("transpose", BY_ROWS), axis=axis) for axis in (1, 0))),
        ("shrinking not", *(op("slice", BY_ROWS, start=s, stop=(4, 6)) for s in ((1, 0), (0, 1)))),
        ("shrinking not", *(op("slice", BY_ROWS, start=(n, 0), stop=(n + 2, 6)) for n in (1, 2))),
        (
            "flipping not",
            op("flip", BY_ROWS),
            op("add", op("flip", A), op("shard", B, axis=0, devices=2)),
        ),
    ],
)
def test_only_a_graph_that_needs_what_was_refused_is_unsupported(words, needs_it, does_not):
    with pytest.raises(RuntimeError) as caught:
        raise RuntimeError(f"{words} supported for this")
    assert "across shards" in refusal(caught.value, Graph(needs_it))
    assert refusal(caught.value, Graph(does_not)) is None


def test_a_compile_only_backend_compiles_tensor_cores_with_a_consumer(check):
    x, y = (tensor(index, (32, 32), "float16") for index in range(2))
    graph = Graph(op("relu", op("add", op("matmul", x, y), constant(1, "float16"))), seed=5)
    row = check("amd-cdna", case(graph))
    assert row["status"] == "compiled"
    assert "TC(" in row["notes"][0]


def test_a_script_keeps_state_between_calls_with_only_tinygrad_and_numpy(shared_project):
    position = Size("position", 0, 3)
    cache, row = tensor(0, (4,), "int32"), tensor(1, (1,), "int32")
    place = op("slice", cache, start=(position,), stop=(position + 1,))
    graph = Graph(op("sum", cache), [Update(place, row)], replay=True, seed=0)
    calls = """
import sys
cache = np.zeros(4, "int32")
for position in range(4):
    total, cache = kernel(cache, np.array([position + 1], "int32"), position=position)
    print(total, *cache)
assert "conformance" not in sys.modules
"""
    shared_project.write("alone.py", script(graph, "CPU") + calls)
    done = shared_project.python("alone.py")
    assert done.status == 0, done.err
    printed = np.array(done.out.split(), int).reshape(4, 5).tolist()
    assert printed == [[0, 1, 0, 0, 0], [1, 1, 2, 0, 0], [3, 1, 2, 3, 0], [6, 1, 2, 3, 4]]


def test_a_seeds_high_bits_leave_out_its_opts(shared_project):
    shared_project.write(
        "seeds.py",
        """
import numpy as np
from conformance import Graph, op, tensor
from conformance.backends.tinygrad.ctypes import CtypesBackend

backend = CtypesBackend()
backend.probe()
for left_out in (0, 1, 2):
    graph = Graph(op("sum", tensor(0, (17,), "int32")), seed=3 | left_out << 32)
    kernel = backend.compile(graph)
    total = kernel(np.ones(17, "int32"))
    print(*(name for name in ("PADTO", "UNROLL") if name in kernel.notes[0]), total == 17)
""",
    )
    whole, without_first, without_second = shared_project.python("seeds.py").out.splitlines()
    assert whole.startswith("PADTO UNROLL")
    assert "PADTO" not in without_first
    assert without_first.endswith("True")
    assert without_second == "PADTO True"
