"""What becomes of a case when its backend misbehaves, in a real process."""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from conformance import Case, Graph, op, tensor
from conformance.dtypes import DTYPES
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import BackendError, Worker, memory, process

ADAPTERS = Path(__file__).parents[1] / "misbehaving.py"


def case_of(name):
    graph = Graph(op(name, tensor(0, (64,), "float32")))
    inputs = lambda random: [random.uniform(1, 9, 64).astype("float32")]  # noqa: E731
    return Reference(Case(f"unary/{name}/float32/test", graph, inputs))


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(
            Worker(find_backend(f"{ADAPTERS}:{name}"), **options)
        )


@pytest.mark.parametrize(
    ("adapter", "status", "check", "says"),
    [
        ("Wrong", "fail", "value", "64 of 64 values are wrong"),
        ("Segfault", "crash", "crash", "SIGSEGV"),
        ("Abort", "crash", "crash", "SIGABRT: assertion failed: lanes == 4"),
        ("CrashesCompiling", "crash", "crash", "SIGABRT"),
        ("HardExit", "crash", "crash", "exited with status 0"),
        ("Exit", "error", "error", "called exit(0)"),
        ("Raise", "error", "error", "RuntimeError: [bold]out of"),
        ("ReturnsNone", "error", "error", "returned None, not a NumPy array"),
        ("ReturnsList", "error", "error", "returned a list, not a NumPy array"),
        ("WrongDtype", "fail", "dtype", "got float64, wanted float32"),
        ("WrongShape", "fail", "shape", "got shape (63,), wanted (64,)"),
        ("ReturnsInput", "fail", "memory", "returned its own input 0"),
        ("ChangesInput", "fail", "memory", "changed its input 0: 1 of 64 elements"),
    ],
)
def test_a_fault_is_named_and_costs_one_case(start, adapter, status, check, says):
    checker = Checker(start(adapter))
    row = checker.check(case_of("sqrt")).row
    assert row["status"] == status
    assert says in {finding["check"]: finding["message"] for finding in row["findings"]}[check]
    assert checker.check(case_of("abs")).row["status"] == "pass"


def test_a_long_compile_error_is_cut_alike_for_each_case_of_its_graph(start):
    checker = Checker(start("ComplainsAtLength"))
    for _ in range(2):
        (finding,) = checker.check(case_of("sqrt")).row["findings"]
        assert finding["message"].endswith("... and 3,014 more characters")


def test_chatter_on_stdout_and_reading_stdin_cost_nothing(start):
    assert Checker(start("Chatter")).check(case_of("sqrt")).row["status"] == "pass"


def test_pipes_serve_where_there_are_no_sockets_as_on_windows(start, monkeypatch):
    monkeypatch.setattr(process, "SOCKETS", False)
    assert Checker(start("Chatter")).check(case_of("sqrt")).row["status"] == "pass"


def test_any_number_of_crashes_leaves_no_process_or_descriptor_behind(start):
    me = psutil.Process()
    checker, usage = Checker(start("Abort")), []
    for _ in range(40):
        row = checker.check(case_of("sqrt")).row
        assert (row["status"], row["stderr"].count("lanes == 4")) == ("crash", 1)
        assert checker.check(case_of("abs")).row["status"] == "pass"
        usage.append((me.num_fds(), len(me.children(recursive=True))))
    assert max(usage[20:]) <= max(usage[:20])


