"""The oracle's derivatives, against mpmath and against differences of its own forward values."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from conformance import Graph, Random, op, tensor
from conformance.dtypes import FLOATS
from conformance.ops import ELEMENTWISE, OPS
from conformance.oracle import Oracle

REFERENCES = runpy.run_path(str(Path(__file__).parents[1] / "oracle" / "test_against_mpmath.py"))
mp = REFERENCES["mp"]
TRUTH = REFERENCES["TRUTH"] | {
    "negative": lambda x: -x,
    "abs": abs,
    "sign": mp.sign,
    "floor": mp.floor,
    "ceil": mp.ceil,
    "trunc": lambda x: mp.mpf(int(x)),
    "rint": mp.nint,
    "relu": lambda x: max(x, 0),
    "relu6": lambda x: min(max(x, 0), 6),
    "copysign": lambda x, y: abs(x) * mp.sign(y),
    "maximum": max,
    "minimum": min,
    "clip": lambda x, low, high: min(max(x, low), high),
}
# All the others, but those that no float goes through.
OTHERS = [
    name
    for name, record in OPS.items()
    if record.differentiable and name not in (*TRUTH, "tensor_constant", "arange", "quantize")
]


def oracle_of(y, x, inputs, cotangent):
    node = op("gradient", y, x, tensor(len(inputs), y.shape, y.dtype))
    return Oracle(Graph(node), [*inputs, np.asarray(cotangent, y.dtype)])


@pytest.mark.parametrize("name", TRUTH)
def test_an_elementwise_derivative_is_within_a_quarter_of_its_bound(name):
    record, random = ELEMENTWISE[name], Random(name)
    low, high = (0.1, 4) if name == "power" else record.domain
    arity = record.arity
    inputs = [random.uniform(low, high, 12) for _ in range(arity)]
    operands = [tensor(index, (12,), "float64") for index in range(arity)]
    for position, x in enumerate(operands):
        expected = oracle_of(op(name, *operands), x, inputs, np.ones(12)).expected("strict")
        order = [int(each == position) for each in range(arity)]
        points = zip(*(each.tolist() for each in inputs), strict=True)
        truth = [float(mp.diff(TRUTH[name], point, order)) for point in points]
        assert expected.unchecked is None
        assert (abs(expected.value - truth) <= (expected.high - expected.low) / 8).all()
        assert (expected.high - expected.low < 1e-12 * (1 + np.abs(truth))).all()


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_gradient_predicts_a_small_step(name, samples):
    dtypes = OPS[name].dtypes
    is_wide = "float64" in dtypes and name not in ("cast", "matmul_wide")
    dtype = "float64" if is_wide else "float32" if "float32" in dtypes else dtypes[0]
    step, tolerance = (1e-6, 1e-6) if is_wide else (0.25, 0.02)
    random, checked = Random(name), 0
    for graph, inputs in samples(name, dtype, 40 if name == "cast" else 3):
        y = graph.output
        cotangent = random.uniform(-1, 1, y.shape).astype(y.dtype).astype(float)
        for index, x in enumerate(graph.inputs):
            if x.dtype not in FLOATS or y.dtype not in ("float32", "float64"):
                continue
            direction, ends = random.uniform(-1, 1, x.shape), []
            for sign in (1, -1):
                moved = np.asarray(inputs[index] + sign * step * direction, x.dtype)
                (answer,) = Oracle(graph, [*inputs[:index], moved, *inputs[index + 1 :]]).answers()
                ends.append(np.vdot(answer.astype(float), cotangent))
            (slopes,) = oracle_of(y, x, inputs, cotangent).answers()
            predicted = np.vdot(slopes.astype(float), direction)
            assert (ends[0] - ends[1]) / (2 * step) == pytest.approx(
                predicted, tolerance, tolerance
            )
            checked += 1
    assert checked


def accepts(name, values, answer, **attrs):
    x = tensor(0, np.shape(values), "float32")
    y = op(name, *[x] * {"maximum": 2, "clip": 3}.get(name, 1), **attrs)
    oracle = oracle_of(y, x, [np.float32(values)], np.ones(y.shape))
    return not oracle.judge(np.float32(answer), "strict").findings


@pytest.mark.parametrize(
    ("name", "values", "right", "wrong"),
    [
        ("relu", [0], [[0], [0.5], [1]], [[-0.1], [1.1], [np.nan]]),
        ("abs", [0], [[-1], [0], [1]], [[2]]),
        ("maximum", [3], [[1]], [[0], [2]]),
        (
            "max",
            [2, 1, 2],
            [[1, 0, 0], [0, 0, 1], [0.5, 0, 0.5]],
            [[1, 0, 1], [0, 0, 0], [0, 1, 0]],
        ),
        ("prod", [2, 0, 3], [[0, 6, 0]], [[0, 0, 0], [0, np.nan, 0]]),
        ("clip", [3], [[1]], [[0], [2]]),
        ("asin", [0], [[1]], [[0]]),
        ("elu", [100], [[1]], [[np.nan]]),
    ],
)
def test_each_subgradient_is_accepted_and_nothing_else(name, values, right, wrong):
    assert all(accepts(name, values, answer) for answer in right)
    assert not any(accepts(name, values, answer) for answer in wrong)


def test_a_clip_between_equal_limits_may_break_each_tie_its_own_way():
    x, limit = (tensor(index, (3,), "float32") for index in range(2))
    inputs = [np.float32([1, 2, 3]), np.float32([2, 2, 2])]
    oracle = oracle_of(op("clip", x, limit, limit), x, inputs, np.ones(3))
    answers = [0, 0, 0], [0, 1, 0], [0, 2, 0], [1, 0, 0], [0, 0, 1]
    wrong = [bool(oracle.judge(np.float32(got), "strict").findings) for got in answers]
    assert wrong == [False, False, True, True, True]
    # Away from the tie the result is the limit, which so gets the whole cotangent.
    oracle = oracle_of(op("clip", x, limit, limit), limit, inputs, np.ones(3))
    answers = [1, 1, 1], [1, 0, 1], [0, 1, 1], [2, 1, 1], [1, 1, 0]
    wrong = [bool(oracle.judge(np.float32(got), "strict").findings) for got in answers]
    assert wrong == [False, False, True, True, True]


@pytest.mark.parametrize("name", ["divide", "atan2"])
def test_derivatives_that_cancel_keep_their_own_errors(name):
    x = tensor(0, (1,), "float32")
    oracle = oracle_of(op(name, x, x), x, [np.float32([0.04])], np.ones(1))
    wrong = [bool(oracle.judge(np.float32([got]), "strict").findings) for got in (0, 2e-6, 1e-3)]
    assert wrong == [False, False, True]


def test_a_gradient_that_means_nothing_is_refused():
    x, other = tensor(0, (3,), "float32"), tensor(1, (3,), "float32")
    with pytest.raises(ValueError, match="does not depend on"):
        op("gradient", op("exp", other), x, other)
    with pytest.raises(ValueError, match="no derivative of gradient"):
        op("gradient", op("gradient", op("exp", x), x, other), x, other)
    with pytest.raises(ValueError, match="one of the graph's inputs"):
        op("gradient", op("exp", op("abs", x)), op("abs", x), other)
