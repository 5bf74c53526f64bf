"""An op that another package registers gets cases, verdicts and shrinking."""

from pathlib import Path

import pytest

from conformance.dtypes import NUMBERS
from conformance.ops import Elementwise, Op, Reduction, signatures

EXAMPLE = Path(__file__).parents[2] / "examples" / "sum_of_squares.py"
ADAPTERS = """
import numpy as np
from conformance import Capabilities

class Right:
    ops = {"sum_of_squares"}

    def probe(self):
        return Capabilities("a test", ops=self.ops, dtypes={"float32"})

    def squares(self, x):
        return x * x

    def compile(self, graph):
        return lambda x: np.sum(self.squares(x), **graph.output.attrs)

class LosesSigns(Right):
    def squares(self, x):
        return x * np.abs(x)

class Old(LosesSigns):
    ops = None
"""


def install(project, target):
    project.write("site/sum_of_squares.py", EXAMPLE.read_text())
    project.write("site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    project.write("site/mine-1.dist-info/entry_points.txt", f"[conformance.ops]\nx = {target}\n")
    project.env["PYTHONPATH"] = str(project.path / "site")
    project.write("mine.py", ADAPTERS)


def test_one_short_file_gives_cases_verdicts_and_shrinking(project):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    install(project, "sum_of_squares:SUM_OF_SQUARES")
    backends = [
        word for name in ("Right", "LosesSigns", "Old") for word in ("-b", f"mine.py:{name}")
    ]
    assert project.conformance("run", "reduce/sum_of_squares/float32", *backends).status == 1
    for name, status in {"Right": "pass", "LosesSigns": "fail", "Old": "unsupported"}.items():
        assert [row["status"] for row in project.rows(name).values()] == [status] * 8

    case = "reduce/sum_of_squares/float32/6x11x16-ordinary"
    done = project.conformance("repro", case, "-b", "mine.py:LosesSigns")
    assert "to 1 input element" in done.out
    assert "fails in the same way" in done.out


def test_what_is_no_op_is_refused_when_it_is_registered(project):
    install(project, "sum_of_squares:FLOATS")
    done = project.conformance("list", "--level", "smoke", "unary/abs")
    assert done.status == 2
    assert "sum_of_squares:FLOATS cannot be registered" in done.err


def test_an_op_that_lacks_a_part_cannot_be_made():
    fields = "new", "reduce", "", NUMBERS, signatures.reduction
    with pytest.raises(ValueError, match="defined for int8, so it needs `integers`"):
        Reduction(*fields, floats=print)
    with pytest.raises(ValueError, match="needs a `reference`"):
        Elementwise(*fields)
    with pytest.raises(ValueError, match="needs an `oracle`"):
        Op(*fields)
