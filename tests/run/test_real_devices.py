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
    project.write("conformance-report/platform-2/results.json", "an earlier run's")
    names = ("WrongOnce", "WrongAfterExp", "Wrong")
    backends = [word for name in names for word in ("-b", f"misbehaving.py:{name}")]
    cases = ["--cases", "mine.py", "mine"]
    project.write(
        "mine.py",
        "from conformance import *\n"
        "inputs = lambda random: [random.uniform(1, 9, 9).astype('float32')]\n"
        "graph = lambda name: Graph(op(name, tensor(0, (9,), 'float32')))\n"
        "names = 'abs', 'exp', 'log', 'sin', 'sqrt'\n"
        "cases = lambda: [Case(f'mine/{n}/float32/x', graph(n), inputs) for n in names]\n",
    )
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
    assert not (project.path / "conformance-report/platform-2").exists()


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
    assert "No case failed. Conforms: 1 passed." in log
    small_files_only = (
        "import resource, sys; from conformance import cli;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)); sys.exit(cli.main())"
    )
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"
    done = project.python("-c", small_files_only, "run", SQRT, "-b", "misbehaving.py:Wrong")
    assert (done.status, done.err) == (2, "")
    assert "Does not conform: 1 failed. But cannot write" in done.out
    (path,) = project.path.glob("conformance-report/[!.]*")
    assert json.loads(path.read_text())["results"][0]["status"] == "fail"
