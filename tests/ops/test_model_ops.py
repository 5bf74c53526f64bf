"""The ops of models: right values worked out by hand, ties, shrinking, and bad arguments."""

import itertools

import numpy as np
import pytest

from conformance import Case, Graph, Random, op, tensor
from conformance.backends.numpy import NumpyBackend
from conformance.dtypes import FLOAT8, FORMATS, dtype_of
from conformance.ops import ELEMENTWISE, OPS
from conformance.oracle import Oracle
from conformance.run.shrinking.cropping import rewrite

NAN = np.nan


def f32(values):
    return np.array(values, np.float32)


def accepts(name, inputs, answer, **attrs):
    node = op(name, *(tensor(i, x.shape, dtype_of(x)) for i, x in enumerate(inputs)), **attrs)
    verdict = Oracle(Graph(node), inputs).judge(np.array(answer).astype(node.dtype), "strict")
    assert verdict.values or verdict.findings
    return not verdict.findings


ROW, TAPS = f32([[[1, 2, 3, 4, 5]]]), f32([[[1, 10]]])
LARGE = np.full((1, 1, 2, 4), 200, np.float16)
ONE_BLOCK = [f32([[2]]), np.uint8([[1]])]
# The op, its operands and attributes, the answer, and what a known fault gives.
BY_HAND = [
    ("max_pool", [ROW], {"window": 2, "ceil_mode": True}, [[[2, 4, 5]]], [[[2, 4, 0]]]),
    (
        "avg_pool",
        [ROW],
        {"window": 3, "stride": 3, "padding": [(2, 1)], "ceil_mode": True},
        [[[1 / 3, 3, 2.5]]],
        [[[1 / 3, 3, 5 / 3]]],
    ),
    (
        "einsum",
        [f32([[1, 2], [3, 4]]), f32([1, 10])],
        {"equation": "ii,j->ji"},
        [[1, 4], [10, 40]],
        [[1, 10], [4, 40]],
    ),
    ("index", [ROW, np.int32([0, 0]), np.int64([4, 1])], {"axes": (0, 2)}, [[5], [2]], [[2], [5]]),
    ("arange", [], {"start": 7, "stop": 0, "step": -3, "dtype": "uint8"}, [7, 4, 1], [7, 4, 0]),
    ("conv", [ROW, TAPS], {"dilation": 2}, [[[31, 42, 53]]], [[[13, 24, 35]]]),
    ("conv", [ROW, TAPS], {"stride": 2, "padding": [(1, 0)]}, [[[10, 32, 54]]], [[[21, 43, 5]]]),
    (
        "conv_transpose",
        [TAPS, f32([[[1, 2]]])],
        {"stride": 2},
        [[[1, 2, 10, 20]]],
        [[[2, 1, 20, 10]]],
    ),
    ("max_pool", [f32([[[[1, NAN], [3, 2]]]])], {"window": 2}, [[[[NAN]]]], [[[[3]]]]),
    ("max_pool", [-TAPS], {"window": 2, "padding": 1}, [[[-1, -10]]], [[[0, 0]]]),
    ("avg_pool", [TAPS], {"window": 2, "padding": 1}, [[[0.5, 5]]], [[[1, 10]]]),
    ("resize_nearest", [ROW], {"size": 2, "half_pixel": True}, [[[2, 4]]], [[[1, 3]]]),
    ("resize_linear", [TAPS], {"size": 4}, [[[1, 3.25, 7.75, 10]]], [[[1, 4, 7, 10]]]),
    (
        "attention",
        [LARGE, LARGE, np.float16([[[[1], [3]]]])],
        {"causal": True},
        [[[[1], [2]]]],
        [[[[NAN], [NAN]]]],
    ),
    ("rotary", [f32([1, 2, 3, 4]), f32([0, 0]), f32([1, 1])], {}, [-3, -4, 1, 2], [-2, 1, -4, 3]),
    ("sort", [f32([3, NAN, 1, 2])], {}, [1, 2, 3, NAN], [1, 2, 3, 3]),
    ("topk", [f32([3, NAN, 1, 2])], {"k": 2}, [NAN, 3], [3, 2]),
    ("scatter_add", [f32([1, 1]), np.int64([1, 1]), f32([2, 3])], {}, [1, 6], [1, 4]),
    ("scatter_max", [f32([1, 4]), np.int32([1, 1]), f32([2, 3])], {}, [1, 4], [1, 3]),
    ("cummax", [f32([1, NAN, 2])], {}, [1, NAN, NAN], [1, 1, 2]),
    ("quantize", [f32([[1, 3, 999]]), *ONE_BLOCK], {}, [[1, 3, 255]], [[2, 2, 255]]),
    ("quantized_matmul", [f32([1, 10]), np.uint8([[0x32]]), *ONE_BLOCK], {"bits": 4}, [42], [24]),
    ("cast", [np.uint8([1]).view(FLOAT8[0])], {"dtype": "float32"}, [2**-9], [0]),
]


