"""Every right way to compute a long sum passes, and 2% off or a short accumulator fails."""

from functools import partial

import numpy as np
import pytest

from conformance import Graph, Profile, op, tensor
from conformance.oracle import Oracle

from . import kernels
from .kernels import in_float64, products, sequential, wide

HALVES = ["float16", "bfloat16"]
DTYPES = [*HALVES, "float32"]
DATA = {
    "normal": lambda random, shape: random.normal(size=shape),
    "positive": lambda random, shape: random.uniform(0.1, 1, shape),
    "constant": lambda random, shape: np.full(shape, random.uniform(0.1, 1)),
    "two values": lambda random, shape: np.resize(random.uniform(0.5, 0.6, 2) * [1, -1], shape),
    "wide": lambda random, shape: random.normal(size=shape) * 2 ** random.uniform(-12, 2, shape),
}


class Problem:
    def __init__(self, build, dtype, *arrays, profile="strict"):
        self.inputs, self.profile = [x.astype(dtype) for x in arrays], profile
        nodes = [tensor(i, x.shape, dtype) for i, x in enumerate(arrays)]
        self.output = op(build, *nodes) if isinstance(build, str) else build(*nodes)
        self.oracle = Oracle(Graph(self.output), self.inputs)

    def verdict(self, kernel, factor=1):
        with np.errstate(all="ignore"):
            result = np.asarray(kernel(*self.inputs))
        result = result if factor == 1 else result.astype(float) * factor
        return self.oracle.judge(result.astype(self.output.dtype), self.profile)

    def accepts(self, *right_kernels, judged=True):
        for kernel in right_kernels:
            verdict = self.verdict(kernel)
            assert not verdict.findings, f"{kernel}: {verdict.findings[0].message}"
            assert verdict.values or not judged, verdict.reason

    def refuses(self, kernel, factor=1):
        assert self.verdict(kernel, factor).findings


def matmul(order):
    return lambda x, y: order(products(wide(x), wide(y)))


def rounding_each_product(x, y):
    return sequential(wide(products(x, y)))


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rows", "terms"), [(1, 700), (12, 9), (12, 300)])
def test_a_matmul_may_sum_in_any_order(random, rows, terms, dtype, data):
    x, y = DATA[data](random, (rows, terms)), DATA[data](random, (terms, rows))
    Problem("matmul", dtype, x, y).accepts(
        *map(matmul, kernels.ORDERS),
        rounding_each_product,
        in_float64(np.matmul),
        judged=data in ("positive", "constant") or (data, rows) == ("normal", 12),
    )


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rows", [1, 16])
def test_a_sum_may_go_in_any_order(random, rows, dtype, data):
    problem = Problem(partial(op, "sum", axis=1), dtype, DATA[data](random, (rows, 2_000)))
    orders = [lambda x, order=order: order(wide(x)) for order in kernels.ORDERS]
    problem.accepts(*orders, judged=data in ("positive", "constant"))


@pytest.mark.parametrize("dtype", HALVES)
def test_every_element_may_have_the_errors_of_the_same_few_products(random, dtype):
    for _ in range(12):
        x = np.maximum(random.normal(size=(12, 150)), random.uniform(1.5, 2))
        y = random.choice(random.normal(size=3), (150, 20))
        Problem("matmul", dtype, x, y).accepts(rounding_each_product, judged=False)


def test_a_matmul_of_14336_terms(random):
    problem = Problem(
        "matmul", "float32", *(random.normal(size=s) for s in [(8, 14_336), (14_336, 16)])
    )
    problem.accepts(np.matmul, matmul(sequential), matmul(partial(kernels.truncating, block=1)))
    problem.refuses(np.matmul, 1.02)
    problem.refuses(lambda x, y: x[:, :-1] @ y[:-1])
    problem.refuses(lambda x, y: sequential(products(x, y).astype("float16")))
    problem.refuses(lambda x, y: wide(x.astype("bfloat16")) @ wide(y.astype("bfloat16")))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("channels", [8, 32])
def test_a_convolution_accumulates_in_float32(random, channels, dtype):
    shapes = [(2, channels, 8, 8), (8, channels, 3, 3), (8,)]
    problem = Problem("conv", dtype, *(random.uniform(-1, 1, shape) for shape in shapes))
    problem.accepts(kernels.conv, in_float64(kernels.conv))
    problem.refuses(partial(kernels.conv, add=sequential))
    problem.refuses(kernels.conv, 0.98)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rows", "length"), [(1, 5), (1, 700), (32, 300)])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (0, 6), (4, 1)])
