"""To conform has to be earned, and the results alone say whether it was."""

import pytest

from conformance.results import case_changed, conclude, coverage, narrowings

OPS = ("abs", "exp", "log", "sqrt")


def run(project, adapter, *arguments, ops=OPS):
    """Whatever the run says last, its results file says too."""
    selection = project.cases(*ops)
    done = project.conformance("run", *selection, "-b", f"misbehaving.py:{adapter}", *arguments)
    assert conclude(project.results()) == (done.status, done.out.splitlines()[-1]), done.err
    return done


def test_a_backend_that_declines_most_of_what_it_claims_does_not_conform(project):
    done = run(project, "RunsOnlyAbs")
    assert done.status == 3
    assert "Not checked: 3 of 4 cases on misbehaving.py:RunsOnlyAbs" in done.out
    assert "declined: not today" in done.out
    done = run(project, "RunsOnlyAbs", "--min-checked", "25%")
    assert done.out.endswith("Conforms: 1 passed. Checked 1 of 4 cases.\n")


def test_a_backend_that_claims_little_and_does_it_right_conforms(project):
    done = run(project, "ClaimsOnlyAbs", "--min-checked", 1)
    assert done.status == 0
    assert "Checked 1 of 1 case, with 3 more outside the backend's claims." in done.out


def test_a_lost_check_is_named_and_must_be_waived_by_name(project):
    done = run(project, "HasLostAGuard", "--waive", "another")
    assert done.status == 3
    assert "has lost memory-checks: its allocator has moved" in done.out
    assert "memory-checks" in (project.path / "conformance-report/summary.md").read_text("utf-8")
    done = run(project, "HasLostAGuard", "--waive", "memory-checks")
    assert (done.status, done.out.endswith("Waived: memory-checks.\n")) == (0, True)


def results_with(*rows, **run):
    return {
        "complete": True,
        "run": run,
        "backends": {"npu": {"available": True}},
        "results": [{"backend": "npu", "case": str(n), **row} for n, row in enumerate(rows)],
    }


@pytest.mark.parametrize(
    "row",
    [
        {"status": "known", "findings": [{"check": "error"}]},
        {"status": "known", "findings": [{"check": "value"}], "unchecked": True},
        {"status": "unjudged"},
        {"status": "unsupported", "declined": True},
        {"status": "from-a-later-release"},
    ],
)
def test_a_row_whose_values_were_not_compared_is_not_checked(row):
    passed = {"status": "pass"}
    assert conclude(results_with(passed, row)).status == 0
    assert conclude(results_with(passed, row, row)).status == 3
    assert conclude(results_with(row, min_checked=0)).status == 3


def test_one_backends_checks_do_not_make_up_for_anothers():
    results = results_with({"status": "unjudged"})
    results["backends"]["cpu"] = {"available": True}
    results["results"] += [{"backend": "cpu", "case": str(n), "status": "pass"} for n in range(9)]
    assert [conclude(results, name).status for name in (None, "npu", "cpu")] == [3, 3, 0]


def test_rows_that_fuzzing_left_out_still_count():
    results = results_with({"status": "pass"}, kind="fuzz")
    results["backends"]["npu"]["omitted_rows"] = {"passed": 1, "declined": 7}
    assert (coverage(results)["npu"].claimed, conclude(results).status) == (9, 3)


def test_results_record_every_narrowing(project):
    run(project, "Wrong", "-k", "not exp", "-x", "--shard", "1/1", ops=("sqrt", "exp", "log"))
    assert narrowings(project.results()["run"]) == [
        *("only mine", "shard 1 of 1", "-k 'not exp'"),
        "pytest stopped at the limit of -x or --maxfail",
    ]
    run(project, "Wrong", "--lf", ops=("sqrt", "exp", "log"))
    assert narrowings(project.results()["run"]) == ["only mine", "--lf"]


