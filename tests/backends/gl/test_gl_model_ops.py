"""The ops of models, on what the relaxed profile leaves free and at the limits of their shaders."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conformance import Graph, Size, Unsupported, op, tensor
from conformance.backends.gl.lowering import OPS as LOWERED
from conformance.ops import BUNDLED


def test_every_op_that_needs_no_feature_has_a_rule():
    assert {name for name, record in BUNDLED.items() if not record.feature} <= LOWERED


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_sort_keeps_subnormals_and_puts_nan_last(run, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x = np.array([2 * tiny, -np.nan, 1, -tiny, np.inf, tiny, -np.inf, np.nan, 0], dtype)
    assert_array_equal(run(lambda a: op("sort", a, axis=0), x), np.sort(x), strict=True)


@pytest.mark.parametrize("length", [1, 2, 3, 64, 65, 5_001])
def test_a_sort_of_any_length_is_stable(run, length):
    x = np.random.default_rng(length).integers(-20, 20, (2, length)).astype("int32")
    got = run(lambda a: op("argsort", a, axis=1, descending=True), x)
    assert_array_equal(got, np.argsort(-x, axis=1, kind="stable"))


def test_a_convolution_over_a_length_that_is_given_at_the_call(gl):
    x, weight = tensor(0, (1, 1, Size("n", 3, 40)), "float32"), tensor(1, (1, 1, 3), "float32")
    kernel = gl.compile(Graph(op("conv", x, weight, stride=(2,), padding=((1, 0),))))
    taps = np.float32([1, 10, 100])
    for n in (3, 40, 8):
        values = np.arange(n, dtype="float32")
        got = kernel(values.reshape(1, 1, n), taps.reshape(1, 1, 3), n=n)
        assert_array_equal(got[0, 0], np.correlate(np.pad(values, (1, 0)), taps)[::2])


def test_a_sort_whose_length_varies_is_declined(gl):
    with pytest.raises(Unsupported, match="length varies"):
        gl.compile(Graph(op("sort", tensor(0, (Size("n", 1, 9),), "int32"), axis=0)))


def test_a_step_too_long_to_index_is_declined(gl):
    x, indices, updates = (tensor(i, (50_000,), "int32") for i in range(3))
    with pytest.raises(Unsupported, match="a step of 2,500,000,000 values"):
        gl.compile(Graph(op("scatter_add", x, indices, updates, axis=0)))
