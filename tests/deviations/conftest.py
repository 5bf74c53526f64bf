import numpy as np
import pytest

from conformance import Graph, deviations
from conformance.oracle import Oracle
from conformance.oracle.findings import SYMPTOMS, Finding, Mismatches


@pytest.fixture
def load_text(tmp_path):
    def load(text):
        path = tmp_path / "mine.toml"
        path.write_text(text, encoding="utf-8")
        return deviations.load(path)

    return load


@pytest.fixture
def entries(load_text):
    """Loads entries given as TOML lines; `cases`, `check` and `reason` have defaults."""

    def load(*bodies):
        text = "format = 1\n"
        for body in bodies:
            text += f"[[deviation]]\n{body}\n"
            for key, value in {"cases": "unary/sin", "check": "value", "reason": "why"}.items():
                if f"{key} =" not in body:
                    text += f'{key} = "{value}"\n'
        return load_text(text)

    return load


@pytest.fixture
def faults(load_text):
    """Loads entries of format 2, given as TOML lines without their reason."""

    def load(*bodies):
        tables = [f"[[deviation]]\nreason = 'why'\n{body}\n" for body in bodies]
        return load_text("format = 2\n" + "".join(tables))

    return load


@pytest.fixture
def judged():
    """Makes the finding for an answer, which has to be wrong."""

    def judge(output, inputs, answer):
        graph = Graph(output)
        arrays = [np.asarray(x, node.dtype) for x, node in zip(inputs, graph.inputs, strict=True)]
        (finding,) = (
            Oracle(graph, arrays).judge(np.asarray(answer, output.dtype), "strict").findings
        )
        return finding

    return judge


@pytest.fixture
def wrong_values():
    """Makes a `value` finding from (symptom, ulp, absolute error, operands...) rows."""

    def make(*rows, compared=100):
        names, ulp, absolute, *operands = zip(*rows, strict=True)
        mismatches = Mismatches(
            compared,
            np.array(ulp, float),
            np.array(absolute, float),
            np.array([list(SYMPTOMS).index(name) for name in names]),
            tuple(np.array(operand, float) for operand in operands),
        )
        return Finding("value", f"{len(rows)} values are wrong", mismatches)

    return make
