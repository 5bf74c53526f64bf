"""`conformance run`: statuses, exit statuses and what is printed."""

import os
import re
from collections import Counter

import pytest

SQRT, ABS = "unary/sqrt/float32/ordinary", "unary/abs/float32/ordinary"
FILES = {"results.json", "index.html", "pytest.html", "junit.xml", "summary.md"}


def adapters(*names):
    return [word for name in names for word in ("-b", f"misbehaving.py:{name}")]


@pytest.mark.parametrize(
    ("adapter", "status"), [("Wrong", "fail"), ("Segfault", "crash"), ("Hang", "timeout")]
)
def test_a_wrong_a_crashing_and_a_hanging_backend_exit_1(project, adapter, status):
    timeout = 4 if adapter == "Hang" else 60
    done = project.conformance("run", SQRT, *adapters(adapter), "--timeout", timeout)
    assert done.status == 1
    assert project.rows(adapter)[SQRT]["status"] == status
    assert project.results()["complete"]
    assert f"  {status}  {SQRT}  " in done.out
    flags = " --timeout 4" * (adapter == "Hang")
    assert f"conformance repro {SQRT} -b misbehaving.py:{adapter}{flags}\n" in done.out


def test_a_conforming_run_exits_0_and_writes_every_file(project):
    done = project.conformance("run", SQRT, ABS, "-b", "NumPy")
    assert (done.status, done.err) == (0, "")
    assert re.search(r"backend +kind +pass +values\nnumpy +software +2 +[\d,]+\n", done.out)
    report = os.path.join("conformance-report", "index.html")  # noqa: PTH118
    assert done.out.endswith(f"Report: {report}\nConforms: 2 passed. Checked 2 of 2 cases.\n")
    assert {path.name for path in project.path.glob("conformance-report/[!.]*")} == FILES


def test_the_report_may_go_beside_the_current_folder(project):
    folder = f"../{project.path.name}-report"
    assert project.conformance("run", ABS, "-b", "numpy", "--out", folder).status == 0
    assert project.results(folder)["complete"]


def test_the_other_backends_finish_whatever_one_does(project):
    names = ("DiesInProbe", "Abort", "Raise", "Absent", "Right")
    done = project.conformance("run", SQRT, ABS, *adapters(*names), "-j", 2)
    assert (done.status, done.err) == (1, "")  # 1 outranks the 3 of an absent backend
    statuses = {name: [project.rows(name)[c]["status"] for c in (SQRT, ABS)] for name in names}
    assert statuses == {
        "DiesInProbe": ["crash", "crash"],
        "Abort": ["crash", "pass"],
        "Raise": ["error", "pass"],
        "Absent": ["unavailable", "unavailable"],
        "Right": ["pass", "pass"],
    }
    assert "lanes == 4" in project.rows("Abort")[SQRT]["stderr"]
    assert "its probe failed: SIGABRT" in done.out
    assert "[bold]out of registers[/]" in done.out  # neither markup nor a control code
    assert "RuntimeError" in (project.path / "conformance-report/pytest.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (adapters("Absent", "Right"), 3, "misbehaving.py:Absent is unavailable"),
        (adapters("DeclinesAll"), 3, "Not checked: 1 of 1 case on"),
        (["-b", "numpy", "--shard", "2/2"], 3, "there was no case to run"),
        (["-b", "numpy", "-k", "nothing"], 2, "deselected every case"),
        (["-b", "numpy", "--", "--collect-only"], 3, f"{SQRT}[numpy]"),
    ],
)
def test_a_run_that_checks_nothing_never_exits_0(project, arguments, status, says):
    done = project.conformance("run", SQRT, *arguments)
    assert done.status == status
    assert says in done.out + done.err


def test_a_default_run_that_reaches_only_numpy_exits_3(project):
    for module in ("tinygrad", "moderngl"):
        project.write(f"hidden/{module}.py", "raise ImportError('not installed')")
    project.env["PYTHONPATH"] = str(project.path / "hidden")
    done = project.conformance("run", SQRT)
    assert done.status == 3, done.out
    assert "no backend but numpy checked a case" in done.out


def test_a_backend_that_always_hangs_is_given_up(project):
    arguments = ["unary", "--level", "smoke", *adapters("AlwaysHangs"), "--timeout", 0.1, "-j", 1]
    done = project.conformance("run", *arguments)
    counts = Counter(row["status"] for row in project.results()["results"])
    assert done.status == 1
    assert counts.keys() == {"timeout", "not-run"}
    assert counts["timeout"] == 8
    assert "not run: the backend hung 8 times in a row" in done.out


def test_a_broken_sqrt_is_one_cause_with_a_short_line_for_each_failure(project):
    patterns = ["unary/sqrt/float32", "unary/abs/float32", "--cases", "chains.py", "mine"]
    project.write(
        "chains.py",
        "from conformance import *\n"
        "graph = Graph(op('exp', op('sqrt', tensor(0, (9,), 'float32'))))\n"
        "inputs = lambda random: [random.uniform(1, 9, 9).astype('float32')]\n"
        "cases = lambda: [Case(f'mine/chain/float32/{n}', graph, inputs) for n in 'ab']\n",
    )
    done = project.conformance("run", *patterns, *adapters("Wrong"))
    (headline,) = re.findall(r"^misbehaving.py:Wrong: .*", done.out, re.MULTILINE)
    assert re.search(r"sqrt on float32: wrong values in \d+ cases", headline)
    failed = [case for case, row in project.rows("Wrong").items() if row["status"] == "fail"]
    assert sorted(re.findall(r"^  fail  (\S+)", done.out, re.MULTILINE)) == sorted(failed)
    assert max(map(len, done.out.splitlines())) <= 100


def test_results_name_no_user_host_or_home(project):
    project.env |= {"HOME": str(project.path), "LOGNAME": "grace", "DEVICE_NAME": "grace's NPU"}
    assert project.conformance("run", SQRT, *adapters("Raise")).status == 1
    assert "~/misbehaving.py" in project.rows("Raise")[SQRT]["stderr"]
    for name in FILES:
        text = (project.path / "conformance-report" / name).read_text("utf-8")
        assert str(project.path) not in text
        assert "grace" not in text
