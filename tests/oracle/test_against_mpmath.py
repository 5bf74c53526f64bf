"""The references and the rounding, against mpmath and exact fractions."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

from conformance import Graph, Random, op, tensor
from conformance.dtypes import FLOATS, FORMATS
from conformance.generator import floats
from conformance.numerics import rounding
from conformance.ops import ELEMENTWISE, OPS, Reduction
from conformance.oracle import Oracle

mp = mpmath.mp.clone()
mp.prec = 400


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log(1 + mp.exp(x))


SAME_NAME = "sqrt exp expm1 log log10 log1p sin cos tan asin acos atan sinh cosh tanh"
# Written from the textbook definitions, which at 400 bits need no care about cancellation.
TRUTH = {name: getattr(mp, name) for name in f"{SAME_NAME} asinh acosh atanh erf".split()} | {
    "erfc": lambda x: 1 - mp.erf(x),
    "logit": lambda x: mp.log(x) - mp.log(1 - x),
    "reciprocal": lambda x: 1 / x,
    "square": lambda x: x * x,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "cbrt": lambda x: mp.sign(x) * mp.root(abs(x), 3),
    "exp2": lambda x: 2**x,
    "log2": lambda x: mp.log(x, 2),
    "sigmoid": sigmoid,
    "log_sigmoid": lambda x: mp.log(sigmoid(x)),
    "silu": lambda x: x * sigmoid(x),
    "softplus": softplus,
    "softsign": lambda x: x / (1 + abs(x)),
    "mish": lambda x: x * mp.tanh(softplus(x)),
    "elu": lambda x: x if x > 0 else mp.exp(x) - 1,
    "gelu": lambda x: x * mp.ncdf(x),
    "hardsigmoid": lambda x: min(max(x + 3, 0), 6) / 6,
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "atan2": mp.atan2,
    "hypot": mp.hypot,
    "logaddexp": lambda x, y: mp.log(mp.exp(x) + mp.exp(y)),
    "floor_divide": lambda x, y: mp.floor(x / y),
    "fmod": lambda x, y: x - y * int(x / y),
    "power": mp.power,
    "remainder": lambda x, y: x - y * mp.floor(x / y),
    "leaky_relu": lambda x: x if x > 0 else x * 0.01,
    "gelu_tanh": lambda x: x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + 0.044715 * x**3))),
}


def error_in_ulp(expected, truth, dtype):
    residual = np.zeros(len(truth)) if expected.residual is None else expected.residual
    gaps = rounding.ulp(expected.value, FORMATS[dtype])
    rows = zip(expected.value, residual, truth, gaps, strict=True)
    return max(abs(mp.mpf(value) + mp.mpf(rest) - true) / gap for value, rest, true, gap in rows)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", TRUTH)
def test_a_reference_is_within_a_hundredth_of_an_ulp(name, dtype):
    record, random = ELEMENTWISE[name], Random(f"{name} {dtype}")
    low, high = (0.1, 4) if name == "power" else record.domain
    count = 1 if record.family == "unary" else 2
    inputs = [floats.uniform(random, dtype, 24, low + 0.01, high - 0.01) for _ in range(count)]
    graph = Graph(op(name, *(tensor(i, (24,), dtype) for i in range(count))))
    truth = [TRUTH[name](*(mp.mpf(float(x)) for x in xs)) for xs in zip(*inputs, strict=True)]
    assert error_in_ulp(Oracle(graph, inputs).expected("strict"), truth, dtype) < 0.01


def mean(row):
    return mp.fsum(row) / len(row)


def variance(row):
    return mean([(x - mean(row)) ** 2 for x in row])


# These return elements, positions or booleans, so there is nothing to round.
ONLY_SELECT = {"min", "max", "any", "all", "argmin", "argmax", "cummax"}
ROW_TRUTH = {
    "sum": lambda row: [mp.fsum(row)],
    "prod": lambda row: [mp.fprod(row)],
    "mean": lambda row: [mean(row)],
    "var": lambda row: [variance(row)],
    "std": lambda row: [mp.sqrt(variance(row))],
    "cumsum": lambda row: [mp.fsum(row[: i + 1]) for i in range(len(row))],
    "cumprod": lambda row: [mp.fprod(row[: i + 1]) for i in range(len(row))],
    "logsumexp": lambda row: [mp.log(mp.fsum(map(mp.exp, row)))],
    "softmax": lambda row: [mp.exp(x) / mp.fsum(map(mp.exp, row)) for x in row],
    "log_softmax": lambda row: [x - mp.log(mp.fsum(map(mp.exp, row))) for x in row],
    "layernorm": lambda row: [(x - mean(row)) / mp.sqrt(variance(row) + 1e-5) for x in row],
    "rms_norm": lambda row: [x / mp.sqrt(mean([y * y for y in row]) + 1e-5) for x in row],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ROW_TRUTH)
def test_so_is_a_reference_along_an_axis(name, dtype):
    x = floats.uniform(Random(name), dtype, 27).reshape(3, 9)
    expected = Oracle(Graph(op(name, tensor(0, x.shape, dtype), axis=1)), [x]).expected("strict")
    truth = [y for row in x.tolist() for y in ROW_TRUTH[name](list(map(mp.mpf, row)))]
    assert error_in_ulp(expected, truth, dtype) < 0.01


def test_no_op_that_rounds_can_skip_these_checks():
    rounding_ops = {
        name
        for name, record in ELEMENTWISE.items()
        if "float32" in record.dtypes and record.strict.single.rounds
    }
    assert rounding_ops - TRUTH.keys() == set()
    along_axes = {name for name, record in OPS.items() if isinstance(record, Reduction)}
    assert along_axes - ROW_TRUTH.keys() - ONLY_SELECT == set()


def test_so_is_a_float64_matrix_product():
    random = Random("matmul")
    x, y = random.uniform(-1, 1, (4, 50)), random.uniform(-1, 1, (50, 3))
    graph = Graph(op("matmul", tensor(0, x.shape, "float64"), tensor(1, y.shape, "float64")))
    truth = [mp.fdot(row, column) for row in x.tolist() for column in y.T.tolist()]
    assert error_in_ulp(Oracle(graph, [x, y]).expected("strict"), truth, "float64") < 0.01


def nearest(exact, format):
    """Round a fraction to the format, with ties to even as Python's round has them."""
    exponent = max(
        int(mp.floor(mp.log(abs(mp.mpf(exact.numerator) / exact.denominator), 2))), -1100
    )
    gap = max(Fraction(2) ** (exponent + 1 - format.precision), Fraction(format.smallest_subnormal))
    result = round(exact / gap) * gap
    return float(result) if abs(result) <= format.largest else np.copysign(np.inf, float(exact))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_rounding_is_to_nearest_even_in_one_step(dtype):
    random, format = Random(dtype), FORMATS[dtype]
    spread = floats.between(
        random, "float64", 200, format.smallest_subnormal / 8, format.largest * 4
    )
    ties = (2 * random.integers(2 ** (format.precision - 1), 2**format.precision, 200) + 1) / 64
    values = floats.signed(random, np.concatenate([spread, floats.nudged(random, ties, 1)]))
    with np.errstate(over="ignore"):
        rounded = rounding.nearest(values, format)
    assert rounded.tolist() == [nearest(Fraction(value), format) for value in values]


@pytest.mark.parametrize("target", FLOATS)
def test_int64_is_rounded_once(target):
    format = FORMATS[target]
    tie = (2**format.precision + 1) << (14 if target == "float16" else 62) - format.precision
    x = np.array([tie - 1, tie, tie + 1, -tie - 1, 2**63 - 1])
    graph = Graph(op("cast", tensor(0, x.shape, "int64"), dtype=target))
    wanted = [nearest(Fraction(value), format) for value in x.tolist()]
    assert Oracle(graph, [x]).expected("strict").low.tolist() == wanted


def test_an_ulp_at_a_power_of_two_is_the_smaller_gap():
    values = np.array([1.0, 1.5, np.nextafter(1, 2), 0.0])
    gaps = rounding.ulp(values, FORMATS["float32"])
    assert gaps.tolist() == [2.0**-24, 2.0**-23, 2.0**-23, 2.0**-149]
