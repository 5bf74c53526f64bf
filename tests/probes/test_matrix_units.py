"""Each model of a matrix unit passes under its own profile, which still catches faults."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance import Graph, Profile, Random, op, tensor
from conformance.dtypes import FLOAT8, FORMATS
from conformance.oracle import Oracle

MODELS = runpy.run_path(str(Path(__file__).with_name("matrix_units.py")))
NEAREST = Profile("nearest", products={"float16": {"rounding": "nearest"}})
BFLOAT16 = Profile("bfloat16", products={"float32": {"operand_bits": 8}})
# The model, a dtype that its unit takes, and a profile that is too tight for that.
UNITS = [
    ("V100", "float16", NEAREST),
    ("A100", "float32", "strict"),
    ("H100", "float32", "strict"),
    ("H100", "float8_e4m3fn", "tf32"),
    ("B200", "float32", "strict-ftz"),
    ("CDNA2", "float16", "strict"),
    ("HalfAccumulator", "float16", "tf32"),
    ("Bfloat16Operands", "float32", "tf32"),
]
CLASSES = {
    "signed": lambda random, shape, _: random.uniform(-2, 2, shape),
    "positive": lambda random, shape, _: random.uniform(0.5, 1, shape),
    "exact": lambda random, shape, _: random.choice(np.array([-2, -1, 1, 2]), shape),
    "subnormal": lambda random, shape, tiny: random.uniform(0.5, 1, shape) * tiny,
}
# Each changes the operands, and then the result.
FAULTS = {
    "the last term is dropped": (
        lambda x: (
            x
            * (np.arange(x.shape[1]) < x.shape[1] - 1)
            .reshape(-1, *[1] * (x.ndim - 2))
            .astype(x.dtype)
        ),
        1,
    ),
    "the terms are one place off": (lambda x: np.roll(x, 1, axis=1), 1),
    "the result is 5% too large": (lambda x: x, 1.05),
}


def graphs(dtype, longest=512):
    for terms in (24, longest):
        x, y = tensor(0, (16, terms), dtype), tensor(1, (terms, 16), dtype)
        if dtype != "float32":
            yield Graph(op("matmul_wide", x, y, dtype="float32"))
        if dtype not in FLOAT8:
            yield Graph(op("matmul", x, y))
    if dtype not in FLOAT8:
        yield Graph(
            op("conv", tensor(0, (2, 8, 6, 7), dtype), tensor(1, (4, 8, 3, 3), dtype), padding=1)
        )


def failures(model, graph, profile, fault=(lambda x: x, 1)):
    """The input classes on which the model fails."""
    kernel, failed = MODELS[model]().compile(graph), set()
    for label, values in CLASSES.items():
        random, dtype = Random(label), graph.inputs[0].dtype
        scales = (FORMATS[dtype].smallest_normal / 2, 1)
        x, y = (
            values(random, n.shape, s).astype(dtype)
            for n, s in zip(graph.inputs, scales, strict=True)
        )
        output = (kernel(fault[0](x), y).astype(float) * fault[1]).astype(graph.output.dtype)
        if Oracle(graph, [x, y]).judge(output, profile).findings:
            failed.add(label)
    return failed


def own_profile(model):
    return BFLOAT16 if model == "Bfloat16Operands" else MODELS[model].profile


@pytest.mark.parametrize(("model", "dtype", "tighter"), UNITS)
def test_it_passes_under_its_own_profile_and_fails_under_a_tighter_one(model, dtype, tighter):
    # Truncation alone is told from rounding only in a long sum.
    each = list(graphs(dtype, 2048 if tighter is NEAREST else 512))
    assert not any(failures(model, graph, own_profile(model)) for graph in each)
    assert any(failures(model, graph, tighter) for graph in each)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("model", "dtype"), [unit[:2] for unit in UNITS])
def test_a_planted_fault_shows_through_it_in_every_graph(model, dtype, fault):
    for graph in graphs(dtype):
        assert failures(model, graph, own_profile(model), FAULTS[fault]), graph
