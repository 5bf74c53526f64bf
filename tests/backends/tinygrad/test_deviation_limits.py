"""tinygrad's deviations are loose enough for any conforming device, and hide no further fault."""

import runpy
from importlib.util import find_spec
from math import nan
from pathlib import Path

import numpy as np
import pytest

from conformance import Case, Graph, deviations, op, tensor
from conformance.dtypes import bits
from conformance.oracle.findings import Finding
from conformance.run import catalogue
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

BARELY_CONFORMING = f"{Path(__file__).with_name('barely_conforming.py')}:BarelyConforming"
RUINED = runpy.run_path(str(Path(__file__).parents[3] / "tools/faults/ruined.py"))
FILES = sorted(Path(find_spec("conformance.backends.tinygrad").origin).parent.glob("deviations/*"))


@pytest.fixture(scope="module")
def checker():
    with Worker(find_backend("ctypes")) as worker:
        yield Checker(worker)


def is_caught(checker, case_id, spoil):
    """Whether ctypes's own output, which is acceptable, fails once it is spoiled."""
    reference = Reference(catalogue.find_case(case_id))
    outcome = checker.check(reference)
    assert outcome.row["status"] in ("pass", "known")
    with np.errstate(all="ignore"):
        spoiled = spoil(outcome.output, *reference.inputs()).astype(outcome.output.dtype)
    findings = reference.oracle().judge(spoiled, "strict").findings
    return any(deviations.excuse(f, case_id, checker.deviations) is None for f in findings)


def drift(output, *inputs):
    """200 ULP further from zero."""
    return (bits(output) + 200).view(output.dtype)


def flush(output, *inputs):
    return np.where(np.abs(output) < np.finfo(output.dtype).smallest_normal, output * 0, output)


def truncate_to_half(output, x):
    return np.where(np.abs(output) > np.abs(x), np.nextafter(output, 0), output)


FUNCTIONS = """
    sqrt rsqrt exp exp2 log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
    erf sigmoid silu gelu gelu_tanh softplus mish hardswish
"""


@pytest.mark.parametrize("name", FUNCTIONS.split())
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_function_that_drifts_is_caught(checker, name, dtype):
    assert is_caught(checker, f"unary/{name}/{dtype}/ordinary", drift)


@pytest.mark.parametrize(
    ("case_id", "spoil"),
    [
        ("unary/exp/float32/large", drift),
        ("unary/exp/float64/ordinary", drift),
        ("unary/sin/float64/ordinary", drift),
        ("unary/sin/float32/huge", drift),
        ("binary/divide/float32/constant-41-ordinary", drift),
        ("binary/power/float32/ordinary", drift),
        ("binary/power/float32/special", lambda z, x, y: np.where(np.isinf(x) & (y == 0), nan, z)),
        ("binary/remainder/float32/ordinary", drift),
        ("softmax/softmax/float32/rows-ordinary", drift),
        ("cast/to_float16/float32/ordinary", truncate_to_half),
        ("cast/to_float16/float64/ordinary", truncate_to_half),
        ("binary/less/uint32/extremes", lambda _, x, y: x.view("int32") < y.view("int32")),
        ("binary/multiply/int64/extremes", lambda _, x, y: x.astype("int32") * y.astype("int32")),
        ("binary/add/float32/subnormal", flush),
        ("unary/exp/float32/thresholds", flush),
        ("unary/negative/float32/special", lambda _, x: 0 - x),
        ("unary/abs/float32/special", lambda output, x: np.where(np.isinf(x), x, output)),
        ("binary/maximum/float32/special", lambda _, x, y: np.where(np.isinf(y), x, np.fmax(x, y))),
        ("reduce/sum/float32/65537-exact-positive", lambda _, x: np.array(x[:-1].sum())),
    ],
)
def test_another_fault_is_caught(checker, case_id, spoil):
    assert is_caught(checker, case_id, spoil)


@pytest.mark.parametrize(
    "finding",
    [Finding("crash", "SIGSEGV"), Finding("memory", "wrote past the end of the output")],
    ids=["segfault", "stray write"],
)
def test_a_crash_or_stray_write_is_excused_only_for_an_unaligned_view(checker, finding):
    x = tensor(0, (9,), "float32")
    part = op("slice", x, start=[1], stop=[9])
    for operand in (x, part, op("contiguous", x), view := op("contiguous", part)):
        graph = Graph(op("negative", operand))
        entries = deviations.excuse(finding, "mine/negative/float32/x", checker.deviations, graph)
        assert bool(entries) == (operand == view and finding.check == "crash")


def test_no_bundled_entry_depends_on_the_names_of_cases():
    rules = [rule for path in FILES for entry in deviations.load(path) for rule in entry.rules]
    assert rules
    assert [rule.selector.cases for rule in rules if rule.selector.cases] == []


@pytest.mark.parametrize(
    "name", ["binary/power/int16/mixed", "reduce/max/float32/rows-nan", "unary/tan/float32/huge"]
)
def test_a_case_that_is_known_fails_once_its_output_is_ruined(name):
    audit = RUINED["audit"]("ctypes", [name])
    assert (audit.known, audit.survivors) == (1, {ruin: [] for ruin in RUINED["RUINS"]})


def test_a_users_graph_inherits_the_faults_of_its_ops(checker):
    x = tensor(0, (8, 16), "float32")
    graph = Graph(op("sum", op("tanh", x), axis=1))
    case = Case("mine/sum/float32/tiny", graph, lambda _: [np.full(x.shape, 1e-6, "float32")])
    outcome = checker.check(reference := Reference(case))
    assert outcome.row["status"] == "known"
    (finding,) = reference.oracle().judge(outcome.output + np.float32(1e-4), "strict").findings
    assert not deviations.excuse(finding, case.id, checker.deviations)


def test_a_renderer_that_loses_its_square_root_is_not_excused():
    with Worker(find_backend(f"{Path(__file__).with_name('no_square_root.py')}:Backend")) as worker:
        outcome = Checker(worker).check(Reference(catalogue.find_case("unary/sqrt/float32/exact")))
    assert outcome.row["status"] == "fail"


def test_a_barely_conforming_device_sees_no_fault_of_the_front_end():
    primitives = ("exp2", "log2", "sin", "sqrt", "reciprocal")
    patterns = ["unary/*/float32/ordinary", "unary/*/float16/exhaustive", "binary/*/float32/exact"]
    with Worker(find_backend(BARELY_CONFORMING)) as worker:
        checker = Checker(worker)
        cases = catalogue.select(patterns).cases
        worker.prepare([case.graph for case in cases])
        rows = {case.id: checker.check(Reference(case)).row for case in cases}

    for name in primitives:
        row = rows[f"unary/{name}/float32/ordinary"]
        assert row["status"] == "pass"
        assert row["max_ulp"] > 2
    failed = [
        case_id for case_id, row in rows.items() if row["status"] in ("fail", "error", "crash")
    ]
    assert failed == []
