"""Bad input gets one clear message and exit status 2, and costs no earlier report."""

import os
import sys

import pytest

from conformance import cli

CASE = "unary/sqrt/float32/ordinary"
ENTRY = 'format = 1\n[[deviation]]\ncases = "unary/sqrt"\ncheck = "value"\nmax_ulp = 9\n'
CASES = "from conformance import *\ngraph = Graph(op('abs', tensor(0, (2,), 'int8')))\n"
FILES = {
    "syntax.toml": "format = 1\n[[deviation]\n",
    "pasted.toml": "format =\u00a01\n",
    "key.toml": ENTRY + 'reason = "why"\nmax_ulps = 3\n',
    "reason.toml": ENTRY + 'reason = ""\n',
    "broken.py": "import no_such_library\n",
    "empty.py": "",
    "inputs.py": CASES + "cases = lambda: [Case('mine/abs/int8/x', graph, lambda r: [[1.0]])]",
    "twice.py": CASES + f"cases = lambda: [Case('{CASE}', graph, lambda r: [])]",
    "conformance-report/results.json": '{"format":1,"complete":"earlier"}',
    "huge.py": CASES + "huge = Graph(op('abs', tensor(0, (2**31,), 'int8')))\n"
    "cases = lambda: [Case('mine/abs/int8/x', huge, lambda r: 1 / 0)]",
}

REFUSED_AT_ONCE = {
    "rnu": "Did you mean 'run'?",
    "run -b ctype": "Did you mean 'ctypes'?",
    "run -b tinygrad:": "write tinygrad:NAME",
    "run -b missing.py:X": "missing.py does not exist",
    "run -b misbehaving.py": "name the adapter's class",
    "run unary/sqr": "Did you mean 'unary/sqrt'?",
    "list float16": "Did you mean '*/float16'?",
    "run sqrt": "Did you mean 'unary/sqrt'?",
    "run unary/sqrt unary/nothing*": "no case matches 'unary/nothing*'",
    "run unary/sqrt/float64 --level smoke": "but some do with --level",
    "run --level most": "invalid choice: 'most'",
    "run --shard 3/2": "I from 1 to N",
    "run --min-checked 50": "not a share from 0 to 1",
    "run --option fast": "not NAME=VALUE",
    "run --option fast=1": "--option needs -b",
    "run mine --cases huge.py": "shape [2147483648] (from `input`), and the limit is",
    "repro mine/abs/int8/x --cases huge.py -b numpy": "the limit is",
    "run -j 0": "1 or more",
    "run --timeout nan": "positive number of seconds",
    "run --maxfail=2": "options for pytest go after --",
    "run --in-process": "takes one backend",
    "run --out empty.py/report": "empty.py is not a folder",
    "run --deviations none.toml": "cannot read none.toml",
    "run --deviations syntax.toml": "line 2",
    "run --deviations pasted.toml": r"'format =\xa01'",
    "run --deviations key.toml": "key.toml, entry 1 (line 2): unknown key 'max_ulps'",
    "run --deviations reason.toml": "`reason` is empty",
    "run --draft-deviations key.toml": "key.toml exists",
    "run unary/abs --cases broken.py": "No module named 'no_such_library' (broken.py, line 1)",
    "run unary/abs --cases empty.py": "needs a function `cases()`",
    "run mine --cases inputs.py": "the inputs of mine/abs/int8/x",
    "list unary/sqrt --cases twice.py": f"two cases have the id {CASE}",
    "list binary/ad": "Did you mean 'binary/add'?",
    "backends gll": "Did you mean 'gl'?",
    f"repro {CASE}": "-b/--backend",
    "repro unary/sqrt -b numpy": "Name one, such as",
    f"repro {CASE} -b numpy --out empty.py/x.py": "empty.py is not a folder",
    f"repro {CASE} -b misbehaving.py:Rihgt": "there is no Rihgt",
    f"repro {CASE} -b numpy --out broken.py": "broken.py is not a script that repro wrote",
    "backends tinygard:CPU": "Did you mean 'tinygrad:CPU'?",
    "new 3d": "begin with a letter",
    "new broken": "exists already",
}

REFUSED_BY_THE_PROBE = {
    "-b numpy -b broken.py:X": "No module named 'no_such_library' (broken.py, line 1)",
    "-b misbehaving.py:NoCompile -j 2": "it has no method `compile`",
    "-b numpy -- --no-such-option": "--no-such-option",
}


@pytest.fixture
def project(project):
    for name, text in FILES.items():
        project.write(name, text)
    yield project
    assert project.results()["complete"] == "earlier"


@pytest.mark.parametrize(("command", "says"), REFUSED_AT_ONCE.items())
def test_a_wrong_call_is_refused_in_one_line(project, monkeypatch, capsys, command, says):
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(os, "environ", os.environ.copy())
    assert cli.main(command.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert says in err


@pytest.mark.parametrize(("arguments", "says"), REFUSED_BY_THE_PROBE.items())
def test_what_only_starting_can_show_is_refused_before_any_case(project, arguments, says):
    done = project.conformance("run", "unary/abs", *arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1), done.err
    assert says in done.err


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["repro", "--help"]])
def test_help_waits_for_no_large_library(project, arguments):
    done = project.python("-X", "importtime", "-m", "conformance", *arguments)
    assert done.status == 0
    assert done.out.startswith("usage: conformance")
    assert "cannot be loaded" not in done.out
    imported = {line.split("|")[-1].strip() for line in done.err.splitlines()}
    assert "conformance.cli" in imported
    assert not imported & {"numpy", "pytest", "tinygrad", "rich"}
