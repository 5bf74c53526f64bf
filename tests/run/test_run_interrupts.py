"""Ending a run early leaves a valid report, or the earlier one, and no process."""

import os
import signal
import time

import psutil
import pytest

from conformance.results import FORMAT

# The hang comes late, so that whichever xdist worker meets it has passed some cases first.
PATTERNS = ["unary/abs/float32", "unary/sqrt/float32/ordinary", "unary/tanh/float32/ordinary"]


def start_and_wait_for_a_hang(project, jobs):
    arguments = ["run", *PATTERNS, "-b", "misbehaving.py:Hang", "-j", jobs, "--timeout", 600]
    run = project.start("-m", "conformance", *arguments, start_new_session=True)
    while not any(project.path.glob("hanging-*")):
        assert run.poll() is None, run.communicate()
        time.sleep(0.05)
    time.sleep(1)  # for the reports that are still on their way
    return run, psutil.Process(run.pid).children(recursive=True)


def assert_all_end(processes):
    deadline = time.monotonic() + 60
    while left := [p for p in psutil.process_iter() if p in processes and p.status() != "zombie"]:
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("jobs", "send", "number"),
    [(1, os.killpg, signal.SIGINT), (2, os.killpg, signal.SIGINT), (2, os.kill, signal.SIGTERM)],
    ids=["ctrl-c", "ctrl-c with xdist", "a cancelled job"],
)
def test_an_interrupt_leaves_an_incomplete_report(project, jobs, send, number):
    run, descendants = start_and_wait_for_a_hang(project, jobs)
    send(run.pid, number)
    out, err = run.communicate(timeout=120)
    assert run.returncode == 130
    assert "Traceback" not in out + err
    assert "Interrupted: the report is incomplete." in out
    results = project.results()
    assert (results["format"], results["complete"]) == (FORMAT, False)
    rows = project.rows("Hang")
    assert rows["unary/sqrt/float32/ordinary"]["status"] == "not-run"
    assert rows["unary/sqrt/float32/ordinary"]["reason"] == "the run was interrupted"
    assert {row["status"] for row in rows.values()} == {"pass", "not-run"}
    log = (project.path / "conformance-report/pytest.html").read_text("utf-8")
    assert ("Interrupted" in log, ">0 Failed" in log, "pushState" in log) == (True, True, False)
    assert_all_end(descendants)


def test_a_killed_run_leaves_the_earlier_report_and_no_process(project):
    project.write("conformance-report/results.json", '{"format":1,"complete":"earlier"}')
    run, descendants = start_and_wait_for_a_hang(project, 1)
    run.kill()
    run.communicate()
    assert project.results()["complete"] == "earlier"
    assert_all_end(descendants)


STOPS_ONCE = """
import os, signal
from pathlib import Path
from misbehaving import Right

class Adapter(Right):
    def compile(self, graph):
        with Path("compiled").open("a") as log:
            print(*graph.ops, file=log)
        if "sqrt" in graph.ops and "SIGNAL" in os.environ:
            os.kill(os.getppid(), int(os.environ["SIGNAL"]))
            signal.pause()
        return super().compile(graph)
"""


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=["hang-up", "killed"])
def test_a_run_resumes_unless_something_has_changed(project, number):
    project.write("stops.py", STOPS_ONCE)
    project.cases("abs", "exp", "log", "sqrt", "sin")
    command = ["run", "mine", "--cases", "mine.py", "-b", "stops.py:Adapter", "--resume"]
    project.env["SIGNAL"] = str(int(number))
    assert project.conformance(*command).status == (130 if number == signal.SIGHUP else -number)
    del project.env["SIGNAL"]

    if number == signal.SIGKILL:
        done = project.conformance(*command, "-b", "numpy")
        assert (done.status, "a change in the selection" in done.err) == (2, True)
        project.write("stops.py", STOPS_ONCE + "# edited")
        done = project.conformance(*command)
        assert (done.status, "a change in the code of stops.py" in done.err) == (2, True)
        project.write("stops.py", STOPS_ONCE)

    project.write("compiled", "")
    done = project.conformance(*command)
    assert (done.status, "Conforms: 5 passed." in done.out) == (0, True)
    assert (project.path / "compiled").read_text().split() == ["log", "sqrt", "sin"]
    assert not list(project.path.glob("conformance-report/*.jsonl"))
