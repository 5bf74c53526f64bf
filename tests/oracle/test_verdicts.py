"""What the oracle accepts, and what it does not."""

import numpy as np
import pytest

from conformance import Graph, Random, constant, op, tensor
from conformance.dtypes import FLOATS, FORMATS, bits
from conformance.generator import floats
from conformance.numerics import rounding
from conformance.ops import ELEMENTWISE
from conformance.oracle import Oracle
from conformance.oracle.findings import SYMPTOMS

FLOAT_OPS = [
    name
    for name, record in ELEMENTWISE.items()
    if "float32" in record.dtypes and name not in ("where", "clip")
]


def f32(*values):
    return np.array(values, np.float32)


def judge(build, inputs, output, profile="strict"):
    nodes = [tensor(i, x.shape, x.dtype.name) for i, x in enumerate(inputs)]
    output_node = op(build, *nodes) if isinstance(build, str) else build(*nodes)
    return Oracle(Graph(output_node), inputs).judge(np.asarray(output), profile)


def accepts(*args):
    verdict = judge(*args)
    assert verdict.values or "too wide" in verdict.reason, "nothing was compared"
    return not verdict.findings


def stepped(x, steps):
    return (bits(x) + np.array(steps).astype(bits(x).dtype)).view(x.dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FLOAT_OPS)
def test_the_correctly_rounded_answer_always_conforms(name, dtype):
    random, count = Random(f"{name} {dtype}"), 1 if ELEMENTWISE[name].family == "unary" else 2
    kinds = (floats.uniform, floats.wide, floats.subnormal, floats.special, floats.exact)
    size = 40 if dtype == "float64" else 600
    inputs = [
        floats.mixed(random, *(kind(random, dtype, size) for kind in kinds)) for _ in range(count)
    ]
    graph = Graph(op(name, *(tensor(i, (size,), dtype) for i in range(count))))
    oracle = Oracle(graph, inputs)
    expected = oracle.expected("strict")
    with np.errstate(all="ignore"):
        answer = expected.value
        if expected.is_float:
            answer = rounding.nearest(answer, FORMATS[dtype], expected.residual)
        answer = answer.astype(graph.output.dtype)
    for profile in ("strict", "relaxed"):
        assert oracle.judge(answer, profile).findings == []


@pytest.mark.parametrize("name", FLOAT_OPS)
def test_an_answer_off_by_a_thousandth_never_conforms(name):
    record, random = ELEMENTWISE[name], Random(name)
    count = 1 if record.family == "unary" else 2
    inputs = [floats.uniform(random, "float32", 300, *record.domain) for _ in range(count)]
    graph = Graph(op(name, *(tensor(i, (300,), "float32") for i in range(count))))
    oracle = Oracle(graph, inputs)
    answer = oracle.expected("strict").value
    with np.errstate(all="ignore"):
        wrong = ~answer if answer.dtype == bool else (answer * 1.001).astype(np.float32)
    (finding,) = oracle.judge(wrong, "strict").findings
    assert len(finding.mismatches.ulp) > 60


@pytest.mark.parametrize(("steps", "strict"), [(2, True), (-2, True), (4, False), (-4, False)])
def test_a_bound_in_ulp_is_kept_to(steps, strict):
    x = floats.uniform(Random("exp"), "float32", 100, 1, 4)
    answer = stepped(np.exp(x.astype(np.float64)).astype(np.float32), steps)
    verdict = judge("exp", [x], answer)
    assert verdict.meets == ("strict" if strict else "relaxed")
    assert bool(verdict.findings) != strict
    assert abs(steps) < verdict.max_ulp <= abs(steps) + 0.5


def test_a_representable_root_or_quotient_must_be_exact():
    assert not accepts("sqrt", [f32(25)], stepped(f32(5), -1))
    assert accepts("sqrt", [f32(26)], stepped(np.sqrt(f32(26)), -1))
    assert not accepts("divide", [f32(82), f32(41)], stepped(f32(2), -1))
    assert accepts("sqrt", [f32(25)], stepped(f32(5), -1), "relaxed")


