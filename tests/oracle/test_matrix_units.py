"""Each model of a matrix unit passes under the profile that describes it, and under no tighter."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance import Graph, Profile, op, tensor
from conformance.oracle import Oracle

MODELS = runpy.run_path(str(Path(__file__).parents[1] / "probes/matrix_units.py"))


def stating(dtype, **products):
    return Profile("mine", products={dtype: products})


# A model, a dtype of its operands, the profile that describes it, and a tighter one.
UNITS = [
    ("V100", "float16", "strict", stating("float16", rounding="nearest")),
    ("A100", "bfloat16", "strict", stating("bfloat16", rounding="nearest")),
    ("A100", "float32", "tf32", "strict"),
    ("A100", "float32", "tf32", stating("float32", operand_bits=13)),
    ("H100", "float16", "strict", stating("float16", rounding="nearest")),
    ("H100", "float8_e4m3fn", "reduced-accumulation", "tf32"),
    ("H100", "float8_e5m2", "reduced-accumulation", stating("float8", accumulator_bits=22)),
    ("B200", "float8_e4m3fn", "tf32", None),
    ("B200", "float32", "tf32", "strict"),
    ("CDNA2", "float16", "strict-ftz", "strict"),
    ("CDNA2", "bfloat16", stating("bfloat16", rounding="nearest"), None),
    ("HalfAccumulator", "float16", "reduced-accumulation", "tf32"),
    ("Bfloat16Operands", "float32", stating("float32", operand_bits=8), "tf32"),
]
DATA = {
    "normal": lambda random, shape: random.normal(size=shape),
    "positive": lambda random, shape: random.uniform(0.1, 1, shape),
    "tiny": lambda random, shape: (
        random.normal(size=shape) * 2.0 ** random.choice([-16, 0], shape[-1])
    ),
    "exact": lambda random, shape: random.integers(-3, 4, shape),
}


def problem(random, dtype, data, terms):
    x, y = (DATA[data](random, shape).astype(dtype) for shape in [(12, terms), (terms, 16)])
    operands = tensor(0, x.shape, dtype), tensor(1, y.shape, dtype)
    if dtype == "float32":
        return x, y, Oracle(Graph(op("matmul", *operands)), [x, y])
    return x, y, Oracle(Graph(op("matmul_wide", *operands, dtype="float32")), [x, y])


@pytest.mark.parametrize(("model", "dtype", "described", "tighter"), UNITS)
def test_a_unit_needs_its_profile(random, model, dtype, described, tighter):
    matmul, refused = MODELS[model]().matmul, False
    for data in DATA:
        for terms in (3, 64, 256):
            x, y, oracle = problem(random, dtype, data, terms)
            verdict = oracle.judge(matmul(x, y), described)
            assert not verdict.findings, (data, terms, verdict.findings[0].message)
            assert verdict.values or terms > 64 or data == "tiny", (data, terms, verdict.reason)
            refused = refused or (tighter and oracle.judge(matmul(x, y), tighter).findings)
    assert refused or not tighter


@pytest.mark.parametrize(("model", "dtype", "described"), [unit[:3] for unit in UNITS])
def test_faults_show_through_a_unit(random, model, dtype, described):
    matmul = MODELS[model]().matmul
    x, y, oracle = problem(random, dtype, "exact", 256)
    off_by_one = matmul(x, y)
    off_by_one[5, 7] += 1
    for wrong in (matmul(x[:, :-1], y[:-1]), matmul(x, y[[1, 0, *range(2, 256)]]), off_by_one):
        assert oracle.judge(wrong, described).findings
    x, y, oracle = problem(random, dtype, "normal", 64)
    for wrong in (matmul(x[:, :-1], y[:-1]), matmul(x, y) * np.float32(1.03)):
        assert oracle.judge(wrong, described).findings
