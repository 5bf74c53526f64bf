import numpy as np
import pytest

from conformance.judging import deviations
from conformance.judging.findings import SYMPTOMS, Finding, Mismatches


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