@pytest.mark.parametrize(
    ("x", "got", "symptom"),
    [
        (0.0, 0.0, "zero-sign"),
        (np.nan, 1.0, "nan-lost"),
        (1.0, np.nan, "nan-made"),
        (np.inf, -3e38, "infinity-lost"),
        (3e38, -np.inf, "infinity-made"),
        (1e-40, 0.0, "flushed"),
        (1.0, -1.5, "inexact"),
    ],
)
def test_each_way_to_be_wrong_is_named(x, got, symptom):
    (finding,) = judge("negative", [f32(x)], f32(got)).findings
    assert list(SYMPTOMS)[finding.mismatches.symptom[0]] == symptom


def test_relaxed_lets_subnormals_flush_and_leaves_nan_open():
    assert accepts("negative", [f32(1e-40, 0.0)], f32(0, 0), "relaxed")
    assert judge("negative", [f32(np.nan, np.inf)], f32(1, 2), "relaxed").values == 0


def test_a_nan_keeps_its_bits_only_where_data_is_moved():
    x, other = stepped(f32(np.nan), 5), f32(np.nan)
    assert accepts("abs", [x], other)
    assert not accepts("flip", [x], other)


def test_the_sign_of_zero_is_free_in_maximum_and_sums():
    assert accepts("maximum", [f32(0.0), f32(-0.0)], f32(-0.0))
    assert accepts("sum", [f32(-0.0, -0.0)], np.float32(0.0))


def test_dtype_comes_before_shape_and_values():
    assert judge("abs", [f32(1, 2)], np.zeros(3)).findings[0].check == "dtype"
    assert judge("abs", [f32(1, 2)], f32(0, 0, 0)).findings[0].check == "shape"


def test_undefined_elements_are_not_compared():
    x, y = np.array([7, 7, -(2**31)], np.int32), np.array([2, 0, -1], np.int32)
    verdict = judge("floor_divide", [x, y], np.array([3, 99, 99], np.int32))
    assert (verdict.values, verdict.findings) == (1, [])


