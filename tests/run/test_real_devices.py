"""Devices that cannot be shared, faults that come and go, and what gets published."""

import json
import shlex

import pytest

SQRT = "unary/sqrt/float32/ordinary"
CASES = [f"unary/{name}/float32/ordinary" for name in ("abs", "exp", "log", "sqrt")]


@pytest.mark.parametrize(
    ("adapter", "verb"),
    [
        ("Exclusive", "worked in"),
        ("ExclusiveOnFirstUse", "worked in"),
        ("SaysItIsExclusive", "allows"),
    ],
)
def test_a_device_for_one_process_works_with_any_jobs(project, adapter, verb):
    done = project.conformance("run", CASES[0], SQRT, "-b", f"misbehaving.py:{adapter}", "-j", 2)
    assert done.status == 0, done.out + done.err
    assert f"{verb} only 1 of 2 processes at once, so the run used -j 1." in done.out
    assert "Conforms: 2 passed." in done.out


def test_an_unstable_failure_is_called_so_and_still_fails(project):
    names = ("WrongOnce", "WrongAfterExp", "Wrong")
    backends = [word for name in names for word in ("-b", f"misbehaving.py:{name}")]
    cases = ["--cases", "mine.py", "mine"]
    project.cases("abs", "exp", "log", "sin", "sqrt")
    done = project.conformance("run", *cases, *backends, "--list-failures")
    assert done.status == 1
    rows = [project.rows(name)["mine/sqrt/float32/x"] for name in names]
    assert [(row["status"], row.get("unstable"), row.get("after")) for row in rows] == [
        ("fail", "flaky", None),
        ("fail", "order", ["mine/exp/float32/x"]),
        ("fail", None, None),
    ]
    assert "on misbehaving.py:WrongOnce: flaky" in done.out
    assert "fail     misbehaving.py:Wrong  mine/sqrt/float32/x  9 of 9 values are" in done.out


LEAKY = """
import os, sys
from conformance import Capabilities, Check
from misbehaving import Right

HOME, TOKEN = os.environ["HOME"], os.environ["MY_API_TOKEN"]

class Adapter(Right):
    def probe(self):
        return Capabilities("GRACE's NPU", deviations=["leaky.toml"])

    def compile(self, graph):
        if "exp" in graph.ops:  # the message is cut in the middle of the path
            raise RuntimeError("x" * (2000 - len("RuntimeError:  " + HOME) + 3) + " " + HOME)
        if "log" in graph.ops:
            print(TOKEN, file=sys.stderr)
            raise RuntimeError(f"denied for {TOKEN}")
        kernel = lambda x, right=super().compile(graph): right(x)
        kernel.checks, kernel.counters = [Check(HOME, False)], {HOME: 1}
        return kernel
"""


def test_no_published_file_has_a_secret_or_a_name(project):
    home = str(project.path)
    project.env |= {"HOME": home, "LOGNAME": "grace", "MY_API_TOKEN": "hunter2hunter2"}
    project.write("leaky.py", LEAKY)
    entry = f"cases = 'unary/log'\ncheck = 'error'\nmessage = 'denied'\nreason = 'see {home}/notes'"
    project.write("leaky.toml", f"format = 1\n[[deviation]]\n{entry}\n")
    assert project.conformance("run", *CASES, "-b", "leaky.py:Adapter").status == 1
    row = project.rows("Adapter")[CASES[2]]
    assert row["status"] == "known"
    assert row["findings"][0]["message"] == "RuntimeError: denied for <MY_API_TOKEN>"
    for path in project.path.glob("conformance-report/[!.]*"):
        text = path.read_text("utf-8").lower()
        assert [word for word in (home[:-4].lower(), "grace", "hunter2") if word in text] == []


