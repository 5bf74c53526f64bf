"""`conformance fuzz`, on a small backend with one wrong rewrite."""

import signal

import pytest

ADAPTER = """
import numpy as np
from conformance import Capabilities, Unavailable

TABLE = {"add": np.add, "negative": np.negative, "maximum": np.maximum, "constant": np.array}

class Right:
    def probe(self):
        return Capabilities("NumPy", ops=TABLE.keys() - {"constant"}, dtypes=["int32"])

    def compile(self, graph):
        return lambda *inputs: np.array(graph.fold(TABLE, inputs))

class Wrong(Right):
    def compile(self, graph):
        pair = any(n.op == "negative" and n.args[0].op == "maximum" for n in graph.nodes)
        table = TABLE | {"maximum": np.minimum} if pair else TABLE
        return lambda *inputs: np.array(graph.fold(table, inputs))

class Absent(Right):
    def probe(self):
        raise Unavailable("no device")
"""
KNOWN = """
format = 2
[[deviation]]
ops = "maximum"
becomes = "minimum(x, y)"
reason = "It is a minimum before a negation."
"""
OUT = "conformance-fuzz"


def fuzz(project, backend, *arguments):
    project.write("small.py", ADAPTER)
    return project.conformance("fuzz", "-b", f"small.py:{backend}", "--seed", 3, *arguments)


def test_a_fault_is_shrunk_grouped_and_saved_as_a_case_and_a_script(project):
    done = fuzz(project, "Wrong", "--count", 32, "-j", 1)
    assert done.status == 1, done.out + done.err
    results = project.results(OUT)
    (find,) = (row for row in results["results"] if row["status"] == "fail")
    assert results["cases"][find["case"]]["ops"] == ["maximum", "negative"]
    assert results["backends"]["small.py:Wrong"]["counters"]["graphs fail"] > 1
    assert results["run"]["seed"] == 3

    (script,) = (project.path / OUT / "finds").glob("repro_*.py")
    assert "AssertionError" in project.python(script).err
    arguments = ["run", "fuzz", "--cases", f"{OUT}/finds/cases.py", "-j", 1]
    project.conformance(*arguments, "-b", "small.py:Wrong", "-b", "small.py:Right")
    assert project.rows("Wrong")[find["case"]]["status"] == "fail"
    assert project.rows("Right")[find["case"]]["status"] == "pass"


def test_a_recorded_fault_is_counted_and_passed_over(project):
    project.write("known.toml", KNOWN)
    done = fuzz(project, "Wrong", "--count", 8, "-j", 1, "--deviations", "known.toml")
    assert done.status == 0, done.out + done.err
    assert project.results(OUT)["backends"]["small.py:Wrong"]["counters"]["graphs known"] > 0
    assert not (project.path / OUT / "finds").exists()


def test_a_shard_on_two_cores_tries_its_own_graphs(project):
    done = fuzz(project, "Right", "--start", 100, "--count", 40, "--shard", "2/2", "-j", 2)
    assert done.status == 0, done.out + done.err
    indices = [int(case.rpartition("-")[2]) for case in project.rows("Right", OUT)]
    assert sorted(indices) == list(range(101, 140, 2))


def test_ctrl_c_keeps_the_finds(project):
    project.write("small.py", ADAPTER)
    arguments = ["fuzz", "-b", "small.py:Wrong", "--seconds", 250, "-j", 1]
    with project.start("-u", "-m", "conformance", *arguments) as process:
        assert any(line.startswith("Found fuzz/") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=200)
    assert process.returncode == 130
    results = project.results(OUT)
    assert not results["complete"]
    saved = (project.path / OUT / "finds" / "cases.py").read_text()
    failed = [row["case"] for row in results["results"] if row["status"] == "fail"]
    assert failed
    assert all(case in saved for case in failed)


@pytest.mark.parametrize(
    ("backend", "arguments", "status", "words"),
    [
        ("Absent", [], 3, "unavailable"),
        ("Right", ["-b", "numpy"], 2, "one backend"),
        ("Right", ["--count", 5, "--seconds", 5], 2, "not allowed with"),
        ("Right", ["--start", "1e3"], 2, "whole number"),
    ],
)
def test_a_run_that_cannot_start_says_why(project, backend, arguments, status, words):
    done = fuzz(project, backend, *arguments)
    assert done.status == status
    assert words in done.out + done.err
