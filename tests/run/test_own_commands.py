"""The two ways in which a command runs cases that are not the catalogue's."""

import pytest

MADE = """
from conformance import Case, Graph, op, tensor

def cases(count):
    for size in range(1, count + 1):
        graph = Graph(op("sqrt" if size == 3 else "abs", tensor(0, (size,), "float32")))
        inputs = lambda random, size=size: [random.uniform(1, 9, size).astype("float32")]
        yield Case(f"made/up/float32/{size}", graph, inputs)
"""
COMMAND = """
import functools, sys
import made
from conformance.run.runner.standalone import run_cases
from conformance.run import arguments
from conformance.run.checker import Reference
from conformance.run.options import Options
from conformance.run.session import Session

def all_at_once(args):
    return run_cases(args, functools.partial(made.cases, 4))

def one_at_a_time(args):
    with Session(Options.from_arguments(args)) as session:
        for case in made.cases(4):
            for name in session.backends:
                session.check(Reference(case), name)
        return session.finish(session.results())

parser = arguments.Parser()
arguments.add_running(parser, "made-report")
sys.exit(globals()[sys.argv[1]](parser.parse_args(sys.argv[2:])))
"""


@pytest.mark.parametrize("way", ["all_at_once", "one_at_a_time"])
def test_they_end_as_a_run_does(project, way):
    project.write("made.py", MADE)
    project.env["PYTHONPATH"] = str(project.path)
    done = project.python("-c", COMMAND, way, "-b", "misbehaving.py:Wrong", "-j", 2)
    assert (done.status, done.err) == (1, "")
    assert "Does not conform: 1 failed." in done.out
    rows = project.rows("Wrong", "made-report")
    assert [row["status"] for row in rows.values()] == ["pass", "pass", "fail", "pass"]
    assert (project.path / "made-report/index.html").exists()
