"""Answers that are right though they look wrong, and limits that must be met exactly."""

from functools import partial

import numpy as np
import pytest

from conformance import Graph, Profile, constant, op, tensor
from conformance.oracle import Oracle

from . import kernels

INF, NAN = np.inf, np.nan


def judge(build, operands, answer, dtype="float32", profile="strict"):
    inputs = [x if isinstance(x, np.ndarray) else np.array(x, dtype) for x in operands]
    nodes = [tensor(i, x.shape, x.dtype.name) for i, x in enumerate(inputs)]
    output = op(build, *nodes) if isinstance(build, str) else build(*nodes)
    answer = np.asarray(answer).astype(output.dtype).reshape(output.shape)
    return Oracle(Graph(output), inputs).judge(answer, profile)


def passes(*args, **named):
    verdict = judge(*args, **named)
    return bool(verdict.values) and not verdict.findings


def fails(*args, **named):
    return bool(judge(*args, **named).findings)


def test_the_steps_of_one_op_may_be_more_precise(random):
    """Adding a large mask to the scores rounds most of them away in float32, but need not."""
    q, k, v = (random.normal(size=(1, 1, 16, 16)).astype("float32") for _ in range(3))
    operands = [q, k, v, np.full((16, 16), -(2.0**21), "float32")]
    for kernel in (kernels.eager_attention, kernels.in_float64(kernels.eager_attention)):
        assert not fails("attention", operands, kernel(*operands))
    operands = [[[1 + 2**-23]], [-(2**24)], [1], [1], [-(2**24)]]
    assert not fails(partial(op, "batch_norm", eps=0), operands, [1 + 2**-23])


def test_a_chain_may_be_more_precise_only_if_the_profile_says_so():
    def chain(x, y):
        return op("subtract", op("cast", op("cast", x, dtype="bfloat16"), dtype="float32"), y)

    def through_8_bits(x):
        return op("cast", op("cast", x, dtype="float8_e4m3fn"), dtype="float32")

    precise = Profile("mine", intermediate_rounding="optional")
    assert fails(chain, [[1.001], [0]], [1.001])
    assert all(passes(chain, [[1.001], [0]], [x], profile=precise) for x in (1, 1.001))
    assert fails(chain, [[1.001], [0]], [1.002], profile=precise)
    assert fails(through_8_bits, [[1.01]], [1.01], profile=precise)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "negative_zero",
    [
        lambda zero, x: op("floor_divide", zero, x),
        lambda zero, x: op("divide", zero, x),
        lambda zero, x: op("sqrt", op("multiply", zero, x)),
    ],
)
def test_an_exact_zero_keeps_its_sign_through_a_chain(negative_zero, dtype):
    def chain(zero, x):
        return op("floor_divide", constant(1, dtype), negative_zero(zero, x))

    assert passes(chain, [[0], [-2]], [-INF], dtype)
    assert fails(chain, [[0], [-2]], [INF], dtype)


def test_an_infinity_times_what_may_be_zero_may_be_nan():
    x, y = [[INF, 1], [2, 1]], [[-1e-40, 1], [1, 1]]
    for first in (NAN, -INF):
        assert passes("matmul", [x, y], [first, INF, 1, 3], profile="strict-ftz")
    assert fails("matmul", [x, y], [NAN, INF, 1, 3])
    assert fails("matmul", [x, y], [NAN, NAN, 1, 3], profile="strict-ftz")

    def of_logs(name, x, y):
        nearly_zero = op("subtract", op("exp", x), constant(np.e, "float32"))
        return op(name, op("concatenate", nearly_zero, y, axis=0), axis=0)

    assert not fails(partial(of_logs, "prod"), [[1], [INF]], NAN)
    assert not fails(partial(of_logs, "cumprod"), [[1], [INF]], [0, NAN])


def test_batch_norm_may_overflow_as_written_but_not_for_want_of_float16():
    operands = [[[1.5e308], [1]], [0], [0.25], [0.125], [0]]
    norm = partial(op, "batch_norm", eps=0)
    assert all(passes(norm, operands, [x, 0.25], "float64") for x in (INF, 3.75e307))
    operands[0][0] = [60_000]
    assert passes(norm, operands, [15_000, 0.25], "float16")
    assert fails(norm, operands, [INF, 0.25], "float16")


def test_an_index_into_an_empty_axis_has_no_answer():
    verdict = judge(partial(op, "take", axis=0), [[], np.zeros(2, "int32")], [7, 7])
    assert verdict.reason == "no value has a defined answer for these inputs"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(
    ("name", "operands", "limit"),
    [
        *[(name, [x], np.sign(x)) for name in ("tanh", "erf") for x in (INF, -INF, 40, -1e4)],
        *[("sigmoid", [x], x > 0) for x in (INF, -INF, 60, -1e4)],
        *[(name, [-INF], 0) for name in ("exp", "exp2", "softplus")],
        ("exp", [-1e4], 0),
        ("expm1", [-INF], -1),
        ("erfc", [-30], 2),
        ("elu", [-100], -1),
        ("hardsigmoid", [100], 1),
        ("rsqrt", [INF], 0),
        ("power", [0.5, INF], 0),
        ("atan2", [1, INF], 0),
    ],
)
def test_a_limit_is_exact(name, operands, limit, dtype):
    operands, limit = [[x] for x in operands], np.array([limit], dtype)
    assert passes(name, operands, limit, dtype)
    beside = (limit.view(f"u{limit.itemsize}") + 1).view(dtype)
    assert fails(name, operands, beside, dtype)
    assert fails(name, operands, beside, dtype, "fast-idioms")