def test_softmax_and_norms(random, rows, length, dtype, centre, spread):
    x = random.normal(centre, spread, (rows, length))
    for name, variants in {
        "softmax": [kernels.online_softmax, kernels.eager_softmax],
        "layernorm": [kernels.welford_layernorm, kernels.eager_layernorm],
        "rms_norm": [kernels.eager_rms_norm],
        "var": [lambda x: kernels.welford(x)[1][:, 0]],
    }.items():
        problem = Problem(partial(op, name, axis=1), dtype, x)
        problem.accepts(*variants, in_float64(variants[0]), judged=rows > 1)


@pytest.mark.parametrize("length", [5, 33, 1_000])
@pytest.mark.parametrize("centre", [100, -3_000])
def test_a_variance_far_from_zero_may_be_welfords_but_not_the_textbooks(random, length, centre):
    problem = Problem(partial(op, "var", axis=1), "float32", random.normal(centre, 1, (24, length)))
    problem.accepts(lambda x: kernels.welford(x)[1][:, 0])
    problem.refuses(lambda x: np.mean(x * x, axis=1) - np.mean(x, axis=1) ** 2)


@pytest.mark.parametrize("dtype", HALVES)
def test_rms_norm_accumulates_in_float32(random, dtype):
    problem = Problem("rms_norm", dtype, random.normal(size=(32, 512)))
    problem.refuses(partial(kernels.eager_rms_norm, add=sequential))


ATTENTIONS = [
    kernels.flash,
    kernels.truncating_flash,
    kernels.eager_attention,
    kernels.prescaled_attention,
    in_float64(kernels.flash),
]


def attention(random, dtype, queries, keys, depth, spread=1, profile="strict"):
    q, k, v = (random.normal(size=(1, 1, n, depth)) for n in (queries, keys, keys))
    causal = np.where(np.tri(queries, keys, keys - queries), 0, -np.inf)
    return Problem("attention", dtype, q * spread, k, v, causal, profile=profile)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1_025, 64), (70, 130, 128), (9, 9, 24)])
def test_attention(random, dtype, shape):
    problem = attention(random, dtype, *shape)
    has_enough = dtype != "bfloat16" or shape[0] > 1  # in 64 values, 2% or 3% is within chance
    problem.accepts(*ATTENTIONS, judged=has_enough)
    problem.refuses(kernels.flash, 1.2)
    if has_enough:
        problem.refuses(kernels.flash, 1.02)
        problem.refuses(kernels.flash, 0.98)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("spread", [3, 10, 50])
def test_attention_on_peaked_scores(random, dtype, spread):
    attention(random, dtype, 16, 40, 32, spread).accepts(*ATTENTIONS, judged=spread < 50)


@pytest.mark.parametrize("points", [[0, 1, -1], [0, 1, -1, 2, -2], [0, 1, -1, 2, -2, 0.5, -0.5]])
@pytest.mark.parametrize("channels", [1, 16])
@pytest.mark.parametrize("data", ["normal", "positive", "exact"])
def test_a_profile_can_allow_winograd(random, points, channels, data):
    draw = DATA.get(data, lambda random, shape: random.integers(-4, 5, shape))
    arrays = [draw(random, shape) for shape in [(2, channels, 14, 14), (4, channels, 3, 3), (4,)]]
    winograd = partial(kernels.winograd, points=points)
    transforms = Profile("transforms", products={"float32": {"transforms": True}})
    Problem("conv", "float32", *arrays, profile=transforms).accepts(winograd)
    if len(points) == 5:
        in_tf32 = partial(winograd, read=kernels.to_tf32)
        Problem("conv", "float32", *arrays, profile=transforms).refuses(in_tf32)
        problem = Problem("conv", "float32", *arrays, profile="tf32")
        problem.accepts(in_tf32)
        problem.refuses(lambda x, weight, bias: kernels.conv(x, weight[..., ::-1], bias))
        if data == "exact":
            Problem("conv", "float32", *arrays).refuses(winograd)
            last = np.arange(arrays[1][0].size).reshape(arrays[1][0].shape) == 0
            arrays[1][:, last] = 3
            problem = Problem("conv", "float32", *arrays, profile="tf32")
            problem.refuses(lambda x, weight, bias: kernels.conv(x, weight * ~last, bias))
