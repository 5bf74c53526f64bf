"""Work that is past what one loop, one axis of a dispatch or one buffer can hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from conformance import Graph, Unsupported, op, tensor
from conformance.backends.gl.context import open_context

LONG = 70_000


def signs(shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1, 1], "float32"), shape)


def test_sum_of_4096_by_4096(run):
    assert run(lambda a: op("sum", a), np.ones((4096, 4096), "float32")) == 2**24


def test_more_groups_than_fit_on_one_axis(run):
    x = np.arange(65_536 * 64 + 3, dtype="int32")
    assert_array_equal(run(lambda a: op("negative", a), x), -x)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(LONG, 3, 2), (2, LONG, 3), (3, 2, LONG)])
def test_matmul_with_a_long_side(run, rows, depth, columns):
    x, y = signs((rows, depth)), signs((depth, columns), 1)
    assert_array_equal(run(lambda a, b: op("matmul", a, b), x, y), x @ y)


def test_long_cumsum(run):
    x = signs((LONG, 2))
    assert_array_equal(run(lambda a: op("cumsum", a, axis=0), x), x.cumsum(0))


def test_long_softmax(run):
    assert_allclose(run(lambda a: op("softmax", a), np.ones(LONG, "float32")), 1 / LONG, rtol=1e-5)


def test_an_op_with_a_long_loop_inside_a_reduction(run):
    x, y = np.full(128, 2.0**1000), np.full(128, 3 * 2.0**-1000)
    got = run(lambda a, b: op("sum", op("fmod", a, b)), x, y)
    assert got == np.fmod(x, y).sum() != 0


def test_a_buffer_past_the_drivers_limit_is_declined(gl):
    largest = open_context()[0].info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"]
    with pytest.raises(Unsupported, match=f"the limit is {largest:,}"):
        gl.compile(Graph(op("negative", tensor(0, (largest // 4 + 1,), "float32"))))
