"""Which graphs an entry selects, and so on which of them it is found stale."""

from dataclasses import replace

import numpy as np
import pytest

from conformance import Case, Graph, Size, Update, constant, op, tensor
from conformance.deviations import excuse, staleness
from conformance.oracle import Oracle
from conformance.oracle.findings import Finding

CASE = "mine/anything/float32/one"
A, B = (tensor(index, (2,), "float32") for index in range(2))


@pytest.mark.parametrize(
    "node",
    [
        op("cumsum", tensor(0, (2, 600), "float32"), axis=1),
        op("sum", tensor(0, (20, 30), "float32")),
        op("matmul", tensor(0, (2, 600), "float32"), tensor(1, (600, 3), "float32")),
    ],
)
def test_selection_by_length(faults, node):
    loaded = faults(*(f"check = 'timeout'\nlength = [{n}, inf]" for n in (601, 600)))
    assert excuse(Finding("timeout", ""), CASE, loaded, Graph(node)) == loaded[1:]


SLICED = op("slice", tensor(0, (3,), "float32"), start=(1,), stop=(3,))
SELECTED = op(
    "add", op("cast", op("reshape", SLICED, shape=(1, 2)), dtype="int8"), constant(3, "int8")
)


@pytest.mark.parametrize(
    ("keys", "selected"),
    [
        ("ops = '{sin,cast}'", True),
        ("ops = 'sin'", False),
        ("ops = 'cast'\ndtypes = 'float*'\nresult_dtypes = 'int8'", True),
        ("ops = 'add'\ndtypes = 'float*'", False),
        ("ops = 'cast'\nafter = 'slice'", True),
        ("ops = 'add'\nafter = 'slice'", False),
        ("ops = 'slice'\nbefore = 'cast'", True),
        ("ops = 'cast'\nbefore = 'slice'", False),
        ("pattern = 'c + int8(x)'", True),
        ("pattern = 'op(x) + 3'", True),
        ("pattern = ['x + 4', 'x + x', 'c + d', 'int16(x) + c']", False),
        ("pattern = 'reshape(x, shape=(1, 2))'", True),
        ("pattern = 'reshape(x, shape=(2, 1))'", False),
        ("ops = 'add'\nlength = [1, 1]", True),
        ("ops = 'add'\nlength = [2, inf]", False),
        ("differentiates = '*'", False),
        ("ops = 'add'\ncases = 'other'", False),
        ("ops = 'add'\nfeatures = 'updates'", False),
        ("forms = [{ ops = 'sin' }, { ops = 'add' }]", True),
        ("forms = [{ ops = 'add', message = 'SIGBUS' }]", False),
    ],
)
def test_selection(faults, keys, selected):
    loaded = faults(f"check = 'crash'\nmessage = 'SIGSEGV'\n{keys}")
    assert bool(excuse(Finding("crash", "SIGSEGV"), CASE, loaded, Graph(SELECTED))) == selected


ROLLED = op("roll", A, shift=1, axis=0)


@pytest.mark.parametrize(
    ("keys", "target", "value", "selected"),
    [
        ("reads_through = 'roll'", A, op("negative", ROLLED), True),
        ("reads_through = 'flip'", A, ROLLED, False),
        ("reads_through = 'roll'", tensor(1, A.shape, A.dtype), ROLLED, False),
        (
            "reads_through = 'broadcast_to'",
            A,
            op("add", A, op("slice", A, start=[0], stop=[1])),
            True,
        ),
        ("reads_through = 'broadcast_to'", A, op("add", A, op("sum", A)), False),
        ("writes_through = 'flip'", op("flip", A, axis=0), A, True),
        ("writes_through = 'flip'", A, op("flip", A, axis=0), False),
        ("writes_through = 'flip'", op("flip", A, axis=0), tensor(1, A.shape, A.dtype), False),
    ],
)
def test_selection_by_an_updates_overlap(faults, keys, target, value, selected):
    loaded = faults(f"check = 'crash'\nmessage = 'SIGSEGV'\n{keys}")
    graph = Graph([], [Update(target, value)])
    assert bool(excuse(Finding("crash", "SIGSEGV"), CASE, loaded, graph)) == selected


def test_selection_by_a_kernels_notes(faults, judged):
    loaded = faults("ops = 'negative'\nnotes = '*PADTO*'\nmax_abs = 1")
    finding = judged(op("negative", A), [[1, 2]], [-1, -3])
    assert excuse(replace(finding, notes=["opts: PADTO(0, 4)"]), CASE, loaded)
    assert not excuse(replace(finding, notes=["opts: UNROLL(0, 4)"]), CASE, loaded)


def test_selection_of_a_swap(faults):
    loaded = faults("check = 'timeout'\nreads_updated = true")
    assert excuse(Finding("timeout", ""), CASE, loaded, Graph([], [Update(A, B), Update(B, A)]))
    assert not excuse(Finding("timeout", ""), CASE, loaded, Graph([], [Update(A, B)]))


def test_wrong_values_of_a_dynamic_graph_are_selected_by_that_feature(faults):
    graph = Graph(op("negative", tensor(0, (Size("n", 1, 4),), "float32")))
    oracle = Oracle(graph, [np.ones(2, "float32")], {"n": 2})
    (finding,) = oracle.judge(np.zeros(2, "float32"), "strict").findings
    assert excuse(finding, CASE, faults("features = 'dynamic'\nsymptom = 'flushed'"))


def test_selection_by_feature(faults):
    loaded = faults("check = 'crash'\nmessage = 'SIGSEGV'\nfeatures = 'updates'")
    graph = Graph([], [Update(A, op("negative", A))])
    assert excuse(Finding("crash", "SIGSEGV"), CASE, loaded, graph)


def test_an_entry_is_stale_only_if_the_graphs_that_it_selects_passed(faults):
    loaded = faults(*(f"pattern = '{x}'\nmax_ulp = 9" for x in ("x * 0", "x * 1", "x * 2")))
    cases = [
        Case(f"a/b/c/{n}", Graph(op("multiply", A, constant(n, A.dtype))), list) for n in (0, 1)
    ]
    rows = [
        {"backend": "mine", "case": "a/b/c/0", "status": "pass"},
        {"backend": "mine", "case": "a/b/c/1", "status": "fail", "findings": [{"check": "value"}]},
    ]
    assert staleness({"mine": loaded}, rows, cases) == {loaded[0]: True, loaded[1]: False}
