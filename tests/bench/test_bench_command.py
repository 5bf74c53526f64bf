import json
import signal
from pathlib import Path

import jsonschema
import pytest

from conformance import Graph, op, reports, tensor
from conformance.run import timing

ADAPTERS = """
import os, time
from conformance import Capabilities, Unavailable, Unsupported

class Right:
    kind = "software"
    calls = 0
    def probe(self):
        return Capabilities("a test", kind=self.kind)
    def compile(self, graph):
        return self.call
    def call(self, a, b):
        return a @ b

class Slow(Right):
    def compile(self, graph):
        time.sleep(0.2)
        def kernel(a, b):
            self.calls += 1
            time.sleep(0.1 if self.calls == 1 else 0.002)
            return a @ b
        kernel.seconds = 0.001
        return kernel

class Wrong(Right):
    def call(self, a, b):
        return a[:, 1:] @ b[1:]

class GoesWrong(Right):
    def call(self, a, b):
        self.calls += 1
        return a @ b + (self.calls > 2)

class Dies(Right):
    def call(self, a, b):
        self.calls += 1
        return a @ b if self.calls < 3 else os.abort()

class Declines(Right):
    def compile(self, graph):
        raise Unsupported("no matrices")

class Emulated(Right):
    kind = "emulated"

class Absent(Right):
    def probe(self):
        raise Unavailable("no such card")

class Caching(Right):
    cached = False
    def compile(self, graph):
        if not self.cached:
            time.sleep(0.005)
            print(file=open("compiles", "a"))
        self.cached = True
        return self.call
    def clear_cache(self):
        self.cached = False

class Hangs(Right):
    def call(self, a, b):
        if len(a) > 32:
            time.sleep(600)
        return a @ b
"""


def arguments(project, *backends):
    project.write("mine.py", ADAPTERS)
    names = [f"mine.py:{name}" if name[0].isupper() else name for name in backends]
    return ["--seconds", "0.02", *(word for name in names for word in ("-b", name))]


def records(project):
    found = project.results("conformance-bench")["benchmarks"]
    return {
        (record["name"], record["backend"].removeprefix("mine.py:")): record for record in found
    }


@pytest.fixture(scope="module")
def mixed(shared_project):
    backends = ("Slow", "Wrong", "GoesWrong", "Dies", "Declines", "Emulated")
    done = shared_project.conformance("bench", "matmul-32", *arguments(shared_project, *backends))
    return done, {backend: record for (_, backend), record in records(shared_project).items()}


def test_compile_and_first_call_and_steady_state_are_kept_apart(mixed):
    slow, numpy = mixed[1]["Slow"], mixed[1]["numpy"]
    assert slow["compile"] >= 0.2
    assert slow["first_call"] >= 0.1
    assert slow["median"] >= 0.002
    assert slow["kernel"] == 0.001
    assert "kernel" not in numpy
    assert slow["throughput"] == pytest.approx(2 * 32**3 / slow["median"] / 1e9)
    assert slow["speed_vs_numpy"] == pytest.approx(numpy["median"] / slow["median"])
    assert "include transfers" in mixed[0].out


@pytest.mark.parametrize(
    ("backend", "status", "reason"),
    [
        ("Wrong", "fail", "wrong"),
        ("GoesWrong", "fail", "wrong after it was timed"),
        ("Dies", "crash", "while it was timed: SIGABRT"),
        ("Declines", "unsupported", "no matrices"),
    ],
)
def test_only_a_right_answer_gets_a_time(mixed, backend, status, reason):
    done, found = mixed
    assert found[backend].keys() == {"name", "backend", "status", "reason"}
    assert found[backend]["status"] == status
    assert reason in found[backend]["reason"]
    assert done.status == 1


def test_an_emulated_backend_is_not_timed(mixed):
    assert "Emulated" not in mixed[1]
    assert "Emulated is emulated, so it is not timed" in mixed[0].out


def test_the_figures_are_valid_results_and_reach_the_report(mixed, shared_project):
    schema = json.loads(Path(reports.__file__).with_name("results.schema.json").read_text())
    jsonschema.validate(shared_project.results("conformance-bench"), schema)
    page = (shared_project.path / "conformance-bench/index.html").read_text(encoding="utf-8")
    assert "matmul-32" in page
    assert "GFLOP/s" in page


def test_the_bundled_runners_give_a_kernel_time(project):
    backends = ("ctypes", "tinygrad:CPU", "gl")
    done = project.conformance("bench", "add-65536", "--label=box", *arguments(project, *backends))
    assert done.status == 0, done.out
    assert project.results("conformance-bench")["platform"]["label"] == "box"
    for backend in backends:
        record = records(project)["add-65536", backend]
        assert 0 < record["kernel"] < record["median"]
        assert record["unit"] == "GB/s"


def test_a_named_backend_that_was_not_timed_is_not_a_success(project):
    done = project.conformance("bench", "matmul-32", *arguments(project, "Absent", "Emulated"))
    assert done.status == 3
    assert "Nothing was timed on mine.py:Absent, mine.py:Emulated" in done.out


def test_the_program_cache_is_measured_both_ways(project):
    done = project.conformance("bench", "program-cache", *arguments(project, "Caching"))
    assert done.status == 0
    found = records(project)
    assert found.keys() == {(f"program-cache-{way}", "Caching") for way in ("cleared", "kept")}
    assert found["program-cache-cleared", "Caching"]["total"] >= 0.5
    # One for the check, one for each of the rounds that clear it, and one for those that keep it.
    assert (project.path / "compiles").read_text().count("\n") == 1 + 100 + 1


def test_an_interrupted_run_keeps_what_it_measured(project):
    options = arguments(project, "Hangs")
    with project.start("-m", "conformance", "bench", "matmul", *options) as process:
        next(line for line in process.stdout if line.startswith("matmul-32"))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    assert project.results("conformance-bench")["complete"] is False
    assert "median" in records(project)["matmul-32", "Hangs"]


def test_an_unknown_workload_is_refused_with_the_nearest(project):
    done = project.conformance("bench", "matmul-265")
    assert done.status == 2
    assert "Did you mean 'matmul-256'?" in done.err


def test_throughput_counts_flops_of_products_and_bytes_of_the_rest():
    a, b = tensor(0, (2, 30, 50), "float16"), tensor(1, (50, 7), "float16")
    assert timing.throughput(Graph(op("matmul", a, b)), 1e-9) == (
        pytest.approx(2 * 2 * 30 * 50 * 7),
        "GFLOP/s",
    )
    assert timing.throughput(Graph(op("sum", a)), 1e-9) == (pytest.approx(6_002), "GB/s")


def test_one_interrupted_call_moves_neither_median_nor_spread():
    assert timing.median_and_spread([1, 2, 3, 4, 5]) == (3, 2)
    assert timing.median_and_spread([1, 2, 3, 4, 500]) == (3, 2)
