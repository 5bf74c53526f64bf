import platform

import pytest

from conformance.run import catalogue

# Long enough for threads, and odd, so that every tail is used.
ODD_CASES = """
from conformance import Case, Graph, op, tensor

LENGTH = 2**22 + 77

def cases():
    a, b = (tensor(index, (LENGTH,), "float32") for index in range(2))
    def draw(random):
        return random.integers(1, 3, LENGTH, "float32")
    yield Case("reduce/sum/float32/odd", Graph(op("sum", a)), lambda r: [draw(r)])
    yield Case("binary/add/float32/odd", Graph(op("add", a, b)), lambda r: [draw(r), draw(r)])
"""


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("sum.c", "reduce/sum/float32/255-exact"),
        ("sum_neon.S", "reduce/sum/float32/4096x4096-exact"),
        ("sum_neon.S", "reduce/sum/float32/255-exact"),
        ("sum_threads.c", "reduce/sum/float32/odd"),
        ("add_threads.c", "binary/add/float32/odd"),
        ("add_threads.c", "binary/add/float32/1021-mixed"),
    ],
)
def test_the_example_passes(command, examples, tmp_path, name, case):
    (tmp_path / "odd.py").write_text(ODD_CASES)
    own = ["--cases", tmp_path / "odd.py"] if case.endswith("odd") else []
    verdict = command(examples / name, "--case", case, *own)
    assert verdict.status == 0, verdict.text
    assert f"pass     {case}" in verdict.text
    emulated = name.endswith(".S") and platform.machine() == "x86_64"
    assert verdict.timed != emulated
    assert ("emulated by unicorn" in verdict.text) == emulated


def test_the_large_addition_is_a_case(examples):
    case = catalogue.find_case("binary/add/float32/16777216-ordinary", [examples / "large_add.py"])
    assert case.graph.output.shape == (2**24,)
