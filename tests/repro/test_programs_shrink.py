"""`conformance repro` on cases with updates, sizes, many calls, or earlier cases."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance import Call, Case, Graph, Result, Size, Update, cli, op, tensor
from conformance.backends.numpy import NumpyBackend
from conformance.ops import after
from conformance.repro import script
from conformance.run.checker import Checker, Reference
from conformance.run.shrinking import Shrinker, first_failure
from conformance.support.discovery import find_backend
from conformance.worker import Configuration, Worker


@pytest.fixture
def shrunk(monkeypatch, tmp_path):
    """The smallest example, once its script is seen to fail with the fault and pass without."""
    right = NumpyBackend.compile

    def shrink(graph, calls, spoil):
        def inputs(random):
            return [random.integers(2, 99, x.shape).astype(x.dtype) for x in graph.inputs]

        case, path = Case("a/b/c/d", graph, inputs, calls=calls), tmp_path / "bug.py"
        with (
            monkeypatch.context() as patch,
            Worker(find_backend("numpy"), in_process=True) as worker,
        ):
            patch.setattr(NumpyBackend, "compile", lambda self, g: spoil(g, right(self, g)))
            checker = Checker(worker)
            first, fault = first_failure(checker, case, checker.check(Reference(case)))
            shrinker = Shrinker(worker, fault, first)
            shrinker.shrink(600)
            best = shrinker.best
            source = script.adapter_source("numpy", best.example.graph, None, Configuration())
            options = {"standalone": False, "calls": True, "timeout": 60}
            path.write_text(script.script("", best, fault.shown_by(best), [source], **options))
            with pytest.raises(AssertionError):
                runpy.run_path(path)
        runpy.run_path(path)
        return best.example

    return shrink


def test_a_lost_write_to_fed_back_state_keeps_two_calls_and_the_update(shrunk):
    def spoil(graph, right):
        made = []

        def kernel(*inputs):
            made.append(results := right(*inputs))
            if graph.updates and any(x is old[-1] for x in inputs for old in made):
                return *results[:-1], results[-1] - 1
            return results

        return kernel

    step, state = tensor(0, (6, 40), "int32"), tensor(1, (6, 40), "int32")
    graph = Graph(op("sum", step), [Update(state, op("add", state, step))], replay=True)
    example = shrunk(graph, [Call(), *(Call(reuse={1: Result(n, 1)}) for n in range(4))], spoil)
    assert (example.graph.features, len(example.graph.results)) == ({"updates"}, 1)
    assert [list(link.reuse.values()) for link in example.calls] == [[], [Result(0, 0)]]
    assert max(node.size for node in example.graph.nodes) == 1


def test_a_size_that_sticks_keeps_two_sizes(shrunk):
    def spoil(graph, right):
        seen = []

        def kernel(*inputs, **sizes):
            seen.append(sizes)
            return right(*inputs, **sizes) + (sizes != seen[0])

        return kernel

    x = tensor(0, (Size("n", 1, 64), 12), "int32")
    calls = [Call({"n": n}) for n in (1, 1, 1, 33, 64)]
    example = shrunk(Graph(op("negative", op("abs", x))), calls, spoil)
    assert [link.sizes for link in example.calls] == [{"n": 1}, {"n": 2}]
    assert (len(example.graph.ops), example.graph.inputs[0].shape) == (1, (2, 1))


def test_an_overwritten_result_keeps_the_call_that_made_it(shrunk):
    def spoil(graph, right):
        buffer = np.zeros(graph.output.shape, graph.output.dtype)

        def kernel(*inputs):
            buffer[...] = right(*inputs)
            return buffer

        return kernel

    example = shrunk(Graph(op("abs", tensor(0, (50,), "int32"))), [Call()] * 5, spoil)
    assert (len(example.datasets), example.graph.output.size) == (2, 1)


def test_a_schedule_keeps_only_the_choice_at_fault(shrunk):
    def spoil(graph, right):
        has_third_choice = graph.seed is not None and not graph.seed >> 34 & 1
        return lambda x: right(x) + has_third_choice

    example = shrunk(Graph(op("abs", tensor(0, (50,), "int32")), seed=7), [], spoil)
    assert example.graph.seed == 0b11111011 << 32 | 7


def test_a_fault_that_needs_an_earlier_case(project, monkeypatch, capsys):
    monkeypatch.chdir(project.path)
    command = ["repro", "unary/sqrt/float32/ordinary", "-b", "misbehaving.py:WrongAfterExp"]
    assert cli.main(command) == 0
    assert "--after" in capsys.readouterr().out
    assert cli.main([*command, "--after", "unary/exp/float32/special"]) == 1
    out = capsys.readouterr().out
    assert "to 1 input element" in out
    assert "which fails in the same way" in out
    assert "op('exp'" in Path("repro_sqrt_float32.py").read_text()


def wrong_if(*names):
    """Every result is one too great in a graph with all these ops or features."""

    def spoil(graph, right):
        if not graph.ops | graph.features >= set(names):
            return right
        if graph.returns_tuple:
            return lambda *inputs: tuple(np.asarray(x + 1) for x in right(*inputs))
        return lambda *inputs: np.asarray(right(*inputs) + 1)

    return spoil


X = tensor(0, (6, 5), "int32")
SCALAR = op("scalar_argument", tensor(1, (), "int32"))
STRIDED = op("strided_argument", op("transpose", op("flip", X, axis=0)))
FIRST = Update(X, op("negative", X))


@pytest.mark.parametrize(
    ("graph", "needed", "left"),
    [
        (Graph(op("abs", op("add", op("square", X), SCALAR))), "scalars", {"scalar_argument"}),
        (
            Graph(op("sum", op("abs", STRIDED), axis=0)),
            "strided",
            {"strided_argument", "transpose"},
        ),
        (Graph(op("abs", op("arange", start=0, stop=40, dtype="int32"))), "arange", {"arange"}),
        (Graph([op(name, op("square", X)) for name in ("abs", "sign", "sum")]), "sign", {"sign"}),
        (Graph([op("abs", after(FIRST))], [FIRST], fetch="backward"), "updates", set()),
    ],
    ids=["scalar", "strided", "no input", "outputs", "sequence"],
)
def test_only_the_factor_that_matters_is_left(shrunk, graph, needed, left):
    example = shrunk(graph, [], wrong_if(needed))
    assert example.graph.ops <= left
    assert len(example.graph.features) <= 1
    assert sum(x.size for x in example.graph.inputs) <= 4
