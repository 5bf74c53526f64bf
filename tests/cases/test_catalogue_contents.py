"""What the catalogue promises: its size, its coverage, and inputs that never change."""

import hashlib
from functools import cache

import numpy as np
import pytest

from conformance import Random
from conformance.backends.numpy import TABLE
from conformance.dtypes import DTYPES, FLOATS, FORMATS, INTEGERS, bits
from conformance.ops import ELEMENTWISE, FIRST_DTYPES, FIRST_OPS, OPS
from conformance.run.catalogue import find_case, select


@cache
def level(name):
    return select(level=name).cases


def test_the_standard_level_is_large():
    cases = level("standard")
    assert len(cases) >= 5_000
    assert sum(case.graph.output.size for case in cases) >= 120e6


def test_smoke_touches_every_op():
    assert len(OPS) >= 100
    touched = set().union(*(case.graph.ops for case in level("smoke")))
    assert {name for name, record in OPS.items() if not record.feature} <= touched


def ops_and_dtypes(name):
    return {
        (node.op, node.args[-1 if node.op == "where" else 0].dtype)
        for case in level(name)
        if not case.id.startswith("fused/")
        for node in case.graph.nodes
        if node.args
    }


def test_every_op_meets_every_dtype():
    widest = {("matmul_wide", dtype) for dtype in ("int64", "uint64", "float64")}
    wanted = {(name, dtype) for name, op in OPS.items() if not op.feature for dtype in op.dtypes}
    first = {(name, dtype) for name, dtype in wanted if name in FIRST_OPS and dtype in FIRST_DTYPES}
    assert first - ops_and_dtypes("standard") == widest
    assert {
        pair for pair in wanted - ops_and_dtypes("full") if pair[0] != "tensor_constant"
    } == widest


def test_every_pair_of_dtypes_is_cast():
    ids = {case.id for case in level("standard")}
    assert {f"cast/to_{b}/{a}/ordinary" for a in DTYPES for b in DTYPES if a != b} <= ids


@pytest.mark.parametrize(
    "case_id",
    [
        "unary/sqrt/float16/exhaustive",
        "unary/abs/int16/exhaustive",
        "cast/to_int8/bfloat16/exhaustive",
    ],
)
def test_16_bit_inputs_get_every_pattern(case_id):
    (x,) = find_case(case_id).arrays()
    assert np.unique(bits(x)).size == 65_536


def test_8_bit_operands_get_every_pair():
    x, y = find_case("binary/multiply/int8/all-pairs").arrays()
    assert np.unique(bits(x).astype(int) * 256 + bits(y)).size == 65_536


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_class_holds_only_its_own_values(dtype):
    def magnitudes(variant):
        with np.errstate(invalid="ignore"):
            return np.abs(find_case(f"unary/exp/{dtype}/{variant}").arrays()[0].astype(np.float64))

    least = FORMATS[dtype].smallest_normal
    assert magnitudes("subnormal").min() > 0
    assert magnitudes("subnormal").max() < least <= magnitudes("tiny").min()
    assert magnitudes("tiny").max() < 0.1
    assert np.isfinite(magnitudes("huge")).all()
    assert set(map(repr, magnitudes("special").tolist())) == {"0.0", "inf", "nan"}


def test_no_integer_operand_would_trap():
    for case in level("full"):
        node = case.graph.output
        record = ELEMENTWISE.get(node.op)
        if record and record.undefined and node.dtype in INTEGERS and case.id.startswith("binary/"):
            table = {node.op: record.undefined, "constant": lambda v, dtype: np.array([v], dtype)}
            assert not case.graph.fold(TABLE | table, case.arrays()).any(), case.id


def test_the_second_draw_is_new_data():
    case = find_case("binary/add/float32/ordinary")
    assert not np.array_equal(case.arrays()[0], case.arrays(1)[0])


def test_random_chains_have_two_to_six_ops_of_every_kind():
    chains = {case.graph for case in level("standard") if "/random" in case.id}
    assert {sum(bool(node.args) for node in graph.nodes) for graph in chains} == {2, 3, 4, 5, 6}
    assert set().union(*(graph.ops for graph in chains)) >= {"cast", "matmul", "sum", "transpose"}


def test_inputs_are_the_same_on_every_platform():
    """Results from different machines and years are compared by id, so these never change."""
    digest = hashlib.sha256(Random("seed").permutation(100).astype("<i8").tobytes())
    for case_id in (
        "unary/sqrt/float32/subnormal",
        "unary/sin/float64/thresholds",
        "binary/divide/float16/special",
        "binary/add/bfloat16/ties",
        "reduce/sum/float32/65537-exact",
        "cast/to_int32/float32/ties",
        "matmul/matmul/int8/17x33x19-wrapping",
    ):
        for array in find_case(case_id).arrays():
            digest.update(bits(array).astype("<u8").tobytes())
    assert digest.hexdigest()[:16] == "88c8daa0645d8b76"
