"""What the input classes hold, and that the ids in the docs of each release still name cases."""

import hashlib

import numpy as np
import pytest

from conformance import Random
from conformance.dtypes import FLOATS, FORMATS, bits
from conformance.run.catalogue import find_case, select
from conformance.run.reference import Reference

DOCUMENTED = """
attention/attention/float32/ordinary binary/add/float32/rank3-nested-by-nested-ordinary
binary/divide/float16/special cast/to_int32/float32/ties conv/conv/float32/exact
fused/add-less/uint8/constant-wrapping fused/exp-log/float32/inverse-beyond
fused/floor_divide-floor_divide/int32/edges-small fused/left_shift/int32/ranges-all-pairs
fused/pad-cumsum/float32/pad-before-positive fused/quotients/int32/identities-exact
fused/softmax-matmul/float32/row-then-matmul-exact gradient/atan/float32/ordinary
index/scatter_add/float32/repeated layout/reshape/int32/chain-seed30 layout/slice/int64/steps-wide
matmul/matmul/float32/512x512x32-exact matmul/matmul/float32/matrix-vector-shared-exact
matmul/matmul/int8/17x33x19-wrapping model/transformer_block/float32/w128-ordinary
quantized/quantize/float32/ties reduce/sum/float32/4096x4096-exact reduce/sum/float32/65537-exact
reduce/sum/float32/rank4-axes23-keepdims-offset-ordinary softmax/layernorm/float32/rows-far-above
unary/sqrt/float32/ordinary unary/sqrt/float32/subnormal unary/tanh/float32/rank3-nested-ordinary
"""


def test_documented_ids_name_cases():
    assert {case.id for case in select(DOCUMENTED.split()).cases} == set(DOCUMENTED.split())


@pytest.mark.parametrize(
    "prefix", ["unary/sqrt/float16", "unary/abs/int16", "cast/to_int8/bfloat16"]
)
def test_16_bit_inputs_get_every_pattern(prefix):
    (x,) = find_case(f"{prefix}/exhaustive").arrays()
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
    patterns = [
        f"{family}/{name}/*int*"
        for family in ("binary", "fused")
        for name in ("fmod", "left_shift")
    ]
    for case in select(patterns, "full").cases:
        for draw in range(2):
            unchecked = Reference(case).oracle(draw).expected("strict").unchecked
            assert unchecked is None or not unchecked.any(), case.id


def test_constant_operands_that_could_be_confused_differ():
    for case in select(["{conv/batch_norm,attention/rotary}/float32/constants-*"]).cases:
        assert len(set(case.graph.output.args)) == len(case.graph.output.args), case.id


def test_no_replay_case_accepts_the_answer_of_the_call_before():
    for case in select(["replay"]).cases:
        reference, returned = Reference(case), []
        for _ in case.calls:
            _, oracle = reference.after(returned)
            if returned:
                assert oracle.judge(returned[-1], "strict").findings, case.id
            returned.append(oracle.answers())


def test_no_gradient_accepts_zeros_in_all_its_cases():
    by_graph = select(["gradient/{clip,maximum,where,relu6,max_pool,hardsigmoid}"]).by_graph()
    for graph, cases in by_graph.items():
        zeros = [np.zeros(graph.output.shape, graph.output.dtype)]
        rejected = (Reference(case).oracle().judge(zeros, "strict").findings for case in cases)
        assert any(rejected) or not all(x.size for x in graph.nodes), cases[0].id


def test_inputs_are_the_same_on_every_platform():
    """Results from different machines are compared. A new catalogue may change this digest."""
    digest = hashlib.sha256(Random("seed").permutation(100).astype("<i8").tobytes())
    for case_id in (
        "unary/sqrt/float32/subnormal",
        "unary/sin/float64/thresholds",
        "binary/divide/float16/special",
        "binary/add/bfloat16/ties",
        "cast/to_int32/float32/ties",
        "matmul/matmul/int8/17x33x19-wrapping",
    ):
        for array in find_case(case_id).arrays():
            digest.update(bits(array).astype("<u8").tobytes())
    assert digest.hexdigest()[:16] == "0ec779e10b9f1ec9"