@pytest.mark.parametrize(("name", "inputs", "attrs", "right", "wrong"), BY_HAND)
def test_the_right_answer_passes_and_a_known_wrong_one_fails(name, inputs, attrs, right, wrong):
    assert accepts(name, inputs, right, **attrs)
    assert not accepts(name, inputs, wrong, **attrs)


def accepted(name, inputs, candidates, length, **attrs):
    answers = itertools.product(candidates, repeat=length)
    return {answer for answer in answers if accepts(name, inputs, answer, **attrs)}


def test_ties_allow_each_valid_order_and_no_other():
    assert accepted("argsort", [f32([2, 1, 2])], range(-1, 4), 3) == {(1, 0, 2), (1, 2, 0)}
    assert accepted("argtopk", [f32([5, NAN, 5, 0])], range(4), 2, k=2) == {(1, 0), (1, 2)}


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_of_repeated_updates_any_one_may_stay(dtype):
    inputs = [np.array([1, 2], dtype), np.int32([1, 1]), np.array([3, 5], dtype)]
    assert accepted("scatter", inputs, range(9), 2) == {(1, 3), (1, 5)}


@pytest.mark.parametrize("dtype", FLOAT8)
def test_an_overflow_into_8_bits_saturates_or_does_not(dtype):
    largest, x = FORMATS[dtype].largest, f32([1e6, 1])
    assert accepts("cast", [x], [largest, 1], dtype=dtype)
    assert accepts("cast", [x], x.astype(dtype), dtype=dtype)
    for wrong in (-largest, largest / 2, 0):
        assert not accepts("cast", [x], [wrong, 1], dtype=dtype)


@pytest.mark.parametrize("name", [name for name, record in OPS.items() if not record.feature])
def test_numpy_passes_the_samples_and_each_crop_has_the_shape_of_its_window(name, samples):
    dtypes, crops, random = OPS[name].dtypes, 0, Random(name)
    count = 2 if name in ELEMENTWISE else 8
    for graph, inputs in samples(name, "float32" if "float32" in dtypes else dtypes[-1], count):
        verdict = Oracle(graph, inputs).judge(NumpyBackend().compile(graph)(*inputs), "strict")
        assert not verdict.findings, graph
        for axis, length in enumerate(graph.output.shape):
            box = [range(n) for n in graph.output.shape]
            box[axis] = random.pick([range(length // 2, length), range((length + 1) // 2)])
            try:
                cropped = rewrite(Case("a/b/c/d", graph, [inputs]), box=tuple(box))
            except ValueError:
                continue
            # A tile keeps only whole repeats.
            assert cropped.graph.output.shape == tuple(map(len, box)) or name == "tile", graph
            crops += 1
    assert crops


def test_a_quantized_product_of_no_terms_can_be_cropped():
    forms = [((5, 0), "float32"), ((6, 0), "int8"), ((6, 2), "float32"), ((6, 2), "int8")]
    graph = Graph(op("quantized_matmul", *(tensor(n, *form) for n, form in enumerate(forms))))
    case = Case("a/b/c/d", graph, [[np.ones(*form) for form in forms]])
    assert rewrite(case, box=(range(2), range(3))).graph.output.shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "shapes", "attrs", "message"),
    [
        ("conv", [(1, 4, 5), (2, 3, 3)], {}, "do not make 1 groups"),
        ("conv", [(1, 4, 5), (2, 4, 3)], {"dilation": 3}, "does not fit"),
        ("conv", [(1, 4, 5), (2, 4, 3)], {"stride": (1, 1)}, "stride needs a value"),
        ("conv", [(1, 4, 5), (2, 4, 3), (4,)], {}, "the bias must have the shape"),
        ("max_pool", [(1, 4, 5)], {"window": 2, "padding": 2}, "nothing but padding"),
        ("attention", [(1, 3, 2, 4), (1, 2, 2, 4), (1, 2, 2, 4)], {}, "cannot share"),
        ("gather", [(3,), (3,)], {}, "must be int32 or int64"),
        ("einsum", [(2, 3), (4,)], {"equation": "ij,j->i"}, "must have one length"),
        ("einsum", [(2, 3)], {"equation": "...j"}, "is not like"),
        ("arange", [], {"stop": 258, "dtype": "bfloat16"}, "holds exactly"),
        ("topk", [(3,)], {"k": 4}, "k must be from 1 to 3"),
        ("tensor_constant", [], {"data": b"1", "shape": (2,), "dtype": "int8"}, "must be 2 bytes"),
    ],
)
def test_bad_arguments_are_named(name, shapes, attrs, message):
    with pytest.raises(ValueError, match=message):
        op(name, *(tensor(i, shape, "float32") for i, shape in enumerate(shapes)), **attrs)