def test_a_masked_score_has_no_weight_at_all():
    assert passes("softmax", [[0, -INF]], [1, 0])
    assert fails("softmax", [[0, -INF]], [1, 1e-45])


def test_a_stated_bound_holds_at_a_limit_too():
    profile = Profile("mine", bounds={"tanh": {"ulp": 2}})
    assert passes("tanh", [[INF]], [1 - 2**-24], profile=profile)


LOG2E = np.float32(np.log2(np.e))
IDIOMS = {
    "exp": lambda x: np.exp2(x * LOG2E),
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "silu": lambda x: x / 2 * (1 + np.tanh(x / 2)),
    "tanh": lambda x: 2 / (1 + np.exp2(-2 * x * LOG2E)) - 1,
    "softplus": lambda x: np.log(1 + np.exp(x)),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_fast_idioms(random, name):
    x = np.append(random.uniform(-80, 80, 2_000) * random.random(2_000) ** 4, [NAN, INF])
    for dtype in ("float16", "bfloat16", "float32"):
        narrow = x.astype(dtype)
        with np.errstate(all="ignore"):
            fast = IDIOMS[name](narrow.astype("float32"))
            assert passes(name, [narrow], fast, profile="fast-idioms")
            assert fails(name, [narrow], fast * 1.03, profile="fast-idioms")
            assert fails(name, [narrow], np.nan_to_num(fast, posinf=INF), profile="fast-idioms")
    assert fails(name, [narrow], fast)
    assert fails(name, [narrow], fast * np.float32(1 + 1e-5), profile="fast-idioms")


def test_a_pass_needs_zeros_and_three_percent_off_to_fail():
    def reason(*args, **named):
        verdict = judge(*args, **named)
        assert not verdict.values
        return verdict.reason

    assert "zeros would pass" in reason("abs", [[1e-40, 0]], [1e-40, 0], profile="strict-ftz")
    loose = Profile("loose", bounds={"exp": {"absolute": 0.05}})
    assert "3% too large would pass" in reason("exp", [[0]], [1], profile=loose)
    assert passes("exp", [[0, 1]], [1, np.e], profile=loose)
    assert fails("exp", [[0]], [1.06], profile=loose)
    assert passes("sin", [[0, 0]], [0, 0])  # zeros are the answer
    rows = np.full((2, 8), 1_000, "bfloat16")
    assert "mostly wrong would pass" in reason("layernorm", [rows], np.zeros((2, 8)))


def test_a_rare_jump_after_a_sum_is_not_an_rms_error():
    def chain(x):
        return op("add", op("floor", op("sum", x, axis=1)), op("sum", x, axis=1))

    x = np.full((20, 1_000), 0.1, "float32") + np.arange(20, dtype="float32")[:, None] / 7_919
    x[0] = np.linspace(0, 0.2, 1_000) + 4e-6
    total = x.astype(float).sum(axis=1)
    assert passes(chain, [x], np.floor(total) + total - (np.arange(20) == 0))


def test_answers_that_must_underflow_are_judged():
    scores = np.append(20, np.linspace(-1, 1, 99)).astype("float16")
    assert passes("softmax", [scores], np.exp(scores - 20))
    assert fails("softmax", [scores], np.exp(scores - 20) + 1e-5)


def test_steps_of_quantization_may_go_either_way_in_a_deep_graph(random):
    """After a few layers, every implementation has flipped other steps than the oracle's trials."""
    step = np.float32(1 / 16)

    def layers(x, *weights):
        for weight in weights:
            codes = op("rint", op("divide", op("layernorm", x), constant(step, "float32")))
            x = op("matmul", op("multiply", codes, constant(step, "float32")), weight)
        return x

    x = random.normal(size=(4, 96)).astype("float32")
    operands = [x, *(random.normal(0, 0.1, (96, 96)).astype("float32") for _ in range(10))]
    for weight in operands[1:]:
        rounded = np.rint(kernels.eager_layernorm(x) / step) * step
        x = kernels.truncating(kernels.products(rounded, weight), block=1)
    assert not fails(layers, operands, x)


def test_a_nan_that_is_given_as_a_python_float_may_be_any_nan():
    def joined(x):
        return op("stack", op("reshape", x, shape=()), constant(-NAN, "float32"))

    def bits_of(x):
        return op("bitcast", joined(x), dtype="uint32")

    padded = partial(op, "pad", pad_width=[(0, 1)], value=-NAN)
    for build in (joined, padded):
        assert passes(build, [[1]], [1, NAN])
        assert fails(build, [[1]], [1, 0])
    assert passes(bits_of, [[1]], [0x3F800000, 0x7FC00000])
