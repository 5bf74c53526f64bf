"""`conformance repro`, from the diagnosis to a script that fails by itself."""

import ast
import re

import pytest

from conformance import cli

SQRT = "unary/sqrt/float32/ordinary"


@pytest.fixture
def repro(project, monkeypatch, capsys):
    """The backend and the script have processes of their own. The command needs none."""
    monkeypatch.chdir(project.path)

    def run(*arguments):
        return cli.main(["repro", *arguments]), capsys.readouterr().out

    return run


def elements(out):
    return int(re.search(r"to (\d+) input element", out)[1])


@pytest.mark.parametrize(
    ("adapter", "says"),
    [
        ("Segfault", "crash: SIGSEGV"),
        ("HardExit", "crash: the process exited with status 0"),
        ("Exit", "error: the backend called exit(0)"),
        ("Raise", "error: RuntimeError"),
        ("WrongShape", "shape: got shape"),
        ("ChangesInput", "memory: the kernel changed its input"),
        ("Stale", "after a call with other values"),
    ],
)
def test_each_kind_of_fault_shrinks_to_a_script_that_fails(repro, adapter, says):
    status, out = repro(SQRT, "-b", f"misbehaving.py:{adapter}", "--out", "elsewhere/bug.py")
    assert status == 1
    assert says in out.partition("The smallest failure")[2]
    assert elements(out) == 1
    assert "which fails in the same way" in out


def test_a_tinygrad_script_needs_only_tinygrad_and_numpy(repro, project):
    project.write("repro_sqrt_float32.py", "# edited by its owner\n")
    status, out = repro(SQRT, "-b", "lvp", "--no-deviations")
    assert status == 1
    assert "Generated code" in out
    assert "flog2" in out  # the fault: sqrt is computed as exp2(log2(x) / 2)
    assert elements(out) == 1
    assert "repro_sqrt_float32_2.py, which fails in the same way. It does not need this" in out
    assert (project.path / "repro_sqrt_float32.py").read_text() == "# edited by its owner\n"

    nodes = list(ast.walk(ast.parse((project.path / "repro_sqrt_float32_2.py").read_text())))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert modules == {"os", "numpy", "tinygrad"}


@pytest.mark.parametrize(
    ("adapter", "status", "says"),
    [
        ("Right", 0, "65,536 values compared"),
        ("DeclinesAll", 3, "not today"),
        ("Absent", 3, "plug one in"),
        ("DiesInProbe", 1, "its probe failed: SIGABRT"),
    ],
)
def test_with_nothing_to_shrink_no_script_is_written(repro, project, adapter, status, says):
    got, out = repro(SQRT, "-b", f"misbehaving.py:{adapter}")
    assert (got, says in out) == (status, True)
    assert not list(project.path.glob("repro_*"))