def test_a_printed_command_repeats_the_verdict(project):
    project.env["HOME"] = str(project.path)
    project.write("elsewhere/empty", "")
    project.write("tight.toml", "[bounds]\nsqrt = { ulp = 8 }\n")
    project.write(
        "mine.py",
        "from conformance import *\n"
        "graph = Graph(op('sqrt', tensor(0, (9,), 'float32')))\n"
        "inputs = lambda random: [random.uniform(1, 9, 9).astype('float32')]\n"
        "cases = lambda: [Case('mine/sqrt/float32/x', graph, inputs)]\n",
    )
    project.path /= "elsewhere"
    flags = "--cases '~/mine.py' --no-deviations --profile '~/tight.toml' --timeout 50"
    done = project.conformance("run", "mine", "-b", "~/misbehaving.py:Wrong", *shlex.split(flags))
    assert project.results()["backends"]["~/misbehaving.py:Wrong"]["profile"] == "tight"
    (command,) = [line for line in done.out.splitlines() if "conformance repro" in line]
    assert command.endswith(flags)
    again = project.conformance(*shlex.split(command)[1:])
    assert (again.status, again.err) == (1, "")
    assert "tight: " in again.out


@pytest.mark.parametrize(
    ("adapter", "status"), [("Wrong", 1), ("DiesInProbe", 125), ("Absent", 125), ("Missing", 125)]
)
def test_a_bisection_skips_what_it_could_not_check(project, adapter, status):
    done = project.conformance("run", SQRT, "-b", f"misbehaving.py:{adapter}", "--bisect")
    assert done.status == status


def test_a_full_disk_leaves_no_file_of_the_earlier_run(project):
    assert project.conformance("run", SQRT, "-b", "misbehaving.py:Right").status == 0
    log = (project.path / "conformance-report/pytest.html").read_text("utf-8")
    assert "No case failed." in log
    assert "Conforms: 1 passed." in log
    small_files_only = (
        "import resource, sys; from conformance import cli;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)); sys.exit(cli.main())"
    )
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    done = project.python("-c", small_files_only, "run", SQRT, "-b", "misbehaving.py:Wrong")
    assert (done.status, done.err) == (2, "")
    assert "Does not conform: 1 failed. Checked 1 of 1 case. But cannot write" in done.out
    (path,) = project.path.glob("conformance-report/[!.]*")
    assert json.loads(path.read_text())["results"][0]["status"] == "fail"


def test_a_device_behind_a_bundled_adapter_is_tried_for_sharing(project):
    project.write(
        "lib/exclusive.py",
        "import filelock\nfrom numpy import *\n"
        "(lock := filelock.FileLock('device.lock', blocking=False)).acquire()\n",
    )
    project.env["PYTHONPATH"] = str(project.path / "lib")
    done = project.conformance(
        "run", *project.cases("abs", "exp"), "-b", "array-api:exclusive", "-j", 2
    )
    assert (done.status, "worked in only 1 of 2 processes" in done.out) == (0, True), done.out


@pytest.mark.parametrize("first", [(), ("negative",)], ids=["at once", "after a pass"])
def test_an_error_that_leaves_the_process_useless_costs_one_case(project, first):
    cases = project.cases(*first, "sqrt", "abs", "exp")
    arguments = ["-b", "misbehaving.py:Poisoned", "--deviations", "known.toml"]
    # A known error is not tried again, which would have replaced the process.
    entry = "ops = 'sqrt'\ncheck = 'error'\nmessage = 'illegal'\nreason = 'a bad index'"
    project.write("known.toml", f"format = 2\n[[deviation]]\n{entry}\n")
    project.conformance("run", *cases, *arguments)
    statuses = [row["status"] for row in project.results()["results"]]
    assert statuses == ["pass"] * len(first) + ["known", "pass", "pass"]


@pytest.mark.parametrize(
    ("adapter", "says", "other"),
    [
        ("CompilesSlowly", "while compiling", "timeout"),
        ("CompilesSlowlyWhenCalled", "first call", "not-run"),
    ],
)
def test_a_slow_compile_is_paid_for_once(project, adapter, says, other):
    project.cases("sqrt")
    with (project.path / "mine.py").open("a") as file:
        file.write("cases = lambda: [Case(f'mine/a/b/{n}', graph('sqrt'), inputs) for n in 'xyz']")
    arguments = ["mine", "--cases", "mine.py", "-b", f"misbehaving.py:{adapter}", "--timeout", 2]
    assert project.conformance("run", *arguments).status == 1
    rows = project.results()["results"]
    assert [row["status"] for row in rows] == ["timeout", other, other]
    message = rows[0]["findings"][0]["message"]
    assert (says in message, "--timeout" in message) == (True, True)
    assert (project.path / "compiles").read_text() == "x"
