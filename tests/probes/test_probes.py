"""The probes recover the parameters of models whose parameters are known."""

import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest

from conformance import Case, Graph, Random, op, tensor
from conformance.backends.numpy import TABLE, NumpyBackend
from conformance.probes import NoAnswer, Subject, measure, schedule

FILE = Path(__file__).with_name("matrix_units.py")
MODELS = runpy.run_path(str(FILE))
KEYS = ("operand_bits", "accumulator_bits", "rounding", "block", "block_bits", "flushes_subnormals")


def measured(backend, name, dtype):
    return measure(Subject(name, dtype), lambda graph, inputs: backend.compile(graph)(*inputs))


def with_table(**functions):
    backend = NumpyBackend()
    backend.table = TABLE | functions
    return backend


@pytest.mark.parametrize(
    ("model", "name", "dtype", "wanted"),
    [
        ("V100", "matmul", "float16", (11, 24, "truncate", 4, 24, False)),
        ("A100", "matmul", "bfloat16", (8, 24, "truncate", 8, 25, False)),
        ("A100", "conv", "float32", (11, 24, "truncate", 4, 25, False)),
        ("H100", "conv", "float16", (11, 24, "truncate", 16, 26, False)),
        ("H100", "matmul", "float8_e4m3fn", (4, 14, "truncate", 32, 14, False)),
        ("B200", "matmul", "float8_e5m2", (3, 24, "truncate", 32, 26, False)),
        ("CDNA2", "matmul", "float16", (11, 24, "nearest", None, None, True)),
        ("HalfAccumulator", "matmul", "float16", (11, 11, "nearest", None, None, False)),
        ("Bfloat16Operands", "conv", "float32", (8, 24, "nearest", None, None, False)),
        ("NumpyBackend", "matmul", "float64", (53, 53, "nearest", None, None, False)),
        ("NumpyBackend", "sum", "bfloat16", (8, 24, "nearest", None, None, False)),
    ],
)
def test_a_model_s_parameters_are_recovered(model, name, dtype, wanted):
    assert tuple(map(measured(MODELS[model](), name, dtype).get, KEYS)) == wanted


def test_an_accumulator_too_wide_to_measure_is_said_to_be():
    backend = with_table(sum=lambda x, **attrs: np.sum(x, dtype="float64", **attrs))
    facts = measured(backend, "sum", "float16")
    assert (facts["accumulator_bits"], facts["accumulator_wider"]) == (30, True)
    assert measured(backend, "sum", "float32")["accumulator_bits"] == 53


def test_products_that_are_rounded_first_are_not_fused():
    def matmul(dtype):
        return lambda x, y: np.sum(x[:, :, None].astype(dtype) * y, axis=1)

    assert not measured(with_table(matmul=matmul("float32")), "matmul", "float32")["fused"]
    assert measured(with_table(matmul=matmul("float64")), "matmul", "float32")["fused"]


def test_an_order_that_depends_on_the_call_or_on_the_batch_shows():
    random = Random("order")
    orders = {
        "fixed": lambda x: x,
        "by the batch": lambda x: x[:, ::-1] if len(x) == 1 else x,
        "by the call": lambda x: x[:, random.permutation(x.shape[1])],
    }
    found = {}
    for label, order in orders.items():
        backend = with_table(
            sum=lambda x, order=order, **_: TABLE["cumsum"](order(x), axis=1)[:, -1:]
        )
        facts = measured(backend, "sum", "float16")
        found[label] = facts["repeatable"], facts.get("batch_invariant")
    assert found == {
        "fixed": (True, True),
        "by the batch": (True, False),
        "by the call": (False, None),
    }


def test_operands_that_are_misread_are_not_taken_for_a_narrow_accumulator():
    backend = with_table(matmul=lambda x, y: np.minimum(x, 8) @ y)
    assert "accumulator_bits" not in measured(backend, "matmul", "float32")


def test_nothing_is_recorded_of_an_op_that_is_wrong_or_declined():
    def decline(graph, inputs):
        raise NoAnswer

    assert measured(with_table(matmul=lambda x, y: 2 * x @ y), "matmul", "float32") is None
    assert measure(Subject("sum", "float32"), decline) is None


def test_only_what_the_cases_use_is_measured_and_only_once():
    x, n = tensor(0, (4, 4), "float16"), tensor(0, (4,), "int32")
    nodes = {
        "chain": op("sum", op("matmul", x, x)),
        "plain": op("sum", x),
        "integers": op("sum", n),
    }
    cases = [Case(f"a/b/c/{name}", Graph(node), print) for name, node in nodes.items()]
    assert schedule(cases) == {
        "a/b/c/chain": [("matmul", "float16")],
        "a/b/c/plain": [("sum", "float16")],
    }


CASES = """
from conformance import Case, Graph, op, tensor

def cases():
    graph = Graph(op("matmul", tensor(0, (16, 24), "float32"), tensor(1, (24, 16), "float32")))
    inputs = lambda random: [random.uniform(-1, 1, x.shape).astype(x.dtype) for x in graph.inputs]
    yield Case("mine/matmul/float32/x", graph, inputs)
"""


def test_the_terminal_names_the_cause_first_and_the_profile_that_it_names_passes(project):
    project.write("mine.py", CASES)
    run = (
        "run",
        "--cases",
        "mine.py",
        "mine",
        "-b",
        f"{FILE}:A100",
        "-b",
        f"{FILE}:Bfloat16Operands",
    )
    done = project.conformance(*run, "-b", "numpy", "--profile", "strict")
    assert done.status == 1
    explained = done.out.partition("wrong values")[0]
    assert "declare it: --profile tf32" in explained
    assert "float32 matmul rounds its operands to bfloat16" in explained
    assert "numpy is less precise" not in done.out
    (facts,) = project.results()["backends"]["numpy"]["arithmetic"]
    assert (facts["op"], facts["dtype"], facts["operand_bits"]) == ("matmul", "float32", 24)

    text = explained.partition("where the file has:\n")[2].partition("\n\n")[0]
    assert tomllib.loads(text) == {"products": {"float32": {"operand_bits": 8}}}
    project.write("narrow.toml", text)
    assert project.conformance(*run, "--profile", "narrow.toml").status == 0
