"""The ways in which an op is written for tinygrad."""

import pytest

from conformance import Graph, constant, op, tensor
from conformance.backends.tinygrad.translation import source


def subtraction(length):
    x = op("cast", tensor(0, (2, length), "int8"), dtype="float32")
    return Graph(op("sum", op("subtract", x, constant(2, "float32")), axis=1))


@pytest.fixture
def sources(monkeypatch):
    def under_seeds(graph, seeds=range(64)):
        found = []
        for seed in seeds:
            monkeypatch.setenv("CONFORMANCE_SPELLING", str(seed))
            found.append(source(graph))
        return found

    return under_seeds


def test_seeds_reach_the_spellings_that_users_write(sources):
    text = "".join(sources(subtraction(3)))
    ways = ["t1 - 2.0", "t1 - 2\n", ".sub(", "reverse=True", "Tensor(2.0", "(a - 2.0)", ".float()"]
    ways += [".sum(1,", ".sum(-1,", ".sum((1,),", "function(lambda"]
    assert [way for way in ways if way not in text] == []


def test_a_spelling_survives_cropping(sources):
    assert sources(subtraction(3)) == sources(subtraction(1000))


def test_every_spelling_computes_the_same(sources, shared_project):
    x = tensor(0, (2, 3), "int8")
    part = op("slice", op("transpose", x), start=(1, 0), stop=(2, 2))
    product = op("einsum", part, part, equation="ik,jk->ij")
    graph = Graph([subtraction(3).output, op("reshape", product, shape=(1,))])
    program = f"""
import os
os.environ["DEV"] = "PYTHON"
from tinygrad import Tensor
for text in {sorted(set(sources(graph, range(24))))}:
    exec(text)
    sums, product = compute(Tensor([[1, 2, 3], [4, 5, 6]], dtype="int8"))
    print(*sums.tolist(), *product.tolist())
"""
    shared_project.write("spellings.py", program)
    done = shared_project.python("spellings.py")
    assert done.status == 0, done.err
    assert set(done.out.splitlines()) == {"0.0 9.0 29"}


def test_only_a_result_whose_dtype_tinygrad_widens_is_cast(sources):
    for dtype, is_cast in (("int8", True), ("int32", False), ("float16", False)):
        (text,) = sources(Graph(op("sum", tensor(0, (4,), dtype))), ["plain"])
        assert (".cast(" in text) == is_cast
