"""Deep graphs: every conforming way to compute them passes, and the usual shortcuts fail."""

from functools import cache

import numpy as np
import pytest

from conformance import Graph, Random, constant, op, tensor
from conformance.backends.numpy import TABLE
from conformance.oracle import Oracle

WIDTH = 384


def layers(depth, activation="relu"):
    x = tensor(0, (8, WIDTH), "float32")
    for number in range(1, depth + 1):
        x = op(activation, op("matmul", x, tensor(number, (WIDTH, WIDTH), "float32")))
    return Graph(x)


def transformer_block():
    x = tensor(0, (8, WIDTH), "float32")
    weights = (tensor(number, (WIDTH, WIDTH), "float32") for number in range(1, 7))
    q, k, v = (op("matmul", op("layernorm", x), next(weights)) for _ in range(3))
    scores = op("multiply", op("matmul", q, op("transpose", k)), constant(0.05, "float32"))
    x = op("add", x, op("matmul", op("matmul", op("softmax", scores), v), next(weights)))
    hidden = op("gelu_tanh", op("matmul", op("layernorm", x), next(weights)))
    return Graph(op("add", x, op("matmul", hidden, next(weights))))


def turning_points():
    """An interval across a turn of cos or of x ** 2 must not leave all that follows open."""
    x = tensor(0, (8, WIDTH), "float32")
    for number in (1, 2, 3):
        x = op("matmul", x, tensor(number, (WIDTH, WIDTH), "float32"))
        x = op("cos", x) if number == 2 else op("power", x, constant(2, "float32"))
    return Graph(x)


def written_out_norms():
    """As ONNX files have them. The plain intervals lose their ends, and then even the answer."""
    x = tensor(0, (8, WIDTH), "float32")
    for number in range(1, 5):
        x = op("matmul", x, tensor(number, (WIDTH, WIDTH), "float32"))
        x = op("add", x, op("softmax", x))
        x = op("subtract", x, op("mean", x, axis=1, keepdims=True))
        x = op("divide", x, op("sqrt", op("mean", op("square", x), axis=1, keepdims=True)))
    return Graph(x)


GRAPHS = {depth: layers(depth) for depth in (1, 2, 3, 5, 8)}
GRAPHS |= {"tanh": layers(4, "tanh"), "transformer": transformer_block(), "turns": turning_points()}
GRAPHS["norms"] = written_out_norms()


@cache
def problem(name):
    graph, random = GRAPHS[name], Random(str(name))
    scales = [1, *[(6 / WIDTH) ** 0.5] * (len(graph.inputs) - 1)]
    pairs = zip(graph.inputs, scales, strict=True)
    inputs = [random.uniform(-scale, scale, x.shape).astype("float32") for x, scale in pairs]
    return graph, inputs, Oracle(graph, inputs)


def verdict(name, **replaced):
    graph, inputs, oracle = problem(name)
    return oracle.judge(graph.fold(TABLE | replaced, inputs, np.asarray), "strict")


def one_term_at_a_time(x, y):
    return np.cumsum(x[:, :, None] * y[None], axis=1, dtype="float32")[:, -1]


def positive_terms_first(x, y):
    return np.cumsum(-np.sort(-(x[:, :, None] * y[None]), axis=1), axis=1, dtype="float32")[:, -1]


def always_rounding_down(x, y):
    total = np.zeros((len(x), y.shape[1]), "float32")
    for column, row in zip(x.T.astype(float), y.astype(float), strict=True):
        exact = total + np.outer(column, row)
        total = exact.astype("float32")
        total = np.where(total > exact, np.nextafter(total, np.float32(-np.inf)), total)
    return total


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize(
    "matmul", [np.matmul, one_term_at_a_time, positive_terms_first, always_rounding_down]
)
def test_any_order_of_summing_passes(name, matmul):
    found = verdict(name, matmul=matmul)
    assert not found.findings
    assert found.values > 0.95 * 8 * WIDTH
    if name in (1, 8):
        assert found.statistical == (name == 8)


@pytest.mark.parametrize("signs", [1, -1, Random("signs").choice(np.array([-1, 1]), (8, WIDTH))])
def test_an_op_at_the_edge_of_its_bound_passes(signs):
    def tanh(x):
        true = np.tanh(x.astype(float))
        return true + signs * 4.5 * np.spacing(np.abs(true).astype("float32"))

    assert not verdict("tanh", tanh=tanh).findings


@pytest.mark.parametrize("name", GRAPHS)
def test_zeros_and_float16_operands_fail(name):
    def narrowed(x, y):
        return x.astype("float16").astype("float32") @ y.astype("float16").astype("float32")

    graph, _, oracle = problem(name)
    assert oracle.judge(np.zeros(graph.output.shape, "float32"), "strict").findings
    assert verdict(name, matmul=narrowed).findings


def test_a_bound_that_says_nothing_leaves_the_case_unjudged():
    x = np.resize(np.array([0.1, -0.1], "float32"), 2**20) + np.float32(1e-5)
    oracle = Oracle(Graph(op("sum", tensor(0, x.shape, "float32"))), [x])
    found = oracle.judge(np.zeros((), "float32"), "strict")
    assert (found.findings, found.values) == ([], 0)
    assert "too wide" in found.reason
    assert oracle.judge(np.array(1e9, "float32"), "strict").findings


def accepts(output, x, answer, profile="strict"):
    inputs = [np.array([value], "float32") for value in x]
    found = Oracle(Graph(output), inputs).judge(np.array([answer], "float32"), profile)
    return (found.values == 1 or "too wide" in found.reason) and not found.findings


A, B = tensor(0, (1,), "float32"), tensor(1, (1,), "float32")


def test_only_a_product_that_feeds_an_addition_may_skip_its_rounding():
    root = op("sqrt", op("square", A))
    assert accepts(root, [1e30], np.inf)
    assert not accepts(root, [1e30], 1e30)
    x = 1 + 2**-12
    for product in (op("square", A), op("negative", op("negative", op("square", A)))):
        assert accepts(op("subtract", product, B), [x, 1], 2**-11)
        assert accepts(op("subtract", product, B), [x, 1], 2**-11 + 2**-24)


@pytest.mark.parametrize(("name", "sign"), [("softplus", 1), ("log_sigmoid", -1)])
def test_softplus_keeps_its_tail_under_strict(name, sign):
    x = np.float32(-12.3392)
    true, textbook = np.log1p(np.exp(float(x))), np.log(1 + np.exp(x))
    assert accepts(op(name, A), [sign * x], sign * true)
    assert not accepts(op(name, A), [sign * x], sign * textbook)
    assert accepts(op(name, A), [sign * x], sign * textbook, "relaxed")


@pytest.mark.parametrize(
    ("x", "right", "wrong"),
    [([np.inf, -2], [np.nan, -np.inf], [np.inf, 7]), ([1, -np.inf], [-1, -0.0], [1, np.nan])],
)
def test_floor_divide_has_two_answers_at_infinity(x, right, wrong):
    assert all(accepts(op("floor_divide", A, B), x, answer) for answer in right)
    assert not any(accepts(op("floor_divide", A, B), x, answer) for answer in wrong)
