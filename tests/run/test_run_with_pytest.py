"""pytest's options in `conformance run`, and the suite inside someone's own pytest run."""

import pytest

ABS, SQRT, TANH = (f"unary/{name}/float32/ordinary" for name in ("abs", "sqrt", "tanh"))
RUN = ["run", ABS, SQRT, TANH, "-b", "misbehaving.py:Wrong"]


def statuses(project, folder="conformance-report"):
    return {case: row["status"] for case, row in project.rows("Wrong", folder).items()}


@pytest.mark.parametrize("separator", [[], ["--"]], ids=["as nox passes them", "after --"])
def test_k_and_n_select_and_distribute(project, separator):
    done = project.conformance(*RUN, *separator, "-k", "not sqrt", "-n", 2, "-v")
    assert done.status == 0
    assert statuses(project) == {ABS: "pass", TANH: "pass"}
    assert "[gw" in done.out


def test_x_stops_and_lf_runs_only_what_failed(project):
    assert project.conformance(*RUN, "-x").status == 1
    assert statuses(project) == {ABS: "pass", SQRT: "fail", TANH: "not-run"}
    assert not project.results()["complete"]

    assert project.conformance(*RUN, "--", "--lf", "-n", 2).status == 1
    assert statuses(project) == {SQRT: "fail"}

    adapters = project.path / "misbehaving.py"
    adapters.write_text(adapters.read_text().replace("1.001", "1.000"))
    assert project.conformance(*RUN, "--lf").status == 0
    assert statuses(project) == {SQRT: "pass"}


def test_the_projects_own_pytest_settings_do_not_reach_the_run(project):
    project.write("pytest.ini", "[pytest]\naddopts = --no-such-option")
    project.write("conftest.py", "raise SystemExit('conftest.py was loaded')")
    project.write("test_theirs.py", "def test_it(): assert False")
    project.env["PYTEST_ADDOPTS"] = "-k nothing"
    assert project.conformance("run", ABS, "-b", "numpy").status == 0


def test_installing_the_project_changes_no_one_elses_run(project):
    check = "assert not {'conformance', 'numpy'} & set(sys.modules)"
    project.write("test_theirs.py", f"import sys\ndef test_it(): {check}")
    done = project.python("-m", "pytest")
    assert done.status == 0, done.out
    assert "conformance" not in done.out


@pytest.mark.parametrize("jobs", [0, 2])
def test_the_suite_runs_beside_someones_own_tests(project, jobs):
    project.write("test_theirs.py", "def test_it(): pass")
    ours = f"--conformance={ABS} {SQRT} -b misbehaving.py:Wrong --out report"
    done = project.python("-m", "pytest", "-p", "conformance.plugin", ours, "-n", jobs)
    assert done.status == 1
    assert "1 failed, 2 passed" in done.out
    assert f"conformance repro {SQRT}" in done.out
    assert statuses(project, "report") == {ABS: "pass", SQRT: "fail"}


def test_an_absent_backend_fails_someones_own_run(project):
    ours = f"--conformance={ABS} -b misbehaving.py:Absent"
    done = project.python("-m", "pytest", "-p", "conformance.plugin", ours)
    assert done.status == 1
    assert "misbehaving.py:Absent is unavailable" in done.out


@pytest.mark.parametrize("command", ["run", "repro"])
def test_pdb_works_in_process(project, command):
    project.write(
        "debugged.py",
        "from misbehaving import Right\n"
        "class Adapter(Right):\n"
        "    def spoil(self, output, inputs):\n"
        "        breakpoint()\n"
        "        return output\n",
    )
    arguments = [command, SQRT, "-b", "debugged.py:Adapter", "--in-process"]
    done = project.conformance(*arguments, typed="p output.size + 1\ncontinue\ncontinue\n")
    assert done.status == 0, done.out + done.err
    assert "(Pdb) 65537" in done.out
