"""An op that another package registers gets cases, verdicts, shrinking and fuzzing."""

from pathlib import Path

import pytest

from conformance.dtypes import NUMBERS
from conformance.ops import Elementwise, Op, Reduction, signatures

EXAMPLE = Path(__file__).parents[2] / "examples" / "sum_of_squares.py"


GUDERMANNIAN = """
import numpy as np
from conformance.dtypes import FLOATS
from conformance.ops import Elementwise, signatures, ulps

RECORD = Elementwise(
    "gd", "unary", "the Gudermannian function", FLOATS, signatures.unary,
    reference=lambda lib, x: 2 * lib.atan(lib.tanh(x / 2)),
    strict=ulps(2, 4),
    derivative=lambda x: 1 / np.cosh(x),
)
"""
ADAPTERS = """
import numpy as np
from conformance import Capabilities, Unsupported
from conformance.backends.numpy import TABLE

class Right:
    def probe(self):
        ops, dtypes = {"gd", "sum_of_squares", "negative"}, {"float32"}
        return Capabilities("a test", ops=ops, dtypes=dtypes, features={"gradients"})

    def gd(self, x):
        return np.arctan(np.sinh(x))

    def slope(self, x):
        return 1 / np.cosh(x)

    def squares(self, x):
        return x * x

    def compile(self, graph):
        if any(n.op == "gradient" and n.args[0].args != n.args[1:2] for n in graph.nodes):
            raise Unsupported("it has no chain rule")
        if "gradient" in graph.ops and graph.ops != {"gradient", "gd"}:
            raise Unsupported("it differentiates only gd")
        table = TABLE | {
            "gd": lambda x: self.gd(x.astype(float)),
            "gradient": lambda y, x, cotangent: cotangent * self.slope(x.astype(float)),
            "sum_of_squares": lambda x, **attrs: np.sum(self.squares(x), **attrs),
        }
        cast = lambda x, dtype: np.asarray(x, dtype)
        return lambda *inputs: np.array(graph.fold(table, inputs, cast))

class Wrong(Right):
    def gd(self, x):
        return np.arctan(x)

    def slope(self, x):
        return 1 / np.cosh(x) ** 2

    def squares(self, x):
        return x * np.abs(x)
"""


def install(project, target):
    project.write("site/sum_of_squares.py", EXAMPLE.read_text())
    project.write("site/gudermannian.py", GUDERMANNIAN)
    project.write("site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    project.write("site/mine-1.dist-info/entry_points.txt", f"[conformance.ops]\nx = {target}\n")
    project.env["PYTHONPATH"] = str(project.path / "site")
    project.write("mine.py", ADAPTERS)


def caught(project, *prefixes):
    """For each prefix, a case that the right adapter passes and the wrong one fails."""
    done = project.conformance(
        "run", *prefixes, "-b", "mine.py:Right", "-b", "mine.py:Wrong", "-j", 1
    )
    assert done.status == 1, done.out + done.err
    right, wrong = project.rows("Right"), project.rows("Wrong")
    assert {row["status"] for row in right.values()} <= {"pass", "unsupported", "unjudged"}, (
        done.out
    )
    found = [c for c in right if (right[c]["status"], wrong[c]["status"]) == ("pass", "fail")]
    return [next(case for case in found if case.startswith(prefix)) for prefix in prefixes]


def test_the_example_gets_cases_and_verdicts(project):
    install(project, "sum_of_squares:SUM_OF_SQUARES")
    assert caught(project, "reduce/sum_of_squares/float32")


def test_one_record_gives_cases_gradient_cases_shrinking_and_fuzzing(project):
    install(project, "gudermannian:RECORD")
    case, _ = caught(project, "unary/gd/float32", "gradient/gd/float32")
    done = project.conformance("repro", case, "-b", "mine.py:Wrong")
    assert "to 1 input element" in done.out
    assert "fails in the same way" in done.out

    done = project.conformance("fuzz", "-b", "mine.py:Wrong", "--seed", 1, "--count", 12, "-j", 1)
    assert done.status == 1, done.out + done.err
    assert "gd(a)" in done.out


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
