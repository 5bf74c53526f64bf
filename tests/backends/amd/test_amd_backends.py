"""The AMD backends as a run sees them: in a worker, judged by the oracle."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from conformance import Case, Graph, constant, op, tensor
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

TAMPERED = Path(__file__).with_name("tampered.py")


def case_of(name, dtype, build, count=1):
    graph = Graph(build(*(tensor(i, (3,), dtype) for i in range(count))))
    return Case(
        f"mine/{name}/{dtype}/small",
        graph,
        lambda random: [np.array([3, 5, 7], dtype) + i for i in range(count)],
    )


ADD = case_of("add", "float32", lambda x, y: op("add", x, y), count=2)
ADD_ONE = case_of("add", "float64", lambda x: op("add", x, constant(1, "float64")))
RECIPROCAL = case_of("reciprocal", "float32", lambda x: op("reciprocal", x))


@contextmanager
def checker(name):
    with Worker(find_backend(name)) as worker:
        yield Checker(worker)


def row_of(checker, case):
    return checker.check(Reference(case)).row


def tampered(name, case=ADD):
    with checker(f"{TAMPERED}:{name}") as backend:
        return row_of(backend, case)


def findings(row):
    """For each check that found something, whether a deviation excuses it."""
    return {finding["check"]: "deviations" in finding for finding in row["findings"]}


@pytest.fixture(scope="module", params=["amd-rdna3", "amd-rdna4"])
def emulated(request):
    with checker(request.param) as backend:
        yield backend


def test_says_that_it_is_emulated(emulated):
    assert emulated.capabilities.kind == "emulated"
    assert "emulated" in emulated.capabilities.device


def test_a_pass_compares_values_after_the_round_trips(emulated):
    row = row_of(emulated, ADD)
    assert (row["status"], row["values"]) == ("pass", 3)
    assert row["checks"] == {"rebuild": True, "reassemble": True}
    assert "modelled" not in row


def test_a_result_that_rests_on_an_approximate_instruction_is_marked(emulated):
    row = row_of(emulated, RECIPROCAL)
    assert (row["status"], row["modelled"]) == ("pass", True)


def test_the_listing_is_the_machine_code(emulated):
    [listing] = emulated.worker.listings(RECIPROCAL.graph).values()
    assert "rcp_f32" in listing
    assert listing.endswith("words of padding")


def test_half_matmul_runs_on_wmma(emulated):
    case = Case(
        "mine/matmul/float16/exact",
        Graph(op("matmul", tensor(0, (32, 64), "float16"), tensor(1, (64, 48), "float16"))),
        lambda random: [
            np.random.default_rng(shape).integers(1, 5, shape).astype("float16")
            for shape in ((32, 64), (64, 48))
        ],
    )
    assert row_of(emulated, case)["status"] == "pass"
    assert "v_wmma" in "".join(emulated.worker.listings(case.graph).values())


def test_cdna_is_compiled_and_never_passes():
    with checker("amd-cdna") as backend:
        row = row_of(backend, ADD)
    assert row["status"] == "compiled"
    assert row["checks"] == {"rebuild": True, "reassemble": True}
    assert "values" not in row


def test_the_hardware_backend_makes_the_round_trips_for_its_own_architecture():
    with checker(f"{TAMPERED}:NullGpu") as backend:
        compiled = backend.worker.compile(ADD.graph)
    assert (backend.capabilities.kind, backend.capabilities.device) == ("hardware", "AMD gfx1151")
    assert {check.name for check in compiled.checks if check.passed} >= {"rebuild", "reassemble"}


def test_a_corrupted_word_fails_the_round_trips():
    row = tampered("CorruptWord")
    assert row["status"] == "fail"
    assert findings(row) == {"static:rebuild": False, "static:reassemble": False}


def test_a_wrong_operand_from_the_printer_fails_reassembly_alone():
    assert findings(tampered("WrongOperand")) == {"static:reassemble": False}


def test_a_swapped_opcode_is_left_to_the_oracle():
    assert findings(tampered("SwappedOpcode")) == {"value": False}


def test_a_stray_store_is_a_memory_failure():
    row = tampered("StrayStore")
    assert findings(row) == {"memory": False}
    assert "`global_store" in row["findings"][0]["message"]


def test_a_runaway_is_a_timeout():
    assert tampered("Runaway")["status"] == "timeout"


def test_the_decoders_known_fault_leaves_the_values_checked(emulated):
    row = row_of(emulated, ADD_ONE)
    assert (row["status"], row["values"]) == ("known", 3)
    assert findings(row) == {"static:rebuild": True}


def test_the_decoders_known_fault_does_not_hide_a_wrong_value():
    row = tampered("SwappedOpcode", ADD_ONE)
    assert row["status"] == "fail"
    assert findings(row) == {"static:rebuild": True, "value": False}
