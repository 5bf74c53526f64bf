"""Caches, counters and the checks around a dispatch."""

import dataclasses

import numpy as np
import pytest

from conformance import Graph, Unsupported, Violation, constant, op, tensor
from conformance.backends.gl import backend, kernel
from conformance.backends.gl.context import open_context
from conformance.backends.gl.plan import plan

X = np.arange(1, 11, dtype="float32")


def unary(name, length=10, dtype="float32"):
    return Graph(op(name, tensor(0, (length,), dtype)))


@pytest.fixture
def faulty(fresh_gl, monkeypatch):
    """`faulty(graph, (old, new), ...)` compiles the graph with those edits to its first shader."""

    def compile_edited(graph, *edits):
        planned = plan(graph)
        first, *rest = planned.steps
        source = first.source
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        steps = [dataclasses.replace(first, source=source), *rest]
        monkeypatch.setattr(backend, "plan", lambda _: dataclasses.replace(planned, steps=steps))
        return fresh_gl.compile(graph)

    return compile_edited


def test_programs_are_shared_by_graph_and_across_shapes(fresh_gl):
    def counts(graph):
        counters = fresh_gl.compile(graph).counters
        return counters["compiles"], counters["cache_hits"]

    assert counts(unary("negative")) == (1, 0)
    assert counts(unary("negative")) == (0, 1)
    assert counts(unary("negative", 99)) == (0, 1)
    fresh_gl.clear_cache()
    assert counts(unary("negative")) == (1, 0)


def test_nearby_constants_are_not_confused(run):
    for value in (0.0, 1e-7):
        got = run(lambda a, value=value: op("add", a, constant(value, "float32")), X * 0)
        assert got[0] == np.float32(value)


def test_a_second_call_reuses_the_buffers_but_not_the_result(fresh_gl):
    negate = fresh_gl.compile(unary("negative"))
    first, second = negate(X), negate(2 * X)
    assert first.tolist() == (-X).tolist()
    assert second.tolist() == (-2 * X).tolist()
    assert (negate.counters["allocations"], negate.counters["dispatches"]) == (2, 2)
    assert negate.seconds > 0


def test_listings_hold_every_shader(gl):
    source, pack = gl.compile(unary("sqrt", dtype="float16")).listings.values()
    assert "sqrt(" in source
    assert "bitfieldInsert(" in pack


def test_an_element_that_is_not_written_is_poison(faulty):
    got = faulty(unary("negative"), ("i >= invocations", "i >= invocations - 1u"))(X)
    assert got[:-1].tolist() == (-X[:-1]).tolist()
    assert np.isnan(got[-1])


def test_a_bool_that_is_not_written_is_noticed(faulty):
    with pytest.raises(Violation, match="unwritten"):
        faulty(unary("signbit"), ("i >= invocations", "i >= invocations - 1u"))(X)


def test_a_write_past_the_end_is_noticed(faulty):
    with pytest.raises(Violation, match="past the end") as caught:
        faulty(unary("negative"), ("i >= invocations", "i > invocations"))(X)
    assert caught.value.check == "memory"


def test_a_write_to_an_input_is_noticed(faulty):
    edits = ("readonly ", ""), ("result[i] =", "data0[i] = 0u; result[i] =")
    with pytest.raises(Violation, match="input a"):
        faulty(unary("negative"), *edits)(X)


def test_a_dispatch_that_the_driver_refuses_is_an_error(gl, monkeypatch):
    allowed = open_context()[0].info["GL_MAX_COMPUTE_WORK_GROUP_COUNT"][1]
    if allowed > 1 << 16:
        pytest.skip("this driver takes more groups than a test can ask for")
    monkeypatch.setattr(kernel, "_MAX_GROUPS", 1)
    length = 64 * allowed + 1
    with pytest.raises(RuntimeError, match="GL_INVALID_VALUE while dispatching"):
        gl.compile(unary("negative", length))(np.zeros(length, "float32"))


def test_inputs_of_another_shape_are_refused(gl):
    with pytest.raises(ValueError, match="the graph takes"):
        gl.compile(unary("negative", 11))(X)


def test_int64_is_declined_without_the_extension(fresh_gl, monkeypatch):
    monkeypatch.setattr(open_context()[0], "_extensions", set())
    with pytest.raises(Unsupported, match="GL_ARB_gpu_shader_int64"):
        fresh_gl.compile(unary("negative", dtype="int64"))