def test_64_bit_integers_are_compared_exactly():
    x = np.array([2**63 + 1], np.uint64)
    assert accepts("abs", [x], x)
    assert not accepts("abs", [x], x - 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_sum_may_go_in_any_order(seed):
    random = Random(f"order {seed}")
    x = floats.signed(random, floats.between(random, "float32", 3_000, 1e-3, 1e3))
    for order in (np.sort(x), np.sort(x)[::-1], x[random.permutation(x.size)]):
        assert accepts("sum", [x], np.cumsum(order, dtype=np.float32)[-1])


def test_a_long_sum_of_small_integers_may_lose_no_term():
    x = np.ones(2**20, np.float32)
    assert accepts("sum", [x], np.float32(2**20))
    assert not accepts("sum", [x], np.float32(2**20 - 1))


def test_16_bit_sums_accumulate_in_float32():
    assert not accepts("sum", [np.ones(4_096, np.float16)], np.float16(2_048))


def test_a_multiply_and_an_add_may_fuse():
    random = Random("fma")
    a, b = (floats.uniform(random, "float32", 500) for _ in range(2))
    inputs, c = [a, b, -a * b], -a * b

    def chain(a, b, c):
        return op("add", op("multiply", a, b), c)

    assert accepts(chain, inputs, a * b + c)
    assert accepts(chain, inputs, (a.astype(np.float64) * b + c).astype(np.float32))
    assert not accepts(chain, inputs, np.full(500, 1e-4, np.float32))


def test_a_cast_in_a_chain_must_round():
    def chain(x):
        return op("cast", op("cast", x, dtype="float16"), dtype="float32")

    assert accepts(chain, [f32(1e5, 0.1)], f32(np.inf, np.float16(0.1)))
    assert not accepts(chain, [f32(1e5)], f32(1e5))
    assert not accepts(chain, [f32(0.1)], f32(0.1))


def test_integers_wrap_at_every_node():
    def chain(x):
        return op("floor_divide", op("add", x, constant(100, "uint8")), constant(2, "uint8"))

    x = np.array([200], np.uint8)
    assert accepts(chain, [x], np.array([22], np.uint8))
    assert not accepts(chain, [x], np.array([150], np.uint8))


def test_a_step_after_an_inexact_op_accepts_either_side():
    def chain(x):
        return op("floor", op("exp2", x))

    assert [accepts(chain, [f32(3)], f32(got)) for got in (6, 7, 8, 9)] == [0, 1, 1, 0]
    assert not accepts(chain, [f32(3.5)], f32(10))


def test_a_failure_reads_as_a_diagnosis():
    x = f32(2, 3, 4)
    (finding,) = judge("sqrt", [x], stepped(np.sqrt(x), [0, 200, 0])).findings
    assert finding.message.startswith("1 of 3 values is wrong; at 3.0 (0x1.8p+1) got 1.7320746")
    assert "wanted 1.7320508 (0x1.bb67aep+0): 200 ULP against a bound of 3 ULP" in finding.message
    assert "OpenCL C" in finding.message


@pytest.mark.parametrize("name", ["var", "std", "layernorm", "rms_norm"])
def test_only_a_row_whose_squares_overflow_the_accumulator_is_left_open(name):
    def compared(x):
        graph = Graph(op(name, tensor(0, x.shape, x.dtype.name), axis=1))
        verdict = Oracle(graph, [x]).judge(np.zeros(graph.output.shape, x.dtype), "strict")
        return verdict.values / graph.output.size

    assert compared(np.array([[3e38, -1e38], [3, 1]], np.float32)) == 0.5
    assert compared(np.array([[3e18, -1e18], [3, 1]], np.float32)) == 1
    assert compared(np.array([[300, 100], [3, 1]], np.float16)) == 1


def test_a_16_bit_composite_inside_a_chain_may_overflow_or_stay_in_float32():
    def halved_norm(*operands):
        return op("multiply", op("batch_norm", *operands, eps=0), constant(0.5, "float16"))

    inputs = [np.array(x, np.float16) for x in ([[40_000], [3]], [0], [1], [2], [0])]
    for answer, right in [([np.inf, 3], True), ([40_000, 3], True), ([40_000, 4], False)]:
        assert accepts(halved_norm, inputs, np.array(answer, np.float16)[:, None]) == right


@pytest.mark.parametrize(
    ("step", "values", "answer"),
    [
        (lambda x: op("exp", x), [12], np.exp(12)),
        (lambda x: op("sinh", x), [-12], np.sinh(-12)),
        (lambda x: op("sum", x, axis=0), [60_000, 60_000], 120_000),
        (lambda x: op("sum", x, axis=0), [60_000, 60_000, 0.5], 120_000.5),
        (lambda x: op("var", x, axis=0), [-300, 300], 90_000),
        (lambda x: op("matmul", x, x), [200.5, 200.5], 80_400.5),
    ],
)
def test_any_16_bit_step_of_a_chain_may_overflow_or_stay_in_float32(step, values, answer):
    def eighth(x):
        return op("multiply", step(x), constant(1 / 8, "float16"))

    def allowed(build, got):
        shape = step(tensor(0, (len(values),), "float16")).shape
        return not judge(build, [np.float16(values)], np.full(shape, got, np.float16)).findings

    assert allowed(eighth, answer * np.inf)
    assert allowed(eighth, answer / 8)
    assert not allowed(eighth, answer / 8 * 0.98)
    assert not allowed(step, np.copysign(65_504, answer))


def test_an_exact_16_bit_sum_inside_a_chain_may_be_rounded_or_not():
    def chain(x):
        return op("subtract", op("sum", x, axis=0), constant(2_048, "float16"))

    answers = [accepts(chain, [np.float16([2_048, 1])], np.float16(got)) for got in (-1, 0, 1, 2)]
    assert answers == [False, True, True, False]
