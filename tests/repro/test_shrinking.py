"""Shrinking finds the least that shows a fault, in any graph of the catalogue."""

import random
import runpy

import numpy as np
import pytest

from conformance import Case, Graph, Random, deviations, op, tensor
from conformance.backends.numpy import TABLE, NumpyBackend
from conformance.ops import OPS, Elementwise
from conformance.repro import script
from conformance.run import catalogue
from conformance.run.shrinking import Fault, Shrinker, attempt
from conformance.support.discovery import find_backend
from conformance.worker import Configuration, Worker


@pytest.fixture
def worker():
    with Worker(find_backend("numpy"), in_process=True) as worker:
        yield worker


def shrunk(worker, example):
    first = attempt(worker, example)
    fault = Fault(first, first.findings[0], "", [])
    shrinker = Shrinker(worker, fault, first)
    shrinker.shrink(600)
    return shrinker.best, fault.shown_by(shrinker.best)


def smallest(worker, output):
    graph = Graph(output)
    inputs = [Random(str(x)).uniform(1, 9, x.shape).astype(x.dtype) for x in graph.inputs]
    return shrunk(worker, Case("a/b/c/d", graph, [inputs]))[0].example


def test_a_chain_shrinks_to_the_op_at_fault(worker, monkeypatch):
    monkeypatch.setitem(TABLE, "sqrt", lambda x: np.sqrt(x) * 1.01)
    x, y = tensor(0, (40, 30), "float32"), tensor(1, (30, 20), "float32")
    example = smallest(worker, op("sum", op("log", op("sqrt", op("matmul", x, y))), axis=0))
    assert example.graph.ops == {"sqrt"}
    assert example.datasets[0][0].ravel().tolist() == [1]


def test_a_dropped_tail_keeps_the_length_that_has_one(worker, monkeypatch):
    def whole_vectors_only(x, **attrs):
        return np.sum(x[:, : max(4, x.shape[1] // 4 * 4)], **attrs)

    monkeypatch.setitem(TABLE, "sum", whole_vectors_only)
    example = smallest(worker, op("sum", tensor(0, (9, 1021), "float32"), axis=1))
    assert example.datasets[0][0].tolist() == [[1] * 5]


def test_a_fault_in_one_of_many_terms_keeps_that_term(worker, monkeypatch):
    monkeypatch.setitem(TABLE, "max", lambda x, axis, keepdims: np.fmax.reduce(x))
    values = np.arange(5000, dtype="float32")
    values[1234] = np.nan
    graph = Graph(op("max", tensor(0, (5000,), "float32")))
    best, _ = shrunk(worker, Case("a/b/c/d", graph, [[values]]))
    assert sorted(map(str, best.example.datasets[0][0])) == ["1.0", "nan"]


@pytest.mark.parametrize("has_share", [False, True])
def test_a_failure_does_not_shrink_into_a_known_fault(worker, monkeypatch, tmp_path, has_share):
    """Not even if all that it does wrong is to exceed another entry's share."""
    monkeypatch.setitem(TABLE, "abs", lambda x: np.select([x == 2, x == 3], [np.nan, x + 1], x))
    head = 'ops = "abs"\nreason = "It is known."\n'
    known = f'format = 2\n[[deviation]]\n{head}symptom = "nan-made"\ninput_range = [2, 2]\n'
    share = f"[[deviation]]\n{head}max_abs = 2\nmax_share = 0.01\n"
    (file := tmp_path / "known.toml").write_text(known + share * has_share)
    values = np.array([1, 2, 2, 3, 4], "float32")
    first = attempt(
        worker, Case("a/b/c/d", Graph(op("abs", tensor(0, (5,), "float32"))), [[values]])
    )
    fault = Fault(first, first.findings[0], "a/b/c/d", deviations.load(file))
    shrinker = Shrinker(worker, fault, first)
    shrinker.shrink(600)
    assert shrinker.best.example.datasets[0][0].tolist() == [3]


def test_a_crash_on_unaligned_views_keeps_its_offset(worker, monkeypatch):
    def aligned_only(x, start, stop, step):
        assert start[0] % 4 == 0, "unaligned"
        return x[start[0] : stop[0]]

    monkeypatch.setitem(TABLE, "slice", aligned_only)
    view = op("slice", tensor(0, (1000,), "int32"), start=[101], stop=[900])
    graph = smallest(worker, op("abs", view)).graph
    assert graph.ops == {"slice"}
    assert graph.inputs[0].size <= 2


@pytest.mark.filterwarnings("ignore:invalid value")  # flipped bits make signalling NaNs
def test_any_graph_shrinks_to_a_script_that_fails_until_the_fix(worker, monkeypatch, tmp_path):
    by_kind = {}
    for case in catalogue.select(level="quick").cases:
        if case.graph.output.size > 0 and sum(x.size for x in case.graph.inputs) < 5000:
            kind = " ".join(sorted(case.graph.features)) or case.graph.output.op
            by_kind.setdefault(kind, []).append(case)
    right = NumpyBackend.compile

    def compile_wrongly(self, graph):
        """The last result has the top bit of each byte flipped."""

        def kernel(*inputs, **sizes):
            returned = right(self, graph)(*inputs, **sizes)
            last = returned[-1] if graph.returns_tuple else returned
            last.reshape(-1).view("uint8")[:] ^= 0x80
            return returned

        return kernel

    tried = 0
    for name, cases in by_kind.items():
        for case in random.Random(name).sample(cases, 1):
            with monkeypatch.context() as patch:
                patch.setattr(NumpyBackend, "compile", compile_wrongly)
                if not attempt(worker, case.written_out()).findings:
                    continue  # the answer is NaN, whatever its sign
                best, finding = shrunk(worker, case.written_out())
                # Windows, heads and blocks can be cropped only along some axes.
                if all(isinstance(OPS[name], Elementwise) for name in best.example.graph.ops):
                    assert max(x.size for x in best.example.graph.nodes) <= 4, case.id
                source = script.adapter_source("numpy", best.example.graph, None, Configuration())
                options = {"standalone": False, "calls": True, "timeout": 60}
                path = tmp_path / "bug.py"
                path.write_text(script.script(case.id, best, finding, [source], **options))
                with pytest.raises(AssertionError, match="wanted"):
                    runpy.run_path(path)
            if not attempt(worker, best.example).findings:
                runpy.run_path(path)
                tried += 1
    assert tried > len(by_kind) / 2