def test_a_hang_in_native_code_is_ended_with_its_children(start, tmp_path):
    worker = start("Hang")
    checker = Checker(worker)
    while not (marks := list(tmp_path.glob("hanging-*"))):  # a loaded machine may need longer
        worker.timeout = 1 if worker.timeout == 60 else 2 * worker.timeout
        assert checker.check(case_of("sqrt")).row["status"] == "timeout"
    deadline = time.monotonic() + 30
    for pid in map(int, marks[0].name.split("-")[1:]):
        while any(p.pid == pid and p.status() != "zombie" for p in psutil.process_iter()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    worker.timeout = 60
    assert checker.check(case_of("abs")).row["status"] == "pass"


def test_a_leak_is_named_and_the_process_replaced(start, monkeypatch):
    monkeypatch.setattr(memory, "RESTART_ABOVE", 0)
    monkeypatch.setattr(memory, "GROWTH_ALLOWED", 48 * 2**20)
    checker = Checker(start("Leak"))
    rows = [checker.check(case_of("sqrt")).row for _ in range(3)]
    assert [row["status"] for row in rows] == ["pass", "fail", "pass"]
    assert "leaks memory: about 32" in rows[1]["findings"][0]["message"]


def test_memory_taken_once_at_the_start_costs_no_restart(start, monkeypatch):
    monkeypatch.setattr(memory, "RESTART_ABOVE", 0)
    monkeypatch.setattr(memory, "GROWTH_ALLOWED", 48 * 2**20)
    checker = Checker(start("GrowsOnce"))
    rows = [checker.check(case_of(name)).row for name in ("abs", "sqrt", "exp", "log")]
    assert {row["status"] for row in rows} == {"pass"}
    assert checker.worker.restarts == 0


def test_memory_that_keeps_growing_between_graphs_does(start, monkeypatch):
    monkeypatch.setattr(memory, "RESTART_ABOVE", 0)
    monkeypatch.setattr(memory, "GROWTH_ALLOWED", 48 * 2**20)
    checker = Checker(start("GrowsWithEachGraph"))
    rows = [checker.check(case_of(name)).row for name in ("abs", "sqrt", "exp", "log")]
    assert ["notes" in row for row in rows] == [False, False, True, False]
    assert checker.worker.restarts == 1


@pytest.mark.parametrize("launcher", [False, True], ids=["directly", "through a launcher"])
def test_a_process_that_outgrows_the_limit_is_killed(start, monkeypatch, tmp_path, launcher):
    if launcher:  # as a virtual environment's python.exe is on Windows
        script = tmp_path / "launcher"
        script.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        script.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(script))
    checker = Checker(start("Swells", memory_limit=0.125, timeout=20))
    (finding,) = checker.check(case_of("sqrt")).row["findings"]
    assert finding["message"].startswith("killed for using more than 128 MB of memory")


@pytest.mark.parametrize("first", [[], ["ordinary"]])
def test_a_kernel_may_not_decline_only_some_inputs(start, first):
    checker, ordinary = Checker(start("DeclinesNan")), case_of("sqrt")
    assert [checker.check(ordinary).row["status"] for _ in first] == ["pass"] * len(first)
    nans = replace(ordinary.case, inputs=lambda _: [np.full(64, np.nan, "float32")])
    row = checker.check(Reference(nans)).row
    assert row["status"] == "error"
    assert "declined these inputs, but runs others: no NaN" in row["findings"][0]["message"]


def test_a_kernel_may_decline_every_input(start):
    checker = Checker(start("DeclinesWhenCalled"))
    assert [checker.check(case_of("sqrt")).row["status"] for _ in "12"] == ["unsupported"] * 2


def test_a_stale_answer_shows_on_the_second_draw(start):
    row = Checker(start("Stale")).check(case_of("abs"), redraw=True).row
    assert row["status"] == "fail"
    assert "on a second run with new data" in row["findings"][0]["message"]


def test_declining_is_an_error_only_for_what_is_claimed(start):
    assert Checker(start("DeclinesAll")).check(case_of("sqrt")).row["status"] == "unsupported"
    checker = Checker(start("BreaksItsClaim"))
    assert checker.check(case_of("sqrt")).row["status"] == "error"
    assert checker.check(case_of("abs")).row["reason"] == "no abs"


def test_death_in_the_probe_is_reported_with_stderr(start):
    worker = start("DiesInProbe")
    worker.launch()
    with pytest.raises(BackendError, match="SIGABRT: assertion failed"):
        worker.probe()


def test_arrays_cross_to_the_process_and_back_bit_for_bit(start):
    worker = start("Right")
    for dtype in DTYPES:
        for shape in [(), (0,), (3, 0), (5, 7), (2**19,)]:
            size = int(np.prod(shape)) * np.dtype(dtype).itemsize
            data = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, size, "u1")
            array = data.view(dtype).reshape(shape)
            output = worker.run(Graph(op("contiguous", tensor(0, shape, dtype))), [array]).output
            assert (output.dtype, output.shape) == (array.dtype, shape)
            assert output.tobytes() == array.tobytes()
