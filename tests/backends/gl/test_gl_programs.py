"""Graphs with features, and deep ones: what the cases cannot see of how gl runs them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conformance import Graph, Size, Update, op, tensor
from conformance.backends.gl.context import open_context
from conformance.backends.gl.memory import Buffer
from conformance.backends.gl.plan import plan


def numbers(*shape, dtype="int32"):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


@pytest.fixture
def uploads(monkeypatch):
    """The arrays that are copied to the device."""
    seen, fill = [], Buffer.fill

    def recording(buffer, data):
        seen.extend([] if data is None else [data])
        fill(buffer, data)

    monkeypatch.setattr(Buffer, "fill", recording)
    return seen


def test_every_size_runs_on_the_programs_that_were_compiled_first(fresh_gl, monkeypatch):
    n = Size("n", 0, 20_000)
    a, b = tensor(0, (3, n), "int32"), tensor(1, (n, 2), "int32")
    kernel = fresh_gl.compile(Graph([op("matmul", a, b), op("cumsum", a, axis=1)]))
    assert kernel.counters["compiles"] > 0
    monkeypatch.setattr(open_context()[0], "compute_shader", None)
    for length in (5, 20_000, 0, 1, 129, 4_097):
        x, y = numbers(3, length), numbers(length, 2)
        product, sums = kernel(x, y, n=length)
        assert_array_equal(product, x @ y, strict=True)
        assert_array_equal(sums, x.cumsum(1))


def test_a_size_out_of_its_range_is_refused(gl):
    kernel = gl.compile(Graph(op("negative", tensor(0, (Size("n", 1, 4),), "int32"))))
    with pytest.raises(ValueError, match="n = 5 is not among"):
        kernel(numbers(5), n=5)


def test_state_stays_on_the_device_between_calls(gl, uploads):
    a = tensor(0, (7,), "int8")
    head, tail = (op("slice", a, start=(start,), stop=(start + 6,)) for start in (0, 1))
    kernel = gl.compile(Graph([], [Update(tail, head)]))
    state = first = numbers(7, dtype="int8")
    for _ in range(3):
        (state,) = kernel(state)
    assert state.tolist() == [*[first[0]] * 3, *first[:4]]
    assert len(uploads) == 1


def test_a_result_whose_buffer_was_updated_can_be_passed_again(gl):
    a = tensor(0, (5,), "int32")
    kernel = gl.compile(Graph([], [Update(a, op("add", a, a))]))
    x = numbers(5)
    (twice,) = kernel(x)
    assert_array_equal(kernel(twice)[0], 4 * x)
    assert_array_equal(kernel(twice)[0], 4 * x)


def test_a_replay_reads_its_recorded_commands(gl):
    kernel = gl.compile(Graph(op("negative", tensor(0, (200,), "int32")), replay=True))
    x = numbers(200)
    assert_array_equal(kernel(x), -x)
    kernel._commands.write(np.uint32([1, 1, 1]))
    assert_array_equal(kernel(x) == -x, np.arange(200) < 64)


def test_seeds_give_other_shaders_and_say_which(gl):
    product = op("matmul", tensor(0, (9, 30), "int32"), tensor(1, (30, 5), "int32"))
    x, y = numbers(9, 30), numbers(30, 5)
    kernels = [gl.compile(Graph(product, seed=seed)) for seed in (None, 0, 1, 2)]
    for kernel in kernels:
        assert_array_equal(kernel(x, y), x @ y)
    assert len({tuple(kernel.listings.values()) for kernel in kernels}) == 4
    assert [len(kernel.notes) for kernel in kernels] == [0, 1, 1, 1]


def test_a_chain_of_3000_ops_runs_in_few_buffers(gl):
    a = node = tensor(0, (9,), "int32")
    x = expected = numbers(9)
    for _ in range(1500):
        node, expected = op("subtract", op("flip", node), a), expected[::-1] - x
    assert len(plan(Graph(node)).buffer_bytes) < 6
    assert_array_equal(gl.compile(Graph(node))(x), expected)


def test_30_residual_steps_take_shaders_in_proportion(gl):
    node = tensor(0, (4,), "int32")
    x = expected = numbers(4)
    for _ in range(30):
        node, expected = op("add", node, op("abs", node)), expected + abs(expected)
    kernel = gl.compile(Graph(node))
    assert sum(map(len, kernel.listings.values())) < 30 * 2000
    assert_array_equal(kernel(x), expected)


def test_offsets_are_right_when_no_two_ops_share_a_shader(fresh_gl):
    x, indices = numbers(3, 8, 4), np.array([5, 2], "int32")
    taken = op("take", tensor(0, x.shape, "int32"), tensor(1, (2,), "int32"), axis=1)
    graph = Graph(taken, seed=7)
    assert plan(graph).schedule.fused_ops == 1
    assert_array_equal(fresh_gl.compile(graph)(x, indices), x[:, indices])
