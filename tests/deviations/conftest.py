import numpy as np
import pytest

from conformance import Graph, deviations, op, tensor
from conformance.oracle import Oracle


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
def wrong_values(judged):
    """The finding for x * y, given rows of (x, y, the answer). Right rows make them 100 in all."""

    def make(*rows, dtype="float64"):
        x, y, answer = zip(*rows, *[(1, 1, 1)] * (100 - len(rows)), strict=True)
        product = op("multiply", tensor(0, (100,), dtype), tensor(1, (100,), dtype))
        return judged(product, [x, y], answer)

    return make