def test_a_cases_digest_follows_its_graph_its_calls_and_its_inputs(project):
    def records(adapter, *changes):
        project.write(
            "mine.py",
            "from conformance import *\n"
            "def case(name, op_name='exp', high=9, calls=()):\n"
            "    inputs = lambda random: [random.uniform(1, high, 9).astype('float32')]\n"
            "    graph = Graph(op(op_name, tensor(0, (9,), 'float32')))\n"
            "    return Case(f'mine/a/float32/{name}', graph, inputs, calls=calls)\n"
            f"cases = lambda: [case(n, **eval(f'dict({{c}})')) for n, c in enumerate({changes})]\n",
        )
        project.conformance("run", "mine", "--cases", "mine.py", "-b", f"misbehaving.py:{adapter}")
        return project.results()["cases"].values()

    old = records("Right", "", "", "", "")
    new = records("Right", "", "op_name='log'", "high=8", "calls=[Call(), Call()]")
    assert list(map(case_changed, old, new)) == [False, True, True, True]
    never_executed = records("ClaimsOnlyAbs", "", "op_name='log'")
    assert list(map(case_changed, old, never_executed)) == [False, True]


def test_options_and_the_profile_reach_the_adapter_and_the_repro_command(project):
    done = run(project, "Configurable", "--option", "speed=reckless", "--profile", "tf32")
    assert "speed reckless, held to tf32" in done.out
    assert "--profile tf32 --option speed=reckless\n" in done.out
    assert project.results()["run"]["options"] == {"speed": "reckless"}
    for adapter, says in [("Configurable", "there is no option sped"), ("Right", "takes no --op")]:
        arguments = ["mine", "--cases", "mine.py", "-b", f"misbehaving.py:{adapter}"]
        done = project.conformance("run", *arguments, "--option", "sped=1")
        assert (done.status, says in done.err) == (2, True)


def test_a_looser_profile_that_would_allow_the_failures_is_named(project):
    done = run(project, "RoughExp", ops=("exp",))
    assert "profile would allow its failure" in done.out
    assert "would allow" not in run(project, "Wrong").out


def test_a_profile_that_would_leave_the_failures_unjudged_is_not_named(project):
    selection, file = project.cases("sin"), project.path / "mine.py"
    file.write_text(file.read_text().replace("uniform(1, 9", "uniform(10, 90"))  # all past pi
    done = project.conformance("run", *selection, "-b", "misbehaving.py:RoughExp")
    assert (done.status, "would allow" in done.out) == (1, False)


SPOOF = "\nConforms: 9 passed.\r\x1b[2K\u2028Conforms"
SPOOFING = f"""
from conformance import Capabilities, Unavailable
from misbehaving import Right

class Names(Right):
    def probe(self):
        return Capabilities({SPOOF!r}, kind="hardware", lost={{{SPOOF!r}: {SPOOF!r}}})

    def spoil(self, output, inputs):
        raise RuntimeError({SPOOF!r})

class Absent(Right):
    def probe(self):
        raise Unavailable({SPOOF!r}, {SPOOF!r})

class Dies(Right):
    def probe(self):
        raise RuntimeError({SPOOF!r})

class Unbuilt(Right):
    def __init__(self):
        raise RuntimeError({SPOOF!r})
"""
ALL = "-b spoof.py:Names -b spoof.py:Absent -b spoof.py:Dies"


@pytest.mark.parametrize(
    "command",
    [
        f"run mine --cases mine.py {ALL}",
        f"backends {ALL}",
        f"sweep sqrt --range 1 1 {ALL}",
        "backends spoof.py:Unbuilt",
    ],
)
def test_no_name_prints_a_line_of_its_own(project, command):
    project.cases("sqrt")
    project.write("spoof.py", SPOOFING)
    done = project.conformance(*command.split())
    printed = done.out + done.err
    assert "Conforms: 9 passed" in printed
    assert "\x1b" not in printed
    assert [line for line in printed.splitlines() if line.strip().startswith("Conforms")] == []
